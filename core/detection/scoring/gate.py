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

    def judge(
        self, outside: Floats, foreign: Floats, likeliest: Ints, confidence: Floats
    ) -> tuple[Ints, Ints, Floats]:
        """For each row: the class that claims it or else 0, its closest class, and its novelty.

        `outside` is above 1 where it is not normal, and `foreign` where it is not of its likeliest class.
        """
        foreign = np.where(self.has_box[likeliest], foreign, np.maximum(foreign, outside))
        fits = (foreign <= 1) & self.has_box[likeliest]
        is_surely_faint = fits & (confidence >= self.needed[likeliest])
        compared = np.where((outside > 1) | is_surely_faint, likeliest, 0)
        closest = np.where(self.faint[likeliest], likeliest, compared)
        return compared * fits, closest, np.where(compared, foreign, outside)
