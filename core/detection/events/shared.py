"""Names an event after a case that another plant of the same type has had.

What travels is a direction in units of each plant's own noise, so it holds for a larger or a noisier plant.
It says how far the tags have moved by each age, and which of them jumped. Mismatches and surprises count
less than levels, since they depend on one plant's relations.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plantwatch.core.detection.events.onsets import onset_at
from plantwatch.core.detection.events.signature import (
    FROM_BEFORE,
    FROM_NORMAL,
    Departure,
    Onset,
    signature_length,
)
from plantwatch.core.detection.scoring.baseline import CHANNELS, SURPRISE
from plantwatch.core.samples import Floats

if TYPE_CHECKING:
    from plantwatch.core.detection.model import Knowledge

LENT = "\n"  # begins a lent case's label, and no class's name
WEIGHTS = (1.0, 0.2, 0.2)  # of levels, mismatches and surprises
PLAIN_MOVE, PLAIN_JUMP = 1.25, 10.0  # noises, from which a change counts by its logarithm
JUMP_WEIGHT = 0.6  # enough to tell a false reading from the real move that it mimics
OTHER_AGE = 0.05  # the likeness that it costs to match a case at twice or half the age
FARTHEST = 0.3  # from a case, as 1 - likeness: two plants' cases of one fault are less alike than one plant's
RIVAL = 0.7  # of its distance from the next class: no further may an event be from the likest
SURE_ROWS = 48  # a name is given only once, so a younger event must be nearer


class CaseLook(NamedTuple):
    """How one occurrence began."""

    origin: int
    signatures: Floats
    """(ages, length) with zeros for an age at which it was not clear."""

    def in_tags(self, own: Sequence[str], wanted: Sequence[str]) -> CaseLook:
        """For a plant with other tags. What only one of the two measures counts against a match."""
        parts = self.signatures.reshape(len(self.signatures), signature_length(1), len(own))
        padded, columns = np.pad(parts, [(0, 0), (0, 0), (0, 1)]), {tag: at for at, tag in enumerate(own)}
        chosen = padded[:, :, [columns.get(tag, -1) for tag in wanted]]
        return CaseLook(self.origin, chosen.reshape(len(parts), -1))

    def likeness(self, event: Floats) -> float:
        """Over an event's signatures (ages, length): the mean cosine with the likest of these, by rows."""
        ages = np.arange(len(event))
        apart = np.abs(ages[:, None] - np.arange(len(self.signatures)))
        cosines, rows = event @ self.signatures.T - OTHER_AGE * apart, 2**ages * event.any(axis=1)
        return float(cosines.max(axis=1) @ rows / max(rows.sum(), 1))


class LentCase(NamedTuple):
    look: CaseLook
    name: str | None
    """Of its class, as the model calls it if it knows it. None for what only looked like one."""
    label: str | None
    """What an event like it is called, LENT first. With None it only speaks against the other classes."""


