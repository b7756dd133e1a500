"""Change against the recent past: how far each track has just moved, and how rough it has become."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.intake import Taken
from plantwatch.core.detection.scoring.windows import Windows
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks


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
    strengths = summed_evidence(contrasts)
    if len(known) and len(rows := np.flatnonzero(strengths > least)):
        nearest = distances(evidence_of(contrasts[rows]), known).min(axis=1)
        strengths[rows] = np.minimum(strengths[rows], nearest)
    return strengths


def summed_evidence(contrasts: Floats) -> Floats:
    """(rows,) without its signs."""
    strengths = np.empty(len(contrasts))
    _add_evidence(np.ascontiguousarray(contrasts, float), strengths)
    return strengths


@compiled
def _add_evidence(contrasts: Floats, strengths: Floats) -> None:
    """A sum of logarithms is that of a product, which is far cheaper unless it overflows."""
    for row in range(len(contrasts)):
        own, product = contrasts[row], 1.0
        for at in range(len(own)):
            product *= max(abs(own[at]), 1.0)
        strengths[row] = np.log(product) if product < np.inf else 0.0
        for at in range(0 if product < np.inf else len(own)):
            strengths[row] += np.log(max(abs(own[at]), 1.0))


def evidence_of(contrasts: Floats) -> Floats:
    """Signed, and 0 within the scale. Real changes have tails like a power law, so it is a logarithm."""
    return np.copysign(np.log(np.maximum(np.abs(contrasts), 1)), contrasts)


def distances(evidence: Floats, known: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return cdist(evidence, known, "cityblock")


@dataclass
class Contrasts:
    """The running state. A track says nothing until it has a past: at the start, and after it was lost."""

    tracks: Windows
    """Those of `_spans`."""
    steps: Windows
    last: Floats
    """(tracks,) with the last value held where one is missing."""
    valued_at: Ints
    """(tracks,) the last row at which each had a value. Empty if all had one in the last row."""
    ready_at: Ints
    all_ready_at: int
    number: int = -1
    """Of the last row, in a stream that also counts those which did not pass."""

    @classmethod
    def start(cls, tracks: int, rules: Rules) -> Self:
        windows = Windows.start(_spans(rules), tracks), Windows.start([rules.fast], tracks)
        ready_at = np.full(tracks, past := _spans(rules)[-1])
        return cls(*windows, np.zeros(tracks), ready_at[:0], ready_at, past)

    def push(self, taken: Taken, rules: Rules) -> tuple[Floats, Floats]:
        """The tracks (rows, tracks) with their gaps filled, and the contrasts (rows, 2 × tracks)."""
        tracks, rows, number, is_ready = taken.tracks, len(taken.rows), taken.rows.item(-1), None
        has_gaps = taken.missing is not None or number - self.number != rows or self.valued_at.size
        if has_gaps or self.tracks.rows < self.all_ready_at:
            tracks, is_ready = self._filled(taken, rules)
        steps, contrasts, self.number = np.empty(tracks.shape), np.empty((rows, 2 * len(self.last))), number
        _step(tracks, self.last, steps)
        _contrast(self.tracks.push(tracks), self.tracks.lengths, self.steps.push(steps), contrasts)
        return tracks, contrasts if is_ready is None else contrasts * np.tile(is_ready, 2)

    def _filled(self, taken: Taken, rules: Rules) -> tuple[Floats, Marks]:
        tracks, rows = taken.tracks, self.tracks.rows
        counts, has_value = np.arange(rows, rows + len(tracks))[:, None], ~np.isnan(tracks)
        earlier = self.valued_at if self.valued_at.size else rows - 1
        valued_at = np.maximum.accumulate(np.where(has_value, counts, earlier))
        follows_a_gap = np.diff(taken.rows, prepend=self.number) >= rules.fast
        is_lost = (counts - valued_at > rules.short_gap) | follows_a_gap[:, None]
        ready_at = np.maximum.accumulate(np.where(is_lost, counts + _spans(rules)[-1] + 1, self.ready_at))
        source = np.vstack((self.last, tracks))
        filled = np.take_along_axis(source, np.maximum(valued_at - rows + 1, 0), axis=0)
        self.valued_at = valued_at[-1, :0] if has_value[-1].all() else valued_at[-1]
        self.ready_at, self.all_ready_at = ready_at[-1], int(ready_at[-1].max())
        return filled, counts >= ready_at


def _spans(rules: Rules) -> list[int]:
    """The rows back to the start of "now", and to the end and the start of "before".

    The rows between the two keep the beginning of a ramp out of its own reference.
    """
    return [*accumulate((rules.fast, rules.fast // 2, rules.reference))]


@compiled
def _step(tracks: Floats, last: Floats, steps: Floats) -> None:
    for row in range(len(tracks)):
        for track in range(len(last)):
            steps[row, track], last[track] = abs(tracks[row, track] - last[track]), tracks[row, track]


@compiled
def _contrast(means: Floats, spans: Ints, steps: Floats, contrasts: Floats) -> None:
    tracks, since, whole = means.shape[2], spans[1], spans[2]
    for row in range(len(means)):
        moves, roughness = contrasts[row, :tracks], contrasts[row, tracks:]
        for track in range(tracks):
            before = (whole * means[row, 2, track] - since * means[row, 1, track]) / (whole - since)
            moves[track], roughness[track] = means[row, 0, track] - before, steps[row, 0, track]
