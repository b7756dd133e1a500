"""Tags that have stopped moving, and wandering tags that have leapt and not come back."""

import numpy as np

from plantwatch.core.detection.baseline import Baseline
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats


class Stuck:
    def __init__(self, baseline: Baseline) -> None:
        tags = len(baseline.mean)
        self.still_limits = baseline.still_limits
        self._leap_limits = baseline.leap_limits if np.isfinite(baseline.leap_limits).any() else None
        self._previous: Floats = np.full((1, tags), np.nan)
        self._moved_at = np.zeros(tags, int)
        self._leaps: dict[int, tuple[float, float]] = {}

    def push(self, z: Floats, numbers: Ints) -> Floats:
        """(rows, tags) above 1 where a tag is stuck. `numbers` (rows, 1) counts the rows of the stream."""
        steps = z - np.concatenate((self._previous, z[:-1]))
        moved_at = np.maximum.accumulate(np.where(steps == 0, self._moved_at, numbers))
        self._previous, self._moved_at = z[-1:], moved_at[-1]
        stuck = (numbers - moved_at) / self.still_limits
        if self._leap_limits is not None:
            leapt = np.abs(steps) > self._leap_limits
            for tag in {*self._leaps, *np.nonzero(leapt)[1].tolist()}:
                self._follow(tag, z[:, tag], np.where(leapt[:, tag], steps[:, tag], 0), stuck[:, tag])
        return stuck

    def _follow(self, tag: int, z: Floats, leaps: Floats, stuck: Floats) -> None:
        """A wandering tag may go far by small steps. After a leap it is stuck until it is half way back."""
        for row, (value, leap) in enumerate(zip(z.tolist(), leaps.tolist(), strict=True)):
            if leap and tag not in self._leaps:
                self._leaps[tag] = value - leap, leap
            if tag in self._leaps:
                origin, size = self._leaps[tag]
                if (away := 2 * (value - origin) / size) <= 1:
                    del self._leaps[tag]
                else:
                    stuck[row] = np.fmax(stuck[row], away)
