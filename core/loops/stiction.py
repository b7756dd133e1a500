"""Two tests for a sticking valve: a model of it forecasts better, or the output moves to no effect.

Each gives a strength, which is 1 at its threshold.
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.loops.record import Record, trailing_mean
from plantwatch.core.loops.valve_fit import ValveFit, fit_valve

# Pairs of the least improvement and the least significance that show stiction.
_ANY_VALVE = (0.08, 3.0)
_HUNTING_VALVE = (0.03, 2.0)
_HUNTING_STROKES = 2.5  # a valve that moves only once or twice can pass for a step in the load
_STANDSTILL = 2.5
_BLOCKS = 6


@dataclass(frozen=True)
class Standstill:
    """A stretch in which the output ran one way and the measurement stayed where it was."""

    first: int
    last: int
    """Row positions in the user's frame."""
    duration: float
    """In the units of `Record.step`."""
    travel: float
    """In the output's units."""


@dataclass(frozen=True)
class Stiction:
    strength: float = 0.0
    proof: ValveFit | Standstill | None = None


def find_stiction(window: Record, hunting: bool) -> Stiction:
    """The stronger of the two tests. `hunting` says that the loop cycles in the uneven way of friction."""
    if np.ptp(window.op) == 0:
        return Stiction()
    if np.ptp(window.pv) == 0:
        return find_dead_response(window)
    found = [_clearest_standstill(window)]
    for fit in fit_valve(window):
        least, surest = _HUNTING_VALVE if hunting and fit.strokes > _HUNTING_STROKES else _ANY_VALVE
        found.append(Stiction(min(fit.improvement / least, fit.significance / surest), fit))
    return max(found, key=lambda stiction: stiction.strength)


def find_dead_response(record: Record) -> Stiction:
    """For a measurement that never changes: did the controller push on, as it does against a lasting error?

    An output that goes back and forth instead answers to a signal other than the recorded one.
    """
    good = np.flatnonzero(np.isfinite(record.op))
    moves = np.diff(record.op[good])
    has_error = not record.has_sp or np.any(record.error[good] != 0)
    if not has_error or np.count_nonzero(moves) < 2 or abs(moves.sum()) < 0.8 * np.abs(moves).sum():
        return Stiction()
    return Stiction(2.0, _standstill(record, good[0], good[-1], abs(moves.sum())))


def _clearest_standstill(window: Record) -> Stiction:
    """Scores stretches of six blocks by the output's travel over the root of the measurement's.

    Both are shares of their ranges. The root is there because a sine is flat at its crest too: a linear loop
    scores at most 2 in this way, whatever the stretch. A long stretch counts for up to twice as much.
    """
    best = Stiction()
    block = 3
    while (_BLOCKS + 1) * block <= len(window):
        pv, op, error = (
            trailing_mean(x - x[0], block)[block - 1 :] for x in (window.pv, window.op, window.error)
        )
        error += window.error[0]
        rows = np.arange(0, len(pv) - (_BLOCKS - 1) * block, block // 3)[:, None] + block * np.arange(_BLOCKS)
        moves = np.diff(op[rows])
        travel = np.abs(moves.sum(axis=1))
        steady = (moves * np.sign(moves.sum(axis=1, keepdims=True))).min(axis=1) > 0.4 * travel / (
            _BLOCKS - 1
        )
        reach, share = np.ptp(pv), _BLOCKS * block / len(window)
        if share > 0.5:
            # The valve may never have moved, and then the measurement's range is only its noise.
            reach += 20 * np.diff(window.pv).std() / np.sqrt(2 * block)
        if window.has_sp:
            steady &= np.abs(np.sign(error[rows]).sum(axis=1)) == _BLOCKS
            reach = min(reach, np.ptp(np.r_[error, 0]))
        if steady.any() and reach > 0:
            scores = steady * travel / np.ptp(op) / np.sqrt(np.ptp(pv[rows], axis=1) / reach + 0.02)
            at = int(np.argmax(scores))
            strength = scores[at] * (1 + share) / _STANDSTILL
            if strength > best.strength:
                best = Stiction(
                    strength, _standstill(window, rows[at, 0], rows[at, -1] + block - 1, travel[at])
                )
        block = round(1.5 * block)
    return best


def _standstill(record: Record, first: int, last: int, travel: float) -> Standstill:
    return Standstill(
        int(record.positions[first]), int(record.positions[last]), (last - first) * record.step, float(travel)
    )
