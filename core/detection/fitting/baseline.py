"""Works out how the tags relate to each other in a normal history."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from plantwatch.core.detection.fitting.groups import joined, joined_sparsely, related_groups
from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.quantiles import quantiles
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import LAGS, Baseline, Relations, chunks, side_by_side
from plantwatch.core.detection.scoring.curves import Curves, doubt, terms
from plantwatch.core.detection.scoring.gaussian import Gaussian, residual_weights
from plantwatch.core.detection.scoring.sparse import Sparse
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

EVIDENCE = 12.0  # the chi-square that earns a predictor its place
LEAST_GAIN = 0.01  # of the variance of a tag's changes, which earns one its place in a track
FOLDS, LONGEST_BLOCK = 5, 200
CURVE_PREDICTORS = 4
RIDGE = 1e-4  # for each row
SAMPLED_ROWS = 3000


class GroupFit(NamedTuple):
    relations: list[Relations]
    """From all rows, and then without each fold."""
    tracking: Floats
    covariance: Floats
    """Of a sample beside the two before it."""


def fit_baseline(history: History, context: Marks, rules: Rules) -> tuple[Baseline, list[Sparse]]:
    """The baseline, and for each fold the relations as the other folds show them."""
    z, drift = history.z, history.drift(rules)
    if np.isnan(z).any(axis=1).mean() > 0.2:  # too few whole rows to leave the others out
        z = pd.DataFrame(z).interpolate(limit_direction="both").to_numpy()
    groups = related_groups(z, context)
    fits = [
        _fit_group(
            z[:, tags] if groups[1:] else z, history.starts, drift[np.ix_(tags, tags)], context[tags], rules
        )
        for tags in groups
    ]
    of_all, *of_folds = zip(*(fit.relations for fit in fits), strict=True)
    own = Relations(
        joined([each.static for each in of_all], groups), joined([each.dynamic for each in of_all], groups)
    )
    others = [joined_sparsely([*map(_as_one_table, same)], groups) for same in of_folds]
    baseline = Baseline(
        history.mean,
        history.scale,
        history.band(),
        history.bounds(),
        history.resolution(),
        np.where(context, np.inf, history.still_limits(rules)),
        history.gap_limits(rules),
        own,
        joined([fit.tracking for fit in fits], groups),
        _curves(z, own.static[:, len(context) :], rules),
        _gaussian(fits, groups, context, samples=1),
        _gaussian(fits, groups, context, samples=LAGS + 1),
    )
    return baseline, others


def _fit_group(z: Floats, starts: Ints, drift: Floats, context: Marks, rules: Rules) -> GroupFit:
    tags, (sums, counts) = len(context), _moments(z, starts)
    # A drift moves a sample and those before it alike, so it leaves the recent change as it was.
    prior = np.tile(drift, (LAGS + 1, LAGS + 1)) + rules.exactness**2 * np.eye((LAGS + 1) * tags)
    total, rows = sums.sum(axis=0), max(int(counts.sum()), 1)
    covariance = total / rows + prior
    # A level is allowed only a part of the drift, so that a runaway is caught in the end.
    levels = _given(context, covariance[:tags, :tags] - 0.75 * drift)

    def relations(covariance: Floats, rows: int) -> Relations:
        mismatches = residual_weights(covariance[:tags, :tags], tags, EVIDENCE / rows)
        surprises = residual_weights(covariance, tags, EVIDENCE / rows)
        return Relations(np.hstack([levels, mismatches * ~context]), surprises * ~context)

    others = zip(total - sums, np.maximum(rows - counts, 1), strict=True)
    found = [relations(covariance, rows), *(relations(rest / count + prior, count) for rest, count in others)]
    return GroupFit(found, _tracking(z, context, rules), covariance)


def _as_one_table(relations: Relations) -> Floats:
    below = len(relations.dynamic) - len(relations.static)
    return np.hstack([np.pad(relations.static, ((0, below), (0, 0))), relations.dynamic])


def _gaussian(fits: list[GroupFit], groups: list[Ints], context: Marks, samples: int) -> Gaussian:
    """Of so many samples side by side. Given the context, the groups are taken to be independent."""
    precisions: list[Floats] = []
    for fit, tags in zip(fits, groups, strict=True):
        is_shared = np.tile(context[tags], samples)
        covariance, shared = fit.covariance[: len(is_shared), : len(is_shared)], np.ix_(is_shared, is_shared)
        precision = np.linalg.inv(covariance)
        if precisions:  # the first group has the context's own part
            precision[shared] -= np.linalg.inv(covariance[shared])
        precisions.append(precision)
    return Gaussian(joined(precisions, groups))


def folds_of(rows: int) -> Ints:
    """The fold of each row of a history. Neighbours in time share one, or they would give each other away."""
    return np.arange(rows) // np.clip(rows // (2 * FOLDS), 1, LONGEST_BLOCK) % FOLDS


def _given(context: Marks, covariance: Floats) -> Floats:
    """(tags, tags) weights that give each tag's distance from what the context suggests, in its spreads."""
    weights = np.eye(len(context))
    weights[context] -= np.linalg.solve(covariance[np.ix_(context, context)], covariance[context])
    variances = (weights * (covariance @ weights)).sum(axis=0)
    # A constant tag has no variance of its own, and keeps the spread that it was standardised with.
    variances = np.where(covariance.diagonal() < 0.5, 1, variances)
    return weights * ~context / np.sqrt(np.where(context, 1, variances))


