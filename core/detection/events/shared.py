"""Names an event after a case that another plant of the same type has had.

What travels is a direction in units of each plant's own noise, so it holds for a larger or a noisier plant.
It is a signature that leans on the tags' levels: mismatches and surprises depend on one plant's relations.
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
from plantwatch.core.samples import Floats

if TYPE_CHECKING:
    from plantwatch.core.detection.model import Knowledge

LENT = "\n"  # begins a lent case's label, and no class's name
WEIGHTS = (1.0, 0.3, 0.3)  # of levels, mismatches and surprises
LEAST_LIKENESS = 0.7  # two plants' cases of one fault are less alike than one plant's
RIVAL = 0.8  # of its distance from the next class: no further may an event be from the likest


class CaseLook(NamedTuple):
    """How one occurrence began."""

    origin: int
    signatures: Floats
    """(ages, length) those at which it was clear."""

    def in_tags(self, own: Sequence[str], wanted: Sequence[str]) -> CaseLook:
        """For a plant with other tags. What only one of the two measures counts against a match."""
        parts = self.signatures.reshape(len(self.signatures), signature_length(1), len(own))
        padded, columns = np.pad(parts, [(0, 0), (0, 0), (0, 1)]), {tag: at for at, tag in enumerate(own)}
        chosen = padded[:, :, [columns.get(tag, -1) for tag in wanted]]
        return CaseLook(self.origin, chosen.reshape(len(parts), -1))

    def likeness(self, event: Floats) -> float:
        """Over an event's signatures (ages, length): the mean cosine with the likest of these."""
        return float((event @ self.signatures.T).max(axis=1).mean()) if len(event) else 0.0


class LentCase(NamedTuple):
    look: CaseLook
    name: str | None
    """Of its class. None for what only looked like one."""
    label: str | None
    """What an event like it is called, LENT first. With None it only speaks against the other classes."""


@dataclass(frozen=True)
class LentCases:
    cases: list[LentCase]

    @property
    def labels(self) -> list[str]:
        return sorted({case.label for case in self.cases if case.label})

    def likest(self, model: Knowledge, onset: Onset, offset: Floats) -> tuple[str, float] | None:
        """A label and its likeness, if one class is like the event and no other nearly as much."""
        if not self.cases:
            return None
        event = [_clear_signatures(ages) for ages in _at_each_age(model, onset, offset)]
        found = [(case.look.likeness(event[case.look.origin]), case) for case in self.cases]
        likeness, best = max(found, key=lambda pair: pair[0] if pair[1].label else -1)
        rival = max((each for each, case in found if case.name != best.name), default=0)
        stands_out = likeness >= LEAST_LIKENESS and 1 - likeness < RIVAL * (1 - rival)
        return (best.label, min(likeness, 1)) if best.label and stands_out else None


NO_CASES = LentCases([])


def look_at(model: Knowledge, values: Floats, first: int, last: int) -> CaseLook | None:
    """What the rows `first` to `last` of (rows, tags) show other plants, if they depart clearly."""
    onset = onset_at(model.roles.signals(values), first, last, model.baseline, model.rules, model.jumps)
    if onset is None:
        return None
    departures = _at_each_age(model, onset, 0.0)
    origin = FROM_BEFORE if departures[FROM_BEFORE][-1].is_clear else FROM_NORMAL
    signatures = _clear_signatures(departures[origin])
    return CaseLook(origin, signatures) if len(signatures) else None


def _at_each_age(model: Knowledge, onset: Onset, offset: Floats | float) -> list[Sequence[Departure]]:
    """By origin."""
    ages = sorted({min(age, len(onset.rows)) for age in model.rules.ages[1:]})
    onsets = (replace(onset, rows=onset.rows[:age]) for age in ages)
    both = (model.signatures.departures(model.baseline, model.rules, each, offset) for each in onsets)
    return list(zip(*both, strict=True))


def _clear_signatures(departures: Sequence[Departure]) -> Floats:
    return np.array([_signature(each) for each in departures if each.is_clear])


def _signature(departure: Departure) -> Floats:
    """A move within the noise counts a little, since on a quieter plant it is plain."""
    moves, sizes = departure.offsets.mean(axis=0), np.abs(departure.offsets).mean(axis=0)
    swings = departure.magnitudes * (1 - np.abs(moves) / np.maximum(sizes, 1e-12))
    moves = np.sign(moves) * np.log(np.hypot(1, moves / departure.noise))
    weights = np.repeat(WEIGHTS, len(departure.frozen))
    parts = np.concatenate([weights * moves, weights * swings, 2 * departure.frozen])
    return parts / np.linalg.norm(parts)
