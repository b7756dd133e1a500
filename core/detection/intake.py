"""The first look at a stream: missing values, coarse rounding, frozen tags and outliers."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.baseline import CHUNK, LAGS, Baseline, side_by_side
from plantwatch.core.detection.history import SHORT_GAP, finest_step
from plantwatch.core.detection.inputs import LARGEST
from plantwatch.core.detection.stuck import Stuck
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

RESOLUTION_CHECKS = (1, 2, 4, 8, 16, 32, 64, 128, 256)  # at these rows
UNDECIDED = 32  # rows
COARSE = (0.05, 2.0)  # spreads: a finer step does not matter, and a larger one is no rounding
PERSISTENT, PERSISTENT_SPAN = 70, 200  # so many outliers in so many rows are the plant's own behaviour

Marks = NDArray[np.bool_]


class Gaps(NamedTuple):
    missing: Marks
    """(rows, tags)"""
    dead: Marks
    """(rows, tags) missing for longer than a short gap."""
    blind: Marks
    """(rows,) too little is left to judge."""


class Taken(NamedTuple):
    z: Floats
    """(rows, tags) standardised, with estimates for missing values."""
    stuck: Floats
    """(rows, tags) above 1 where a tag is frozen, or has leapt and stays away."""
    gaps: Gaps | None
    wildness: Floats | None
    """(rows,) above 1 for an outlier. None if there is none."""
    kept: Marks | None
    """(rows,) neither blind nor an outlier. None if all are."""
    lagged: Floats
    """(kept rows, 3 × tags) each beside the two before it."""

    def of_kept(self) -> tuple[Floats, Floats, Marks | None]:
        """`z`, `stuck` and the missing values of the rows that were kept."""
        if self.kept is None:
            return self.z, self.stuck, None
        return (
            self.z[self.kept],
            self.stuck[self.kept],
            self.gaps.missing[self.kept] if self.gaps else None,
        )


class Intake:
    """Without `jump_limits` no row counts as an outlier."""

    def __init__(self, baseline: Baseline, jump_limits: Floats | None = None) -> None:
        tags = len(baseline.mean)
        self._baseline, self._jump_limits = baseline, jump_limits
        self._rows = 0
        self._opening: list[Floats] = []
        self._slack: Floats | None = None
        self._stuck = Stuck(baseline)
        self._seen_at: Ints | None = None
        self._z: Floats = np.zeros((1, tags))
        self._outlier_rows: deque[int] = deque(maxlen=PERSISTENT)
        self._before: Floats = np.full((LAGS, tags), np.nan)
        self._whole_from = LAGS

    def pieces(self, rows: int) -> list[slice]:
        """How to cut the next rows for `take`: into chunks, and at each check of the resolution."""
        checks = (check - self._rows for check in RESOLUTION_CHECKS if 0 < check - self._rows < rows)
        cuts = sorted({*range(0, rows, CHUNK), *checks, rows})
        return list(map(slice, cuts, cuts[1:]))

    def take(self, values: Floats) -> Taken:
        baseline, gaps = self._baseline, None
        numbers = np.arange(self._rows, self._rows + len(values))[:, None]
        read: Floats
        if np.abs(values).max() < LARGEST:
            read = (values - baseline.mean) / baseline.scale
            self._seen_at = None
        else:
            read = baseline.standardise(values)
            gaps = self._gaps(np.isnan(read), numbers)
        z = baseline.sample.complete(read) if gaps else read
        if self._rows <= RESOLUTION_CHECKS[-1]:
            self._check_resolution(read)
        if self._slack is not None:
            z = self._unrounded(z, self._slack)
        stuck = self._stuck.push(read, numbers)
        wildness = self._wildness(z, gaps)
        kept = ~gaps.blind if gaps else None
        if wildness is not None:
            kept = (wildness <= 1) & (True if kept is None else kept)
        lagged = self._lagged(z, gaps, kept)
        self._rows += len(z)
        return Taken(z, stuck, gaps, wildness, kept, lagged)

    def _gaps(self, missing: Marks, numbers: Ints) -> Gaps:
        earlier = self._rows - 1 if self._seen_at is None else self._seen_at
        seen_at = np.maximum.accumulate(np.where(missing, earlier, numbers))
        self._seen_at = seen_at[-1]
        limits = self._baseline.gap_limits
        dead = (numbers - seen_at > limits) | ((seen_at < 0) & (limits == SHORT_GAP))
        watched = np.isfinite(self._baseline.scale).sum()
        return Gaps(missing, dead, (missing.sum(axis=1) == watched) | (2 * dead.sum(axis=1) > watched))

    def _wildness(self, z: Floats, gaps: Gaps | None) -> Floats | None:
        """An outlier holds a value that its tag never had in normal operation, and gets there by a jump."""
        if self._jump_limits is None:
            return None
        if gaps:
            z = np.where(gaps.blind[:, None], np.nan, z)
        (low, high), previous, self._z = self._baseline.bounds, self._z, z[-1:]
        implausible = (z < low) | (z > high)
        if self._rows == 0:  # nothing vouches for the first row of a stream
            implausible[0] = True
        if not np.count_nonzero(implausible):
            return None
        static = np.concatenate((previous, z)) @ self._baseline.relations.static
        sizes = (jumps(static[1:], static[:-1]) / self._jump_limits).max(axis=1)
        wildness = np.where(implausible.any(axis=1) & (sizes > 1), sizes, 0)
        seen = self._outlier_rows
        for row in np.flatnonzero(wildness > 1).tolist():
            seen.append(self._rows + row)
            if len(seen) == PERSISTENT and seen[-1] - seen[0] < PERSISTENT_SPAN:
                wildness[row] = 0
        return wildness if (wildness > 1).any() else None

    def _lagged(self, z: Floats, gaps: Gaps | None, kept: Marks | None) -> Floats:
        is_whole = kept is None and self._rows >= self._whole_from
        if kept is not None:
            z = np.where(~kept[:, None] | (gaps.missing if gaps else False), np.nan, z)
            self._whole_from = self._rows + len(z) + LAGS
        rows = np.concatenate((self._before, z))
        self._before, lagged = rows[-LAGS:], side_by_side(rows)
        return (
            lagged if is_whole else self._baseline.lagged.complete(lagged if kept is None else lagged[kept])
        )

    def _check_resolution(self, read: Floats) -> None:
        """Find the tags that this stream rounds more coarsely than the training data did."""
        self._opening.append(read)
        if self._rows not in RESOLUTION_CHECKS:
            return
        opening = np.vstack(self._opening)[: self._rows + 1]
        repeating = np.flatnonzero((np.diff(np.sort(opening, axis=0), axis=0) == 0).mean(axis=0) > 0.25)
        steps = np.zeros(opening.shape[1])
        steps[repeating] = [finest_step(opening[:, tag]) for tag in repeating]
        if self._rows < UNDECIDED:  # a tag may not have shown its finest step yet, or any
            steps = np.minimum(steps, COARSE[1])
        coarse = (steps > np.maximum(4 * self._baseline.resolution, COARSE[0])) & (steps <= COARSE[1])
        self._slack = np.where(coarse, steps / 2, 0) if coarse.any() else None
        self._stuck.still_limits = np.where(coarse, np.inf, self._baseline.still_limits)

    def _unrounded(self, z: Floats, slack: Floats) -> Floats:
        """Of all the values that would have been rounded to these, the most ordinary."""
        precision = self._baseline.sample.precision
        return z - np.clip(z @ precision / precision.diagonal(), -slack, slack)


def jumps(channels: Floats, before: Floats) -> Floats:
    """How far each value lies from both normal and the one before it.

    This is the cluster test, in time: a pattern stays near its last sample, however far it has gone
    from normal, and scatter does not. So a step that is small beside the distance gone counts as none.
    """
    distance, step = np.abs(channels), np.abs(channels - before)
    return np.minimum(distance, step) * (2 * step > distance)
