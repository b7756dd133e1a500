"""Normal operation, and three channels for each tag that say how far a sample is from it.

- Its *level*: the distance from its mean, or from what the context tags suggest.
- Its *mismatch*: the distance from what the other tags suggest.
- Its *surprise*: the distance from what the other tags and the last two samples suggest.

In normal operation each is about 0 ± 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.inputs import LARGEST
from plantwatch.core.detection.scoring.curves import Curves
from plantwatch.core.detection.scoring.gaussian import Gaussian
from plantwatch.core.detection.scoring.sparse import Sparse
from plantwatch.core.samples import Floats, Marks

LAGS = 2
CHANNELS = 3
LEVEL, MISMATCH, SURPRISE = range(CHANNELS)
CHUNK = 256  # rows that are worked on together, few enough to stay in the processor's cache


@dataclass
class Relations:
    """Weights that turn standardised samples into channels."""

    static: Floats
    """(tags, 2 × tags) for levels and mismatches."""
    dynamic: Floats
    """(3 × tags, tags) for surprises, from a sample beside the two before it."""

    @cached_property
    def both(self) -> Sparse:
        return Sparse.of(self.static, self.dynamic)


@dataclass
class Baseline:
    mean: Floats
    scale: Floats
    """Infinite for a tag that is not watched."""
    band: Floats
    """(2, tags) the usual range, in the tags' units."""
    bounds: Floats
    """(2, tags) the plausible range, standardised like all that follows."""
    resolution: Floats
    still_limits: Floats
    gap_limits: Floats
    relations: Relations
    tracking: Floats
    """(tags, 2 × tags) weights for the tracks."""
    curves: Curves | None
    sample: Gaussian
    lagged: Gaussian

    def standardised(self, values: Floats) -> tuple[Floats, bool]:
        """With NaN for every bad value and 0 for a tag that is not watched, and whether none is bad."""
        z = np.array(values, float, order="C")
        return z, _standardise(z, self.mean, self.scale)

    def in_units(self, z: Floats) -> Floats:
        return self.mean + z * self.unit

    def channels(self, lagged: Floats, relations: Sparse | None = None) -> Floats:
        """(rows, 3 × tags) from (rows, 3 × tags), by the baseline's own relations unless others are given."""
        channels = (relations or self.relations.both).applied(lagged)
        if self.curves:
            channels[:, len(self.mean) + self.curves.tags] = self.curves.mismatches(lagged)
        return channels

    def channels_of(self, values: Floats) -> Floats:
        """The channels of a short stretch (rows, tags) without gaps, in the tags' units."""
        z = (values - self.mean) / self.scale
        return self.channels(side_by_side(np.concatenate((z[:1].repeat(LAGS, axis=0), z))))

    def tracks(self, z: Floats) -> Floats:
        """(rows, 2 × tags) the signals whose changes are followed, in spreads of their tags.

        Each tag has two: itself, and what is left of it once the other tags' changes are allowed for.
        """
        tracks = self._tracking.applied(z)
        if self.curves:
            tracks[:, len(self.mean) + self.curves.tags] = self.curves.mismatches(z) * self.curves.errors
        return tracks

    @cached_property
    def unit(self) -> Floats:
        return np.nan_to_num(self.scale, posinf=0)

    @cached_property
    def channel_reliance(self) -> Floats:
        """(tags, 3 × tags) 1 where a tag enters a channel."""
        tags = len(self.mean)
        dynamic = self.relations.dynamic.reshape(-1, tags, tags).any(axis=0)
        return self._with_curves(np.hstack([self.relations.static != 0, dynamic]))

    @cached_property
    def track_reliance(self) -> Floats:
        """(tags, 2 × tags) 1 where a tag enters a track."""
        return self._with_curves(self.tracking != 0)

    @cached_property
    def _tracking(self) -> Sparse:
        return Sparse.of(self.tracking)

    def _with_curves(self, reliance: Marks) -> Floats:
        if self.curves:
            reliance[self.curves.predictors.T, len(self.mean) + self.curves.tags] = True
        return reliance.astype(np.float32)


@compiled
def _standardise(values: Floats, mean: Floats, scale: Floats) -> bool:
    bad = 0
    for row in range(len(values)):
        for tag in range(values.shape[1]):
            value, is_watched = values[row, tag], scale[tag] < np.inf
            is_bad = is_watched & (not abs(value) < LARGEST)
            values[row, tag] = np.nan if is_bad else (value - mean[tag]) / scale[tag] if is_watched else 0.0
            bad += is_bad
    return bad == 0


def relying(missing: Marks, reliance: Floats) -> Marks:
    """(rows, channels or tracks) those that rely on a missing value (rows, tags)."""
    return missing.astype(np.float32) @ reliance > 0


def side_by_side(rows: Floats) -> Floats:
    """Each row from the third on, beside the two before it."""
    return np.concatenate((rows[2:], rows[1:-1], rows[:-2]), axis=1)


def chunks(rows: int, size: int = CHUNK) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))
