"""The rows that events are made from: those in hand, and the latest before them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.detection.events.recent import Recent
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.detection.scoring.tail import Tail
from plantwatch.core.detection.verdicts import WatchSetting
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats


@dataclass(slots=True)
class StreamPart:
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
    departure: Floats
    """(rows,) the greatest of them."""
    label: Ints
    """(rows,) the codes that they have before their events name them."""


@dataclass(slots=True)
class Row:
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

    values: Tail
    """With each row's number in a last column."""
    contrasts: Tail
    """In their scales."""
    count: int = 0

    @classmethod
    def start(cls, model: Model) -> Self:
        tags, kept = len(model.tags), model.rules.reference + model.rules.ages[-1]
        return cls(Tail.of(np.empty((0, tags + 1)), kept), Tail.of(np.empty((0, 4 * tags)), kept))

    def add(self, scored: Scored, scales: Floats) -> Floats:
        """Gives a view of the rows' contrasts in these scales."""
        rows = len(scored.rows)
        values = self.values.grown(rows)[-rows:]
        values[:, :-1], values[:, -1] = scored.values, scored.rows
        self.count += rows
        return np.divide(scored.contrasts, scales, out=self.contrasts.grown(rows)[-rows:])

    def up_to(self, row: Row) -> Kept:
        """Views, which the next rows may overwrite."""
        end = self.values.end - (self.count - row.counted)
        rows = slice(max(end - self.values.kept, 0), end)
        return Kept(self.values.rows[rows, :-1], self.values.rows[rows, -1], self.contrasts.rows[rows])
