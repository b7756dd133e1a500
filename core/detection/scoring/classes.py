"""The known classes in feature space: the directions that part them, and how far each one reaches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.quantiles import quantiles
from plantwatch.core.detection.scoring.baseline import CHUNK
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

SHRINKAGE = 0.2  # added to the variance of every feature within the classes
EXTRA = 4  # dimensions beyond the discriminants
FEW_AND_MANY = (2, 6)  # examples of a class
NEARNESS = (0.5, 0.15)  # for few and for many; a half is the exponent of a Gaussian
LEAST_CHANCE = 1e-9
ROWS_AT_HAND = 4  # whose features fit into the processor's nearest cache

LEAST_VARIANCE = 0.1
TAIL = 0.25  # of the square of how far a tail usually lies from normal
USUAL = 0.9  # of a class's own rows lie inside its box, going by their spreads alone
RARE, RARE_MARGIN = 0.002, 0.5  # each side is moved out to hold all but this share, with a margin
LEAST_REACH, MARGIN = 2.5, 1.05
STRICTNESS = (0.6, 1.0)  # for few and for many


@dataclass
class Space:
    """Linear discriminants, followed by the directions in which the levels vary most."""

    origin: Floats
    axes: Floats
    """(features, dimensions)"""
    centres: Floats
    """(classes, discriminants)"""
    nearness: float

    @classmethod
    def fit(cls, features: Floats, y: Ints, examples: Ints, unsure: Floats, tags: int) -> Self:
        counts = np.bincount(y)
        centres = np.array([features[y == code].mean(axis=0, dtype=float) for code in range(len(counts))])
        origin, axes = centres.mean(axis=0), np.empty((features.shape[1], 0))
        if len(counts) > 1:
            # Every class has the same say in the scatter, however many rows it has.
            scatter = np.empty(features.shape, np.float32)
            for code, centre in enumerate(centres):
                scatter[y == code] = (features[y == code] - centre) / np.sqrt(len(counts) * counts[code])
            towards = _over_scatter((centres - origin).T, scatter, SHRINKAGE + unsure)
            sizes, mixes = np.linalg.eigh((centres - origin) @ towards)
            axes = towards @ mixes[:, :0:-1] / np.sqrt(np.maximum(sizes[:0:-1], 1e-9))
        levels = slice(tags)  # the first features
        spread = features[:, levels] - centres[y, levels]
        main = _main_directions(spread)[:, :EXTRA]
        extra = np.zeros((features.shape[1], max(main.shape[1], 2)))
        extra[levels, : main.shape[1]] = main
        axes = np.hstack([axes, extra])
        axes *= np.where((centres[0] - origin + 1e-6) @ axes > 0, -1, 1)  # an eigenvector's sign is arbitrary
        nearness = float(np.interp(np.median(examples), FEW_AND_MANY, NEARNESS))
        return cls(origin @ axes, axes, (centres - origin) @ axes[:, : len(counts) - 1], nearness)

    def place(self, features: Floats) -> Floats:
        """From all features, or from as many of the first as the axes are made of."""
        places = np.empty((len(features), len(self.origin)))
        for start in range(0, len(features), CHUNK):  # they may be single precision, and many
            rows = np.ascontiguousarray(features[start : start + CHUNK], float)
            _project(rows, self._directions, self.origin, places[start:])
        return places

    @cached_property
    def _directions(self) -> Floats:
        return np.ascontiguousarray(self.axes.T, float)

    def separations(self, places: Floats) -> Floats:
        """(rows, classes) the squared distance to each class's centre, along the discriminants."""
        separations = np.empty((len(places), len(self.centres)))
        _separate(np.ascontiguousarray(places, float), np.ascontiguousarray(self.centres), separations)
        return separations

    def pooled(self, chances: Floats, separations: Floats) -> Floats:
        """A classifier's probabilities, weighed by how near each class is.

        With few examples a network draws its borders anywhere in the gaps, and a new run falls into them.
        """
        pooled = np.array(chances, float, order="C")
        _weigh_by_nearness(pooled, separations, self.nearness)
        return pooled


def _over_scatter(directions: Floats, scatter: Floats, added: Floats) -> Floats:
    """Divided by the scatter's covariance. With fewer rows than features, by Woodbury's identity."""
    if len(scatter) >= scatter.shape[1]:
        return np.linalg.solve(scatter.T @ scatter + np.diag(added), directions)
    root = np.sqrt(added)
    rows, directions = scatter / root, directions / root[:, None]
    shared = rows.T @ np.linalg.solve(rows @ rows.T + np.eye(len(rows)), rows @ directions)
    return (directions - shared) / root[:, None]


