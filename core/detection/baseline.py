"""Normal operation as a Gaussian over a sample and the one before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.samples import Floats

RIDGE = 1e-3
BLOCKS = 8
WANDERING = 0.4
DRIFT = 25.0


@dataclass
class Baseline:
    mean: Floats
    scale: Floats
    precision: Floats
    projection: Floats

    @classmethod
    def fit(cls, rows: Floats, before: Floats, mean: Floats, scale: Floats) -> Self:
        tags = len(mean)
        pairs = np.nan_to_num(np.hstack([(rows - mean) / scale, (before - mean) / scale]))
        blocks = np.array([block[:, :tags].mean(axis=0) for block in np.array_split(pairs, BLOCKS)])
        drift = np.diag(DRIFT * (blocks.var(axis=0) > WANDERING))
        joint = pairs.T @ pairs / len(pairs) + RIDGE * np.eye(2 * tags) + np.tile(drift, (2, 2))
        now = joint[:tags, :tags]
        carry = np.linalg.solve(joint[tags:, tags:], joint[tags:, :tags])
        static = np.vstack(
            [
                np.hstack([np.diag(np.maximum(np.diag(now), 1) ** -0.5), _whitener(now)]),
                np.zeros((tags, 2 * tags)),
            ]
        )
        dynamic = np.vstack([np.eye(tags), -carry]) @ _whitener(now - joint[:tags, tags:] @ carry)
        return cls(mean, scale, np.linalg.inv(joint), np.hstack([static, dynamic]))

    def complete(self, pairs: Floats) -> None:
        """Replace each NaN by what the rest of its row suggests."""
        missing = np.isnan(pairs)
        pairs[missing] = 0
        for row in np.flatnonzero(missing.any(axis=1)):
            gaps = missing[row]
            pairs[row, gaps] = -np.linalg.solve(
                self.precision[gaps][:, gaps], self.precision[gaps] @ pairs[row]
            )


def _whitener(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(values) @ vectors.T
