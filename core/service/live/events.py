"""Keeps events in the store, and gathers the unknown ones on review cards."""

from math import isfinite

from sqlalchemy import ColumnElement, and_, select
from sqlalchemy.orm import Session

from plantwatch.core.detection.events.signature import alike, likeness
from plantwatch.core.errors import InputError
from plantwatch.core.service.live.assessor import Detection
from plantwatch.core.store.schema import Card, Event, Plant

UNDER_REVIEW: ColumnElement[bool] = and_(Event.card_id.is_not(None), Event.verdict_id.is_(None))
EXPLAINED_ROWS = 2000
"""The evidence of a long event comes from its beginning."""
COMPARED_EVENTS = 500


def overlapping(db: Session, recording_id: int, detection: Detection) -> Event | None:
    """The stored event that a detection is part of."""
    earlier = select(Event).where(Event.recording_id == recording_id, Event.start <= detection.end)
    event = db.scalar(earlier.order_by(Event.start.desc()).limit(1))
    return event if event and event.end >= detection.start else None


def record(db: Session, plant: Plant, recording_id: int, origin: str, detection: Detection) -> Event:
    """Store a detection, whose samples must be stored already.

    One that overlaps a stored event is that event: it has gone on, or is being replayed again.
    """
    event = overlapping(db, recording_id, detection)
    if event is None:
        event = Event(plant_id=plant.id, recording_id=recording_id, origin=origin, raised=detection.raised)
        event.start, event.end = detection.start, detection.end
    elif detection.open and detection.end < event.end:
        return event  # a replay has not yet got as far as the last one did
    event.start, event.end = min(event.start, detection.start), max(event.end, detection.end)
    event.open, event.confidence, event.signature = detection.open, detection.confidence, detection.signature
    event.class_id, event.closest_id = detection.class_id, detection.closest_id
    event.model_id = detection.model.id
    if event.evidence is None or not detection.open:
        event.evidence = _evidence(db, plant, event, detection)
    if event.verdict_id is None:
        file_on_card(db, event)
    db.add(event)
    db.flush()
    return event


def file_on_card(db: Session, event: Event) -> None:
    """Put an event without a verdict under review, unless the model has a name for it."""
    event.card_id = _card_for(db, event) if event.class_id is None else None


def _evidence(db: Session, plant: Plant, event: Event, detection: Detection) -> list[dict[str, float | None]]:
    model, end = detection.model, min(event.end, event.start + EXPLAINED_ROWS * plant.period_s)
    try:
        excerpt = model.excerpt(db, plant, event.recording_id, event.start, end)
    except InputError:  # its samples were given up while the store could not be written
        return []
    tag_ids = dict(zip(model.monitor.tags, model.tag_ids, strict=True))
    return [
        {
            "tag_id": tag_ids[item.tag],
            "weight": item.weight,
            "seen": item.seen if isfinite(item.seen) else None,  # JSON has no NaN
            "expected": item.expected if isfinite(item.expected) else None,
        }
        for item in model.monitor.explain(excerpt.frame, excerpt.first, excerpt.last)[:10]
    ]


def _card_for(db: Session, event: Event) -> int:
    """The card of the likest event under review, or else one of its own. Asked again as the event grows."""
    waiting = select(Event.card_id, Event.signature).where(UNDER_REVIEW, Event.plant_id == event.plant_id)
    others = db.execute(
        waiting.where(Event.id != event.id).order_by(Event.id.desc()).limit(COMPARED_EVENTS)
    ).all()
    likest = max(others, key=lambda other: likeness(event.signature, other.signature), default=None)
    if likest and alike(event.signature, likest.signature):
        return likest.card_id
    if event.card_id is not None and all(other.card_id != event.card_id for other in others):
        return event.card_id
    card = Card(plant_id=event.plant_id)
    db.add(card)
    db.flush()
    return card.id