def _main_directions(spread: Floats) -> Floats:
    """(columns, directions) the widest first."""
    if EXTRA < len(spread) < spread.shape[1]:
        return np.linalg.svd(spread, full_matrices=False)[2].T
    return np.linalg.eigh(spread.T @ spread)[1][:, ::-1]


@compiled
def _project(features: Floats, directions: Floats, origin: Floats, places: Floats) -> None:
    """BLAS would start threads for this, which on a busy machine take far longer than the product."""
    for first in range(0, len(features), ROWS_AT_HAND):
        for axis in range(len(directions)):
            for row in range(first, min(first + ROWS_AT_HAND, len(features))):
                own, direction, along = features[row], directions[axis], 0.0
                for at in range(len(own)):
                    along += own[at] * direction[at]
                places[row, axis] = along - origin[axis]


@compiled
def _separate(places: Floats, centres: Floats, separations: Floats) -> None:
    for row in range(len(places)):
        for code in range(len(centres)):
            square = 0.0
            for axis in range(centres.shape[1]):
                square += (places[row, axis] - centres[code, axis]) ** 2
            separations[row, code] = square


@compiled
def _weigh_by_nearness(chances: Floats, separations: Floats, nearness: float) -> None:
    for row in range(len(chances)):
        own, least, whole = chances[row], np.inf, 0.0
        for square in separations[row]:
            least = min(least, square)
        for code in range(len(own)):
            own[code] = (own[code] + LEAST_CHANCE) * np.exp(nearness * (least - separations[row, code]))
            whole += own[code]
        for code in range(len(own)):
            own[code] /= whole


@dataclass
class Extents:
    """A box around each class, so that a wide class is no excuse for a narrow one.

    One example shows only part of a class. So a sample that is clearly nearer to such a class than to
    any other may lie some way outside its box. With more examples the box is taken at its word.
    """

    centres: Floats
    """(classes, features)"""
    weights: Floats
    """(classes, features) one over the box's half width."""
    strictness: Floats
    """(classes,) from 0 to 1: the least ambiguity that is counted."""

    @classmethod
    def fit(cls, features: Floats, y: Ints, examples: Ints, unsure: Floats, recovering: int | None) -> Self:
        strictness = np.interp(examples, FEW_AND_MANY, STRICTNESS)
        # An event may begin during the tail of another, or not, and its few examples may show only one way.
        by_class = np.tile(unsure, (len(examples), 1))
        if recovering is not None:
            tail = np.median(np.abs(features[y == recovering] - features[y == 0].mean(axis=0)), axis=0)
            by_class += np.outer((1 - strictness) * (np.arange(len(examples)) != recovering), TAIL * tail**2)
        lows, highs = np.empty((2, len(examples), features.shape[1]))
        for code in range(len(examples)):
            own = features[y == code]
            mean, spread = own.mean(axis=0), np.sqrt(own.var(axis=0) + LEAST_VARIANCE + by_class[code])
            reach = MARGIN * quantiles((np.abs(own - mean) / spread).max(axis=1), USUAL).clip(LEAST_REACH)
            low, high = quantiles(own, (RARE, 1 - RARE))
            lows[code] = np.minimum(mean - reach * spread, low - RARE_MARGIN)
            highs[code] = np.maximum(mean + reach * spread, high + RARE_MARGIN)
        return cls((lows + highs) / 2, 2 / (highs - lows), strictness)

    def novelty(self, features: Floats, codes: Ints, separations: Floats, spoiled: Marks | None) -> Floats:
        """(rows,) above 1 where a row is not of the class given. Spoiled channels do not count."""
        if spoiled is not None:
            is_spoiled = np.tile(spoiled, features.shape[1] // spoiled.shape[1])
            features = np.where(is_spoiled, self.centres[codes], features)
        novelty = np.empty(len(features))
        _measure(features, codes, separations, self.centres, self.weights, self.strictness, novelty)
        return novelty


@compiled
def _measure(
    features: Floats,
    codes: Ints,
    separations: Floats,
    centres: Floats,
    weights: Floats,
    strictness: Floats,
    novelty: Floats,
) -> None:
    for row, code in enumerate(codes):
        own, centre, weight, bits = features[row], centres[code], weights[code], np.int64(0)
        for at in range(len(own)):  # sizes rank like their bits, and only a maximum of integers is vectorised
            bits = max(bits, np.float64(abs(own[at] - centre[at]) * weight[at]).view(np.int64))
        farthest, nearest, next_nearest = np.int64(bits).view(np.float64), np.inf, np.inf
        for square in separations[row]:
            nearest, next_nearest = min(nearest, square), min(next_nearest, max(nearest, square))
        ambiguity = np.sqrt(nearest / (next_nearest + 1e-12))
        novelty[row] = farthest * max(ambiguity, strictness[code])
