"""All that a trained monitor knows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.baseline import LAGS, Baseline, Relations
from plantwatch.core.detection.classes import Extents, Space
from plantwatch.core.detection.features import WINDOWS
from plantwatch.core.detection.gate import Gate, PaperGate
from plantwatch.core.detection.gaussian import Gaussian
from plantwatch.core.detection.lof import Lof
from plantwatch.core.detection.reference import Reference
from plantwatch.core.detection.view import View
from plantwatch.core.learning.classifier import Classifier
from plantwatch.core.states import BAD_DATA, RECOVERING, UNKNOWN

RECOVERING_CODE, BAD_DATA_CODE, UNKNOWN_CODE = -3, -2, -1


@dataclass
class Model:
    tags: list[str]
    classes: list[str]
    period_s: float | None
    baseline: Baseline
    gate: Gate | PaperGate
    classifier: Classifier | None
    held_out_flags: NDArray[np.bool_]
    """Which rows of the normal history were flagged when they were held out."""

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """The label for each code."""
        return np.array([*self.classes, RECOVERING, BAD_DATA, UNKNOWN], object)

    @cached_property
    def view(self) -> View:
        return View(self.gate, self.tags, self.classes)

    @property
    def windows(self) -> list[int]:
        return self.gate.windows if isinstance(self.gate, Gate) else list(WINDOWS)

    @property
    def memory(self) -> int:
        return max(max(self.windows) + LAGS, getattr(self.classifier, "memory", 0))


PARTS: dict[str, type] = {
    part.__name__: part
    for part in (Baseline, Extents, Gate, Gaussian, Lof, Model, PaperGate, Reference, Relations, Space)
}
