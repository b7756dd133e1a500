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

LEEWAY = 0.1  # of its strength, by which noise parts a change from the one case that an expert has seen


@dataclass
class Changes:
    """How a plant changes in normal operation. A *contrast* is a track's move, or its roughness."""

    jumps: Floats
    """(tracks,) the step from one row to the next beyond which a row may be wild."""
    scales: Floats
    """(contrasts,) large but usual."""
    known: Floats
    """(changes, contrasts) the evidence of larger changes that are normal all the same, such as starts."""
    vouched: int = 0
    """How many of those, at the end, are known from an expert's word."""

    added = ("vouched",)


def strength_of(contrasts: Floats, known: Floats, least: float, vouched: int = 0) -> Floats:
    """(rows,) the distance of each row's evidence from none, or from the nearest known change.

    `contrasts` are in their scales. A strength of at most `least` is of no interest, and may be overstated.
    """
    strengths = summed_evidence(contrasts)
    if len(known) and len(rows := np.flatnonzero(strengths > least)):
        apart = distances(evidence_of(contrasts[rows]), known)
        apart[:, len(known) - vouched :] -= LEEWAY * strengths[rows, None]
        strengths[rows] = apart.min(axis=1).clip(0, strengths[rows])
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
    sizes = np.abs(contrasts)
    np.log(np.maximum(sizes, 1, out=sizes), out=sizes)
    return np.copysign(sizes, contrasts, out=sizes)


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
    ready_at: Ints
    """(tracks,) the last row at which each had a value, and the first at which it has a past."""
    number: int = -1
    """Of the last row, in a stream that also counts those which did not pass."""

    @classmethod
    def start(cls, tracks: int, rules: Rules) -> Self:
        windows = Windows.start(spans := _spans(rules), tracks), Windows.start([rules.fast], tracks)
        return cls(*windows, np.zeros(tracks), np.full(tracks, -1), np.full(tracks, spans[-1]))

    def push(self, taken: Taken, rules: Rules) -> tuple[Floats, Floats]:
        """The tracks (rows, tracks) with their gaps filled, and the contrasts (rows, 2 × tracks)."""
        (rows, width), spans = taken.tracks.shape, self.tracks.lengths
        tracks, steps, is_ready = taken.tracks.copy(), np.empty((rows, width)), np.empty((rows, width), bool)
        state = self.tracks.rows, self.number, self.last, self.valued_at, self.ready_at
        _bridge(tracks, taken.rows, *state, spans, rules.short_gap, steps, is_ready)
        self.number, contrasts = taken.rows.item(-1), np.empty((rows, 2 * width))
        _contrast(self.tracks.push(tracks), spans, self.steps.push(steps), is_ready, contrasts)
        return tracks, contrasts


def _spans(rules: Rules) -> list[int]:
    """The rows back to the start of "now", and to the end and the start of "before".

    The rows between the two keep the beginning of a ramp out of its own reference.
    """
    return [*accumulate((rules.fast, rules.fast // 2, rules.reference))]


@compiled
def _bridge(
    tracks: Floats,
    numbers: Ints,
    earlier_rows: int,
    number: int,
    last: Floats,
    valued_at: Ints,
    ready_at: Ints,
    spans: Ints,
    short_gap: int,
    steps: Floats,
    is_ready: Marks,
) -> None:
    """Holds a track's last value through a gap. After a long one, it needs a new past."""
    for row in range(len(tracks)):
        count, follows_a_gap, number = earlier_rows + row, numbers[row] - number >= spans[0], numbers[row]
        own, renewed_at = tracks[row], count + spans[2] + 1
        for track in range(len(own)):
            value, before, earlier = own[track], last[track], valued_at[track]
            value, valued_at[track] = (before, earlier) if np.isnan(value) else (value, count)
            own[track], last[track], steps[row, track] = value, value, abs(value - before)
        for track in range(len(own)):
            is_lost = follows_a_gap | (count - valued_at[track] > short_gap)
            ready_at[track] = max(ready_at[track], is_lost * renewed_at)
            is_ready[row, track] = count >= ready_at[track]


@compiled
def _contrast(means: Floats, spans: Ints, steps: Floats, is_ready: Marks, contrasts: Floats) -> None:
    tracks, since, whole = means.shape[2], spans[1], spans[2]
    for row in range(len(means)):
        moves, roughness = contrasts[row, :tracks], contrasts[row, tracks:]
        for track in range(tracks):
            before = (whole * means[row, 2, track] - since * means[row, 1, track]) / (whole - since)
            moves[track] = (means[row, 0, track] - before) * is_ready[row, track]
            roughness[track] = steps[row, 0, track] * is_ready[row, track]
