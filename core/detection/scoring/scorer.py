"""The evidence on each row of a stream. One sample and a million take the same path."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.baseline import CHANNELS, relying
from plantwatch.core.detection.scoring.chances import Chances
from plantwatch.core.detection.scoring.changes import Contrasts
from plantwatch.core.detection.scoring.features import Running, excess
from plantwatch.core.detection.scoring.intake import Taken
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks, greatest


class Scored(NamedTuple):
    """An entry for each row that has passed the intake."""

    rows: Ints
    known: Ints
    values: Floats
    """(rows, tags) in their units, with estimates for missing ones."""
    missing: Marks
    frozen: Floats
    tracks: Floats
    contrasts: Floats
    means: Floats
    energies: Floats
    """(rows, windows, channels)"""
    isolation: Floats
    """The outlier factor, over that at the edge of normal operation."""
    outside: Floats
    """Above 1 beyond normal operation as it was taught."""
    claim: Ints
    """The class in whose box the row lies, or 0."""
    closest: Ints
    novelty: Floats
    confidence: Floats
    chances: Floats
    """(rows, classes)"""
    places: Floats
    """(rows, dimensions) in the space of the gate."""

    def of(self, rows: slice | Marks) -> "Scored":
        return Scored._make(each[rows] for each in self)

    @classmethod
    def join(cls, parts: list["Scored"]) -> "Scored":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class Scorer:
    running: Running
    contrasts: Contrasts
    chances: Chances

    @classmethod
    def start(cls, model: Model) -> Self:
        tags = len(model.tags)
        contrasts = Contrasts.start(2 * tags, model.rules)
        return cls(Running.start(tags, model.gate.windows), contrasts, Chances.start(model))

    def score(self, taken: Taken, model: Model) -> Scored:
        baseline, gate = model.baseline, model.gate
        values = baseline.in_units(taken.z)
        statistics = self.running.push(baseline.channels(taken.lagged), taken.missing)
        features = statistics.features() if gate.extents else statistics.levels()
        places = gate.space.place(features)
        factor = gate.reference.factor(places)
        isolation = factor / gate.reference.limits[0]
        tracks, contrasts = self.contrasts.push(taken, model.rules)
        limits = model.limits.at(contrasts)
        outside = np.maximum(excess(statistics.energies, limits, model.rules), greatest(taken.frozen))
        np.maximum(outside, isolation, out=outside)

        chances = self.chances.of(model, places, values)
        if gate.extents:
            separations = gate.space.separations(places)
            if not hasattr(model.classifier, "describe"):
                chances = gate.space.pooled(chances, separations)
        likeliest, confidence = chances.argmax(axis=1), greatest(chances)
        claim, closest, novelty = likeliest, likeliest, outside
        if gate.extents and np.count_nonzero(likeliest):
            is_candidate, foreign = gate.is_candidate(outside, likeliest, confidence), outside
            if np.count_nonzero(is_candidate):
                excused = None if taken.missing is None else _excused(model, taken.missing, likeliest)
                foreign = gate.extents.novelty(features, likeliest, separations, excused)
                np.maximum(foreign, factor / gate.reference.limits.take(likeliest), out=foreign)
            claim, closest, novelty = gate.judge(outside, foreign, likeliest, is_candidate)
            np.subtract(1, novelty / 2, out=confidence, where=closest != likeliest)
        return Scored(
            taken.rows,
            taken.known,
            values,
            np.zeros(values.shape, bool) if taken.missing is None else taken.missing,
            taken.frozen,
            tracks,
            contrasts,
            statistics.means,
            statistics.energies,
            isolation,
            outside,
            claim,
            closest,
            novelty,
            confidence,
            chances,
            places,
        )


def _excused(model: Model, missing: Marks, likeliest: Ints) -> Marks:
    """(rows, channels) what a class need not match: all that relies on a missing value.

    "Recovering" raises no event, so it gets no such benefit of the doubt.
    """
    is_tail = (likeliest == model.recovering)[:, None]
    return np.where(is_tail, np.tile(missing, CHANNELS), relying(missing, model.baseline.channel_reliance))
