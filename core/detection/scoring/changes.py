"""Change against the recent past: how far each track has just moved, and how rough it has become."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.intake import Taken
from plantwatch.core.detection.scoring.tail import Tail, windowed
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks, total


@dataclass
class Changes:
    """How a plant changes in normal operation. A *contrast* is a track's move, or its roughness."""

    jumps: Floats
    """(tracks,) the step from one row to the next beyond which a row may be wild."""
    scales: Floats
    """(contrasts,) large but usual."""
    known: Floats
    """(changes, contrasts) the evidence of larger changes that are normal all the same, such as starts."""


def strength_of(contrasts: Floats, known: Floats, least: float) -> Floats:
    """(rows,) the distance of each row's evidence from none, or from the nearest known change.

    `contrasts` are in their scales. A strength of at most `least` is of no interest, and may be overstated.
    """
    strengths = total(_sizes(contrasts))
    if len(known) and len(rows := np.flatnonzero(strengths > least)):
        nearest = distances(evidence_of(contrasts[rows]), known).min(axis=1)
        strengths[rows] = np.minimum(strengths[rows], nearest)
    return strengths


def evidence_of(contrasts: Floats) -> Floats:
    """Signed, and 0 within the scale. Real changes have tails like a power law, so it is a logarithm."""
    return np.copysign(_sizes(contrasts), contrasts)


def _sizes(contrasts: Floats) -> Floats:
    return np.log(np.maximum(np.abs(contrasts), 1))


def distances(evidence: Floats, known: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return cdist(evidence, known, "cityblock")


@dataclass
class Contrasts:
    """The running state. A track says nothing until it has a past: at the start, and after it was lost."""

    weights: Floats
    past: Tail
    """(rows, tracks) with the last value held where one is missing."""
    valued_at: Ints
    """(tracks,) the last row at which each had a value. Empty if all had one in the last row."""
    ready_at: Ints
    all_ready_at: int
    rows: int = 0
    number: int = -1
    """Of the last row, in a stream that also counts those which did not pass."""

    @classmethod
    def start(cls, tracks: int, rules: Rules) -> Self:
        # The rows between the two windows keep the beginning of a ramp out of its own reference.
        sizes = rules.reference, rules.fast // 2, rules.fast
        weights = np.repeat([-1 / rules.reference, 0, 1 / rules.fast], sizes)
        ready_at = np.full(tracks, len(weights))
        return cls(
            weights, Tail.of(np.zeros((len(weights) - 1, tracks))), ready_at[:0], ready_at, len(weights)
        )

    def push(self, taken: Taken, rules: Rules) -> tuple[Floats, Floats]:
        """The tracks (rows, tracks) with their gaps filled, and the contrasts (rows, 2 × tracks)."""
        tracks, rows, is_ready = taken.tracks, len(taken.rows), None
        has_gaps = taken.missing is not None or taken.rows[-1] - self.number != rows or self.valued_at.size
        if has_gaps or self.rows < self.all_ready_at:
            tracks, is_ready = self._filled(taken, rules)
        past, self.rows, self.number = self.past.extended(tracks), self.rows + rows, int(taken.rows[-1])
        latest = past[-rows - rules.fast :]
        roughness = windowed(self.weights[None, -rules.fast :], np.abs(latest[1:] - latest[:-1]))
        contrasts = np.concatenate((windowed(self.weights[None], past), roughness), axis=2)[:, 0]
        return tracks, contrasts if is_ready is None else contrasts * np.tile(is_ready, 2)

    def _filled(self, taken: Taken, rules: Rules) -> tuple[Floats, Marks]:
        tracks = taken.tracks
        counts, has_value = np.arange(self.rows, self.rows + len(tracks))[:, None], ~np.isnan(tracks)
        earlier = self.valued_at if self.valued_at.size else self.rows - 1
        valued_at = np.maximum.accumulate(np.where(has_value, counts, earlier))
        follows_a_gap = np.diff(taken.rows, prepend=self.number) >= rules.fast
        is_lost = (counts - valued_at > rules.short_gap) | follows_a_gap[:, None]
        ready_at = np.maximum.accumulate(np.where(is_lost, counts + len(self.weights) + 1, self.ready_at))
        source = np.concatenate((self.past.grown(0)[-1:], tracks))
        filled = np.take_along_axis(source, np.maximum(valued_at - self.rows + 1, 0), axis=0)
        self.valued_at = valued_at[-1, :0] if has_value[-1].all() else valued_at[-1]
        self.ready_at, self.all_ready_at = ready_at[-1], int(ready_at[-1].max())
        return filled, counts >= ready_at
