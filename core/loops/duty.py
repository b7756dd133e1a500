"""Outputs that rest by design: the unit is switched off, or the controller only switches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.loops.controller import near_extreme
from plantwatch.core.loops.record import FEWEST_ROWS, LoopRows
from plantwatch.core.samples import stretches_of

_DAY_S = 86_400
_SHORTEST_NIGHT_S = 3 * 3_600
_PUNCTUAL_S = 300
_FEWEST_STOP_ROWS = 10
_CLOSING_ROWS = 10  # a stop may ramp the output down
_ASTRAY, _LOST = 3, 10  # times the usual error
_RESERVE = 0.2  # of the output's range
_NO_FLOW = 0.05  # of the set point
_LONGEST_SETTLING_ROWS = 2_000
_MOST_STAGES = 4
_FEWEST_CYCLES = 3


@dataclass(frozen=True)
class Switching:
    """Of an output that has a few positions only."""

    period: float
    """In the units of `LoopRows.step`."""
    swing: float
    """Of the measurement, from trough to crest."""


def find_downtime(record: LoopRows) -> NDArray[np.bool_]:
    """The rows in which the unit was off, with the output parked or wound up, and the start-ups."""
    off, op = np.zeros(len(record), bool), record.op
    low, high = (near_extreme(op, float(extreme(op))) for extreme in (np.nanmin, np.nanmax))
    # A loop that is at its highest output at the same hours each day is short of capacity.
    rests = [(a, b + 1) for a, b in stretches_of(np.diff(op) == 0) if not (high[a] or low[a])]
    stops = _on_schedule(record, [*rests, *stretches_of(low)])
    working = np.isfinite(op) & ~low & ~high & (np.diff(op, prepend=np.nan) != 0)
    if working.sum() >= FEWEST_ROWS:
        for parked, side in ((low, -1), (high, 1)):
            stops += _forced(record, parked, side, working) + _wound_up(record, parked, working)
    for first, end in stops:
        off[first:end] = True
    error = record.error if record.has_sp or not working.any() else np.median(record.pv[working]) - record.pv
    for first, end in stretches_of(~off & np.isfinite(op)):
        if first and off[first - 1]:  # until the measurement has come up to its set point
            behind = np.sign(error[first : first + (end - first) // 4]) == np.sign(error[first])
            off[first : first + np.argmin(np.r_[behind, False])] = True
    return off & np.isfinite(op)


def _on_schedule(record: LoopRows, stops: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The long stops that begin or end at the same time on many days."""
    stops = [(first, end) for first, end in stops if (end - first) * record.step >= _SHORTEST_NIGHT_S]
    if not record.timed or not stops:
        return []
    hours = record.times[np.array(stops) - [0, 1]] % _DAY_S
    days = len(np.unique(record.times[np.isfinite(record.op)] // _DAY_S))
    slack_s = max(_PUNCTUAL_S, record.step / 2)
    punctual = np.zeros(len(stops), bool)
    for own in hours.T:
        around = np.sort(np.r_[own - _DAY_S, own, own + _DAY_S])
        alike = np.searchsorted(around, own + slack_s, "right") - np.searchsorted(around, own - slack_s)
        punctual |= alike >= max(3, 0.4 * days)
    return [stop for stop, kept in zip(stops, punctual, strict=True) if kept]


def _forced(
    record: LoopRows, parked: NDArray[np.bool_], side: int, working: NDArray[np.bool_]
) -> list[tuple[int, int]]:
    """The stays at one end of the output's range (`side` is -1 or 1) that no error asked for."""
    op, error = record.op, record.error if record.has_sp else np.median(record.pv[working]) - record.pv
    # Proportional and integral action both move the output with the error, which gives their direction.
    push = side * error * np.sign(np.nansum((np.diff(op, prepend=np.nan) * error)[working]))
    travel = side * (op - np.r_[np.full(_CLOSING_ROWS, np.nan), op[:-_CLOSING_ROWS]])
    usual_error = np.quantile(np.abs(error[working]), 0.9)
    usual_travel = np.quantile(np.nan_to_num(np.abs(travel[working])), 0.75)
    stays = [(first, end) for first, end in stretches_of(parked) if end - first >= _FEWEST_STOP_ROWS]

    def unasked(first: int, end: int) -> bool:
        if record.has_sp and np.mean(push[first:end]) < -3 * usual_error:
            return True
        before = push[max(first - _CLOSING_ROWS, 0) : first + 1]
        return bool(travel[first] > 5 * usual_travel and before.max() < 2 * usual_error)

    forced = [stay for stay in stays if unasked(*stay)]
    unseen = [stay for stay in stays if np.isnan(travel[stay[0]])]  # as when the record begins at night
    # Once may be an operator who opens the valve, or a step of a set point that is not known.
    fewest = 1 if record.has_sp and side < 0 else 2
    return sorted({*forced, *unseen}) if len(forced) >= fewest else []


def _wound_up(
    record: LoopRows, parked: NDArray[np.bool_], working: NDArray[np.bool_]
) -> list[tuple[int, int]]:
    """The stays at a limit to which the controller ran because the measurement had left it.

    A loop that is short of capacity keeps its set point until the output has reached the limit. When the unit
    stops, the measurement goes first, and the output follows to no effect.
    """
    pv, op = record.pv, record.op
    aim = record.sp if record.has_sp else np.full(len(pv), np.median(pv[working]))
    error = np.abs(aim - pv)
    usual = float(np.quantile(error[working], 0.75))
    stops, is_sure = set(), False
    astray = stretches_of(error > _ASTRAY * usual)
    for first, end in stretches_of(parked):
        middle = (first + end) // 2
        if end - first < _FEWEST_STOP_ROWS or not np.median(error[first:end]) > _LOST * usual:
            continue
        left, back = astray[max(np.searchsorted(astray[:, 0], middle, "right") - 1, 0)]
        if left == 0 or np.isnan(op[left - 1]):  # as when the record begins at night
            stops.add((left, max(back, end), False))
            continue
        had_reserve = abs(op[middle] - op[left - 1]) > _RESERVE * (np.nanmax(op) - np.nanmin(op))
        same_aim = abs(aim[middle] - aim[left - 1]) < error[middle] / 2
        if had_reserve and same_aim:
            stops.add((left, max(back, end), True))
            is_sure |= abs(pv[middle]) < _NO_FLOW * abs(aim[middle])
    # Once may be a sudden load that is too much for the loop, unless nothing flows at all.
    if not is_sure and sum(seen for *_, seen in stops) < 2:
        return []
    return [(first, end + _settling(error[end:] > _ASTRAY * usual)) for first, end, _ in stops]


def _settling(astray: NDArray[np.bool_]) -> int:
    """The rows until the overshoot of a wound-up controller is over."""
    calm = stretches_of(~astray[:_LONGEST_SETTLING_ROWS])
    return int(next((first for first, end in calm if end - first >= _FEWEST_STOP_ROWS), 0))


def find_switching(record: LoopRows) -> Switching | None:
    """A thermostat's or a staged controller's cycle."""
    good = np.isfinite(record.op)
    op, (levels, counts) = record.op[good], np.unique(record.op[good], return_counts=True)
    usual = np.argsort(-counts)[:_MOST_STAGES]
    # An output that is merely recorded in coarse steps has few levels too, but close together.
    stages = levels[usual[counts[usual] > len(op) / 50]]
    if counts[usual].sum() < 0.95 * len(op) or len(stages) < 2 or stages.min() > stages.max() / 4:
        return None
    upper = stretches_of(op > (op.mean() + np.clip(np.median(op), stages.min(), stages.max())) / 2)
    lengths = np.diff(np.r_[0, upper.ravel(), len(op)])
    if len(upper) <= _FEWEST_CYCLES or lengths.max() > len(op) / 2:
        return None
    period = float(np.median(np.diff(upper[:, 0]))) * record.step
    return Switching(period, float(np.ptp(np.quantile(record.pv[good], [0.02, 0.98]))))
