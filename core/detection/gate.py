"""The gates, which decide whether a sample is like anything known."""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.detection.classes import Extents, Space
from plantwatch.core.detection.limits import excess
from plantwatch.core.detection.lof import Lof
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats


@dataclass
class Reference:
    """Known samples, and the outlier factor that counts as the edge of each class."""

    lof: Lof
    codes: Ints
    """(points,) the class of each."""
    limits: Floats
    """(classes,)"""
    plane: Floats
    """(dimensions, 2) the directions in which they vary most."""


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


@dataclass
class Gate:
    """Normal is a limit on every channel, another class a box, and both must pass LOF."""

    reference: Reference
    space: Space
    energy_limits: Floats
    jump_limits: Floats
    extents: Extents | None
    needed: Floats
    """(classes,) the confidence with which a class may claim a sample that passes as normal."""
    spacing = None

    def judge(
        self,
        energies: Floats,
        stillness: Floats,
        features: Floats,
        places: Floats,
        separations: Floats,
        closest: Ints,
        confidence: Floats,
        missing: np.ndarray | None,
    ) -> tuple[Ints, Ints, Floats]:
        """For each row: its class unless it is unknown, its closest class, and its novelty."""
        factor, limits = self.reference.lof.factor(places), self.reference.limits
        unusual = np.maximum(excess(energies, self.energy_limits), stillness.max(axis=1))
        np.maximum(unusual, factor / limits[0], out=unusual)
        if self.extents is None or not closest.any():
            return closest, closest, unusual
        foreign = self.extents.novelty(features, closest, separations, missing)
        np.maximum(foreign, factor / limits.take(closest), out=foreign)
        needed = self.needed.take(closest)
        overruled = (unusual <= 1) & ((foreign > 1) | (confidence < needed))
        label = np.where(overruled, 0, closest)
        return label, np.where(needed > 1, label, closest), np.where(label, foreign, unusual)
