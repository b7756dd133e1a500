"""Teaches the rest of a fault or attack that was named while it went on, once it has ended.

Verdicts that silence are not extended: nobody has seen that the rest is harmless.
"""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, add_spans, standing_spans
from plantwatch.core.service.review import review
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import SYSTEM
from plantwatch.core.store.schema import Event, Label, Setting


def teach_ended(workspace: Workspace) -> None:
    with workspace.store.read() as db:
        waiting = db.scalars(select(Setting).where(Setting.key.startswith(review.UNFINISHED))).all()
        picks = {setting.key: review.Pick(**setting.value) for setting in waiting}
        events = {key: _still_named(db, pick) for key, pick in picks.items()}
    for key, event in events.items():
        if event and event.open:
            continue
        if event:
            _teach(workspace, event.plant_id, picks[key])
        with workspace.store.write() as db:
            db.execute(delete(Setting).where(Setting.key == key))


def _still_named(db: Session, pick: review.Pick) -> Event | None:
    event = db.get(Event, pick.event_id)
    return event if event and event.verdict_id == pick.verdict_id else None


def _teach(workspace: Workspace, plant_id: int, pick: review.Pick) -> None:
    spans = review.lesson(workspace, plant_id, pick)
    with workspace.store.change(SYSTEM, "teach the rest of an event", plant_id) as (db, entry):
        event = _still_named(db, pick)
        if not (event and event.verdict and spans) or _overruled(db, plant_id, event.verdict.id, spans):
            entry.detail = f"nothing added for event {pick.event_id}"
            return
        state = Catalogue(db, plant_id)[event.verdict.class_id]
        db.execute(delete(Label).where(Label.verdict_id == event.verdict_id, Label.event_id == event.id))
        add_spans(db, review.as_class(spans, state), event.verdict_id)
        entry.detail = f"{state.name} ({state.kind}) for event {event.id}"
        review.retrain_if_possible(db, workspace, SYSTEM, plant_id, f'The rest of "{state.name}"')


def _overruled(db: Session, plant_id: int, verdict_id: int, spans: list[LabelSpan]) -> bool:
    """Whether an expert has labelled some of these rows since, which newer labels would cover."""
    return any(
        (other.verdict_id or 0) > verdict_id
        and other.recording_id == spans[0].recording_id
        and other.start <= spans[-1].end
        and other.end >= spans[0].start
        for other in standing_spans(db, plant_id)
    )