@dataclass(frozen=True)
class LentCases:
    cases: list[LentCase]

    @property
    def labels(self) -> list[str]:
        return sorted({case.label for case in self.cases if case.label})

    def likest(self, model: Knowledge, onset: Onset, offset: Floats | float) -> tuple[str, float] | None:
        """A label and its likeness, if one class is like the event and no other nearly as much."""
        if not self.cases:
            return None
        found = self._likenesses(model, onset, offset)
        likeness, best = max(found, key=lambda pair: pair[0] if pair[1].label else -1)
        rival = max((each for each, case in found if case.name != best.name), default=0)
        sureness = min(len(onset.rows) / SURE_ROWS, 1) ** 0.5
        stands_out = 1 - likeness < sureness * min(FARTHEST, RIVAL * (1 - rival))
        return (best.label, min(likeness, 1)) if best.label and stands_out else None

    def overrule(
        self, own: str, borrowed: tuple[str, float] | None, model: Knowledge, onset: Onset, offset: Floats
    ) -> tuple[str, float] | None:
        """What to call an event in place of the model's `own` class, if another is clearly more like it.

        Cases are compared with cases, so that class needs one. The model tells its own classes apart itself.
        """
        if all(case.name != own for case in self.cases):
            return None
        strange = {case.label for case in self.cases if case.name not in model.classes}
        if borrowed and borrowed[0] in strange and self.uphold(borrowed[0], model, onset, offset):
            return borrowed
        found = self.likest(model, onset, offset) if strange else None
        return found if found and found[0] in strange else None

    def first_name(self, model: Knowledge, onset: Onset) -> tuple[str, float] | None:
        """What a recorded event would have been called as it grew."""
        return next(filter(None, (self.likest(model, each, 0.0) for each in _growing(model, onset))), None)

    def uphold(self, label: str, model: Knowledge, onset: Onset, offset: Floats | float) -> bool:
        """Whether an event may keep a label from earlier cases: it is still lent, and no class is liker."""
        if not (names := {case.name for case in self.cases if case.label == label}):
            return False
        return max(self._likenesses(model, onset, offset), key=lambda pair: pair[0])[1].name in names

    def _likenesses(
        self, model: Knowledge, onset: Onset, offset: Floats | float
    ) -> list[tuple[float, LentCase]]:
        event = [_signatures(ages) for ages in _at_each_age(model, onset, offset)]
        return [(case.look.likeness(event[case.look.origin]), case) for case in self.cases]


NO_CASES = LentCases([])


def look_at(model: Knowledge, values: Floats, first: int, last: int) -> CaseLook | None:
    """What the rows `first` to `last` of (rows, tags) show other plants, if they depart clearly."""
    if (onset := recorded_onset(model, values, first, last)) is None:
        return None
    departures = _at_each_age(model, onset, 0.0)
    origin = FROM_BEFORE if departures[FROM_BEFORE][-1].is_clear else FROM_NORMAL
    signatures = _signatures(departures[origin])
    return CaseLook(origin, signatures) if signatures.any() else None


def recorded_onset(model: Knowledge, values: Floats, first: int, last: int) -> Onset | None:
    if first > last:
        return None
    return onset_at(model.roles.signals(values), first, last, model.baseline, model.rules, model.jumps)


def _growing(model: Knowledge, onset: Onset) -> list[Onset]:
    ages = sorted({min(age, len(onset.rows)) for age in model.rules.ages[1:]})
    return [replace(onset, rows=onset.rows[:age]) for age in ages]


def _at_each_age(model: Knowledge, onset: Onset, offset: Floats | float) -> list[Sequence[Departure]]:
    """By origin."""
    onsets = _growing(model, onset)
    both = (model.signatures.departures(model.baseline, model.rules, each, offset) for each in onsets)
    return list(zip(*both, strict=True))


def _signatures(departures: Sequence[Departure]) -> Floats:
    return np.array([_signature(each) * each.is_clear for each in departures])


def _signature(departure: Departure) -> Floats:
    """In place of the surprises' swings it has their peaks: a jump is over too soon to show in a mean."""
    offsets = (departure.offsets / departure.noise).reshape(len(departure.offsets), CHANNELS, -1)
    weights, means, sizes = np.array(WEIGHTS)[:, None], offsets.mean(axis=0), np.abs(offsets)
    moves, sidedness = weights * _beyond(means, PLAIN_MOVE), np.abs(means) / sizes.mean(axis=0).clip(1e-12)
    swings = weights * departure.magnitudes.reshape(CHANNELS, -1) * (1 - sidedness)
    jumps = JUMP_WEIGHT * _beyond(sizes[:, SURPRISE].max(axis=0), PLAIN_JUMP)
    parts = np.vstack([moves, swings[:SURPRISE], jumps, 2 * departure.frozen]).ravel()
    return parts / max(float(np.linalg.norm(parts)), 1e-12)


def _beyond(changes: Floats, plain: float) -> Floats:
    """A change within the noise counts a little, since on a quieter plant it is plain."""
    return np.sign(changes) * np.log(np.hypot(1, changes / plain))
