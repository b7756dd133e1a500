"""The first look at a stream: missing values, coarse rounding, frozen tags and wild values."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import CHUNK, LAGS, Baseline, relying, side_by_side
from plantwatch.core.detection.scoring.spikes import Spikes
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

RESOLUTION_CHECKS = (1, 2, 4, 8, 16, 32, 64, 128, 256)  # at these rows
UNDECIDED = 32  # rows
WIDE_TAGS = 80  # from where chunks are halved, and again at twice as many
SPARE_BYTES = 2**23


class Gaps(NamedTuple):
    """Of the rows that came in."""

    dead: Marks
    """(rows, tags) missing for longer than a short gap."""
    blind: Marks
    """(rows,) too little is left to judge."""


class Taken(NamedTuple):
    """The rows that pass. They may include some that came earlier, and were held back."""

    rows: Ints
    """Their numbers in the stream."""
    known: Ints
    """For each, the number of the row at which it passed."""
    z: Floats
    """(rows, tags) standardised, with estimates for missing values."""
    frozen: Floats
    """(rows, tags) above 1 where a tag has stood still for too long."""
    missing: Marks | None
    tracks: Floats
    """(rows, 2 × tags) with NaN for those that rely on a missing value."""
    lagged: Floats
    """(rows, 3 × tags) each beside the two before it."""
    gaps: Gaps | None
    arrived: Floats | None
    """The `z` of all rows that came in. None if exactly those pass."""


@dataclass
class Intake:
    previous: Floats
    """(tags,) the last row as it was read."""
    still_for: Ints
    still_limits: Floats
    before: Floats
    """(2, tags) the last rows that passed."""
    waiting: Floats
    """The rows that are held back: each its number, and its `z`, `frozen` and `missing`."""
    rows: int = 0
    skipped: int = 0
    """Rows that have a number in the stream, and never came."""
    has_whole_past: bool = False
    missing_for: Ints | None = None
    """(tags,) rows. None if the last row was whole."""
    opening: list[Floats] = field(default_factory=list)
    slack: Floats | None = None
    spikes: Spikes = field(default_factory=Spikes)

    @classmethod
    def start(cls, baseline: Baseline) -> Self:
        tags = len(baseline.mean)
        nothing = np.full((LAGS, tags), np.nan)
        return cls(
            nothing[0].copy(),
            np.zeros(tags, int),
            baseline.still_limits,
            nothing,
            np.empty((0, 1 + 3 * tags)),
        )

    def pieces(self, rows: int) -> list[slice]:
        """How to cut the next rows for `take`: into chunks, and at each check of the resolution."""
        checks = (check - self.rows for check in RESOLUTION_CHECKS if 0 < check - self.rows < rows)
        size = CHUNK >> (len(self.previous) // WIDE_TAGS).bit_length()
        cuts = sorted({*range(0, rows, size), *checks, rows})
        # glibc returns each chunk's arrays to the system, and getting them back takes as long as scoring.
        # It keeps twice the largest block that was ever freed (mallopt(3), M_MMAP_THRESHOLD), so one is.
        np.empty(SPARE_BYTES, np.uint8)
        return list(map(slice, cuts, cuts[1:]))

    def take_all(
        self, values: Floats, baseline: Baseline, rules: Rules, jumps: Floats | None = None
    ) -> Iterator[Taken]:
        """The rows of a run that pass, a chunk at a time."""
        taken = (self.take(values[rows], baseline, rules, jumps) for rows in self.pieces(len(values)))
        return (each for each in taken if len(each.rows))

    def take(self, values: Floats, baseline: Baseline, rules: Rules, jumps: Floats | None = None) -> Taken:
        """Without limits for the `jumps` of the tracks, no row is held back."""
        z, is_whole = baseline.standardised(values)
        read, missing, gaps = z, None, None
        if is_whole:
            self.missing_for = None
        else:
            z, missing, gaps = baseline.sample.complete(read), np.isnan(read), self._gaps(read, baseline)
        if self.rows <= RESOLUTION_CHECKS[-1]:
            self._check_resolution(read, baseline, rules)
        if self.slack is not None:
            z = _unrounded(z, self.slack, baseline.sample.precision)
        frozen, tracks = np.empty_like(z), _tracks(z, missing, baseline)
        _time_rests(read, self.previous, self.still_for, self.still_limits, frozen)
        first, self.rows = self.rows + self.skipped, self.rows + len(z)
        numbers, sees_all = np.arange(first, first + len(z)), not (gaps and np.count_nonzero(gaps.blind))
        if sees_all and (jumps is None or self.spikes.is_calm(tracks, jumps)):
            lagged = self._lagged(z if missing is None else np.where(missing, np.nan, z), baseline, is_whole)
            return Taken(numbers, numbers, z, frozen, missing, tracks, lagged, gaps, None)

        marks: np.ndarray = np.zeros(z.shape) if missing is None else missing
        queue = np.concatenate((self.waiting, np.column_stack((numbers, z, frozen, marks))))
        seeing = np.flatnonzero(~gaps.blind) if gaps else np.arange(len(z))
        places = np.append(np.arange(len(self.waiting)), len(self.waiting) + seeing)
        passed, known, held = places, numbers[seeing], places[:0]
        if jumps is not None:
            rows, at = self.spikes.sort(tracks[seeing], jumps, rules) if len(seeing) else ([], [])
            passed, known = places[np.array(rows, int) + len(self.waiting)], known[at]
            held = places[len(places) - len(self.spikes.held) :]
        self.waiting = queue[held]
        arrived, (z, frozen, marks) = z, map(np.ascontiguousarray, np.hsplit(queue[passed, 1:], 3))
        missing = marks > 0 if marks.any() else None
        # A row that does not pass leaves a hole among the lags of the next ones.
        decided = np.full((held[0] if len(held) else len(queue), z.shape[1]), np.nan)
        decided[passed] = np.where(marks > 0, np.nan, z)
        lagged, tracks = self._lagged(decided, baseline, False, passed), _tracks(z, missing, baseline)
        return Taken(queue[passed, 0].astype(int), known, z, frozen, missing, tracks, lagged, gaps, arrived)

    def _gaps(self, read: Floats, baseline: Baseline) -> Gaps:
        if self.missing_for is None:
            self.missing_for = np.zeros(read.shape[1], int)
        gaps = Gaps(np.empty(read.shape, bool), np.empty(len(read), bool))
        _time_gaps(read, self.missing_for, baseline.gap_limits, baseline.scale, *gaps)
        return gaps

    def _lagged(self, z: Floats, baseline: Baseline, is_whole: bool, passed: Ints | None = None) -> Floats:
        """Of the rows at `passed`, or else of all."""
        rows = np.concatenate((self.before, z))
        self.before, lagged = rows[-LAGS:], side_by_side(rows)
        if is_whole and self.has_whole_past:
            return lagged
        self.has_whole_past = not np.isnan(self.before).any()
        return baseline.lagged.complete(lagged if passed is None else lagged[passed])

    def _check_resolution(self, read: Floats, baseline: Baseline, rules: Rules) -> None:
        """Find the tags that this stream rounds more coarsely than the training data did."""
        self.opening.append(read)
        if self.rows not in RESOLUTION_CHECKS:
            return
        opening, (least, most) = np.vstack(self.opening)[: self.rows + 1], rules.coarse
        repeats = (np.diff(np.sort(opening, axis=0), axis=0) == 0).mean(axis=0) > 0.25
        steps = np.where(repeats, finest_step(opening), 0)
        if self.rows < UNDECIDED:  # a tag may not have shown its finest step yet, or any
            steps = np.minimum(steps, most)
        coarse = (steps > np.maximum(4 * baseline.resolution, least)) & (steps <= most)
        self.slack = np.where(coarse, steps / 2, 0) if coarse.any() else None
        self.still_limits = np.where(coarse, np.inf, baseline.still_limits)
        if self.rows == RESOLUTION_CHECKS[-1]:
            self.opening = []


@compiled
def _time_gaps(
    read: Floats, missing_for: Ints, limits: Floats, scale: Floats, dead: Marks, blind: Marks
) -> None:
    for row in range(len(read)):
        watched, missing, gone = 0, 0, 0
        for tag in range(read.shape[1]):
            is_missing = np.isnan(read[row, tag])
            missing_for[tag] = (missing_for[tag] + 1) * is_missing
            dead[row, tag] = missing_for[tag] > limits[tag]
            watched, missing, gone = (
                watched + (scale[tag] < np.inf),
                missing + is_missing,
                gone + dead[row, tag],
            )
        blind[row] = missing == watched or 2 * gone > watched


@compiled
def _time_rests(read: Floats, previous: Floats, still_for: Ints, limits: Floats, frozen: Floats) -> None:
    for row in range(len(read)):
        for tag in range(read.shape[1]):
            still_for[tag] = (still_for[tag] + 1) * (read[row, tag] == previous[tag])
            previous[tag], frozen[row, tag] = read[row, tag], still_for[tag] / limits[tag]


def finest_step(values: Floats) -> Floats:
    """In each column, the least difference between two values that differ."""
    steps = np.diff(np.sort(values, axis=0), axis=0)
    return steps.min(axis=0, initial=np.inf, where=steps > 0)


def _tracks(z: Floats, missing: Marks | None, baseline: Baseline) -> Floats:
    tracks = baseline.tracks(z)
    if missing is not None:
        tracks[relying(missing, baseline.track_reliance)] = np.nan
    return tracks


def _unrounded(z: Floats, slack: Floats, precision: Floats) -> Floats:
    """Of all the values that would have been rounded to these, the most ordinary."""
    return z - np.clip(z @ precision / precision.diagonal(), -slack, slack)
