"""Two tests for a sticking valve: a model of it forecasts better, or the output moves to no effect.

Each gives a strength, which is 1 at its threshold.
"""

from dataclasses import dataclass, replace

import numpy as np

from plantwatch.core.loops.record import LoopRows, trailing_mean
from plantwatch.core.loops.valve_fit import ValveFit, fit_valve
from plantwatch.core.samples import Floats

# Pairs of the least improvement and the least significance that show stiction.
_ANY_VALVE = (0.08, 3.0)
_HUNTING_VALVE = (0.03, 2.0)
_FAINT_VALVE, _FAINT = (0.005, 1.0), 0.6  # too little to show stiction, and too much to rule it out
_HUNTING_STROKES = 2.5  # a valve that moves only once or twice can pass for a step in the load
_STANDSTILL = 2.5
_RESTING = 0.1  # of the output's range
_JITTER, _RESTLESS = 0.6, 9  # of its spread from row to row, and ranges travelled
_BLOCKS = 6
_BLOCK_ROWS = (3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200, 280)


@dataclass(frozen=True)
class Standstill:
    """A stretch in which the output ran one way and the measurement stayed where it was."""

    first: int
    last: int
    """Row positions in the user's frame."""
    duration: float
    """In the units of `LoopRows.step`."""
    travel: float
    """In the output's units."""


@dataclass(frozen=True)
class Stiction:
    strength: float = 0.0
    proof: ValveFit | Standstill | None = None
    is_hinted: bool = False
    is_unproven: bool = False
    """A test is met, but on a single step."""


def find_stiction(window: LoopRows, hunting: bool) -> Stiction:
    """The stronger of the two tests. `hunting` says that the loop cycles in the uneven way of friction."""
    if np.ptp(window.op) == 0 or window.coarse:
        return Stiction()
    if np.ptp(window.pv) == 0:
        return find_dead_response(window)
    found = [
        _clearest_standstill(window, block) for block in _BLOCK_ROWS if (_BLOCKS + 1) * block <= len(window)
    ]
    is_hinted = False
    for fit in fit_valve(window):
        needed = _HUNTING_VALVE if hunting and fit.strokes > _HUNTING_STROKES else _ANY_VALVE
        found.append(Stiction(_against(fit, *needed), fit))
        is_hinted |= _against(fit, *_FAINT_VALVE) > 1
    best = max(found, key=lambda stiction: stiction.strength)
    if best.strength > 1 and _is_one_step(window):
        return Stiction(is_unproven=True)
    return replace(best, is_hinted=is_hinted or best.strength > _FAINT)


def is_mostly_noise(window: LoopRows) -> bool:
    """Whether the output only jitters about one level. A valve that ignored it would leave no trace."""
    op = _outline(window.op)
    return bool(np.diff(window.op).std() > _JITTER * window.op.std() and _travel(op) > _RESTLESS * np.ptp(op))


def _is_one_step(window: LoopRows) -> bool:
    """Whether the output rests, moves once, and rests again.

    Dead time then looks like a valve that stands, and a step in the load like one that slips.
    """
    op = _outline(window.op)
    before, after = (np.argmax(np.abs(each - each[0]) > _RESTING * np.ptp(op)) for each in (op, op[::-1]))
    rests = min(before, after) > len(op) / 12 and before + after > len(op) / 2
    return bool(rests and _travel(op[before - 1 : len(op) - after + 1]) < 2.5 * np.ptp(op))


def _outline(values: Floats) -> Floats:
    """As about fifty means."""
    block = max(len(values) // 50, 1)
    return trailing_mean(values, block)[block - 1 :: block]


def _travel(values: Floats) -> float:
    return float(np.abs(np.diff(values)).sum())


def _against(fit: ValveFit, least: float, surest: float) -> float:
    return min(fit.improvement / least, fit.significance / surest)


def find_dead_response(record: LoopRows) -> Stiction:
    """For a measurement that never changes: did the controller push on, as it does against a lasting error?

    An output that goes back and forth instead answers to a signal other than the recorded one.
    """
    good = np.flatnonzero(np.isfinite(record.op))
    moves = np.diff(record.op[good])
    has_error = not record.has_sp or np.any(record.error[good] != 0)
    if not has_error or np.count_nonzero(moves) < 2 or abs(moves.sum()) < 0.8 * np.abs(moves).sum():
        return Stiction()
    return Stiction(2.0, _standstill(record, good[0], good[-1], abs(moves.sum())))


def _clearest_standstill(window: LoopRows, block: int) -> Stiction:
    """Scores stretches of six blocks by the output's travel over the root of the measurement's.

    Both are shares of their ranges. The root is there because a sine is flat at its crest too: a linear loop
    scores at most 2 in this way, whatever the stretch. A long stretch counts for up to twice as much.
    """
    pv, op, sp = (trailing_mean(signal, block)[block - 1 :] for signal in (window.pv, window.op, window.sp))
    length = _BLOCKS * block
    rows = np.arange(0, len(pv) - length + block, block // 3)[:, None] + np.arange(0, length, block)
    moves = np.diff(op[rows])
    travel = np.abs(moves.sum(axis=1))
    steady = (moves * np.sign(moves.sum(axis=1, keepdims=True))).min(axis=1) > 0.4 * travel / (_BLOCKS - 1)

    # If the valve never moved, the measurement's range is only its noise. An output that runs on for most of
    # the window, or faster than it jitters, is driven by more than noise, and should have moved it further.
    driven = (2 * length > len(window)) | (travel / length > np.diff(window.op, 2).std())
    usual_range = np.ptp(np.quantile(pv, [0.02, 0.98]))  # beside a trip, everything else would look flat
    reach = usual_range + driven * 20 * np.diff(window.pv).std() / np.sqrt(2 * block)
    if window.has_sp:
        steady &= np.abs(np.sign(sp - pv)[rows].sum(axis=1)) == _BLOCKS
        reach = np.minimum(np.maximum(reach, np.ptp(sp)), np.ptp(np.r_[sp - pv, 0]))
    if not steady.any() or not reach.all():
        return Stiction()
    scores = steady * travel / np.ptp(op) / np.sqrt(np.ptp(pv[rows], axis=1) / reach + 0.02)
    at = int(np.argmax(scores))
    proof = _standstill(window, rows[at, 0], rows[at, 0] + length - 1, travel[at])
    return Stiction(scores[at] * (1 + length / len(window)) / _STANDSTILL, proof)


def _standstill(record: LoopRows, first: int, last: int, travel: float) -> Standstill:
    return Standstill(
        int(record.positions[first]), int(record.positions[last]), (last - first) * record.step, float(travel)
    )
