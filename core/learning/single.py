"""One learner with features of its own: the single multiclass model, and the inside of a cascade's stage."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from plantwatch.core.learning.classifier import Arrays, Classifier, Examples, Ints, dump, revive
from plantwatch.core.learning.forest import Forest
from plantwatch.core.learning.terms import Term, as_term, compute, general_terms, reach
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Floats


class OwnFeatures:
    """Makes a classifier's inputs from raw rows. `Monitor` uses these in place of its own features."""

    terms: list[Term]
    tags: list[str]

    @property
    def memory(self) -> int:
        """How many rows, the current one included, a row's features depend on."""
        return max(map(reach, self.terms), default=0) + 1

    def describe(self, values: Floats, last: int | None = None) -> Floats:
        """The features of one continuous stretch (rows, tags) in the tags' units, or of its `last` rows."""
        skipped = 0 if last is None else len(values) - last
        first = max(skipped - self.memory + 1, 0)
        return compute(self.terms, self.tags, values[first:])[skipped - first :]


class SingleModel(OwnFeatures):
    """A learner, by default a random forest, on standardised `terms`, by default the general ones.

    Neighbouring rows say much the same, so a class with over `class_rows` rows is thinned evenly.
    """

    kind = "single"

    def __init__(
        self, learner: Classifier | None = None, terms: Sequence[Term] = (), class_rows: int = 4000
    ) -> None:
        self.learner, self.class_rows = learner or Forest(40, leaf=5), class_rows
        self.terms = list(terms)
        self.tags, self.classes = [], list[str]()
        self.report: dict[str, Any] = {}
        self._scaling: Floats = np.empty((2, 0))

    def prepare(self, tags: Sequence[str], classes: Sequence[str]) -> None:
        """Be told the names of the columns that `describe` gets, and of the classes that `fit` gets."""
        self.tags, self.classes = list(tags), list(classes)
        self.terms = self.terms or general_terms(tags)

    def fit(
        self, x: Floats, y: Ints, *, validation: Examples, seed: int, progress: Progress = silent
    ) -> Self:
        members = (np.flatnonzero(y == label) for label in np.unique(y))
        kept = np.concatenate([rows[:: math.ceil(len(rows) / self.class_rows)] for rows in members])
        x, y = x[kept], y[kept]
        self._scaling = scaling_of(x)
        held = (scaled(validation[0], self._scaling), validation[1])
        self.learner.fit(scaled(x, self._scaling), y, validation=held, seed=seed, progress=progress)
        self.report = self.learner.report
        return self

    def probabilities(self, x: Floats) -> Floats:
        return self.learner.probabilities(scaled(x, self._scaling))

    def state(self) -> tuple[dict[str, Any], Arrays]:
        learner, arrays = dump(self.learner)
        settings = {name: getattr(self, name) for name in ("terms", "class_rows", "tags", "classes")}
        return {**settings, "learner": learner}, {**arrays, "scaling": self._scaling}

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        arrays = dict(arrays)
        scaling = arrays.pop("scaling")
        terms = [as_term(term) for term in settings["terms"]]
        model = cls(revive(settings["learner"], arrays), terms, settings["class_rows"])
        model.prepare(settings["tags"], settings["classes"])
        model._scaling, model.report = scaling, model.learner.report
        return model


def scaling_of(x: Floats) -> Floats:
    """(2, features): each feature's mean and spread."""
    spread = x.std(axis=0, dtype=float)
    return np.array([x.mean(axis=0, dtype=float), np.where(spread > 0, spread, 1)])


def scaled(x: Floats, scaling: Floats) -> Floats:
    return ((x - scaling[0]) / scaling[1]).clip(-1e6, 1e6).astype(np.float32)
