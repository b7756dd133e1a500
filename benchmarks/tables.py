"""Reading a large export, against plain `pandas.read_csv`: python -m benchmarks.tables --help"""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from plantwatch.core.tables.reading import inspect_table

KINDS = ("plain", "historian", "long")


def write_export(path: Path, kind: str, rows: int, tags: int) -> None:
    """A "historian" file has semicolons, decimal commas, the day first and `Bad` in 0.1% of its cells.

    A "long" file has a row for each tag and time, with a quality, and a tenth of the values.
    """
    random = np.random.default_rng(0)
    levels = random.uniform(1, 1000, tags)
    names = [f"TAG{i:03}.PV" for i in range(tags)]
    rows = rows // 10 if kind == "long" else rows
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


def cost(work: Callable[[], int]) -> dict[str, float]:
    """Seconds, and peak memory as a multiple of the bytes that `work` says its table has."""
    process = psutil.Process()
    sizes, finished = [process.memory_info().rss], threading.Event()

    def watch() -> None:
        while not finished.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    table_bytes = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    finished.set()
    return {"wall_s": wall, "cpu_s": cpu, "memory": (max(sizes) - sizes[0]) / table_bytes}


def _timed(reader: str, path: Path, kind: str) -> dict[str, float]:
    if reader == "plantwatch":
        return cost(lambda: inspect_table(path).frame.memory_usage().sum())
    form = {"sep": ";", "decimal": ",", "na_values": "Bad"} if kind == "historian" else {}
    return cost(lambda: pd.read_csv(path, **form).memory_usage().sum())


def measure(rows: int = 1_000_000, tags: int = 100, kinds: tuple[str, ...] = KINDS) -> dict[str, dict]:
    """For each kind of file and each reader: seconds, and peak memory as a multiple of its table's size.

    Each reading has a process of its own. pandas is told the format, and neither parses times nor pivots.
    """
    results: dict[str, dict] = {}
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "export.csv"
            write_export(path, kind, rows, tags)
            results[kind] = {"megabytes": path.stat().st_size / 1e6}
            for reader in ("pandas", "plantwatch"):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    results[kind][reader] = pool.submit(_timed, reader, path, kind).result()
    return results


@click.command()
@click.option("--rows", default=1_000_000)
@click.option("--tags", default=100)
@click.option("--kind", "kinds", multiple=True, type=click.Choice(KINDS), default=KINDS)
def main(rows: int, tags: int, kinds: tuple[str, ...]) -> None:
    for kind, result in measure(rows, tags, kinds).items():
        click.echo(f"{kind}, {result['megabytes']:.0f} MB")
        for reader in ("pandas", "plantwatch"):
            line = "{wall_s:6.2f} s  {cpu_s:6.2f} CPU s  memory {memory:.2f} x its table".format(
                **result[reader]
            )
            click.echo(f"  {reader:11}{line}")


if __name__ == "__main__":
    main()
