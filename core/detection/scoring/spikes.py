"""Tells wild values from the beginning of a change: paper 1's cluster test, in time.

A row that jumps is held back. If the next ones go the same way, all are passed on. If the stream is
back where it was, the held rows were wild, and nothing that follows ever sees them.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.rules import Rules
from plantwatch.core.samples import Floats

BACK = 100.0  # times nearer than the row before: a row is back, even if the plant has moved meanwhile
LEEWAY = 4.0  # times the pace of a change that is under way, up to which a step is part of it


class Jump(NamedTuple):
    """Of a row from the last that was passed on."""

    direction: Floats
    size: float
    is_everywhere: bool
    """At least half of the tags have jumped."""

    def cosine(self, other: "Jump") -> float:
        """Where most tags have jumped, the wildest would decide for all, so their signs must agree too."""
        cosine, agreement = _compare(self.direction, other.direction)
        return min(cosine, agreement, key=abs) if self.is_everywhere and other.is_everywhere else cosine


@dataclass
class Spikes:
    last: Floats | None = None
    """(1, tracks) of the last row that was passed on."""
    held: list[Jump] = field(default_factory=list)
    wary: int = 0
    """Rows for which two alike are no proof, since wild values in most tags have just come by."""
    pace: float = 0.0
    """The latest steps of a confirmed change, as a multiple of the limits. 0 once it has died down."""

    def is_calm(self, tracks: Floats, limits: Floats) -> bool:
        """Whether all these rows pass at once. If not, they must go through `sort`."""
        is_unsettled = self.held or self.pace or self.wary
        if is_unsettled or max(self._steps(tracks, limits)) > 1:
            return False
        self.last = tracks[-1:]
        return True

    def sort(self, tracks: Floats, limits: Floats, rules: Rules) -> tuple[list[int], list[int]]:
        """The rows that pass, and for each the row at which that became clear. Held rows count back from -1.

        `tracks` (rows, tracks) has NaN for what relies on a missing value.
        """
        passed: list[int] = []
        last, known = (tracks if self.last is None else self.last)[0], []
        for row, step in enumerate(self._steps(tracks, limits)):
            count, allowed = 1, max(LEEWAY * self.pace, 1.0)
            if step > allowed or self.held:
                direction = np.empty(len(limits))
                size, is_everywhere = _measure_jump(tracks[row], last, limits, allowed, rules.jump, direction)
                count = self._confirmed(Jump(direction, size, is_everywhere), rules)
            elif self.pace:
                pace = max(step, self.pace / 2)
                self.pace = pace if pace > 1 else 0.0
            self.wary = max(self.wary - 1, 0)
            if count:
                last = tracks[row]
                passed += range(row - count + 1, row + 1)
                known += [row] * count
        self.last = last[None]
        return passed, known

    def _steps(self, tracks: Floats, limits: Floats) -> list[float]:
        steps = np.empty(len(tracks))
        _largest_steps(tracks, (tracks if self.last is None else self.last)[0], limits, steps)
        return steps.tolist()

    def _confirmed(self, jump: Jump, rules: Rules) -> int:
        """How many of the latest rows pass, given the newest."""
        is_back = jump.size <= 1 or (bool(self.held) and jump.size < self.held[-1].size / BACK)
        if is_back:
            self.wary = rules.scatter // 2 if any(each.is_everywhere for each in self.held) else self.wary
            self.held = []
            return 1
        self.held.append(jump)
        cosines = [later.cosine(earlier) for earlier, later in pairwise(self.held[-3:])]
        is_a_step = len(self.held) == 2 and not self.wary and cosines[0] > rules.confirming
        is_a_swing = len(cosines) == 2 and (
            min(map(abs, cosines)) > rules.confirming or not jump.is_everywhere
        )
        if not (is_a_step or is_a_swing or len(self.held) > rules.scatter):
            return 0
        count = 2 if is_a_step else 3 if is_a_swing else len(self.held)
        self.held, self.pace = [], jump.size * max(LEEWAY * self.pace, 1)
        return count


@compiled
def _largest_steps(tracks: Floats, before: Floats, limits: Floats, steps: Floats) -> None:
    for row in range(len(tracks)):
        largest = 0.0
        for track in range(tracks.shape[1]):
            step = abs(tracks[row, track] - before[track]) / limits[track]
            largest = step if step > largest else largest  # never for NaN
        steps[row], before = largest, tracks[row]


@compiled
def _measure_jump(
    tracks: Floats, last: Floats, limits: Floats, allowed: float, usual_steps: float, direction: Floats
) -> tuple[float, bool]:
    """A limit is so many `usual_steps`. The first half of the tracks are the tags themselves."""
    size, tags, jumped = 0.0, len(tracks) // 2, 0
    for track in range(len(tracks)):
        away = (tracks[track] - last[track]) / (allowed * limits[track])
        away = 0.0 if np.isnan(away) else away
        size, steps = max(size, abs(away)), usual_steps * abs(away)
        direction[track] = np.copysign(np.log(steps), away) if steps > 1 else 0.0
        jumped += track < tags and steps > 2
    return size, 2 * jumped >= tags


@compiled
def _compare(a: Floats, b: Floats) -> tuple[float, float]:
    """The cosine between two directions, and that between the signs of the tags that have moved in both."""
    product, a_square, b_square, agreeing, moved = 0.0, 0.0, 0.0, 0.0, 0.0
    for track in range(len(a)):
        both = a[track] * b[track]
        product, a_square, b_square = product + both, a_square + a[track] ** 2, b_square + b[track] ** 2
        if track < len(a) // 2:
            agreeing, moved = agreeing + np.sign(both), moved + (both != 0)
    return product / np.sqrt(a_square * b_square), agreeing / max(moved, 1)
