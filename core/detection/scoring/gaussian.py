"""What tags say about each other, worked out from their covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

MOST_PREDICTORS = 16
MOST_PATTERNS = 16  # of missing values, whose solutions are kept


@dataclass
class Gaussian:
    """With a mean of zero."""

    precision: Floats

    def complete(self, rows: Floats) -> Floats:
        """The rows with each NaN replaced by what the rest of its row suggests."""
        missing = np.isnan(rows)
        rows = np.where(missing, 0, rows)
        patterns: dict[bytes, list[int]] = {}
        for row in np.nonzero(missing.any(axis=1))[0].tolist():
            patterns.setdefault(missing[row].tobytes(), []).append(row)
        for pattern, members in patterns.items():
            gaps, weights = self._solutions.get(pattern) or self._solve(pattern)
            rows[np.array(members)[:, None], gaps] = rows.take(members, axis=0).dot(weights)
        return rows

    def _solve(self, pattern: bytes) -> tuple[Ints, Floats]:
        if len(self._solutions) >= MOST_PATTERNS:
            self._solutions.clear()
        gaps = np.frombuffer(pattern, bool).nonzero()[0]
        coupling = self.precision.take(gaps, axis=0)
        solution = self._solutions[pattern] = gaps, np.linalg.solve(coupling.take(gaps, axis=1), -coupling).T
        return solution

    @cached_property
    def _solutions(self) -> dict[bytes, tuple[Ints, Floats]]:
        return {}


def residual_weights(covariance: Floats, tags: int, least_gain: float) -> Floats:
    """(variables, tags) weights that give how far each tag is from its prediction, in standard errors.

    The tags are the first variables. Each is predicted from a few of the others, added one at a time
    while that removes `least_gain` of the remaining variance. Few predictors extrapolate better than
    all of them, need little history, and keep a fault in one tag from showing in unrelated ones.
    """
    weights, chosen = np.eye(len(covariance), tags), _predictors(covariance, tags, least_gain)
    counts = chosen.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        own = np.flatnonzero(counts == count)[:, None, None]
        given = np.nonzero(chosen[counts == count])[1].reshape(-1, count, 1)
        weights[given, own] = -np.linalg.solve(covariance[given, given.mT], covariance[given, own])
    return weights / np.sqrt((weights * (covariance @ weights)).sum(axis=0))


def _predictors(covariance: Floats, tags: int, least_gain: float) -> NDArray[np.bool_]:
    """(tags, variables): forward selection for all tags at once, each with its own Cholesky factor."""
    own = np.arange(tags)
    chosen = np.zeros((tags, len(covariance)), bool)
    variances, shared = np.tile(covariance.diagonal(), (tags, 1)), covariance[:tags].copy()
    factors: list[Floats] = []
    for _ in range(MOST_PREDICTORS):
        gains = np.divide(shared**2, variances, out=np.zeros_like(shared), where=~chosen)
        gains[own, own] = 0
        best = gains.argmax(axis=1)
        pays = gains[own, best] > least_gain * variances[own, own]
        if not pays.any():
            break
        factor = covariance[best] - sum(earlier[own, best, None] * earlier for earlier in factors)
        factor *= (pays / np.sqrt(np.where(pays, variances[own, best], 1)))[:, None]
        shared -= factor[own, own, None] * factor
        variances -= factor**2
        chosen[own, best] |= pays
        factors.append(factor)
    return chosen
