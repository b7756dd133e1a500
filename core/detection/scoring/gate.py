"""The gate, which decides whether a sample is like anything that was taught."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.scoring.classes import Extents, Space
from plantwatch.core.detection.scoring.lof import Reference
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

NEVER = 2.0  # as a confidence that is needed


class Ruling(NamedTuple):
    """An entry for each row."""

    claim: Ints
    """The class in whose box the row lies, or 0."""
    closest: Ints
    novelty: Floats
    confidence: Floats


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
        self, outside: Floats, factors: Floats, chances: Floats, likeliest: Ints, foreign: Floats
    ) -> Ruling:
        """`outside` is above 1 where a row is not normal, and `foreign` beyond the likeliest box."""
        ruling = Ruling(likeliest.copy(), likeliest.copy(), outside.copy(), np.empty(len(outside)))
        classes = self.reference.limits, self.needed, self.faint, self.has_box
        _rule(factors, chances, foreign, *classes, *ruling)
        return ruling


@compiled
def _rule(
    factors: Floats,
    chances: Floats,
    foreign: Floats,
    factor_limits: Floats,
    needed: Floats,
    faint: Marks,
    has_box: Marks,
    claim: Ints,
    closest: Ints,
    novelty: Floats,
    confidence: Floats,
) -> None:
    """Begins with the likeliest class as the claim and the closest, and with the novelty against normal."""
    for row, code in enumerate(claim):
        outside, confidence[row] = novelty[row], chances[row, code]
        if code == 0:
            continue
        against_class = max(foreign[row], factors[row] / factor_limits[code], 0 if has_box[code] else outside)
        is_candidate = outside > 1 or confidence[row] >= needed[code]
        is_claimed = is_candidate and has_box[code] and against_class <= 1
        claim[row] = code if is_claimed else 0
        if is_claimed or outside > 1:
            novelty[row] = against_class
        elif not faint[code]:
            closest[row], confidence[row] = 0, 1 - outside / 2
