"""The known classes in feature space: the directions that part them, and how far each one reaches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

SHRINKAGE = 0.2  # added to the variance of every feature within the classes
LEAST_VARIANCE = 0.1
CLEAREST = 0.3
USUAL, RARE, RARE_MARGIN = 0.9, 0.99, 1.0
EXTRA = 4


@dataclass
class Space:
    """Linear discriminants, followed by the directions in which the levels vary most."""

    origin: Floats
    axes: Floats
    """(features, dimensions)"""
    centres: Floats
    """(classes, dimensions)"""

    @classmethod
    def fit(cls, features: Floats, y: Ints, levels: slice) -> Self:
        counts = np.bincount(y)
        centres = np.array([features[y == code].mean(axis=0, dtype=float) for code in range(len(counts))])
        origin, axes = centres.mean(axis=0), np.empty((features.shape[1], 0))
        if len(counts) > 1:
            # Every class has the same say in the scatter, however many rows it has.
            scatter = ((features - centres[y]) / np.sqrt(len(counts) * counts[y, None])).astype(np.float32)
            within = scatter.T @ scatter + SHRINKAGE * np.eye(features.shape[1])
            towards = np.linalg.solve(within, (centres - origin).T)
            sizes, mixes = np.linalg.eigh((centres - origin) @ towards)
            axes = towards @ mixes[:, :0:-1] / np.sqrt(np.maximum(sizes[:0:-1], 1e-9))
        spread = features[:, levels] - centres[y, levels]
        main = np.linalg.eigh(spread.T @ spread)[1][:, ::-1][:, :EXTRA]
        extra = np.zeros((features.shape[1], max(main.shape[1], 2)))
        extra[levels, : main.shape[1]] = main
        axes = np.hstack([axes, extra])
        axes *= np.where((centres[0] - origin + 1e-6) @ axes > 0, -1, 1)  # an eigenvector's sign is arbitrary
        return cls(origin @ axes, axes, (centres - origin) @ axes)

    def place(self, features: Floats) -> Floats:
        return features @ self.axes - self.origin

    def ambiguity(self, places: Floats) -> Floats:
        """Up to 1: the distance to the nearest class's centre over that to the next."""
        offsets = places[:, None] - self.centres
        squares = np.vecdot(offsets, offsets)
        squares.sort(axis=1)
        return np.sqrt(np.maximum(squares[:, 0] / (squares[:, 1] + 1e-12), CLEAREST**2))


@dataclass
class Extents:
    """A box around each class, so that a wide class is no excuse for a narrow one."""

    centres: Floats
    """(classes, features)"""
    weights: Floats
    """(classes, features) one over the box's half width."""

    @classmethod
    def fit(cls, features: Floats, y: Ints, ambiguity: Floats) -> Self:
        centres, weights = [], []
        for code in range(y.max() + 1):
            own = features[y == code].astype(float)
            centres.append(own.mean(axis=0))
            spreads = np.sqrt(own.var(axis=0) + LEAST_VARIANCE)
            reach = (np.abs(own - centres[-1]) / spreads).max(axis=1)
            limit = max(
                np.quantile(reach, USUAL), RARE_MARGIN * np.quantile(reach * ambiguity[y == code], RARE), 2
            )
            weights.append(1 / (limit * spreads))
        return cls(np.array(centres), np.array(weights))

    def reach(self, features: Floats, codes: Ints, missing: np.ndarray | None) -> Floats:
        """(rows,) above 1 outside the box of the class given. Missing tags (rows, tags) do not count."""
        offsets = self.centres.take(codes, axis=0)
        offsets -= features
        offsets *= self.weights.take(codes, axis=0)
        if missing is not None:
            offsets *= ~np.tile(missing, features.shape[1] // missing.shape[1])
        return np.abs(offsets, out=offsets).max(axis=1)
