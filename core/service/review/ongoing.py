"""Teaches the rest of a fault or attack that was named while it went on, once it has ended.

Verdicts that silence are not extended: nobody has seen that the rest is harmless.
"""

import logging

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, add_spans, standing_spans
from plantwatch.core.service.review.event_labels import Pick, as_class, verdict_labels
from plantwatch.core.service.review.teaching import teach
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import SYSTEM, fetch
from plantwatch.core.store.schema import Event, Label, OngoingVerdict, Verdict

log = logging.getLogger(__name__)


def teach_ended(workspace: Workspace) -> None:
    with workspace.store.read() as db:
        ended = db.scalars(select(OngoingVerdict).join(Event).where(~Event.open)).all()
    for ongoing in ended:
        try:
            _teach(workspace, ongoing)
        except InputError as error:  # as when it needs a confirmation, which nobody is there to give
            log.warning("The rest of event %d was not taught: %s", ongoing.event_id, error)
        with workspace.store.write() as db:
            db.execute(delete(OngoingVerdict).where(OngoingVerdict.id == ongoing.id))


def _teach(workspace: Workspace, ongoing: OngoingVerdict) -> None:
    event, verdict_id = workspace.store.get(Event, ongoing.event_id), ongoing.verdict_id
    if event.verdict_id != verdict_id:
        return
    spans = verdict_labels(workspace, event.plant_id, [Pick(event.id, verdict_id, ongoing.start)])
    with teach(workspace, SYSTEM, "teach the rest of an event", event.plant_id) as (db, change):
        still_stands = fetch(db, Event, event.id).verdict_id == verdict_id
        if not still_stands or not spans or _overruled(db, event.plant_id, verdict_id, spans):
            change.detail = f"nothing added for event {event.id}"
            return
        state = Catalogue(db, event.plant_id)[fetch(db, Verdict, verdict_id).class_id]
        if state.kind not in TROUBLE:
            raise InputError(f"{state.name} is no longer a fault or an attack.")
        db.execute(delete(Label).where(Label.verdict_id == verdict_id, Label.event_id == event.id))
        add_spans(db, as_class(spans, state), verdict_id)
        change.detail = f"{state.name} ({state.kind}) for event {event.id}"
        change.reason = f'The rest of "{state.name}"'


def _overruled(db: Session, plant_id: int, verdict_id: int, spans: list[LabelSpan]) -> bool:
    """Whether an expert has labelled some of these rows since, which newer labels would cover."""
    return any(
        (other.verdict_id or 0) > verdict_id
        and other.recording_id == spans[0].recording_id
        and other.start <= spans[-1].end
        and other.end >= spans[0].start
        for other in standing_spans(db, plant_id)
    )
