"""Verdicts on the samples of one stream. One sample and a million take the same path."""

from typing import Any, NamedTuple

import numpy as np

from plantwatch.core.detection.baseline import CHANNELS, LAGS
from plantwatch.core.detection.features import Running, steady
from plantwatch.core.detection.gate import Evidence, Gate, PaperGate
from plantwatch.core.detection.intake import Intake, Marks, Taken
from plantwatch.core.detection.likeness import departure
from plantwatch.core.detection.limits import is_echo
from plantwatch.core.detection.model import BAD_DATA_CODE, RECOVERING_CODE, UNKNOWN_CODE, Model
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats
from plantwatch.core.states import RECOVERING

LONG_UPSET, LONGEST_UPSET = 120, 300  # abnormal rows
SETTLING = 6  # of which a normal row undoes so many, so that settling takes at most 30 rows


class Scored(NamedTuple):
    """An entry for each row. The fields from `chances` on are None unless details are asked for."""

    label: Ints
    closest: Ints
    novelty: Floats
    confidence: Floats
    chances: Any = None
    """(rows, classes)"""
    place: Any = None
    """(rows, dimensions) in the space of the gate."""
    departure: Any = None
    outlier: Any = None
    echo: Any = None

    def of(self, rows: Any) -> "Scored":
        return Scored(*(each[rows] for each in self if each is not None))

    @classmethod
    def join(cls, parts: list["Scored"]) -> "Scored":
        return cls(*(np.concatenate(each) for each in zip(*parts, strict=True) if each[0] is not None))


