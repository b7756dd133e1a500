"""Tells wild values from the beginning of a change: paper 1's cluster test, in time.

A row that jumps is held back. If the next ones go the same way, all are passed on. If the stream is
back where it was, the held rows were wild, and nothing that follows ever sees them.
"""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.tail import preceding
from plantwatch.core.samples import Floats

BACK = 100.0  # times nearer than the row before: a row is back, even if the plant has moved meanwhile
LEEWAY = 4.0  # times the pace of a change that is under way, up to which a step is part of it


@dataclass
class Spikes:
    last: Floats | None = None
    """(1, tracks) of the last row that was passed on."""
    held: list[Floats] = field(default_factory=list)
    """The direction of each row that waits."""
    size: float = 0.0
    """How far the latest of them has jumped."""
    wary: int = 0
    """Rows for which two alike are no proof, since wild values in most tags have just come by."""
    pace: float = 0.0
    """The latest steps of a confirmed change, as a multiple of the limits. 0 once it has died down."""

    def is_calm(self, tracks: Floats, limits: Floats) -> bool:
        """Whether all these rows pass at once. If not, they must go through `sort`."""
        is_unsettled = self.held or self.pace or self.wary
        if is_unsettled or np.count_nonzero(self._steps(tracks) > limits):
            return False
        self.last = tracks[-1:]
        return True

    def sort(self, tracks: Floats, limits: Floats, rules: Rules) -> tuple[list[int], list[int]]:
        """The rows that pass, and for each the row at which that became clear. Held rows count back from -1.

        `tracks` (rows, tracks) has NaN for what relies on a missing value.
        """
        steps = np.fmax.reduce(self._steps(tracks) / limits, axis=1, initial=0).tolist()
        passed: list[int] = []
        last, known = (tracks if self.last is None else self.last)[0], []
        for row, step in enumerate(steps):
            count, allowed = 1, max(LEEWAY * self.pace, 1)
            if step > allowed or self.held:
                away = (tracks[row] - last) / (allowed * limits)
                count = self._confirmed(np.where(np.isnan(away), 0, away), rules)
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

    def _steps(self, tracks: Floats) -> Floats:
        return np.abs(tracks - preceding(tracks, tracks[:1] if self.last is None else self.last))

    def _confirmed(self, away: Floats, rules: Rules) -> int:
        """How many of the latest rows pass, given how far the newest is from the last that did."""
        size = float(np.abs(away).max())
        is_back = size <= 1 or (bool(self.held) and size < self.size / BACK)
        self.size = size
        if is_back:
            self.wary = rules.scatter // 2 if any(map(_is_everywhere, self.held)) else self.wary
            self.held = []
            return 1
        self.held.append(np.sign(away) * np.log(np.maximum(rules.jump * np.abs(away), 1)))
        cosines = [_cosine(a, b) for a, b in zip(self.held[-2::-1][:2], self.held[::-1], strict=False)]
        is_a_step = len(self.held) == 2 and not self.wary and cosines[0] > rules.confirming
        is_a_swing = len(cosines) == 2 and (
            min(map(abs, cosines)) > rules.confirming or not _is_everywhere(self.held[-1])
        )
        if not (is_a_step or is_a_swing or len(self.held) > rules.scatter):
            return 0
        count = 2 if is_a_step else 3 if is_a_swing else len(self.held)
        self.held, self.pace = [], size * max(LEEWAY * self.pace, 1)
        return count


def _is_everywhere(direction: Floats) -> bool:
    """Whether at least half of the tags have jumped."""
    levels = direction[: len(direction) // 2]
    return bool(2 * np.count_nonzero(np.abs(levels) > np.log(2)) >= len(levels))


def _cosine(a: Floats, b: Floats) -> float:
    """Where most tags have jumped, the wildest would decide for all, so their signs must agree as well."""
    cosine = float(a @ b / np.sqrt((a @ a) * (b @ b)))
    if not (_is_everywhere(a) and _is_everywhere(b)):
        return cosine
    signs = np.sign(a * b)[: len(a) // 2]
    return min(cosine, float(signs.sum() / max(np.count_nonzero(signs), 1)), key=abs)
