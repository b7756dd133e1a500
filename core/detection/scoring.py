"""Verdicts on the samples of one stream. One sample and a million take the same path."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.baseline import CHUNK
from plantwatch.core.detection.classes import pooled
from plantwatch.core.detection.features import Running, steady
from plantwatch.core.detection.gate import Gate, PaperGate
from plantwatch.core.detection.intake import Intake, Taken
from plantwatch.core.detection.likeness import departure
from plantwatch.core.detection.limits import is_echo
from plantwatch.core.detection.model import BAD_DATA_CODE, RECOVERING_CODE, UNKNOWN_CODE, Model
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats
from plantwatch.core.states import RECOVERING

LONG_UPSET, LONGEST_UPSET = 120, 300  # abnormal rows
SETTLING = 6  # of which a normal row undoes so many, so that settling takes at most 30 rows


class Scored(NamedTuple):
    """An entry for each row. Those that may be None are filled only when details are asked for."""

    label: Ints
    closest: Ints
    novelty: Floats
    confidence: Floats
    place: Any = None
    """(rows, dimensions) in the space of the gate."""
    chances: Any = None
    """(rows, classes)"""
    departure: Any = None
    outlier: Any = None
    echo: Any = None


class Scorer:
    def __init__(self, model: Model, *, detailed: bool = False) -> None:
        self.model, self._detailed = model, detailed
        self.masked: list[str] = []
        """The tags that are dead at the last row."""
        gate = model.gate
        self._intake = Intake(model.baseline, gate.jump_limits if isinstance(gate, Gate) else None)
        self._running = Running(len(model.tags))
        self._upset = 0
        self._describe = getattr(model.classifier, "describe", None)
        self._described = np.empty((0, len(model.tags)))
        # What a row that is left out repeats: the verdict on the last one that was kept.
        self._last = Scored(np.zeros(1, int), np.zeros(1, int), np.zeros(1), np.zeros(1))
        if detailed:
            place = np.zeros((1, len(gate.reference.lof.points)))
            unmoved = departure(np.zeros((1, 3 * len(model.tags))), np.zeros((1, len(model.tags))))
            self._last = self._last._replace(
                place=place,
                chances=np.eye(1, len(model.classes)),
                departure=unmoved,
                outlier=np.zeros(1, bool),
                echo=np.zeros(1, bool),
            )

    def score(self, values: Floats) -> Scored:
        """Judge the next rows (rows, tags)."""
        if len(values) == 1:
            return self._score(values)
        parts = [self._score(values[rows]) for rows in self._intake.pieces(len(values), CHUNK)]
        return _joined(parts) if parts else _picked(self._last, slice(0))

    def _score(self, values: Floats) -> Scored:
        taken, last = self._intake.take(values), self._last
        if len(taken.lagged):
            self._last = self._judge(taken)
        self.masked = []
        return self._last if taken.kept is None else self._with_left_out(taken, last, taken.kept)

    def _judge(self, taken: Taken) -> Scored:
        """The verdicts on the rows that were kept."""
        gate, kept = self.model.gate, slice(None) if taken.kept is None else taken.kept
        z, stillness = taken.z[kept], taken.stillness[kept]
        channels = self.model.baseline.relations.channels(taken.lagged)
        if isinstance(gate, PaperGate):
            places = gate.place(z)
            chances, closest, confidence = self._classify(places, z)
            label, novelty = closest, gate.reference.lof.factor(places) / gate.reference.limits[0]
        else:
            missing = taken.gaps.missing[kept] if taken.gaps else None
            statistics = self._running.push(channels, missing)
            features = statistics.features()
            places = gate.space.place(features)
            separations = gate.space.separations(places)
            chances, closest, confidence = self._classify(places, z, separations)
            label, closest, novelty = gate.judge(
                statistics.energies, stillness, features, places, separations, closest, confidence, missing
            )
        label = np.where(novelty > 1, UNKNOWN_CODE, label)
        if isinstance(gate, Gate):
            self._settle(label)
        if not self._detailed:
            return Scored(label, closest, novelty, confidence)
        return Scored(
            label,
            closest,
            novelty,
            confidence,
            places,
            chances,
            departure(channels, stillness),
            np.zeros(len(z), bool),
            is_echo(statistics.energies, gate.energy_limits)
            if isinstance(gate, Gate)
            else np.zeros(len(z), bool),
        )

    def _settle(self, label: Ints) -> None:
        """An alarm's off-delay: after a long upset, the first normal rows count as recovering."""
        for row, code in enumerate(label.tolist()):
            if code == 0:
                if self._upset > LONG_UPSET:
                    label[row] = RECOVERING_CODE
                self._upset = max(self._upset - SETTLING, 0)
            elif self._upset < LONGEST_UPSET and self.model.names[code] != RECOVERING:
                self._upset += 1

    def _classify(
        self, x: Floats, z: Floats, separations: Floats | None = None
    ) -> tuple[Floats, Ints, Floats]:
        model = self.model
        if model.classifier is None:
            return np.ones((len(x), 1)), np.zeros(len(x), int), np.ones(len(x))
        if self._describe:
            values = np.concatenate((self._described, model.baseline.in_units(z)))
            x, self._described = self._describe(values, last=len(z)), values[-model.memory :]
        chances = model.classifier.probabilities(x)
        if separations is not None and not self._describe:
            chances = pooled(chances, separations)
        return chances, chances.argmax(axis=1), chances.max(axis=1)

    def _with_left_out(self, taken: Taken, last: Scored, kept: NDArray[np.bool_]) -> Scored:
        """Verdicts on all rows: outliers are unknown, and without data nothing is normal."""
        scored = _picked(_joined([_picked(last, slice(-1, None)), self._last]), kept.cumsum())
        if taken.wildness is not None:
            outlier = taken.wildness > 1
            scored.label[outlier], scored.novelty[outlier] = UNKNOWN_CODE, taken.wildness[outlier]
            if self._detailed:
                scored.outlier[outlier] = True
                scored.place[outlier] = self._alone(taken.z[outlier])
        if gaps := taken.gaps:
            scored.label[gaps.blind | (gaps.dead.any(axis=1) & (scored.label == 0))] = BAD_DATA_CODE
            scored.novelty[gaps.blind] = scored.confidence[gaps.blind] = 0
            self.masked = [self.model.tags[tag] for tag in np.flatnonzero(gaps.dead[-1])]
        return scored

    def _alone(self, z: Floats) -> Floats:
        """Where outliers would lie in the gate's space, if the plant stayed at their values."""
        assert isinstance(self.model.gate, Gate)
        return self.model.gate.space.place(
            steady(self.model.baseline.relations.channels(np.tile(z, 3))).features()
        )


def _joined(parts: list[Scored]) -> Scored:
    return Scored(*(np.concatenate(each) for each in zip(*parts, strict=True) if each[0] is not None))


def _picked(scored: Scored, rows: Any) -> Scored:
    return Scored(*(each[rows] for each in scored if each is not None))
