"""Verdicts on the samples of one stream."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.features import Features
from plantwatch.core.detection.model import Model
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats


class Scored(NamedTuple):
    label: Ints
    closest: Ints
    novelty: Floats
    confidence: Floats
    outlier: NDArray[np.bool_]
    departure: Floats
    view: Floats


class Scorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.masked: list[str] = []
        self._features = Features(model.baseline, model.spacing is not None)
        self._tail = np.empty((0, len(model.tags)))

    def score(self, values: Floats, detailed: bool = False) -> Scored:
        if not len(values):
            none = np.empty(0, int)
            return Scored(none, none, np.empty(0), np.empty(0), none > 0, values, np.empty((0, 2)))
        parts = [self._score(values[at : at + 512]) for at in range(0, len(values), 512)]
        return Scored(*map(np.concatenate, zip(*parts, strict=True)))

    def _score(self, values: Floats) -> Scored:
        model, bad = self.model, ~np.isfinite(values)
        features, statistics, departure = self._features.push(values)
        x = given = features @ model.projection
        if describe := getattr(model.classifier, "describe", None):
            raw = np.vstack([self._tail, np.where(bad, model.baseline.mean, values)])
            given, self._tail = describe(raw, last=len(x)), raw[-model.memory :]
        chances = model.classifier.probabilities(given) if model.classifier else np.ones((len(x), 1))
        closest = label = chances.argmax(axis=1)
        novelty = model.lof.factor(x) / model.lof_limits[closest]
        if model.spacing is None:
            unusual = (statistics / model.limits).max(axis=1)
            label = np.where((unusual <= 1) & (novelty > 1), 0, closest)
            novelty = np.where(label == 0, unusual, novelty)
        label = np.where(bad.all(axis=1), -2, np.where(novelty > 1, -1, label))
        self.masked = [model.tags[tag] for tag in np.flatnonzero(bad[-1])]
        view = np.pad(x, ((0, 0), (0, 1)))[:, :2]
        return Scored(label, closest, novelty, chances.max(axis=1), np.zeros(len(x), bool), departure, view)
