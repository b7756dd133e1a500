"""Reading a large export, beside `pandas.read_csv`, which is told the format and parses no times."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.speed.measuring import Cost, Figure, Setup, alone, cost
from plantwatch.core.tables.reading import inspect_table

TAGS = 100
KINDS = {"plain": "Wide CSV", "historian": "Historian CSV", "long": "Long CSV"}


def measure(setup: Setup) -> Iterator[Figure]:
    path = setup.folder / "export.csv"
    for kind, title in KINDS.items():
        rows = setup.size(10_000 if kind == "long" else 100_000, 100)
        write_export(path, kind, rows, TAGS)
        size = f"{rows:,} times × {TAGS} tags, {path.stat().st_size / 1e6:,.0f} MB"
        ours, peer, table_bytes = alone(_read, path), alone(read_plainly, path, kind), 8 * rows * (TAGS + 1)
        yield Figure(title, size, ours.cpu_s, "CPU s", peer.cpu_s, times=0.5)
        memory = ours.peak_bytes / table_bytes, "× the table", peer.peak_bytes / table_bytes
        yield Figure(f"{title}, peak memory", size, *memory, most=3)


def write_export(path: Path, kind: str, rows: int, tags: int) -> None:
    """A "historian" file has semicolons, decimal commas, the day first and `Bad` in 0.1% of its cells.

    A "long" file has a row for each tag and time, with a quality.
    """
    random = np.random.default_rng(0)
    levels = random.uniform(1, 1000, tags)
    names = [f"TAG{i:03}.PV" for i in range(tags)]
    with path.open("wb") as file:
        for start in range(0, rows, 20_000):
            seconds = np.arange(start, min(start + 20_000, rows)) * 10
            stamps = pa.array(np.datetime64("2026-01-01T00:00:00") + seconds)
            times = pc.strftime(stamps, "%d.%m.%Y %H:%M:%S" if kind == "historian" else "%Y-%m-%d %H:%M:%S")
            values = np.round(levels + random.normal(size=(len(seconds), tags)), 4)
            if kind == "long":
                row, tag = np.divmod(np.arange(values.size), tags)
                columns = {"Time": times.take(row), "Tag": pa.array(names).take(tag), "Value": values.ravel()}
                columns["Quality"] = np.full(values.size, 192)
            else:
                columns = {"Time": times} | dict(zip(names, values.T.copy(), strict=True))
            for name in names if kind == "historian" else ():
                text = pc.replace_substring(pa.array(columns[name]).cast(pa.string()), ".", ",")
                columns[name] = pc.if_else(random.random(len(seconds)) < 0.001, "Bad", text)
            delimiter = ";" if kind == "historian" else ","
            options = csv.WriteOptions(include_header=not start, delimiter=delimiter, quoting_style="none")
            csv.write_csv(pa.table(columns), file, options)


def read_plainly(path: Path, kind: str = "plain") -> Cost:
    form = {"sep": ";", "decimal": ",", "na_values": "Bad"} if kind == "historian" else {}
    return cost(lambda: pd.read_csv(path, **form))


def _read(path: Path) -> Cost:
    return cost(lambda: inspect_table(path))
