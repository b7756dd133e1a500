"""A period's events as they stood at its end. Later verdicts, renames and merges change nothing here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from plantwatch.core.service.alarms import journal
from plantwatch.core.states import SHIFTED, UNKNOWN
from plantwatch.core.store.alarms import Alarm, AlarmChange
from plantwatch.core.store.former import ShownSettings, present
from plantwatch.core.store.schema import AuditEntry, Event, Plant

VERDICTS = {
    "give verdict": "Named",
    "label range": "Labelled",
    "import incidents": "Labelled",
    "take over labels": "Labelled",
    "undo verdict": "Undid",
}
"""By their action in the audit log."""

_NAMING = (AlarmChange.RAISED, AlarmChange.CAME_BACK, AlarmChange.CHANGED)


class NamedState(NamedTuple):
    name: str
    kind: str


@dataclass(frozen=True)
class PastEvent:
    id: int
    start: float
    end: float
    """After its last row, or the period's end."""
    going_on: bool
    state: NamedState
    detail: str
    is_shift: bool


def past_events(
    db: Session,
    plant: Plant,
    then: ShownSettings,
    recording_ids: Sequence[int],
    start: float,
    end: float,
    ahead_s: float,
) -> list[PastEvent]:
    """Each is called what its alarm was, or else what the model said. The times are the plant's.

    One that was open at the end is going on, even if that was a lull from which it never came back.
    """
    was_open = Event.open | (Event.closed_at > end - ahead_s)
    during = Event.recording_id.in_(recording_ids), Event.raised <= end, (Event.end >= start) | was_open
    named: dict[int | None, Alarm] = {}
    own = journal.ROW.plant_id == plant.id, journal.ROW.event_id.in_(select(Event.id).where(*during))
    for row in journal.scan(db, *own, journal.ROW.change.in_(_NAMING), journal.ROW.mode != "replay"):
        if row.event_id not in named or row.at <= end - ahead_s:
            named[row.event_id] = row
    known = {
        key: NamedState(name, kind) for key, name, kind in (*present(db, plant.id).classes, *then.classes)
    }
    query = select(Event, was_open).options(defer(Event.signature), defer(Event.evidence)).where(*during)
    found = []
    for event, is_open in db.execute(query.order_by(Event.start, Event.id)):
        alarm, after = named.get(event.id), inf if is_open else event.end + plant.period_s
        state = (
            NamedState(alarm.name, alarm.kind) if alarm and not event.is_shift else _diagnosed(known, event)
        )
        span = event.start, min(after, end), after > end
        found.append(PastEvent(event.id, *span, state, alarm.detail if alarm else "", event.is_shift))
    return found


def past_verdicts(db: Session, plant_id: int, start: float, end: float) -> list[AuditEntry]:
    own = AuditEntry.plant_id == plant_id, AuditEntry.action.in_(VERDICTS)
    return list(
        db.scalars(select(AuditEntry).where(*own, AuditEntry.at.between(start, end)).order_by(AuditEntry.id))
    )


def _diagnosed(known: Mapping[int, NamedState], event: Event) -> NamedState:
    if event.is_shift:
        return NamedState(SHIFTED, SHIFTED)
    if event.class_id is None:
        return NamedState("Unknown event", UNKNOWN)
    state = known[event.class_id]
    return NamedState(f"Consistent with {state.name}" if state.kind == "attack" else state.name, state.kind)