def _tracking(z: Floats, context: Marks, rules: Rules) -> Floats:
    """Tags that change together need not be related in their levels, so this is a fit of its own."""
    tags, span = z.shape[1], min(rules.reference, len(z) // 4)
    rows = np.unique(np.linspace(span + 1, len(z) - 1, SAMPLED_ROWS).astype(int))
    changes = np.nan_to_num(z[rows] + z[rows - 1] - z[rows - span] - z[rows - span // 2 - 1]) / 2
    covariance = changes.T @ changes / len(changes) + rules.exactness**2 * np.eye(tags)
    both = _given(context, covariance), residual_weights(covariance, tags, max(LEAST_GAIN, EVIDENCE / len(z)))
    return np.hstack([weights * ~context / np.where(context, 1, weights.diagonal()) for weights in both])


def _curves(z: Floats, mismatches: Floats, rules: Rules) -> Curves | None:
    """A curve is fitted on each half of the history and tried on the other."""
    z = z[:: len(z) // SAMPLED_ROWS + 1]
    z = z[~np.isnan(z).any(axis=1)]
    count = min(CURVE_PREDICTORS, z.shape[1] - 1)
    if not count or len(z) < 20 * terms(np.zeros(count)).size:
        return None
    columns, middle, found = np.ascontiguousarray(z.T), -(-len(z) // 2), []
    halves, straights = (slice(middle), slice(middle, None)), Sparse.of(mismatches).applied(z).T
    for tag in np.flatnonzero(mismatches.diagonal()):
        ranked = np.argsort(-np.abs(mismatches[:, tag]), kind="stable")
        predictors = ranked[ranked != tag][:count]
        given = columns[predictors].T
        radius = quantiles(np.square(given).sum(axis=1), 0.95) + 1e-9
        doubts = doubt(given, radius)
        x, y = terms(given), columns[tag] / doubts
        x /= doubts[:, None]
        squares = np.array(
            [x[half].T @ x[half] + RIDGE * len(y[half]) * np.eye(x.shape[1]) for half in halves]
        )
        products = np.array([x[half].T @ y[half] for half in halves])
        weights = np.linalg.solve(squares, products[..., None])[::-1, :, 0]
        errors = np.concatenate([y[half] - x[half] @ own for half, own in zip(halves, weights, strict=True)])
        straight = straights[tag] / mismatches[tag, tag] / doubts
        curved_tail, straight_tail = quantiles(np.abs([errors, straight]).T, rules.tail)
        if max(curved_tail, 2 * rules.exactness) < rules.curved * straight_tail:
            error = max(float(np.sqrt(np.mean(errors**2))), rules.exactness)
            of_all = np.linalg.solve(squares.sum(axis=0), products.sum(axis=0))
            found.append((tag, predictors, radius, of_all, error))
    return Curves(*map(np.array, zip(*found, strict=True))) if found else None


def _moments(z: Floats, starts: Ints) -> tuple[Floats, Ints]:
    """For each fold, the sum of the lagged rows' outer products, and their number."""
    folds = folds_of(len(z))
    for lag in range(LAGS):
        folds[np.minimum(starts + lag, len(z) - 1)] = -1
    sums, counts = np.zeros((FOLDS, *[(LAGS + 1) * z.shape[1]] * 2)), np.zeros(FOLDS, int)
    for rows in chunks(len(z) - LAGS, 4096):
        lagged = side_by_side(z[rows.start : rows.stop + LAGS])
        whole = np.where(np.isnan(lagged).any(axis=1), -1, folds[LAGS:][rows])
        for fold in range(FOLDS):
            members = lagged[whole == fold]
            sums[fold] += members.T @ members
            counts[fold] += len(members)
    return sums, counts
