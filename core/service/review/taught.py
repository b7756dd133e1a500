"""What a plant's models are taught at one moment, and what a change to that could hide."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from plantwatch.core.service.models import safety
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import SILENT, TROUBLE, Catalogue
from plantwatch.core.service.plants.labels import (
    LabelSpan,
    by_recording,
    flattened,
    paint,
    ranges,
    standing_spans,
)
from plantwatch.core.service.plants.truth import incidents
from plantwatch.core.states import NORMAL, RECOVERING
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Event, Plant, Recording, Tag, Verdict


class Meaning(NamedTuple):
    """What a class stands for, with merges followed."""

    id: int
    name: str
    kind: str

    def __str__(self) -> str:
        return f'the {self.kind} "{self.name}"'


@dataclass(frozen=True)
class Taught:
    """Plain values, which the change that follows cannot touch."""

    spans: list[LabelSpan]
    meanings: dict[int, Meaning]
    """By class id."""
    tag_ids: list[int]
    roles: dict[int, str | None]
    stopped_rule: tuple[int | None, float | None]
    named_events: list[LabelSpan]
    """Each under the expert's word, or else the model's."""

    @classmethod
    def read(cls, db: Session, plant: Plant, catalogue: Catalogue) -> Taught:
        states = {class_id: catalogue[class_id] for class_id in catalogue.by_id}
        watched = select(Tag.id, Tag.role).where(Tag.plant_id == plant.id, ~Tag.dropped).order_by(Tag.id)
        named_id = func.coalesce(Verdict.class_id, Event.class_id)
        events = select(Event.recording_id, Event.start, Event.end, named_id).select_from(Event)
        events = events.outerjoin(Verdict, Verdict.id == Event.verdict_id)
        roles = dict(db.execute(watched).all())
        return cls(
            standing_spans(db, plant.id),
            {class_id: Meaning(state.id, state.name, state.kind) for class_id, state in states.items()},
            list(roles),
            roles,
            (plant.stopped_tag_id, plant.stopped_below),
            [
                LabelSpan(*row)
                for row in db.execute(events.where(Event.plant_id == plant.id, named_id.is_not(None)))
            ],
        )

    @property
    def has_normal(self) -> bool:
        """Whether there is anything to train a model on."""
        return any(
            self.meanings[span.class_id].kind == NORMAL
            for spans in by_recording(self.spans).values()
            for span in flattened(spans)
        )

    def trains_like(self, earlier: Taught) -> bool:
        """Names, notes and priorities make no difference to a model, nor does fault against attack."""
        same_classes = all(
            (now := self.meanings[class_id]).id == then.id and (now.kind in TROUBLE) == (then.kind in TROUBLE)
            for class_id, then in earlier.meanings.items()
        )
        same_rows = self.spans == earlier.spans and self.stopped_rule == earlier.stopped_rule
        return same_classes and same_rows and self.roles == earlier.roles


def silenced(db: Session, catalogue: Catalogue, before: Taught, after: Taught) -> list[str]:
    """A sentence for each known fault or attack that `after` teaches as harmless, going by the records."""
    demoted = {
        then
        for class_id, then in before.meanings.items()
        if class_id == then.id and then.kind in TROUBLE and after.meanings[class_id].kind not in TROUBLE
    }
    sentences = [f"Nothing would be raised for {meaning} any more." for meaning in sorted(demoted)]
    relabelled: set[Meaning] = set()
    events: Counter[Meaning] = Counter()
    in_files: Counter[str] = Counter()
    old_spans, old_events = by_recording(before.spans), by_recording(before.named_events)
    for recording_id, spans in by_recording(after.spans).items():
        newly_normal = []
        for piece, old in _newly_silent(before, old_spans.get(recording_id, []), after, spans):
            is_recovery = after.meanings[piece.class_id].kind == RECOVERING
            is_own_recovery = is_recovery and old and old.event_id and old.event_id == piece.event_id
            if old and not is_own_recovery:
                relabelled.add(before.meanings[old.class_id])
            elif not is_recovery:
                newly_normal.append(piece)
        if not (bounds := np.array(ranges(newly_normal, 0))).size:
            continue
        for event in old_events.get(recording_id, []):
            events[before.meanings[event.class_id]] += _touches(bounds, event.start, event.end)
        for period in incidents(
            db, catalogue, fetch(db, Recording, recording_id), bounds.min(), bounds.max()
        ):
            in_files[period.name] += _touches(bounds, period.start, period.end)
    warned = {meaning for meaning in before.meanings.values() if meaning.kind in TROUBLE} - demoted
    sentences += [
        f"Samples that are labelled as {m} would be taught as normal." for m in sorted(relabelled & warned)
    ]
    sentences += [
        f"{_some(events[m], 'event')} of {m} would be taught as normal."
        for m in sorted(warned - relabelled)
        if events[m]
    ]
    sentences += [
        f'{_some(count, "incident")} that the file labels "{name}" would be taught as normal.'
        for name, count in sorted((+in_files).items())
    ]
    return sentences


def unwatched(
    db: Session, plant: Plant, catalogue: Catalogue, live: PlantModel, before: Taught, after: Taught
) -> list[str]:
    """The same for dropped tags and a new stopped rule, which act on the live model at once."""
    if set(before.tag_ids) <= set(after.tag_ids) and before.stopped_rule == after.stopped_rule:
        return []

    def raised(case: safety.Case, taught: Taught) -> np.ndarray:
        abnormal, (tag_id, below) = case.raised(live, taught.tag_ids), taught.stopped_rule
        return abnormal if tag_id not in taught.tag_ids else abnormal & ~(case.column(tag_id) < below)

    lost = {
        before.meanings[case.class_id]
        for case in safety.cases(db, plant, catalogue, live, [*before.tag_ids, *after.tag_ids])
        if case.is_lost(raised(case, before), raised(case, after))
    }
    return [
        f"A known case of {meaning} would go unnoticed."
        for meaning in sorted(lost)
        if meaning.kind in TROUBLE
    ]


def _newly_silent(
    before: Taught, old: Sequence[LabelSpan], after: Taught, new: Sequence[LabelSpan]
) -> Iterator[tuple[LabelSpan, LabelSpan | None]]:
    """The pieces of one recording that turn normal or recovering, each with the trouble label that it had."""
    edges = np.unique([[span.start, np.nextafter(span.end, np.inf)] for span in (*old, *new)])
    places_then, places_now = (
        paint(edges[:-1], [replace(span, class_id=place) for place, span in enumerate(spans, 1)])
        for spans in (old, new)
    )
    for start, following, then, now in zip(edges[:-1], edges[1:], places_then, places_now, strict=True):
        kind_then = before.meanings[old[then - 1].class_id].kind if then else None
        kind_now = after.meanings[new[now - 1].class_id].kind if now else None
        if kind_now in SILENT and kind_then not in SILENT:
            piece = replace(new[now - 1], start=float(start), end=float(np.nextafter(following, -np.inf)))
            yield piece, old[then - 1] if kind_then in TROUBLE else None


def _touches(bounds: np.ndarray, start: float, end: float) -> bool:
    """`bounds` are (ranges, 2) starts and ends."""
    return bool(((bounds[:, 0] <= end) & (bounds[:, 1] >= start)).any())


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
