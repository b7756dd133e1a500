"""What tags say about each other, worked out from their covariance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

MOST_PREDICTORS = 16
MOST_PATTERNS = 16  # of missing values, whose solutions are kept
MOST_GAPS = 500  # that are solved for at once, which takes time with the cube of their number


class Solution(NamedTuple):
    gaps: Ints
    given: Ints | slice
    weights: Floats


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
            for gaps, given, weights in self._solutions.get(pattern) or self._solve(pattern):
                rows[np.array(members)[:, None], gaps] = rows.take(members, axis=0)[:, given].dot(weights)
        return rows

    def _solve(self, pattern: bytes) -> list[Solution]:
        if len(self._solutions) >= MOST_PATTERNS:
            self._solutions.clear()
        is_gap, found = np.frombuffer(pattern, bool), []
        gaps: Ints
        if np.count_nonzero(is_gap) <= MOST_GAPS:
            coupling = self.precision.take(gaps := is_gap.nonzero()[0], axis=0)
            found.append(
                Solution(gaps, slice(None), np.linalg.solve(coupling.take(gaps, axis=1), -coupling).T)
            )
        else:
            for gaps in _apart(self.precision, is_gap):
                given = np.flatnonzero((coupling := self.precision[gaps]).any(axis=0) & ~is_gap)
                found.append(Solution(gaps, given, np.linalg.solve(coupling[:, gaps], -coupling[:, given]).T))
        self._solutions[pattern] = found
        return found

    @cached_property
    def _solutions(self) -> dict[bytes, list[Solution]]:
        return {}


def _apart(precision: Floats, is_gap: Marks) -> Iterator[Ints]:
    """The gaps in groups that say nothing about each other."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    gaps = np.flatnonzero(is_gap)
    count, groups = connected_components(csr_array((precision != 0)[gaps][:, gaps]), directed=False)
    return (gaps[groups == group] for group in range(count))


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


def _predictors(covariance: Floats, tags: int, least_gain: float) -> Marks:
    """(tags, variables): forward selection for all tags at once, each with its own Cholesky factor."""
    chosen, searching = np.zeros((tags, len(covariance)), bool), np.arange(tags)
    variances, shared = np.tile(covariance.diagonal(), (tags, 1)), covariance[:tags].copy()
    left = covariance.diagonal()[:tags].copy()
    variances[searching, searching] = np.inf  # so that it gains nothing
    factors = np.empty((tags, MOST_PREDICTORS, len(covariance)))
    for step in range(MOST_PREDICTORS):
        gains = shared * shared
        gains /= variances
        best, at = gains.argmax(axis=1), np.arange(len(searching))
        if not (pays := gains[at, best] > least_gain * left).any():
            break
        if pays.mean() < 0.75:  # enough have finished to be worth leaving out
            factors[: pays.sum(), :step] = factors[at[pays], :step]
            searching, variances, shared, left, best = (
                x[pays] for x in (searching, variances, shared, left, best)
            )
            at, pays = at[: len(searching)], pays[pays]
        earlier = factors[: len(at), :step]
        factor = covariance[best] - (earlier[at, :, best][:, None] @ earlier)[:, 0]
        factor *= (pays / np.sqrt(np.where(pays, variances[at, best], 1)))[:, None]
        factors[: len(at), step], own = factor, factor[at, searching]
        shared -= own[:, None] * factor
        variances -= np.square(factor, out=factor)
        left -= own**2
        variances[at[pays], best[pays]], chosen[searching[pays], best[pays]] = np.inf, True
    return chosen
