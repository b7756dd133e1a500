"""The local outlier factor (Breunig et al. 2000) of new points against a fixed reference set."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

MOST_HALVINGS = 60  # of a range of distances. What they do not part is equally far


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
        factors = np.empty(len(x))
        _compare_densities(*self._nearest(x, self.neighbours), self.radii, self.densities, factors)
        return factors

    def _nearest(self, x: Floats, count: int) -> tuple[Ints, Floats]:
        nearest, distances = np.empty((len(x), count), int), np.empty((len(x), count))
        ranks = np.empty(len(self.half_norms))
        _find_nearest(np.ascontiguousarray(x, float), self.points, self.half_norms, ranks, nearest, distances)
        return nearest, distances


@compiled
def _find_nearest(
    x: Floats, points: Floats, half_norms: Floats, ranks: Floats, nearest: Ints, distances: Floats
) -> None:
    """In no order. Counting the points within a distance is so quick that bisecting it beats any sorting."""
    count, size = nearest.shape[1], len(ranks)
    for row in range(len(x)):
        own, low = x[row], -1.0
        for point in range(size):
            ranks[point] = half_norms[point]
        for axis in range(len(own)):
            along, low = own[axis], low - own[axis] ** 2 / 2
            for point in range(size):
                ranks[point] -= along * points[axis, point]
        high = ranks[0]
        for point in range(count):
            high = max(high, ranks[point * size // count])

        for _ in range(MOST_HALVINGS):
            middle, within = (low + high) / 2, 0
            for point in range(size):
                within += ranks[point] <= middle
            low, high = (middle, high) if within < count else (low, middle)
            if within == count:
                low = high
                break
        found = 0
        for point in range(size):
            if found == count:
                break
            nearest[row, found] = point
            found += ranks[point] <= low
        for point in range(size if found < count else 0):
            if low < ranks[point] <= high and found < count:
                nearest[row, found], found = point, found + 1

        for at in range(count):
            square = 0.0
            for axis in range(len(own)):
                square += (points[axis, nearest[row, at]] - own[axis]) ** 2
            distances[row, at] = np.sqrt(square)


@compiled
def _compare_densities(
    nearest: Ints, distances: Floats, radii: Floats, densities: Floats, factors: Floats
) -> None:
    count = nearest.shape[1]
    for row in range(len(nearest)):
        reach, density = 0.0, 0.0
        for at in range(count):
            reach += max(distances[row, at], radii[nearest[row, at]])
            density += densities[nearest[row, at]]
        factors[row] = reach * density / count**2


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
