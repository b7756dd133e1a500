"""What the next shift must know: the notes of a period, and what was still open at its end."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.service.review import notes
from plantwatch.core.service.review.notes import FollowUp
from plantwatch.core.store.alarms import Alarm, AlarmState
from plantwatch.core.store.notes import Note


@dataclass(frozen=True)
class Handover:
    alarms: list[Alarm]
    """Those that were not normal at the end, as they were then."""
    unfinished: list[FollowUp]
    """Those that were not closed by the end, however long ago they began. The oldest first."""
    written: list[Note]


def handover(
    db: Session, plant_ids: Collection[int], changes: Iterable[Alarm], start: float, end: float
) -> Handover:
    """`changes` are the period's rows of the alarm journal. Nothing that was written later is read."""
    by_then = Note.plant_id.in_(plant_ids), Note.at <= end
    last = {(row.plant_id, row.alarm_id): row for row in sorted(changes, key=lambda row: row.number)}
    return Handover(
        [alarm for alarm in last.values() if alarm.state != AlarmState.NORMAL],
        list(notes.follow_ups(db, *by_then, Note.event_id.in_(notes.unfinished(*by_then))).values()),
        list(db.scalars(select(Note).where(*by_then, Note.at >= start).order_by(Note.id))),
    )
