"""Random tables in random layouts."""

import contextlib
import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import InputError, read_table
from plantwatch.core.tables.grid import on_grid
from plantwatch.core.tables.reading import inspect_table

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
NAMES = ["FIC101.PV", "TI 204 °C", "Füllstand", "10-PT-001", "Line 1/Speed", "P7_RUN", "Flow, total", "x"]
STAMPS = [
    "%Y-%m-%d %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d-%b-%y %H:%M:%S",
    "%Y/%m/%dT%H:%M:%S",
]
SAMPLES = [path.read_bytes() for path in sorted((Path(__file__).parent / "exports").glob("*_*"))]


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 999)))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True))
    shape = (draw(st.integers(4, 40)), len(names))
    values = np.round(random.normal(size=shape) * 10.0 ** random.integers(-1, 5, len(names)), 4)
    values[1:][random.random(shape)[1:] < 0.08] = np.nan
    step = draw(st.sampled_from(["s", "90s", "h"]))
    return pd.DataFrame(values, pd.date_range("2026-05-17 11:59:50", periods=shape[0], freq=step), names)


@seeded
@given(tables(), st.data())
def test_a_table_reads_back_from_any_layout(frame, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    delimiter, mark = pick(",.", ";.", ";,", "\t.", "\t,")
    bad = pick("", "Bad", "I/O Timeout", "NaN", "#N/A")
    cells = frame.map(lambda value: bad if np.isnan(value) else str(value).replace(".", mark))
    cells.index = frame.index.strftime(pick(*STAMPS))
    layout = pick("wide", "by time", "by tag", "pairs")
    if layout == "wide":
        header, rows = [pick("Time", "", "Zeit"), *frame], list(cells.itertuples())
    elif layout == "pairs" and frame.shape[1] > 1:
        header = [f"{tag} {role}" for tag in frame for role in ("Time", "Value")]
        rows = [[cell for value in row for cell in (time, value)] for time, *row in cells.itertuples()]
    else:
        header, rows = (
            ["Tag", "Time", "Value"],
            [(tag, time, cell) for (time, tag), cell in cells.stack().items()],
        )
        rows.sort(key=lambda row: layout == "by tag" and row[0])
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    writer.writerows(pick([], [["Trend report"], []], [["Exported", "2026-06-01 08:00"], ["Rows", "40"], []]))
    writer.writerows([header, *rows[:: pick(1, -1)], *pick([], [[]], [["End of report"]])])
    read = read_table(file.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252")))
    pd.testing.assert_frame_equal(
        read, frame, check_like=True, check_names=False, check_freq=False, check_exact=True
    )


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 60_000), st.sampled_from("abc")), min_size=4, unique=True),
    st.integers(1, 9),
)
def test_no_row_shows_a_later_value(entries, period_s):
    """Each value is its own time, in milliseconds."""
    lines = [f"{1_800_000_000_000 + ms},{tag},{ms}\n" for ms, tag in sorted(entries)]
    frame = read_table(("time,tag,value\n" + "".join(lines)).encode())
    assert not (frame.index.as_unit("ms").asi8 - 1_800_000_000_000 < frame.to_numpy().T).any()
    assert all(ms in frame[tag].to_numpy() for ms, tag in entries)
    block = on_grid(frame, period_s)
    assert not ((block.times - 1_800_000_000) * 1000 + 0.01 < block.values.T).any()


@seeded
@given(
    st.sampled_from(SAMPLES),
    st.integers(0, 2000),
    st.integers(0, 3000),
    st.text('0,;"\n\t:.-a\0é', max_size=4),
)
def test_a_damaged_file_is_read_or_refused(file, start, length, junk):
    with contextlib.suppress(InputError):
        frame = inspect_table(file[:start] + junk.encode() + file[start + length :]).frame
        assert frame.size and frame.index.is_monotonic_increasing and frame.index.is_unique
