"""Normal operation, and three channels for each tag that say how far a sample is from it.

- Its *level*: the distance from its mean.
- Its *mismatch*: the distance from what the other tags suggest.
- Its *surprise*: the distance from what the other tags and the last two samples suggest.

In normal operation each is about 0 ± 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.detection.gaussian import Gaussian, residual_weights
from plantwatch.core.detection.history import History
from plantwatch.core.detection.inputs import LARGEST
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

LAGS = 2
CHANNELS = 3
LEVEL, MISMATCH, SURPRISE = range(CHANNELS)
RIDGE = 1e-3  # no tag is taken to be more exact than 3% of its spread
EVIDENCE = 12.0  # the chi-square that earns a predictor its place
LEVEL_DRIFT = 0.25  # of the drift is allowed to a level, so that a runaway is caught in the end
FOLDS = 5
LONGEST_BLOCK = 200  # rows
CHUNK = 256  # rows that are worked on together, few enough to stay in the processor's cache


@dataclass
class Relations:
    """Weights that turn standardised samples into channels."""

    static: Floats
    """(tags, 2 × tags) for levels and mismatches."""
    dynamic: Floats
    """(3 × tags, tags) for surprises, from a sample beside the two before it."""

    @classmethod
    def fit(cls, covariance: Floats, rows: int, level_scale: Floats) -> Self:
        tags, gain = len(level_scale), EVIDENCE / rows
        mismatch = residual_weights(covariance[:tags, :tags], tags, gain)
        return cls(np.hstack([np.diag(1 / level_scale), mismatch]), residual_weights(covariance, tags, gain))

    @cached_property
    def reliance(self) -> NDArray[np.bool_]:
        """(tags, 3 × tags) which channels each tag enters."""
        tags = len(self.static)
        return np.hstack([self.static != 0, self.dynamic.reshape(-1, tags, tags).any(axis=0)])

    def channels(self, lagged: Floats) -> Floats:
        """(rows, 3 × tags)"""
        return np.concatenate((lagged[:, : len(self.static)] @ self.static, lagged @ self.dynamic), axis=1)


@dataclass
class Baseline:
    mean: Floats
    scale: Floats
    band: Floats
    """(2, tags) the usual range, in the tags' units."""
    bounds: Floats
    """(2, tags) the plausible range, standardised like all that follows."""
    resolution: Floats
    still_limits: Floats
    gap_limits: Floats
    leap_limits: Floats
    """Infinite for the tags that do not wander."""
    relations: Relations
    sample: Gaussian
    lagged: Gaussian

    def standardise(self, values: Floats) -> Floats:
        """With NaN for every bad value, and 0 for a tag that is not watched."""
        z = (np.where(np.abs(values) < LARGEST, values, np.nan) - self.mean) / self.scale
        z[:, np.isinf(self.scale)] = 0
        return z

    def in_units(self, z: Floats) -> Floats:
        return self.mean + z * np.nan_to_num(self.scale, posinf=0)


def fit_baseline(history: History) -> tuple[Baseline, list[Relations]]:
    """The baseline, and for each fold the relations as the other folds show them."""
    tags, drift = len(history.mean), history.drift()
    sums, counts = _moments(history)
    level_scale = np.sqrt(1 + LEVEL_DRIFT * drift.diagonal())
    # A drift moves a sample and those before it alike, so it leaves the recent change as it was.
    prior = np.tile(drift, (LAGS + 1, LAGS + 1)) + RIDGE * np.eye((LAGS + 1) * tags)
    total, rows = sums.sum(axis=0), max(int(counts.sum()), 1)
    covariance = total / rows + prior
    baseline = Baseline(
        history.mean,
        history.scale,
        history.band(),
        history.bounds(),
        history.resolution(),
        history.still_limits(),
        history.gap_limits(),
        np.where(drift.diagonal() > 1, history.leap_limits(), np.inf),
        Relations.fit(covariance, rows, level_scale),
        Gaussian(np.linalg.inv(covariance[:tags, :tags])),
        Gaussian(np.linalg.inv(covariance)),
    )
    others = zip(total - sums, np.maximum(rows - counts, 1), strict=True)
    return baseline, [Relations.fit(rest / count + prior, count, level_scale) for rest, count in others]


def folds_of(rows: int) -> Ints:
    """The fold of each row of a history. Neighbours in time share one, or they would give each other away."""
    return np.arange(rows) // np.clip(rows // (2 * FOLDS), 1, LONGEST_BLOCK) % FOLDS


def side_by_side(rows: Floats) -> Floats:
    """Each row from the third on, beside the two before it."""
    return np.concatenate([rows[LAGS - lag : len(rows) - lag] for lag in range(LAGS + 1)], axis=1)


def chunks(rows: int, size: int = CHUNK) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def _moments(history: History) -> tuple[Floats, Ints]:
    """For each fold, the sum of the lagged rows' outer products, and their number."""
    z = history.z
    if np.isnan(z).any(axis=1).mean() > 0.2:  # too few whole rows to leave the others out
        z = pd.DataFrame(z).interpolate(limit_direction="both").to_numpy()
    folds = folds_of(len(z))
    for lag in range(LAGS):
        folds[np.minimum(history.starts + lag, len(z) - 1)] = -1
    sums, counts = np.zeros((FOLDS, *[(LAGS + 1) * z.shape[1]] * 2)), np.zeros(FOLDS, int)
    for rows in chunks(len(z) - LAGS, 4096):
        lagged = side_by_side(z[rows.start : rows.stop + LAGS])
        whole = np.where(np.isnan(lagged).any(axis=1), -1, folds[LAGS:][rows])
        for fold in range(FOLDS):
            members = lagged[whole == fold]
            sums[fold] += members.T @ members
            counts[fold] += len(members)
    return sums, counts
