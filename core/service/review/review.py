"""Cards under review, and experts' verdicts on events and ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.live.events import EXPLAINED_ROWS, UNDER_REVIEW, file_on_card
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import IGNORED, TROUBLE, Catalogue, Description, add_class
from plantwatch.core.service.plants.labels import LabelSpan, TimeRange, add_spans, spans_of
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.plants.truth import incidents
from plantwatch.core.service.review.teaching import Confirmed, teach
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL, RECOVERING, UNKNOWN
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import (
    Card,
    Event,
    Label,
    OngoingVerdict,
    Plant,
    PlantClass,
    Recording,
    Verdict,
)

Answer = Description | int
"""A new class, or the id of an existing one. The built-in "ignored" stands for maintenance or bad data."""

PATTERN = -1
"""Among labels, stands for the class that the expert will choose."""
SHARED = -2
"""Likewise, on rows that an earlier event covers too. They may be taught as trouble, but never as normal."""
TAIL_ROWS = 2000
CLEARANCE_ROWS = 30
"""On each side of an event within a shift, for its first signs and its way back."""
EXAMINED_VALUES = 250_000
"""At each end of an event. What lies between is taught whole, to spare the monitoring's process."""
TAUGHT_EVENTS = 25
"""Of a card with more, all get the name, and so many are learned from."""


@dataclass(frozen=True)
class Pick:
    """An event as the expert saw it."""

    event_id: int
    verdict_id: int | None = None
    """The verdict that it had then. If it has another now, somebody else was quicker."""
    start: float | None = None
    end: float | None = None
    """The trimmed range. None: the event's own."""


class OpenCard(NamedTuple):
    id: int
    unsure: bool


class Member(NamedTuple):
    """An event on a card, without what is slow to load: a card may have thousands."""

    id: int
    start: float


def open_cards(workspace: Workspace, plant_id: int) -> list[tuple[OpenCard, list[Member]]]:
    """The cards under review with their events. The newest come first, and those set aside last."""
    query = select(Card.id, Card.unsure, Event.id, Event.start).join(Event, Event.card_id == Card.id)
    query = query.where(UNDER_REVIEW, Card.plant_id == plant_id).order_by(
        Card.unsure, Card.id.desc(), Event.id
    )
    with workspace.store.read() as db:
        groups = groupby(db.execute(query).all(), key=lambda row: row[:2])
        return [(OpenCard(*card), [Member(*row[2:]) for row in rows]) for card, rows in groups]


def card_of(workspace: Workspace, event: Event) -> list[Member]:
    """An event with the others on its card, oldest first. One that is not under review stands alone."""
    query = select(Event.id, Event.start).where(UNDER_REVIEW, Event.card_id == event.card_id)
    with workspace.store.read() as db:
        members = [Member(*row) for row in db.execute(query.order_by(Event.id))]
    return members if any(member.id == event.id for member in members) else [Member(event.id, event.start)]


def count_open_cards(workspace: Workspace) -> dict[int, int]:
    """By plant id."""
    query = select(Event.plant_id, func.count(Event.card_id.distinct())).where(UNDER_REVIEW)
    with workspace.store.read() as db:
        return dict(db.execute(query.group_by(Event.plant_id)).all())


