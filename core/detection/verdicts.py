"""What either method judges a stream by, and what it says of each row."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from plantwatch.core.detection.budget import Thresholds
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

M = TypeVar("M")


@dataclass(frozen=True, slots=True)
class WatchSetting(Generic[M]):
    model: M
    k: int
    li: float
    thresholds: Thresholds
    period_s: float
    settling_rows: int
    explains: bool
    """Whether events and shifts get their signatures and their evidence."""


class Verdicts(NamedTuple):
    """An entry for each row. Labels are codes into the model's `names`."""

    label: Ints
    closest: Ints
    novelty: Floats
    confidence: Floats
    chances: Floats
    """(rows, classes)"""
    places: Floats
    """(rows, dimensions) in the space of the gate."""

    def of(self, rows: slice | np.ndarray) -> "Verdicts":
        return Verdicts._make(each[rows] for each in self)
