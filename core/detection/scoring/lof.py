"""The local outlier factor (Breunig et al. 2000) of new points against a fixed reference set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, total

MOST_ROWS = 256  # whose distances to all points are held at once


@dataclass
class Lof:
    """About 1 among the reference points, and growing with the distance from them."""

    neighbours: int
    points: Floats
    """(dimensions, points)"""
    half_norms: Floats
    radii: Floats
    """(points,) the distance to each one's last neighbour."""
    densities: Floats

    @classmethod
    def fit(cls, points: Floats, neighbours: int, floor: float) -> Self:
        """No radius is less than `floor`: repeated values would make a density infinite."""
        ones = np.ones(len(points))
        lof = cls(min(neighbours, len(points) - 1), points.T.copy(), (points**2).sum(axis=1) / 2, ones, ones)
        nearest, distances = lof._nearest(points, lof.neighbours + 1)
        others = distances.argsort(axis=1)[:, 1:]
        nearest, distances = np.take_along_axis(nearest, others, 1), np.take_along_axis(distances, others, 1)
        lof.radii = np.maximum(distances[:, -1], floor)
        lof.densities = 1 / np.maximum(distances, lof.radii[nearest]).mean(axis=1)
        return lof

    def factor(self, x: Floats) -> Floats:
        """(rows,) for (rows, dimensions)."""
        nearest, distances = self._nearest(x, self.neighbours)
        reach = np.maximum(distances, self.radii.take(nearest))
        return total(reach) * total(self.densities.take(nearest)) / self.neighbours**2

    def _nearest(self, x: Floats, count: int) -> tuple[Ints, Floats]:
        if len(x) > MOST_ROWS:
            parts = [
                self._nearest(x[start : start + MOST_ROWS], count) for start in range(0, len(x), MOST_ROWS)
            ]
            return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])
        ranks = x.dot(self.points)
        np.subtract(self.half_norms, ranks, out=ranks)
        nearest = ranks.argpartition(count - 1, axis=1)[:, :count].copy()
        offsets = self._rows.take(nearest, axis=0) - x[:, None]
        return nearest, np.sqrt(np.vecdot(offsets, offsets))

    @cached_property
    def _rows(self) -> Floats:
        return self.points.T.copy()


@dataclass
class Reference:
    lof: Lof
    places: Floats
    """(points, dimensions), of which LOF may see only the last few."""
    codes: Ints
    """(points,) the class of each."""
    limits: Floats
    """(classes,) the outlier factor that counts as the edge of each."""

    def factor(self, places: Floats) -> Floats:
        return self.lof.factor(places[:, -len(self.lof.points) :])
