"""A loop's signals on an even grid, and the unbroken windows of them that the tests examine."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats, stretches_of

FEWEST_ROWS = 60
_LONGEST_BRIDGE = 10  # usual steps; a longer gap ends a stretch
_SENTINEL = 1e30  # control systems write values this large for a bad reading
_WINDOW_ROWS = 2_000
_WINDOWS_PER_ZOOM = 6
_ZOOM = 6


@dataclass(frozen=True)
class LoopRows:
    """Evenly spaced rows. A row of NaN stands for a gap of any length."""

    values: Floats
    """(rows, 3): measurement, output and set point. An unknown set point is zero."""
    positions: Floats
    """(rows,) where each row lies among the rows of the user's frame."""
    times: Floats
    """(rows,) in the units of `step`."""
    has_sp: bool
    step: float
    """From one row to the next: seconds if `timed`, else rows of the user's frame."""
    timed: bool

    def __len__(self) -> int:
        return len(self.values)

    @property
    def pv(self) -> Floats:
        return self.values[:, 0]

    @property
    def op(self) -> Floats:
        return self.values[:, 1]

    @property
    def sp(self) -> Floats:
        """The set point, or the mean measurement where it is unknown."""
        return self.values[:, 2] if self.has_sp else np.full(len(self), np.nanmean(self.pv))

    @property
    def error(self) -> Floats:
        return self.sp - self.pv

    @property
    def coarse(self) -> bool:
        """Whether the error hides within one step of the measurement's resolution."""
        levels, counts = np.unique(self.pv, return_counts=True)
        # Two levels that never flicker are a square wave, which says nothing of the resolution.
        square = np.sum(counts > 2) == 2 and np.abs(np.diff(self.pv, 2)).max() < 1.1 * np.ptp(
            levels[counts > 2]
        )
        if square or len(levels) < 2:
            return False
        return bool(np.quantile(np.abs(self.error), 0.9) < 1.2 * np.diff(levels).min())

    def part(self, first: int, end: int, block: int = 1) -> LoopRows:
        """Rows `first` to `end` - 1, as means of `block` rows."""
        end -= (end - first) % block
        values = self.values[first:end].reshape(-1, block, 3).mean(axis=1)
        at = slice(first, end, block)
        return LoopRows(
            values, self.positions[at], self.times[at], self.has_sp, self.step * block, self.timed
        )

    def without(self, rows: NDArray[np.bool_]) -> LoopRows:
        return replace(self, values=np.where(rows[:, None], np.nan, self.values))

    def windows(self, usable: NDArray[np.bool_]) -> list[list[LoopRows]]:
        """For each zoom, finest first, a few windows spread over the unbroken stretches of usable rows.

        Coarser zooms show what is too slow for a window. Their number grows with the log of the length.
        """
        stretches = [(first, end) for first, end in stretches_of(usable) if end - first >= FEWEST_ROWS]
        zooms, block = [], 1
        while stretches:
            longest = min(max(end - first for first, end in stretches), _WINDOW_ROWS * block)
            spans: list[tuple[int, int]] = []
            for first, end in stretches:
                if 4 * (end - first) >= longest:
                    edges = np.linspace(first, end, -((first - end) // longest) + 1).astype(int)
                    spans += pairwise(edges)
            chosen = np.linspace(0, len(spans) - 1, min(len(spans), _WINDOWS_PER_ZOOM)).round().astype(int)
            zooms.append([self.part(*spans[i], block) for i in chosen])
            stretches = [(first, end) for first, end in stretches if end - first > _WINDOW_ROWS * block]
            block *= _ZOOM
        return zooms


def trailing_mean(values: Floats, rows: int) -> Floats:
    """The mean of each row and those before it, as if the first row had always stood."""
    sums = np.cumsum(np.concatenate([np.zeros((rows, *values.shape[1:])), values - values[0]]), axis=0)
    return values[0] + (sums[rows:] - sums[:-rows]) / rows


def read_record(frame: pd.DataFrame, pv: Hashable, op: Hashable, sp: Hashable | None) -> LoopRows:
    """Sort the rows by time, bridge short gaps, and thin out values that are merely repeated."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A loop's data must be a DataFrame, not {type(frame).__name__}.")
    if len({pv, op, sp}) < 3:
        raise InputError("The measurement, the output and the set point must be different tags.")
    signals = [_numbers(frame, pv), _numbers(frame, op)]
    set_point = None if sp is None else _numbers(frame, sp)
    order, times, timed = _timeline(frame.index)
    signals = [signal[order] for signal in signals]
    known = [np.isfinite(signal) for signal in signals]
    if min(good.sum() for good in known) < 2:
        return LoopRows(np.empty((0, 3)), np.empty(0), np.empty(0), False, 1.0, timed)

    step = _step(times[known[0]], signals[0][known[0]])
    grid = _grid(times[known[0]], step)
    values = np.zeros((len(grid), 3))
    for column, (signal, good) in enumerate(zip(signals, known, strict=True)):
        values[:, column] = _bridged(grid, times[good], _despiked(signal[good]), step)
    has_sp = set_point is not None and bool(np.isfinite(set_point).any())
    if set_point is not None and has_sp:
        # A set point is often logged only when it changes, and stands until then.
        held = pd.Series(set_point[order]).ffill().bfill().to_numpy()
        values[:, 2] = np.interp(grid, times, held)
    values[np.isnan(values).any(axis=1)] = np.nan
    nearest = np.interp(grid, times, np.arange(len(times))).round().astype(int)
    return LoopRows(values, order[nearest].astype(float), grid, has_sp, step, timed)


def _timeline(index: pd.Index) -> tuple[NDArray[np.intp], Floats, bool]:
    """The rows in order, their rising times, and whether those are seconds or only a count."""
    order = np.arange(len(index))
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.notna().any():
        seconds = (index - index.min()).total_seconds().to_numpy()
        order = order[index.notna()]
        if seconds[order[0]] > seconds[order[-1]]:
            order = order[::-1]
        order = order[np.argsort(seconds[order], kind="stable")]
        last = np.diff(seconds[order], append=np.inf) > 0
        # Stamps that are coarser than the sampling only give the order.
        if last.mean() > 0.75:
            return order[last], seconds[order[last]], True
    return order, np.arange(len(order), dtype=float), False


def _numbers(frame: pd.DataFrame, tag: Hashable) -> Floats:
    if tag not in frame.columns:
        tags = ", ".join(map(str, frame.columns[:12])) + (", …" if frame.shape[1] > 12 else "")
        raise InputError(f"There is no tag {tag!r}. The tags are: {tags}.")
    column = frame[tag]
    if column.ndim > 1:
        raise InputError(f"More than one column is named {tag!r}.")
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if column.dtype.kind in "mM" or (np.isnan(values).all() and column.notna().any()):
        raise InputError(f"The tag {tag!r} does not hold numbers.")
    return np.where(np.abs(values) < _SENTINEL, values, np.nan)


def _despiked(values: Floats) -> Floats:
    """Without lone readings that leap away and back by far more than the signal ever moves otherwise."""
    moves = np.diff(values)
    far = 6 * np.quantile(np.abs(moves), 0.97)
    leaps = np.sign(moves) * (np.abs(moves) > (far or np.inf))
    spikes = np.flatnonzero(leaps[:-1] * leaps[1:] < 0) + 1
    values[spikes] = (values[spikes - 1] + values[spikes + 1]) / 2
    return values


def _step(times: Floats, values: Floats) -> float:
    """The usual time between fresh values: an export may repeat each reading over several rows."""
    steps = np.diff(times)
    # Readings in bursts have a tiny median step, which would make the grid far longer than the data.
    usual = max(np.median(steps), np.quantile(steps, 0.9) / 4)
    holds = np.diff(times[1:][np.diff(values) != 0])
    if len(holds) >= FEWEST_ROWS and (shortest := np.quantile(holds, 0.05)) > 1.5 * usual:
        return float(shortest if np.median(holds) < 1.5 * shortest else usual)
    return float(usual)


def _grid(times: Floats, step: float) -> Floats:
    """Even times over each stretch, and one time inside each gap."""
    joined = np.diff(times) <= _LONGEST_BRIDGE * step
    firsts, lasts = times[np.r_[True, ~joined]], times[np.r_[~joined, True]]
    counts = ((lasts - firsts) / step + 1e-6).astype(int) + 2
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return (np.repeat(firsts, counts) + within * step)[:-1]


def _bridged(grid: Floats, times: Floats, values: Floats, step: float) -> Floats:
    """The values at the grid's times, on straight lines across short gaps and NaN across long ones."""
    slack = 1e-3 * step
    before = times[(np.searchsorted(times, grid + slack) - 1).clip(0)]
    after = times[np.searchsorted(times, grid - slack).clip(max=len(times) - 1)]
    longest = _LONGEST_BRIDGE * max(step, float(np.median(np.diff(times))))
    inside = (after - before <= longest) & (grid > times[0] - slack) & (grid < times[-1] + slack)
    return np.where(inside, np.interp(grid, times, values), np.nan)
