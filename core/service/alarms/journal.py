"""Writes the alarm journal, and reads the past from it. What is read of a period uses no later row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby, pairwise
from typing import Any

from sqlalchemy import ColumnElement, Select, func, insert, select, tuple_
from sqlalchemy.orm import Session

from plantwatch.core.store.alarms import JOURNAL, Alarm, AlarmChange, AlarmState
from plantwatch.core.store.database import SYSTEM
from plantwatch.core.store.schema import AuditEntry, Event

ROW = JOURNAL.c
_ALARMS = select(*(ROW[field.name] for field in fields(Alarm)))
_SILENCING = (AlarmChange.SHELVED, AlarmChange.TAKEN_OUT)
_AUDITED: dict[str, str] = {
    AlarmChange.ACKNOWLEDGED: "acknowledge alarm",
    AlarmChange.SHELVED: "shelve alarm",
    AlarmChange.TAKEN_OUT: "take alarm out of service",
    AlarmChange.RESTORED: "restore alarm",
}


@dataclass(frozen=True)
class Call:
    """One time that an alarm asked for the operator, and what had come of it by the end of a period."""

    raised: Alarm
    last: Alarm
    active_s: float
    """Without the quiet time between its repeats."""
    answer: Alarm | None
    """The change that acknowledged, silenced or withdrew it."""


@dataclass(frozen=True)
class Silence:
    """One time on the shelf or out of service."""

    began: Alarm
    ended: Alarm | None


def append(db: Session, rows: Sequence[Alarm]) -> None:
    """With audit entries for what people did. Rows that a commit in doubt did store are left out."""
    if not rows:
        return
    first = tuple_(ROW.plant_id, ROW.number) == (rows[0].plant_id, rows[0].number)
    if db.scalar(select(ROW.id).where(first)):
        stored = set(db.execute(select(ROW.plant_id, ROW.number).where(ROW.number >= rows[0].number)).all())
        rows = [row for row in rows if (row.plant_id, row.number) not in stored]
    if rows:
        db.execute(insert(JOURNAL), [vars(row) for row in rows])
    db.add_all(_audit_entry(row) for row in rows if row.change in _AUDITED)


def resume(db: Session) -> tuple[list[Alarm], int]:
    """The alarms that are not normal and the latest of each cause, and the last number given out."""
    last = _last_of_each_alarm()
    latest = select(ROW.plant_id, func.max(ROW.call)).group_by(ROW.plant_id, ROW.mode, ROW.what)
    wanted = (ROW.state != AlarmState.NORMAL) | tuple_(ROW.plant_id, ROW.call).in_(latest)
    return rows(db, ROW.id.in_(last), wanted), db.scalar(select(func.max(ROW.number))) or 0


def rows(db: Session, *wanted: ColumnElement[bool]) -> list[Alarm]:
    """In the order in which they were written."""
    return _read(db, _ALARMS.where(*wanted).order_by(ROW.id))


def scan(db: Session, *wanted: ColumnElement[bool]) -> Iterator[Alarm]:
    """`rows`, without holding them all."""
    query = _ALARMS.where(*wanted).order_by(ROW.id).execution_options(yield_per=1000)
    return (Alarm(**row) for row in db.execute(query).mappings())


def latest(db: Session, modes: Sequence[str], limit: int) -> list[Alarm]:
    """Newest first."""
    return _read(db, _ALARMS.where(ROW.mode.in_(modes)).order_by(ROW.id.desc()).limit(limit))


def after(
    db: Session, last_id: int, limit: int, plant_id: int | None, mode: str | None, since: float | None
) -> dict[int, Alarm]:
    """The next rows by their ids, in the order in which they were written. None lets all through."""
    wanted = [ROW[name] == value for name, value in (("plant_id", plant_id), ("mode", mode)) if value]
    wanted += [] if since is None else [ROW.at >= since]
    query = _ALARMS.add_columns(ROW.id).where(ROW.id > last_id, *wanted).order_by(ROW.id).limit(limit)
    found = [dict(row) for row in db.execute(query).mappings()]
    return {row.pop("id"): Alarm(**row) for row in found}


def stored_events(db: Session, changes: Iterable[Alarm]) -> set[int]:
    """The ids of their events that have not been erased with a plant."""
    return set(db.scalars(select(Event.id).where(Event.id.in_({row.event_id for row in changes}))))


def of_period(db: Session, mode: str, start: float, end: float, plant_id: int | None = None) -> list[Alarm]:
    """The rows of a period, after the earlier rows of each call that still stood when it began."""
    scope = ROW.mode == mode, *([] if plant_id is None else [ROW.plant_id == plant_id])
    last = _last_of_each_alarm(*scope, ROW.at < start)
    stood = select(ROW.plant_id, ROW.call).where(ROW.id.in_(last), ROW.state != AlarmState.NORMAL)
    earlier = rows(db, *scope, ROW.at < start, tuple_(ROW.plant_id, ROW.call).in_(stood))
    return earlier + rows(db, *scope, ROW.at.between(start, end))


def calls(period: Iterable[Alarm], end: float) -> list[Call]:
    """Those among a period's rows, in the order in which they were raised."""
    found = []
    for changes in _grouped(period, "call"):
        if changes[0].change != AlarmChange.RAISED:  # an alarm was silenced long after it had cleared
            continue
        spans = pairwise([*(change.at for change in changes), end])
        active = [change.active and change.change != AlarmChange.RESTORED for change in changes]
        active_s = sum(max(to - since, 0) for (since, to), on in zip(spans, active, strict=True) if on)
        answer = next((change for change in changes if not change.waiting), None)
        found.append(Call(changes[0], changes[-1], active_s, answer))
    return sorted(found, key=lambda call: call.raised.at)


def silences(period: Iterable[Alarm], start: float) -> list[Silence]:
    """Those that reach into the period, in the order in which they began."""
    found = []
    for changes in _grouped(period, "alarm_id"):
        marks = [change for change in changes if change.change in _SILENCING or not change.silenced]
        for began, ended in zip(marks, [*marks[1:], None], strict=True):
            reaches_the_period = ended is None or ended.at >= start
            if began.silenced and reaches_the_period:
                found.append(Silence(began, ended))
    return sorted(found, key=lambda silence: silence.began.at)


def _grouped(period: Iterable[Alarm], by: str) -> list[list[Alarm]]:
    def group(row: Alarm) -> tuple[int, int]:
        return row.plant_id, getattr(row, by)

    ordered = sorted(period, key=lambda row: (group(row), row.number))
    return [list(changes) for _, changes in groupby(ordered, group)]


def _last_of_each_alarm(*wanted: ColumnElement[bool]) -> Select[Any]:
    return select(func.max(ROW.id)).where(*wanted).group_by(ROW.plant_id, ROW.alarm_id)


def _read(db: Session, query: Select[Any]) -> list[Alarm]:
    return [Alarm(**row) for row in db.execute(query).mappings()]


def _audit_entry(row: Alarm) -> AuditEntry:
    expired = row.change == AlarmChange.RESTORED and row.actor == SYSTEM
    detail = row.title + (
        f" for {round((row.shelved_until - row.at) / 60, 2):g} min" if row.shelved_until else ""
    )
    detail += f". Reason: {row.silenced_for}" if row.silenced_for else ""
    detail += f". Comment: {row.reason}" if row.change == AlarmChange.ACKNOWLEDGED and row.reason else ""
    action = "shelf expired" if expired else _AUDITED[row.change]
    return AuditEntry(at=row.at, actor=row.actor, action=action, plant_id=row.plant_id, detail=detail)
