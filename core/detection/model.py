"""All that a trained monitor knows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.baseline import Baseline
from plantwatch.core.detection.features import MEMORY
from plantwatch.core.detection.lof import Lof
from plantwatch.core.learning.classifier import Classifier, Ints
from plantwatch.core.samples import Floats
from plantwatch.core.states import BAD_DATA, UNKNOWN


@dataclass
class Model:
    tags: list[str]
    classes: list[str]
    period_s: float | None
    band: Floats
    baseline: Baseline
    limits: Floats
    projection: Floats
    lof: Lof
    point_codes: Ints
    lof_limits: Floats
    classifier: Classifier | None
    spacing: float | None
    held_out_flags: NDArray[np.bool_]

    @cached_property
    def names(self) -> NDArray[np.object_]:
        return np.array([*self.classes, BAD_DATA, UNKNOWN], object)

    @property
    def memory(self) -> int:
        return max(MEMORY + 1, getattr(self.classifier, "memory", 0))


PARTS: dict[str, type] = {part.__name__: part for part in (Model, Baseline, Lof)}
