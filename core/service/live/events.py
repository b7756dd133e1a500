"""Keeps events and shifts in the store, and gathers those without a name on review cards."""

from sqlalchemy import ColumnElement, and_, case, delete, select, update
from sqlalchemy.orm import Session

from plantwatch.core.detection.events.signature import alike, likeness
from plantwatch.core.service.live.detections import Detection, Key
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.store.schema import Card, Event, Plant, Recording

UNDER_REVIEW: ColumnElement[bool] = and_(Event.card_id.is_not(None), Event.verdict_id.is_(None))
BORROWED_NAME: ColumnElement[bool] = and_(Event.learned_on.is_not(None), Event.verdict_id.is_(None))
"""Named after another plant's case, which no expert has confirmed or corrected."""
EXPLAINED_ROWS = 2000
"""The evidence of a long event comes from its beginning."""
COMPARED_EVENTS = 500


def record_of(db: Session, recording_id: int, mode: str, detection: Detection) -> Event | None:
    """The stored event or shift that a detection is.

    When history is run again, from another row or by another model, it may be raised a little earlier or
    later. It is then the one that it overlaps and begins nearest to, unless that is the one before it.
    """
    own_kind = select(Event).where(Event.recording_id == recording_id, Event.is_shift == detection.is_shift)
    same = db.scalar(own_kind.where(Event.raised == detection.raised).limit(1))
    if same or mode in Recording.MONITORED:
        return same
    meeting = db.scalars(own_kind.where(Event.start <= detection.end, Event.end >= detection.start))
    nearer = [e for e in meeting if abs(e.start - detection.start) <= abs(e.start - detection.follows)]
    return min(nearer, key=lambda event: abs(event.start - detection.start), default=None)


def records_of(db: Session, snapshot: Snapshot) -> dict[Key, Event]:
    """Of a stream's open events and its shift. Each is stored a moment after it opens."""
    found = {
        each.key: record_of(db, snapshot.recording.id, snapshot.mode, each) for each in snapshot.detections
    }
    return {key: event for key, event in found.items() if event}


def record(
    db: Session, plant: Plant, recording_id: int, mode: str, detection: Detection, now: float | None = None
) -> Event:
    """Store a detection. Only the model that raised an event names it, and only while it goes on."""
    event = record_of(db, recording_id, mode, detection)
    if event is None:
        event = Event(plant_id=plant.id, recording_id=recording_id, mode=mode, model_id=detection.model.id)
        event.is_shift, event.raised, event.start = detection.is_shift, detection.raised, detection.start
        event.found_at = detection.found_at
    elif not _has_news(event, detection):
        return event
    elif mode in Recording.MONITORED and not detection.open:
        event.closed_at = now
    event.end, event.open, event.settled = detection.end, detection.open, detection.settled
    event.size, event.renewed = detection.size, detection.renewed
    if event.model_id == detection.model.id or event.is_shift:
        has_changed = (event.class_id, event.signature) != (detection.class_id, detection.signature)
        event.class_id, event.closest_id = detection.class_id, detection.closest_id
        event.confidence, event.signature = detection.confidence, detection.signature
        event.evidence, event.learned_on = detection.evidence, detection.learned_on
        if has_changed and event.verdict_id is None:
            file_on_card(db, event)
    db.add(event)
    db.flush()
    return event


def close(db: Session, now: float, *which: ColumnElement[bool]) -> None:
    """End, where they are, the open events that no stream follows any more."""
    closed_at = case((Event.mode.in_(Recording.MONITORED), now))
    db.execute(update(Event).where(Event.open, *which).values(open=False, closed_at=closed_at))


def telling_tags(plant: Plant, event: Event | Detection) -> str:
    names: dict[object, str] = {tag.id: tag.name for tag in plant.tags}
    return ", ".join([names[item["tag_id"]] for item in event.evidence or () if item["tag_id"] in names][:3])


def file_on_card(db: Session, event: Event) -> None:
    """Put an event without a verdict under review, unless the model has a name for it."""
    event.card_id = _card_for(db, event) if event.class_id is None else None


def drop_empty_cards(db: Session, plant_id: int) -> None:
    in_use = select(Event.id).where(Event.card_id == Card.id).exists()
    db.execute(delete(Card).where(Card.plant_id == plant_id, ~in_use))


def _has_news(event: Event, detection: Detection) -> bool:
    """One that has ended is final, unless it was only a replay of it that was stopped."""
    if event.raised != detection.raised:
        return False
    if event.open:
        return detection.end >= event.end or not detection.open
    is_same_run = event.mode not in Recording.MONITORED and event.model_id == detection.model.id
    return is_same_run and event.verdict_id is None and detection.end > event.end


def _card_for(db: Session, event: Event) -> int:
    """The card of the likest one under review, or else one of its own. Asked again as it grows."""
    waiting = select(Event.card_id, Event.signature).where(
        UNDER_REVIEW, Event.plant_id == event.plant_id, Event.is_shift == event.is_shift
    )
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
