"""The evidence on each row of a stream. One sample and a million take the same path."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.baseline import CHANNELS, relying
from plantwatch.core.detection.scoring.chances import Chances
from plantwatch.core.detection.scoring.changes import Contrasts
from plantwatch.core.detection.scoring.features import Running, excess_by_tag
from plantwatch.core.detection.scoring.intake import Taken
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks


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
    closest: Ints
    novelty: Floats
    confidence: Floats
    chances: Floats
    """(rows, classes)"""
    places: Floats
    """(rows, dimensions) in the space of the gate."""

    def of(self, rows: slice | Marks) -> "Scored":
        return Scored._make(each[rows] for each in self)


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
        by_tag = excess_by_tag(statistics.energies, model.limits.at(contrasts), model.rules)
        outside = isolation.copy()
        _take_greatest(by_tag, taken.frozen, outside)

        chances, foreign = self.chances.of(model, places, values), outside
        if gate.extents:
            separations = gate.space.separations(places)
            if not hasattr(model.classifier, "describe"):
                chances = gate.space.pooled(chances, separations)
        likeliest = chances.argmax(axis=1)
        if gate.extents:
            excused = None if taken.missing is None else _excused(model, taken.missing, likeliest)
            foreign = gate.extents.novelty(features, likeliest, separations, excused)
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
            *gate.judge(outside, factor, chances, likeliest, foreign),
            chances,
            places,
        )


@compiled
def _take_greatest(by_tag: Floats, frozen: Floats, outside: Floats) -> None:
    for row in range(len(outside)):
        greatest = outside[row]
        for tag in range(by_tag.shape[1]):
            greatest = max(greatest, max(by_tag[row, tag], frozen[row, tag]))
        outside[row] = greatest


def _excused(model: Model, missing: Marks, likeliest: Ints) -> Marks:
    """(rows, channels) what a class need not match: all that relies on a missing value.

    "Recovering" raises no event, so it gets no such benefit of the doubt.
    """
    is_tail = (likeliest == model.recovering)[:, None]
    return np.where(is_tail, np.tile(missing, CHANNELS), relying(missing, model.baseline.channel_reliance))
