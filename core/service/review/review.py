"""Cards under review, and experts' verdicts on events and ranges."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session, defer

from plantwatch.core.durations import in_words
from plantwatch.core.errors import InputError
from plantwatch.core.service.live.events import BORROWED_NAME, UNDER_REVIEW, file_on_card
from plantwatch.core.service.plants.classes import IGNORED, TROUBLE, Catalogue, Description, add_class
from plantwatch.core.service.plants.labels import LabelSpan, TimeRange, add_spans
from plantwatch.core.service.plants.truth import incidents
from plantwatch.core.service.review.event_labels import PATTERN, Pick, as_class, check_range, verdict_labels
from plantwatch.core.service.review.teaching import Confirmed, teach
from plantwatch.core.service.workspace import Workspace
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


class NamesToCheck(NamedTuple):
    latest: list[tuple[Event, Plant, Catalogue]]
    total: int


def names_to_check(workspace: Workspace, plant_id: int | None, limit: int) -> NamesToCheck:
    """The events of one plant, or of all, that are on no card because they borrowed a name. Newest first."""
    which = [BORROWED_NAME] if plant_id is None else [BORROWED_NAME, Event.plant_id == plant_id]
    newest = select(Event).options(defer(Event.signature)).where(*which).order_by(Event.id.desc())
    with workspace.store.read() as db:
        events = db.scalars(newest.limit(limit)).all()
        owners = {key: (fetch(db, Plant, key), Catalogue(db, key)) for key in {e.plant_id for e in events}}
        total = db.scalar(select(func.count(Event.id)).where(*which)) or 0
    return NamesToCheck([(event, *owners[event.plant_id]) for event in events], total)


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
            check_range(db, fetch(db, Plant, plant_id), *each)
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
        check_range(db, plant, recording_id, start, end)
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
            f"{state.name} ({state.kind}) for {in_words(end - start + plant.period_s)} of {recording.name}"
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
