"""The rows that events are made from: those in hand, and the latest before them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.events.recent import Recent
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.detection.verdicts import WatchSetting
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats


class StreamPart(NamedTuple):
    """Rows during which the recent past stands still."""

    setting: WatchSetting[Model]
    recent: Recent
    scored: Scored
    contrasts: Floats
    """In their scales."""
    change: Floats
    """(rows,) the strength."""
    departures: Floats
    """(rows, tags + 1)"""


class Row(NamedTuple):
    at: int
    """Its place in the part."""
    counted: int
    """Its place among all rows that have passed the intake."""
    number: int
    """And among all rows of the stream."""
    known: int
    change: float
    departure: float
    claim: str | None
    closest: str
    confidence: float


class Kept(NamedTuple):
    values: Floats
    numbers: Ints
    contrasts: Floats


@dataclass
class Past:
    """Joined only when it is asked for, which on most rows it is not."""

    parts: list[Kept] = field(default_factory=list)
    count: int = 0

    def add(self, scored: Scored, contrasts: Floats, rules: Rules) -> None:
        if len(self.parts) >= (1 if len(contrasts) > rules.reference else rules.reference):
            self.parts = [Kept._make(each[-rules.reference - rules.ages[-1] :] for each in self._joined())]
        self.parts.append(Kept(scored.values, scored.rows, contrasts))
        self.count += len(contrasts)

    def up_to(self, row: Row, rules: Rules) -> Kept:
        """As many rows as an onset and its reference take, or all that there are."""
        joined = self._joined()
        end = len(joined.values) - (self.count - row.counted)
        return Kept._make(each[max(end - rules.reference - rules.ages[-1], 0) : end] for each in joined)

    def _joined(self) -> Kept:
        if len(self.parts) > 1:
            self.parts = [Kept._make(map(np.concatenate, zip(*self.parts, strict=True)))]
        return self.parts[0]
