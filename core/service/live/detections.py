"""A watch's events and shifts in plant time, each with an identity that lasts as long as it does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from plantwatch.core.detection.events.episodes import Episode, ShiftEpisode
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks
from plantwatch.core.service.models.models import PlantModel

KEPT_TIMES = 2048
TELLING_TAGS = 10

Evidence = list[dict[str, Any]]


@dataclass(frozen=True)
class Detection:
    """An event or a shift as far as it has got. Within a recording, `key` identifies it."""

    start: float
    end: float
    raised: float
    open: bool
    class_id: int | None
    closest_id: int | None
    confidence: float
    signature: list[float]
    model: PlantModel = field(compare=False)
    evidence: Evidence = field(default_factory=list)
    """As `Event.evidence`."""
    is_shift: bool = False
    size: float | None = None
    renewed: float | None = None
    settled: bool = False
    follows: float = -inf
    """The start of the one of its kind that was raised before it."""
    is_under_way: bool = False
    """It was there when watching began, so nobody has seen its onset."""
    found_at: float | None = None
    learned_on: str | None = None

    @property
    def key(self) -> "Key":
        return Key(self.is_shift, self.raised)


class Key(NamedTuple):
    is_shift: bool
    raised: float


class Earlier(NamedTuple):
    """One that was open under another watch, and may go on under this one."""

    key: Key
    start: float


@dataclass
class Identity:
    is_shift: bool
    row: int
    """The episode's `raised` row."""
    start: float
    raised: float
    follows: float
    is_under_way: bool = False
    accepted_row: int | None = None
    excused_to_row: int = 0
    """A shift that was accepted as normal is a new one if it goes on after this row."""


@dataclass
class Register:
    """The times of a watch's rows, and the identities of its open episodes."""

    numbers: Ints = field(default_factory=lambda: np.empty(0, int))
    times: Floats = field(default_factory=lambda: np.empty(0))
    """Of the latest rows, and of those that an open episode points at."""
    identities: list[Identity] = field(default_factory=list)
    latest_starts: list[float] = field(default_factory=lambda: [-inf, -inf])
    """Of events and of shifts."""
    dismissed: list[float] = field(default_factory=list)
    """When the latest events were raised that an expert has ended by calling them normal."""

    def add(self, first_row: int, times: Floats, episodes: Sequence[Episode | ShiftEpisode]) -> None:
        kept: slice | Marks = slice(None)
        if len(self.numbers) > KEPT_TIMES + KEPT_TIMES // 4:
            wanted = [row for each in episodes for row in (each.last, getattr(each, "renewed", each.last))]
            kept = np.isin(self.numbers, [*wanted, *self.numbers[-KEPT_TIMES:]])
        self.numbers = np.concatenate((self.numbers[kept], first_row + np.arange(len(times))))
        self.times = np.concatenate((self.times[kept], times))

    def time(self, row: int, period_s: float) -> float:
        """That of a row which is no longer kept is counted back from the next one that is."""
        at = min(int(self.numbers.searchsorted(row)), len(self.numbers) - 1)
        return float(self.times[at] - (self.numbers[at] - row) * period_s)

    def identity(self, episode: Episode | ShiftEpisode, period_s: float) -> Identity:
        is_shift = isinstance(episode, ShiftEpisode)
        for known in self.identities:
            if (known.is_shift, known.row) == (is_shift, episode.raised):
                return known
        start, raised = self.time(episode.first, period_s), self.time(episode.raised, period_s)
        self.identities.append(
            Identity(is_shift, episode.raised, start, raised, self.latest_starts[is_shift])
        )
        self.latest_starts[is_shift] = start
        return self.identities[-1]

    def inherit(self, earlier: Sequence[Earlier]) -> list[Earlier]:
        """Give each open episode the identity of the earlier one that began nearest. Gives the others."""
        left = list(earlier)
        for identity in self.identities:
            if own_kind := [each for each in left if each.key.is_shift == identity.is_shift]:
                found = min(own_kind, key=lambda each: abs(each.start - identity.start))
                identity.start, identity.raised, identity.is_under_way = found.start, found.key.raised, False
                left.remove(found)
        return left


def evidence_of(episode: Episode | ShiftEpisode, model: PlantModel) -> Evidence:
    tag_ids = dict(zip(model.monitor.tags, model.tag_ids, strict=True))
    return [
        {
            "tag_id": tag_ids[item.tag],
            "weight": item.weight,
            "seen": item.seen if isfinite(item.seen) else None,  # JSON has no NaN
            "expected": item.expected if isfinite(item.expected) else None,
            "sign": item.sign,
        }
        for item in episode.evidence[:TELLING_TAGS]
    ]
