"""The gate, which decides whether a sample is like anything that was taught."""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.detection.scoring.classes import Extents, Space
from plantwatch.core.detection.scoring.lof import Reference
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

NEVER = 2.0  # as a confidence that is needed


@dataclass
class Gate:
    """Normal is a limit on every channel, any other class is a box, and all must pass LOF."""

    reference: Reference
    windows: list[int]
    space: Space
    extents: Extents | None
    needed: Floats
    """(classes,) the confidence with which each may claim a sample that passes as normal."""
    faint: Marks
    """(classes,) which may stay the closest to such a sample without that."""
    has_box: Marks
    """(classes,) False for one that claims no sample, and is named only as an event."""

    def is_candidate(self, outside: Floats, likeliest: Ints, confidence: Floats) -> Marks:
        """The rows that their likeliest class may claim. `outside` is above 1 where a row is not normal."""
        return (outside > 1) | (confidence >= self.needed.take(likeliest))

    def judge(
        self, outside: Floats, foreign: Floats, likeliest: Ints, is_candidate: Marks
    ) -> tuple[Ints, Ints, Floats]:
        """For each row: the class that claims it or else 0, its closest class, and its novelty.

        `foreign` is above 1 where a candidate is not of its likeliest class.
        """
        has_box = self.has_box.take(likeliest)
        foreign = np.where(has_box, foreign, np.maximum(foreign, outside))
        claims = (foreign <= 1) & has_box & is_candidate
        is_compared = claims | (outside > 1)
        closest = likeliest * (is_compared | self.faint.take(likeliest))
        return likeliest * claims, closest, np.where(likeliest * is_compared, foreign, outside)