def event_labels(
    workspace: Workspace, plant_id: int, pick: Pick, tail_rows: int = TAIL_ROWS
) -> list[LabelSpan]:
    """What naming an event would teach: PATTERN on its rows, outliers aside, and a recovery on its tail."""
    with workspace.store.read() as db:
        plant, event = fetch(db, Plant, plant_id), fetch(db, Event, pick.event_id, plant_id)
        start = event.start if pick.start is None else pick.start
        end = event.end if pick.end is None else pick.end
        if not len(samples.read(db, event.recording_id, plant.tag_ids, event.start, event.end, limit=1)):
            return []  # its samples have expired, but it can still be named
        _check_range(db, plant, event.recording_id, start, end)
        if end < event.start or start > event.end:
            raise InputError("The trimmed range lies outside the event.")
        spans = []
        if not event.is_shift and (model := models.live_model(workspace, plant)):
            later = select(func.min(Event.start)).where(Event.recording_id == event.recording_id)
            following = db.scalar(later.where(Event.start > event.end))
            tail_s = tail_rows * plant.period_s if tail_rows and _may_recover(db, plant, event, model) else 0
            until = min(end + tail_s, (following or float("inf")) - plant.period_s)
            examine = partial(_examined, db, plant, event, model)
            edge_s = max(EXAMINED_VALUES // len(model.tag_ids), EXPLAINED_ROWS) * plant.period_s
            if end - start <= 2 * edge_s:
                spans = examine(start, end, until)
            else:
                middle = LabelSpan(event.recording_id, start + edge_s, end - edge_s, PATTERN)
                spans = [
                    *examine(start, middle.start, middle.start),
                    middle,
                    *examine(middle.end, end, until),
                ]
    if not any(span.class_id == PATTERN for span in spans):
        spans = [LabelSpan(event.recording_id, start, end, PATTERN)]
    return [replace(span, event_id=event.id) for span in spans]


def _may_recover(db: Session, plant: Plant, event: Event, model: models.PlantModel) -> bool:
    """Within a shift, the abnormal rows after an event are no recovery, and must not be taught as one."""
    around = Event.start <= event.end, or_(Event.open, Event.end >= event.start)
    shifts = select(Event.id).where(Event.recording_id == event.recording_id, Event.is_shift, *around)
    if event.settled or db.scalar(shifts.limit(1)) is not None:
        return False
    # A replay that begins within a shift does not store it, but the rows before the event show it.
    lead_s = model.monitor.memory * plant.period_s
    before = samples.read(
        db, event.recording_id, model.tag_ids, event.start - lead_s, event.start - plant.period_s
    )
    if not len(before):
        return True
    return (model.monitor.predict(as_frame(before, model.monitor.tags))["label"] == UNKNOWN).mean() < 0.5


def _examined(
    db: Session, plant: Plant, event: Event, model: models.PlantModel, start: float, end: float, until: float
) -> list[LabelSpan]:
    if not len(samples.read(db, event.recording_id, plant.tag_ids, start, end, limit=1)):
        return []  # this end of a long range lies in a gap
    excerpt = model.excerpt(db, plant, event.recording_id, start, end, until)
    taught = model.monitor.lesson(excerpt.frame, excerpt.first, excerpt.last, "pattern")
    class_ids = {"pattern": PATTERN, RECOVERING: Catalogue(db, plant.id).built_in(RECOVERING).id}
    rows = zip(excerpt.block.times, taught, strict=True)
    # What the expert trimmed off may be the fault going on, so it is no recovery either.
    labels = [None if end < time <= event.end else class_ids.get(name) for time, name in rows]
    return spans_of(event.recording_id, excerpt.block.times, labels)


def verdict_labels(workspace: Workspace, plant_id: int, picks: Sequence[Pick]) -> list[LabelSpan]:
    """Those of the latest picks, and of any that the expert took the trouble to trim."""
    ranked = sorted(picks, key=lambda pick: ((pick.start, pick.end) != (None, None), pick.event_id))
    picked = {pick.event_id for pick in picks}
    taught = (event_labels(workspace, plant_id, pick) for pick in ranked[-TAUGHT_EVENTS:])
    return [span for spans in taught if spans for span in _apart(workspace, spans, picked)]


def _apart(workspace: Workspace, spans: list[LabelSpan], picked: set[int]) -> list[LabelSpan]:
    """One event's labels without the events that began during it: the verdict says nothing of those."""
    with workspace.store.read() as db:
        own = fetch(db, Event, spans[0].event_id or 0)
        known, period_s = Catalogue(db, own.plant_id), fetch(db, Plant, own.plant_id).period_s
        meeting = Event.recording_id == own.recording_id, Event.start <= spans[-1].end, Event.end >= own.start
        others = [
            other
            for other in db.scalars(select(Event).where(*meeting, ~Event.is_shift))
            if other.id not in picked and not (other.verdict and known[other.verdict.class_id].kind == NORMAL)
        ]
    clearance_s = CLEARANCE_ROWS * period_s * own.is_shift
    for other in others:
        start, end = other.start - clearance_s, other.end + clearance_s
        is_earlier = other.start <= own.start and not own.is_shift
        pieces = []
        for span in spans:
            pieces.append(replace(span, end=min(span.end, start - period_s)))
            if is_earlier and span.class_id in (PATTERN, SHARED):
                pieces.append(
                    replace(span, start=max(span.start, start), end=min(span.end, end), class_id=SHARED)
                )
            pieces.append(replace(span, start=max(span.start, end + period_s)))
        spans = [piece for piece in pieces if piece.start <= piece.end]
    return spans


def as_class(spans: Sequence[LabelSpan], state: PlantClass) -> list[LabelSpan]:
    """The labels for the chosen class. Only faults and attacks have a recovery."""
    kept = [span for span in spans if span.class_id == PATTERN or state.kind in TROUBLE]
    return [replace(span, class_id=state.id) if span.class_id in (PATTERN, SHARED) else span for span in kept]


def give_verdict(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    picks: Sequence[Pick],
    answer: Answer,
    confirmed: Confirmed = (),
    ranges: Sequence[TimeRange] = (),
) -> int:
    """Name the events of a card, or correct an event, and queue a retraining. Gives the verdict's id.

    `ranges` are further cases that the expert has looked at, and for which no event was raised.
    """
    if not (picks or ranges):
        raise InputError("Choose at least one event.")
    spans = verdict_labels(workspace, plant_id, picks)
    spans += [LabelSpan(*each, PATTERN, vouched=True) for each in ranges]
    with teach(workspace, actor, "give verdict", plant_id, confirmed) as (db, change):
        for each in ranges:
            fetch(db, Recording, each.recording_id, plant_id)
            _check_range(db, fetch(db, Plant, plant_id), *each)
        event_ids = [pick.event_id for pick in picks]
        nearby = select(Event).where(
            Event.plant_id == plant_id, Event.id.between(min(event_ids, default=0), max(event_ids, default=0))
        )
        loaded = {event.id: event for event in db.scalars(nearby)}
        events = [
            _unchanged(db, loaded.get(p.event_id) or fetch(db, Event, p.event_id, plant_id), p) for p in picks
        ]
        verdict, state = add_verdict(db, workspace, actor, plant_id, answer)
        add_spans(db, as_class(spans, state), verdict.id)
        for event, pick in zip(events, picks, strict=True):
            event.verdict_id = verdict.id
            if event.open and pick.end is None and state.kind in TROUBLE:
                db.add(OngoingVerdict(event_id=event.id, verdict_id=verdict.id, start=pick.start))
        listed = ", ".join(map(str, event_ids[:20])) + (
            f" and {len(picks) - 20:,} more" if picks[20:] else ""
        )
        cases = [f"event {listed}"] * bool(picks) + [f"{len(ranges)} similar ranges"] * bool(ranges)
        change.detail = f"{state.name} ({state.kind}) for {' and '.join(cases)}"
        change.reason = f'Verdict "{state.name}"'
        return verdict.id


def label_range(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    recording_id: int,
    start: float,
    end: float,
    answer: Answer,
    confirmed: Confirmed = (),
    *,
    vouched: bool = False,
    spare_incidents: bool = False,
) -> int:
    """Label every row of a range, and queue a retraining. Gives the verdict's id.

    With `spare_incidents`, a normal label leaves out what the file itself marks: that is labelled as ignored.
    """
    with teach(workspace, actor, "label range", plant_id, confirmed) as (db, change):
        plant, recording = fetch(db, Plant, plant_id), fetch(db, Recording, recording_id, plant_id)
        _check_range(db, plant, recording_id, start, end)
        end = min(end, recording.end or end)  # a label never reaches into rows that are yet to come
        start = max(start, recording.start or start)
        if len(last := samples.read(db, recording_id, [], max(end - plant.period_s, start), end)):
            end = float(last.times[-1])  # a whole day ends at its last row
        verdict, state = add_verdict(db, workspace, actor, plant_id, answer)
        spans, known = (
            [LabelSpan(recording_id, start, end, state.id, vouched=vouched)],
            Catalogue(db, plant_id),
        )
        if spare_incidents and state.kind not in TROUBLE:
            spans += [
                LabelSpan(
                    recording_id, max(each.start, start), min(each.end, end), known.built_in(IGNORED).id
                )
                for each in incidents(db, known, recording, start, end)
            ]
        add_spans(db, spans, verdict.id)
        change.detail = (
            f"{state.name} ({state.kind}) for {end - start + plant.period_s:,.0f} s of {recording.name}"
        )
        change.reason = f'Range labelled "{state.name}"'
        return verdict.id


def set_aside(workspace: Workspace, actor: str, plant_id: int, card_id: int) -> None:
    """Not sure yet: the card stays under review, and goes on gathering recurrences."""
    with workspace.store.change(actor, "set card aside", plant_id) as (db, entry):
        card = fetch(db, Card, card_id, plant_id)
        if db.scalar(select(Event.id).where(UNDER_REVIEW, Event.card_id == card_id).limit(1)) is None:
            raise InputError("This card has just been named, so it is no longer under review.")
        card.unsure = True
        entry.detail = f"card {card_id}"


def undo(workspace: Workspace, actor: str, plant_id: int, verdict_id: int, confirmed: Confirmed = ()) -> None:
    """Take a verdict back. Its events return to their earlier verdict, or to their card."""
    with teach(workspace, actor, "undo verdict", plant_id, confirmed) as (db, change):
        verdict = fetch(db, Verdict, verdict_id, plant_id)
        if verdict.undone:
            raise InputError("That verdict has been undone already.")
        verdict.undone = True
        standing = select(Label.event_id, func.max(Verdict.id)).join(Verdict, Label.verdict_id == Verdict.id)
        standing = standing.where(Verdict.plant_id == plant_id, ~Verdict.undone).group_by(Label.event_id)
        earlier = dict(db.execute(standing).all())
        for event in db.scalars(select(Event).where(Event.verdict_id == verdict_id)).all():
            event.verdict_id = earlier.get(event.id)
            if event.verdict_id is None and event.card_id is None:
                file_on_card(db, event)
        name = Catalogue(db, plant_id).name(verdict.class_id)
        change.detail = f"{name}, given by {verdict.actor}"
        change.reason, change.is_undo = f'Verdict "{name}" undone', True


def recent_verdicts(workspace: Workspace, plant_id: int, limit: int = 20) -> list[Verdict]:
    query = select(Verdict).where(Verdict.plant_id == plant_id).order_by(Verdict.id.desc())
    with workspace.store.read() as db:
        return list(db.scalars(query.limit(limit)))


def _unchanged(db: Session, event: Event, pick: Pick) -> Event:
    if event.verdict and event.verdict_id != pick.verdict_id:
        name = Catalogue(db, event.plant_id).name(event.verdict.class_id)
        raise InputError(
            f'{event.verdict.actor} has just named this "{name}". That verdict stands; '
            "to change it, undo it or correct the event."
        )
    return event


def add_verdict(
    db: Session, workspace: Workspace, actor: str, plant_id: int, answer: Answer
) -> tuple[Verdict, PlantClass]:
    state = (
        add_class(db, plant_id, answer)
        if isinstance(answer, Description)
        else Catalogue(db, plant_id)[answer]
    )
    verdict = Verdict(plant_id=plant_id, class_id=state.id, actor=actor, given_at=workspace.clock())
    db.add(verdict)
    db.flush()
    return verdict, state


def _check_range(db: Session, plant: Plant, recording_id: int, start: float, end: float) -> None:
    if not start <= end:
        raise InputError("The range must start before it ends.")
    if not len(samples.read(db, recording_id, plant.tag_ids, start, end, limit=1)):
        raise InputError("There are no samples in that range.")
