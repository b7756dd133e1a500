"""Rows as stretches of time: where they are continuous, and for how long they bear one name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.core.detection.inputs import positive_number
from plantwatch.core.samples import Floats, Marks, stretches_of

LONGEST_GAP_ROWS = 10
"""After a longer gap, what came before says nothing about what follows."""
CONTEXT_ROWS = 400
"""Shown to a model before rows that it is taught, to warm its features up."""


@dataclass(frozen=True)
class Period:
    start: Any
    end: Any
    name: str


def clock_of(frame: pd.DataFrame, period_s: float | None = None) -> tuple[Floats, float]:
    """Each row's time in seconds, and the period. Rows without times are counted from 0."""
    if period_s is not None:
        period_s = positive_number("The period", period_s, 1e9)
    if not isinstance(frame.index, pd.DatetimeIndex):
        return np.arange(len(frame), dtype=float) * (period_s or 1.0), period_s or 1.0
    times = frame.index.as_unit("us").asi8 / 1e6
    return times, period_s or (len(times) > 1 and float(np.median(np.diff(times)))) or 1.0


def continuous(times: Floats, period_s: float, state: np.ndarray) -> Iterator[slice]:
    """The rows, split at long gaps and wherever `state` changes."""
    return _split(times, LONGEST_GAP_ROWS * period_s, state)


def with_context(times: Floats, period_s: float, taught: Marks, stopped: Marks) -> list[slice]:
    """Continuous stretches of running time that hold the taught rows, and the context before them."""
    wanted = np.zeros(len(times), bool)
    for first, after in stretches_of(taught):
        wanted[max(first - CONTEXT_ROWS, 0) : after] = True
    return [rows for rows in continuous(times, period_s, wanted & ~stopped) if taught[rows].any()]


class Runs:
    """Consecutive rows of one name, as periods."""

    def __init__(self, longest_gap_s: float) -> None:
        self.periods: list[Period] = []
        self._longest_gap_s = longest_gap_s

    def add(self, times: Floats, names: np.ndarray) -> None:
        for rows in _split(times, self._longest_gap_s, names):
            period = Period(float(times[rows.start]), float(times[rows.stop - 1]), str(names[rows.start]))
            last = self.periods[-1] if self.periods else None
            if last and last.name == period.name and period.start - last.end <= self._longest_gap_s:
                period = replace(self.periods.pop(), end=period.end)
            self.periods.append(period)

    def named(self, name: str) -> Floats:
        """(periods, 2) starts and ends."""
        return np.array([[p.start, p.end] for p in self.periods if p.name == name]).reshape(-1, 2)


def _split(times: Floats, longest_gap_s: float, state: np.ndarray) -> Iterator[slice]:
    breaks = (np.diff(times) > longest_gap_s) | (state[1:] != state[:-1])
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(times)] if len(times) else []
    return (slice(first, after) for first, after in pairwise(edges))
