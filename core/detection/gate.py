"""The gates, which decide whether a sample is like anything known."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.classes import Extents, Space
from plantwatch.core.detection.intake import Marks
from plantwatch.core.detection.limits import excess
from plantwatch.core.detection.reference import Reference
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

NEVER = 2.0  # as a confidence that is needed


@dataclass
class PaperGate:
    """LOF on single samples, with one limit for all classes."""

    reference: Reference
    origin: Floats
    scale: Floats
    spacing: float
    """The yardstick of the cluster test."""

    def place(self, z: Floats) -> Floats:
        return (z - self.origin) / self.scale


class Evidence(NamedTuple):
    """What the default gate looks at, for each row."""

    energies: Floats
    stuck: Floats
    features: Floats
    places: Floats
    separations: Floats
    spoiled: Marks | None
    """(rows, channels) those that rely on a missing value."""


@dataclass
class Gate:
    """Normal is a limit on every channel, any other class is a box, and all must pass LOF."""

    reference: Reference
    windows: list[int]
    space: Space
    energy_limits: Floats
    jump_limits: Floats
    extents: Extents | None
    needed: Floats
    """(classes,) the confidence with which each may claim a sample that passes as normal."""
    faint: Marks
    """(classes,) which may stay the closest to such a sample without that."""
    spacing = None

    def judge(self, seen: Evidence, closest: Ints, confidence: Floats) -> tuple[Ints, Ints, Floats]:
        """For each row: the class that it is compared with, its closest class, and its novelty."""
        factor, limits = self.reference.factor(seen.places), self.reference.limits
        unusual = np.maximum(excess(seen.energies, self.energy_limits), seen.stuck.max(axis=1))
        np.maximum(unusual, factor / limits[0], out=unusual)
        if self.extents is None or not np.count_nonzero(closest):
            return closest, closest, unusual
        foreign = self.extents.novelty(seen.features, closest, seen.separations, seen.spoiled)
        np.maximum(foreign, factor / limits[closest], out=foreign)
        label = closest * ((unusual > 1) | ((foreign <= 1) & (confidence >= self.needed[closest])))
        return label, np.where(self.faint[closest], closest, label), np.where(label, foreign, unusual)
