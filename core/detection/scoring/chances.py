"""Asks a model's classifier about the rows of a stream."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.detection.model import Knowledge
from plantwatch.core.samples import Floats


@dataclass
class Chances:
    described: Floats
    """The last rows, for a classifier that brings its own features."""

    @classmethod
    def start(cls, model: Knowledge) -> Self:
        return cls(np.empty((0, len(model.tags))))

    def of(self, model: Knowledge, places: Floats, values: Floats) -> Floats:
        """(rows, classes) from the rows' places in the gate's space, or from their values."""
        if model.classifier is None:
            return np.ones((len(places), 1))
        if describe := getattr(model.classifier, "describe", None):
            rows = np.concatenate((self.described, values))
            places, self.described = describe(rows, last=len(values)), rows[-model.memory :]
        return model.classifier.probabilities(places)
