"""Relations that are not straight, such as a product or a ratio of tags."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

DEGREE = 3


@dataclass
class Curves:
    """For a few tags, a cubic polynomial in a few others."""

    tags: Ints
    """(curves,)"""
    predictors: Ints
    """(curves, predictors)"""
    radii: Floats
    """(curves,) the squared distance from their means within which the predictors mostly lay."""
    weights: Floats
    """(curves, terms)"""
    errors: Floats
    """(curves,) on held-out rows."""

    def mismatches(self, z: Floats) -> Floats:
        """(rows, curves) in standard errors."""
        x = z[:, self.predictors]
        return (z[:, self.tags] - np.vecdot(terms(x), self.weights)) / (self.errors * doubt(x, self.radii))


def doubt(x: Floats, radii: Floats) -> Floats:
    """What a cubic leaves out grows with the fourth power of the distance."""
    return 1 + (np.vecdot(x, x) / radii) ** 2


def terms(x: Floats) -> Floats:
    """All products of up to three of the last axis' values."""
    with_one = np.concatenate((np.ones_like(x[..., :1]), x), axis=-1)
    first, second, third = _factors(x.shape[-1])
    return with_one[..., first] * with_one[..., second] * with_one[..., third]


@cache
def _factors(predictors: int) -> Ints:
    return np.array(list(combinations_with_replacement(range(predictors + 1), DEGREE))).T
