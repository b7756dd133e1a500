"""`find_similar`, beside STUMPY's `mass` over the same tags."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.speed.measuring import Figure, Setup, cpu_s, in_turns
from benchmarks.speed.plants import related_tags
from plantwatch import find_similar

TAGS = 50
YEAR_ROWS = 525_600
SHORT_ROWS = 60
"""The peer's time grows with the range's length, so it runs only on this one."""
# The rows of the range, the tags that move in it, and the tags that are searched.
CASES = ((SHORT_ROWS, 3, TAGS), (SHORT_ROWS, TAGS, TAGS), (SHORT_ROWS, 3, 3), (1440, 3, TAGS))


def measure(setup: Setup) -> Iterator[Figure]:
    rows = setup.effort(YEAR_ROWS, 10_000)
    times = pd.date_range("2026-01-01", periods=rows, freq="min", tz="UTC")
    quiet = pd.DataFrame(related_tags(rows, TAGS), times).add_prefix("tag ")
    for count, moving, searched in CASES:
        frame = quiet.iloc[:, :searched].copy()
        for first in (rows // 4, rows // 2):
            frame.iloc[first : first + count, :moving] += np.linspace(10, 30, count)[:, None]
        (ours,) = in_turns(partial(_search, frame, rows // 4, count, expected=rows // 2), rounds=3)
        work, size = f"{count:,} rows in which {moving} tags move", f"{rows:,} rows × {searched} tags"
        if count == SHORT_ROWS:
            yield Figure(work, size, ours, "CPU s", _peer_s(frame, rows // 4, count), times=2)
        else:
            yield Figure(work, size, ours, "CPU s", most=1)


def _search(frame: pd.DataFrame, first: int, count: int, expected: int) -> None:
    best = find_similar(frame, frame.index[first], frame.index[first + count - 1])[0]
    if abs(frame.index.get_loc(best.start) - expected) > count / 10:
        raise RuntimeError("The recurrence was not found.")


def _peer_s(frame: pd.DataFrame, first: int, count: int) -> float:
    import stumpy

    columns = [frame[tag].to_numpy().copy() for tag in frame]
    stumpy.mass(columns[0][:count], columns[0][:1000])  # compiles
    return cpu_s(lambda: sum(stumpy.mass(tag[first : first + count], tag) for tag in columns))