class Scorer:
    def __init__(self, model: Model, *, detailed: bool = False) -> None:
        self.model, self._detailed = model, detailed
        self.masked: list[str] = []
        """The tags that are dead at the last row."""
        gate, tags = model.gate, len(model.tags)
        self._intake = Intake(model.baseline, gate.jump_limits if isinstance(gate, Gate) else None)
        self._running = Running(tags, model.windows)
        self._describe = getattr(model.classifier, "describe", None)
        self._described: Floats = np.empty((0, tags))
        self._upset = 0
        # A row that is left out starts from the verdict on the last one that was kept.
        self._last = Scored(np.zeros(1, int), np.zeros(1, int), np.zeros(1), np.zeros(1))
        if detailed:
            chances, place = np.eye(1, len(model.classes)), gate.reference.places[:1]
            unmoved = departure(np.zeros((1, CHANNELS * tags)), np.zeros((1, tags)))
            self._last = Scored(*self._last[:4], chances, place, unmoved, *np.zeros((2, 1), bool))

    def score(self, values: Floats) -> Scored:
        """Judge the next rows (rows, tags)."""
        if len(values) == 1:
            return self._score(values)
        parts = [self._score(values[rows]) for rows in self._intake.pieces(len(values))]
        return Scored.join(parts) if parts else self._last.of(slice(0))

    def _score(self, values: Floats) -> Scored:
        taken, last, gate = self._intake.take(values), self._last, self.model.gate
        if len(taken.lagged):
            self._last = (
                self._judge(taken, gate) if isinstance(gate, Gate) else self._as_published(taken, gate)
            )
        self.masked = []
        return self._last if taken.kept is None else self._with_left_out(taken, last, taken.kept)

    def _judge(self, taken: Taken, gate: Gate) -> Scored:
        """The verdicts on the rows that were kept."""
        z, stuck, missing = taken.of_kept()
        channels = self.model.baseline.relations.channels(taken.lagged)
        statistics = self._running.push(channels, missing)
        features = statistics.features()
        places = gate.space.place(features)
        separations = gate.space.separations(places)
        chances = self._chances(places, z)
        if chances.shape[1] > 1 and not self._describe:
            chances = gate.space.pooled(chances, separations)
        likeliest, confidence = chances.argmax(axis=1), chances.max(axis=1)
        spoiled = None if missing is None else self._spoiled(missing, likeliest)
        seen = Evidence(statistics.energies, stuck, features, places, separations, spoiled)
        label, closest, novelty = gate.judge(seen, likeliest, confidence)
        label = self._settled(np.where(novelty > 1, UNKNOWN_CODE, label))
        # Where the gate has overruled the classifier, it is as sure as the sample is far inside it.
        np.subtract(1, novelty / 2, out=confidence, where=closest != likeliest)
        if not self._detailed:
            return Scored(label, closest, novelty, confidence)
        marks = np.zeros(len(z), bool), is_echo(statistics.energies, gate.energy_limits)
        return Scored(
            label, closest, novelty, confidence, chances, places, departure(channels, stuck), *marks
        )

    def _as_published(self, taken: Taken, gate: PaperGate) -> Scored:
        z, stuck, _ = taken.of_kept()
        places = gate.place(z)
        chances, novelty = (
            self._chances(places, z),
            gate.reference.lof.factor(places) / gate.reference.limits[0],
        )
        closest = chances.argmax(axis=1)
        verdicts = np.where(novelty > 1, UNKNOWN_CODE, closest), closest, novelty, chances.max(axis=1)
        if not self._detailed:
            return Scored(*verdicts)
        moved = departure(self.model.baseline.relations.channels(taken.lagged), stuck)
        return Scored(*verdicts, chances, places, moved, *np.zeros((2, len(z)), bool))

    def _chances(self, x: Floats, z: Floats) -> Floats:
        model = self.model
        if model.classifier is None:
            return np.ones((len(x), 1))
        if self._describe:
            values = np.concatenate((self._described, model.baseline.in_units(z)))
            x, self._described = self._describe(values, last=len(z)), values[-model.memory :]
        return model.classifier.probabilities(x)

    def _spoiled(self, missing: Marks, likeliest: Ints) -> Marks:
        """(rows, channels) what a class is excused from matching: all that relies on a missing value.

        "Recovering" raises no event, so it gets no such benefit of the doubt.
        """
        relying = missing.astype(np.float32) @ self.model.baseline.relations.reliance > 0
        return np.where(
            (self.model.names[likeliest] == RECOVERING)[:, None], np.tile(missing, CHANNELS), relying
        )

    def _settled(self, label: Ints) -> Ints:
        """An alarm's off-delay: after a long upset, the first normal rows count as recovering."""
        for row, code in enumerate(label.tolist()):
            if code == 0:
                if self._upset > LONG_UPSET:
                    label[row] = RECOVERING_CODE
                self._upset = max(self._upset - SETTLING, 0)
            elif self._upset < LONGEST_UPSET and self.model.names[code] != RECOVERING:
                self._upset += 1
        return label

    def _with_left_out(self, taken: Taken, last: Scored, kept: Marks) -> Scored:
        """Verdicts on all rows: outliers are unknown, and with a dead tag nothing is plainly normal."""
        model = self.model
        scored = Scored.join([last.of(slice(-1, None)), self._last]).of(kept.cumsum())
        if taken.wildness is not None and isinstance(model.gate, Gate):
            outlier = taken.wildness > 1
            scored.label[outlier], scored.novelty[outlier] = UNKNOWN_CODE, taken.wildness[outlier]
            if self._detailed and outlier.any():
                channels = model.baseline.relations.channels(np.tile(taken.z[outlier], LAGS + 1))
                scored.place[outlier] = model.gate.space.place(steady(channels, model.windows).features())
                scored.outlier[outlier] = True
        if gaps := taken.gaps:
            is_quiet = (scored.label == 0) | (scored.label == RECOVERING_CODE)
            scored.label[gaps.blind | (gaps.dead.any(axis=1) & is_quiet)] = BAD_DATA_CODE
            scored.novelty[gaps.blind] = scored.confidence[gaps.blind] = 0
            self.masked = [model.tags[tag] for tag in np.flatnonzero(gaps.dead[-1])]
        return scored
