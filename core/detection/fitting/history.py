"""The normal rows of the training runs, read tag by tag: spread, resolution, bad values, wandering."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.detection.inputs import LARGEST, Lessons
from plantwatch.core.detection.quantiles import quantiles
from plantwatch.core.detection.rules import DAY_S, Rules
from plantwatch.core.detection.scoring.baseline import chunks
from plantwatch.core.detection.scoring.intake import finest_step
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks, stretches_of

LONGEST_GLITCH = 12  # rows far out of range; a longer stay is a way in which the plant runs
PLAUSIBLE = 0.1  # of a tag's range, beyond each end
CONSTANT_SPREAD = 1e-3  # of its value, for a tag that never moved
WANDERING = 0.3  # the share of the variance that lies between eighths of the history
RESTLESS = 0.03  # spreads by which a wandering tag moves between most twenty-fourths of the history


@dataclass
class History:
    z: Floats
    """(rows, tags) standardised, NaN where bad."""
    starts: Ints
    """The first row of each continuous stretch."""
    taught_starts: Ints
    """Likewise of each stretch as it was taught, of which the history may hold only excerpts."""
    mean: Floats
    scale: Floats
    """Infinite for a tag that has no value at all, and so cannot be watched."""
    period_s: float
    confirmed: Marks
    """(rows,) those that an expert has vouched for."""
    glitches: tuple[Ints, Floats]
    """The places in the flat `z`, and the values that it lacks there because they would widen its spread."""

    @classmethod
    def of(cls, lessons: Lessons) -> Self:
        stretches = lessons.normal(lessons.runs)
        z = np.concatenate(stretches)
        tags = z.shape[1]
        mean, scale, places, values = np.zeros(tags), np.full(tags, np.inf), [], []
        for tag, read in enumerate(_columns(z)):
            column = _without_glitches(read)
            if (good := column[~np.isnan(column)]).size:
                mean[tag] = good.mean()
                is_constant = np.ptp(good) <= 1e-12 * abs(mean[tag])
                scale[tag] = CONSTANT_SPREAD * abs(mean[tag]) or 1e-9 if is_constant else good.std()
            rows = np.flatnonzero(np.isnan(column) & (np.abs(read) < LARGEST))
            places.append(rows * tags + tag)
            values.append((read[rows] - mean[tag]) / scale[tag])
        np.copyto(z, np.nan, where=~((z < LARGEST) & (z > -LARGEST)))
        z -= mean
        z /= scale
        order = (flat := np.concatenate(places)).argsort()
        z.flat[flat], z[:, np.isinf(scale)], glitches = (
            np.nan,
            0,
            (flat[order], np.concatenate(values)[order]),
        )
        starts = np.cumsum([0, *map(len, stretches[:-1])])
        confirmed = np.concatenate(lessons.normal(lessons.confirmed))
        is_resumed = [
            run in lessons.resuming and not number
            for run, codes in enumerate(lessons.codes)
            for number in range(len(stretches_of(codes == 0)))
        ]
        taught_starts = np.union1d(starts[:1], starts[np.logical_not(is_resumed)])
        return cls(z, starts, taught_starts, mean, scale, lessons.period_s or 1.0, confirmed, glitches)

    def as_read(self, start: int, stop: int) -> Floats:
        """These rows of `z` with their glitches, such as the inrush at every start."""
        z, (places, values), first = self.z[start:stop].copy(), self.glitches, start * len(self.mean)
        own = slice(*places.searchsorted((first, first + z.size)))
        z.flat[places[own] - first] = values[own]
        return z

    def stretches(self) -> list[slice]:
        return self._between(self.starts)

    def taught_stretches(self) -> list[slice]:
        return self._between(self.taught_starts)

    def band(self) -> Floats:
        """(2, tags) the usual range, in the tags' units."""
        ends = np.array([quantiles(good, (0.005, 0.995)) for good in self._good_columns()]).T
        return self.mean + ends * np.where(np.isinf(self.scale), np.nan, self.scale)

    def bounds(self) -> Floats:
        """(2, tags) the least and the greatest standardised value that is still plausible."""
        return plausible(np.fmin.reduce(self.z), np.fmax.reduce(self.z))

    def resolution(self) -> Floats:
        """Each tag's finest step. Infinite if it often repeats a value, since that then tells nothing."""
        samples = (good[:20_000] for good in self._good_columns())
        return np.array(
            [finest_step(good) if (np.diff(good) == 0).sum() < len(good) / 7 else np.inf for good in samples]
        )

    def still_limits(self, rules: Rules) -> Floats:
        """For how many rows each tag may keep its value. Without end, if it rests for long."""
        longest = longest_rests(self.z)
        return np.where(longest > len(self.z) / 20, np.inf, rest_limits(longest, rules))

    def gap_limits(self, rules: Rules) -> Floats:
        """For how many rows each tag may be missing before it is dead. Longer if it is mostly missing."""
        limits = np.full(len(self.mean), float(rules.short_gap))
        missing = np.isnan(self.z)
        for tag in np.flatnonzero(missing.mean(axis=0) > 0.5):
            if len(gaps := np.diff(stretches_of(missing[:, tag]))) >= 10:
                limits[tag] = max(2 * np.median(gaps), rules.short_gap)
        return limits

    def drift(self, rules: Rules) -> Floats:
        """(tags, tags) the covariance of slow moves within a day, which the history was too short to show.

        Only the directions that wander get any, so tags that wander together are still held to their
        relation. A tag that jumps between steady modes does not wander.
        """
        drift = np.zeros((len(self.mean),) * 2)
        if len(self.z) < 24:
            return drift
        eighths, moves = self._block_means(8), np.abs(np.diff(self._block_means(24), axis=0))
        wanders = (eighths.var(axis=0) > WANDERING) & (quantiles(moves, 0.25) > RESTLESS)
        if wanders.any():
            rows = np.nan_to_num(self.z[:: len(self.z) // 10_000 + 1, wanders])
            root = np.linalg.cholesky(rows.T @ rows / len(rows) + 1e-3 * np.eye(wanders.sum()))
            directions, sizes, _ = np.linalg.svd(np.linalg.solve(root, eighths[:, wanders].T), False)
            loadings = root @ directions[:, sizes**2 / len(eighths) > WANDERING]
            as_a_random_walk = min(DAY_S / (len(self.z) * self.period_s), rules.drift)
            drift[np.ix_(wanders, wanders)] = as_a_random_walk * loadings @ loadings.T
        return drift

    def _between(self, starts: Ints) -> list[slice]:
        return list(map(slice, starts.tolist(), [*starts[1:].tolist(), len(self.z)]))

    def _block_means(self, blocks: int) -> Floats:
        return np.array([np.nan_to_num(block).mean(axis=0) for block in np.array_split(self.z, blocks)])

    def _good_columns(self) -> Iterator[Floats]:
        return (column[~np.isnan(column)] for column in _columns(self.z))


def _columns(table: Floats) -> Iterator[Floats]:
    """Copies, made a few at a time: going down a single one would waste most of what is read from memory."""
    for tags in chunks(table.shape[1], 8):
        yield from table[:, tags].T.copy()


def plausible(low: Floats, high: Floats) -> Floats:
    return np.array([low - PLAUSIBLE * (high - low), high + PLAUSIBLE * (high - low)])


def longest_rests(z: Floats) -> Ints:
    """(tags,) the most rows on end in which each has kept its value."""
    is_still, longest = z[1:] == z[:-1], np.zeros(z.shape[1], int)
    for tag in np.flatnonzero(is_still.any(axis=0)):
        longest[tag] = np.diff(stretches_of(is_still[:, tag])).max()
    return longest


def rest_limits(longest: Ints, rules: Rules) -> Floats:
    return rules.frozen * (longest + 2.0) ** 2


def _without_glitches(column: Floats) -> Floats:
    """A copy with NaN for brief values far out of range, which would widen every limit."""
    column = np.where(np.abs(column) < LARGEST, column, np.nan)
    if (good := column[~np.isnan(column)]).size < 30:
        return column
    low, high = quantiles(good, (0.03, 0.97))
    if high > low:
        # A stay is timed from half as far out, or a mode near the line would fall into many glitches.
        distances = np.abs(column - (low + high) / 2) / (high - low)
        if len(far := np.flatnonzero(distances > 2)):
            starts, ends = stretches_of(distances > 1).T
            column[far[(ends - starts)[ends.searchsorted(far, "right")] <= LONGEST_GLITCH]] = np.nan
    return column
