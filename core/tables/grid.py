"""Rows onto a plant's regular grid."""

import math
from datetime import tzinfo

import numpy as np
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.tables import limits
from plantwatch.core.tables.times import HOUR, SECOND, Ints, typical_step

HOLD_STEPS = 5
"""A row stands for this many periods, or steps of the file if those are longer. Then a gap begins."""


def on_grid(frame: pd.DataFrame, period_s: float, labels: pd.Series | None = None) -> Block:
    """The latest row at each tick. Short gaps are held and long ones have no rows; a bad value stays NaN.

    Times without a zone are taken as UTC. Rows without times are counted in periods from 0.
    `labels`, one for each row, become the block's truth.
    """
    if not (math.isfinite(period_s) and period_s * SECOND >= 1):
        raise InputError(f"The period must be a positive number of seconds, not {period_s}.")
    if isinstance(frame.index, pd.DatetimeIndex):
        if frame.index.hasnans:
            raise InputError("A row has no time.")
        times = frame.index.as_unit("us").asi8
        order = np.argsort(times, kind="stable")
        ticks, rows = grid_rows(times[order], round(period_s * SECOND), frame.shape[1], frame.index.tz)
        seconds, rows = ticks / SECOND, order[rows]
    else:
        rows = np.arange(len(frame))
        seconds = np.arange(len(frame), dtype=float) * period_s
    truth = None if labels is None else labels.to_numpy(dtype=object, na_value=None)[rows]
    return Block(seconds, frame.to_numpy(dtype=float)[rows], truth)


def grid_rows(times: Ints, period: int, tags: int, zone: tzinfo | str | None = None) -> tuple[Ints, Ints]:
    """The ticks that sorted `times` cover, and for each the position of the latest time not after it."""
    if not len(times):
        return times, times
    if zone and period > HOUR:  # days and shifts keep to the plant's clock when that changes
        stamps = pd.DatetimeIndex(times.view("datetime64[us]"), tz="UTC")
        clock = stamps.tz_convert(zone).tz_localize(None).asi8
        if (np.diff(clock) > 0).all() and _in_step(clock, period) > _in_step(times, period):
            ticks, rows = grid_rows(clock, period, tags)
            local = pd.DatetimeIndex(ticks.view("datetime64[us]"))
            later = np.zeros(len(ticks), bool)  # of an hour that comes twice
            return local.tz_localize(zone, ambiguous=later, nonexistent="shift_forward").asi8, rows
    phase = _phase(times, period)
    first = -((phase - times) // period)
    reach = HOLD_STEPS * max(period, typical_step(times) or 0)
    counts = np.r_[np.where(np.diff(times) <= reach, np.diff(first), np.minimum(np.diff(first), 1)), 1]
    limits.check_shape(int(counts.sum()), tags)
    rows = np.repeat(np.arange(len(times)), counts)
    later = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    return (first[rows] + later) * period + phase, rows


def _in_step(times: Ints, period: int) -> int:
    """How many steps are whole periods, give or take a quarter of an hour."""
    return int(np.count_nonzero((np.diff(times) + HOUR // 4) % period <= HOUR // 2))


def _phase(times: Ints, period: int) -> int:
    """Where ticks fall: just after rows that keep the period with some jitter, else on its multiples."""
    lag = (times - times[0] + period // 2) % period - period // 2
    near = np.abs(lag - np.median(lag)) <= period / 4
    return int((times[0] + lag[near].max()) % period) if near.mean() >= 0.9 else 0
