"""The rows that events are made from: those in hand, and the latest before them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.detection.events.recent import Recent
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.detection.scoring.tail import Tail
from plantwatch.core.detection.verdicts import WatchSetting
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

    def is_eventful(self) -> bool:
        """Whether any row could count towards an event."""
        change, departure = self.setting.thresholds
        return bool(
            self.scored.claim.any() or self.change.max() > change or self.departures.max() > departure
        )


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
    numbers: Floats
    contrasts: Floats


@dataclass
class Past:
    """As many rows as an onset and its reference take, and those in hand."""

    tail: Tail
    """Each row's values, its number and its contrasts."""
    tags: int
    count: int = 0

    @classmethod
    def start(cls, model: Model) -> Self:
        tags, rules = len(model.tags), model.rules
        return cls(Tail.of(np.empty((0, 5 * tags + 1)), rules.reference + rules.ages[-1]), tags)

    def add(self, scored: Scored, contrasts: Floats) -> None:
        new, tags = self.tail.grown(len(contrasts))[-len(contrasts) :], self.tags
        new[:, :tags], new[:, tags], new[:, tags + 1 :] = scored.values, scored.rows, contrasts
        self.count += len(contrasts)

    def up_to(self, row: Row) -> Kept:
        """Views, which the next rows may overwrite."""
        end = self.tail.end - (self.count - row.counted)
        rows = self.tail.rows[max(end - self.tail.kept, 0) : end]
        return Kept(rows[:, : self.tags], rows[:, self.tags], rows[:, self.tags + 1 :])
