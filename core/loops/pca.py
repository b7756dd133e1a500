"""Hotelling's T² and the squared prediction error (SPE) of a principal component model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats

_CONFIDENCE = 0.99


@dataclass(frozen=True)
class PcaScores:
    """Each tag's contribution, (rows, tags). A row with a missing value is NaN throughout."""

    t2_contributions: Floats
    spe_contributions: Floats

    @property
    def t2(self) -> Floats:
        """(rows,) how far the plant has moved along its usual directions."""
        return self.t2_contributions.sum(axis=1)

    @property
    def spe(self) -> Floats:
        """(rows,) how far the usual relations between the tags are broken."""
        return self.spe_contributions.sum(axis=1)


@dataclass(frozen=True)
class Pca:
    """A model of standardised normal data, with the limits that 99% of normal rows stay under."""

    mean: Floats
    scale: Floats
    loadings: Floats
    """(tags, components)"""
    variances: Floats
    """(components,)"""
    t2_limit: float
    spe_limit: float

    @classmethod
    def fit(cls, normal: ArrayLike, explained: float = 0.9) -> Self:
        """Keep the components that explain this share of `normal` (rows, tags), and leave one for SPE."""
        from scipy import stats

        x = np.asarray(normal, dtype=float)
        if x.ndim != 2 or x.shape[1] < 2:
            raise InputError("PCA needs at least two tags.")
        x = x[np.isfinite(x).all(axis=1)]
        rows, tags = x.shape
        if rows <= tags:
            raise InputError(f"PCA on {tags} tags needs more than {tags} complete rows; there are {rows}.")
        varies = np.ptp(x, axis=0) > 0
        if not varies.any():
            raise InputError("PCA needs a tag that varies, and all are constant.")
        mean, scale = x.mean(axis=0), np.where(varies, x.std(axis=0, ddof=1), 1.0)
        z = (x - mean) / scale
        variances, directions = np.linalg.eigh(z.T @ z / (rows - 1))
        variances, directions = variances[::-1], directions[:, ::-1]
        kept = min(int(np.searchsorted(np.cumsum(variances) / variances.sum(), explained)) + 1, tags - 1)
        t2_scale = kept * (rows**2 - 1) / (rows * (rows - kept))
        t2_limit = t2_scale * stats.f.ppf(_CONFIDENCE, kept, rows - kept)
        # Box's weighted chi-square. The floor keeps rounding errors under the limit when tags are redundant.
        left = np.maximum(variances[kept:], 1e-12)
        weight = left @ left / left.sum()
        spe_limit = weight * stats.chi2.ppf(_CONFIDENCE, left.sum() / weight)
        return cls(mean, scale, directions[:, :kept], variances[:kept], float(t2_limit), float(spe_limit))

    def score(self, values: ArrayLike) -> PcaScores:
        """Split T² and SPE of `values` (rows, tags) into parts that are never negative and add up."""
        z = (np.asarray(values, dtype=float) - self.mean) / self.scale
        scores = z @ self.loadings
        whitened = (scores / np.sqrt(self.variances)) @ self.loadings.T
        return PcaScores(whitened**2, (z - scores @ self.loadings.T) ** 2)
