"""All that a trained monitor knows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.budget import Calibration
from plantwatch.core.detection.events.shared import NO_CASES, LentCases
from plantwatch.core.detection.events.signature import Signatures
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import LAGS, SURPRISE, Baseline
from plantwatch.core.detection.scoring.changes import Changes
from plantwatch.core.detection.scoring.gate import Gate
from plantwatch.core.detection.scoring.limits import Limits
from plantwatch.core.detection.scoring.roles import Roles
from plantwatch.core.detection.view import View
from plantwatch.core.learning.classifier import Classifier
from plantwatch.core.samples import Floats
from plantwatch.core.states import BAD_DATA, RECOVERING, SHIFTED, UNKNOWN

SHIFTED_CODE, BAD_DATA_CODE, UNKNOWN_CODE = -3, -2, -1


@dataclass
class Knowledge:
    """What both methods have."""

    tags: list[str]
    classes: list[str]
    period_s: float | None
    roles: Roles
    rules: Rules
    baseline: Baseline
    signatures: Signatures
    calibration: Calibration
    classifier: Classifier | None
    view: View

    lent = NO_CASES  # by other plants, and no part of a model's file

    def borrowing(self, lent: LentCases) -> Self:
        """A copy that also names events after these cases."""
        other = replace(self)
        other.lent = lent
        return other

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """The label for each code."""
        return np.array([*self._labels, SHIFTED, BAD_DATA, UNKNOWN], object)

    @cached_property
    def codes(self) -> dict[str, int]:
        """Of the labels that an event can have."""
        return {name: code for code, name in enumerate(self._labels) if name} | {UNKNOWN: UNKNOWN_CODE}

    @cached_property
    def recovering(self) -> int:
        """Its code. Past all classes if no tail was taught."""
        return [*self.classes, RECOVERING].index(RECOVERING)

    @property
    def _labels(self) -> list[str]:
        """The code just past the classes stays free: see `recovering`."""
        return [*self.classes, "", *self.lent.labels] if self.lent.cases else self.classes

    @property
    def jumps(self) -> Floats | None:
        """The steps beyond which the intake holds a row back, if it does."""
        return None

    def beyond(self, z: Floats) -> Floats:
        """(rows,) above 0 for one that is abnormal in itself, whatever came before it."""
        low, high = self.baseline.bounds
        return np.maximum(low - z, z - high).max(axis=1)

    @property
    def memory(self) -> int:
        return max(self.rules.reference + 2 * self.rules.fast, getattr(self.classifier, "memory", 0))


@dataclass
class Model(Knowledge):
    limits: Limits
    changes: Changes
    gate: Gate

    @property
    def jumps(self) -> Floats:
        return self.changes.jumps

    def beyond(self, z: Floats) -> Floats:
        """Also by a level or a mismatch that would take the shortest window past its limit."""
        static = slice(SURPRISE * z.shape[1])
        energies = self.baseline.channels(np.tile(z, LAGS + 1))[:, static] ** 2 / self.gate.windows[0]
        return np.maximum(super().beyond(z), np.sqrt(energies / self.limits.usual[0, static]).max(axis=1) - 1)

    @property
    def memory(self) -> int:
        return max(super().memory, max(self.gate.windows) + LAGS)
