"""The local outlier factor (Breunig et al. 2000) of new points against a fixed reference set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from plantwatch.core.learning.classifier import Ints
from plantwatch.core.learning.metrics import roc
from plantwatch.core.samples import Floats

SWEEP = (3, 5, 10, 20)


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
        nearest, distances = (np.take_along_axis(both, others, axis=1) for both in (nearest, distances))
        lof.radii = np.maximum(distances[:, -1], floor)
        lof.densities = 1 / np.maximum(distances, lof.radii[nearest]).mean(axis=1)
        return lof

    def factor(self, x: Floats) -> Floats:
        """(rows,) for (rows, dimensions)."""
        nearest, distances = self._nearest(x, self.neighbours)
        reach = np.maximum(distances, self.radii.take(nearest)).sum(axis=1)
        return reach * self.densities.take(nearest).sum(axis=1) / self.neighbours**2

    def _nearest(self, x: Floats, count: int) -> tuple[Ints, Floats]:
        ranks = self.half_norms - x @ self.points
        nearest = ranks.argpartition(count - 1, axis=1)[:, :count]
        squares = 2 * ranks[np.arange(len(x))[:, None], nearest] + np.vecdot(x, x)[:, None]
        return nearest, np.sqrt(np.abs(squares))


def sweep(points: Floats, known: Floats, floor: float, tried: Sequence[int], seed: int) -> dict[str, Any]:
    """Choose the number of neighbours that best tells held-out `known` samples from strangers (AUROC).

    No real strangers are at hand, so they are made by shuffling each coordinate of the known samples on
    its own, and pushing them outwards: values that are nearly ordinary, in combinations that are not.
    """
    centre = known.mean(axis=0)
    strangers = centre + 1.5 * np.random.default_rng(seed).permuted(known - centre, axis=0)
    both, is_strange = np.vstack([known, strangers]), np.repeat([False, True], len(known))
    tried = sorted({min(neighbours, len(points) - 1) for neighbours in tried})
    scores = [roc(is_strange, Lof.fit(points, neighbours, floor).factor(both))[2] for neighbours in tried]
    return {"tried": tried, "scores": scores, "chosen": tried[int(np.argmax(np.round(scores, 3)))]}
