"""Recognises counters and angles in a history."""

from collections.abc import Mapping, Sequence

import numpy as np

from plantwatch.core.detection.inputs import LARGEST
from plantwatch.core.detection.rules import DAY_S, HOUR_S
from plantwatch.core.detection.scoring.intake import finest_step
from plantwatch.core.detection.scoring.roles import Angle, Role, Roles, is_reset
from plantwatch.core.samples import Floats

MOST_ROWS = 20_000  # of each run
LEAST_STEPS = 20
BEND_ROWS = 16
TURNS = (2 * np.pi, 360.0)


def fit_roles(
    tags: Sequence[str], runs: Sequence[Floats], given: Mapping[str, str], period_s: float
) -> Roles:
    """`runs` are continuous stretches of normal operation. A role that is given is never overruled."""
    names, angles = [], []
    for column, tag in enumerate(tags):
        parts = [part[np.abs(part) < LARGEST] for part in (run[:MOST_ROWS, column] for run in runs)]
        role = given.get(tag) or _recognised([part for part in parts if len(part) > 1], period_s)
        names.append(str(role))
        if role == Role.ANGLE and len(values := np.concatenate(parts)):
            angles.append(_angle(column, values))
    return Roles(names, angles)


def _recognised(parts: list[Floats], period_s: float) -> Role:
    if not parts:
        return Role.WATCHED
    steps = np.concatenate([np.diff(part) for part in parts])
    if _counts(parts, steps, period_s):
        return Role.COUNTER
    return Role.ANGLE if _wraps(np.concatenate(parts), steps) else Role.WATCHED


def _counts(parts: list[Floats], steps: Floats, period_s: float) -> bool:
    """It falls only to start again, and is no mere trend that a historian has drawn between a few points."""
    rises, resets = steps[steps > 0], np.concatenate([is_reset(part) for part in parts])
    if len(rises) < max(LEAST_STEPS, 5 * resets.sum()) or ((steps < 0) & ~resets).any():
        return False
    longest = max(parts, key=len)
    bends = np.abs(np.diff(longest[:: min(BEND_ROWS, len(longest) // 4 + 1)], 2))
    rounding = min(finest_step(np.round(steps / rises.max(), 6)) * rises.max(), rises.min())
    is_uneven = len(bends) and np.median(bends) > 2 * max(rounding, rises.mean() / 20)
    is_clock = any(np.allclose(rises, tick, 1e-2) for tick in (1, period_s, period_s / 60, period_s / HOUR_S))
    return bool(is_uneven or is_clock or resets.any() or len(steps) * period_s > DAY_S / 4)


def _wraps(values: Floats, steps: Floats) -> bool:
    """It leaps from one end of a turn to the other, by what are ordinary steps around the circle."""
    turn = _turn(values)
    leaps = np.abs(steps) > turn / 2
    if not leaps.any() or np.ptp(values) > turn or leaps.mean() > 0.4:
        return False
    around, ordinary = turn - np.abs(steps[leaps]), np.quantile(np.abs(steps[~leaps]), 0.99)
    return bool(np.ptp(values) > 0.95 * turn and np.median(around) <= ordinary < turn / 4)


def _turn(values: Floats) -> float:
    return TURNS[0] if np.abs(values).max() <= TURNS[0] else TURNS[1]


def _angle(column: int, values: Floats) -> Angle:
    turn = _turn(values)
    centre = float(np.angle(np.exp(2j * np.pi * values / turn).mean()) * turn / (2 * np.pi) % turn)
    farthest = np.abs(Angle(column, centre, turn, False).straightened(values) - centre).max()
    return Angle(column, centre, turn, bool(farthest > 0.45 * turn))
