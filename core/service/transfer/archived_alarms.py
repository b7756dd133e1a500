"""A plant's alarm journal in its archive: a JSON object on each line, for each row."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Annotated, Any, Literal
from zipfile import ZipFile

from pydantic import Field
from sqlalchemy import insert
from sqlalchemy.orm import Session

from plantwatch.core.service.alarms import journal
from plantwatch.core.service.transfer.archive_format import ALARMS, Archived, Count, Text, Time
from plantwatch.core.service.transfer.checksums import DamageError
from plantwatch.core.store.alarms import JOURNAL, Alarm, AlarmChange, AlarmState
from plantwatch.core.store.database import SYSTEM

LONGEST_LINE = 2**16
MOST_ROWS = 2_000_000
ROWS_PER_INSERT = 1000
NUMBERS_PER_PLANT = 2**32
"""Imported rows are numbered from the plant's id times this, far below those that a server gives out."""


class AlarmRecord(Archived):
    number: int
    at: Time
    change: AlarmChange
    actor: Text
    reason: Text
    alarm_id: int
    plant: Text
    mode: Literal["live", "simulation", "replay"]
    what: Annotated[str, Field(pattern=r"^[a-z ]{1,40}[0-9]{0,18}$")]
    event_id: int | None
    kind: Literal["attack", "fault", "unknown", "lost data"]
    name: Text
    priority: Literal["high", "medium", "low", "advisory"]
    response: Text
    detail: Text
    state: AlarmState
    active: bool
    call: int
    raised_at: Time
    cleared_at: Time | None
    repeats: Count
    answered_by: Text
    silenced_for: Text
    shelved_until: Time | None


def alarm_lines(db: Session, plant_id: int) -> Iterator[bytes]:
    for row in journal.scan(db, journal.ROW.plant_id == plant_id):
        yield json.dumps({name: getattr(row, name) for name in AlarmRecord.model_fields}).encode() + b"\n"


def store_alarms(
    db: Session, archive: ZipFile, plant_id: int, new_ids: Mapping[str, Mapping[Any, int]], now: float
) -> None:
    """`new_ids` has those of each "event", "class" and "tag". An alarm that still stood is withdrawn."""
    numbers, alarms = count(plant_id * NUMBERS_PER_PLANT), dict[int, Alarm]()
    calls: dict[int, int] = {}
    batch: list[Alarm] = []

    def flush() -> None:
        if batch:
            db.execute(insert(JOURNAL), [vars(row) for row in batch])
        batch.clear()

    for record in _records(archive):
        number, earlier = next(numbers), alarms.get(record.alarm_id)
        word, _, old_id = record.what.partition(" ")
        new_id = new_ids.get(word, {}).get(int(old_id)) if old_id.isdigit() else None
        renumbered: dict[str, Any] = {
            "number": number,
            "alarm_id": earlier.alarm_id if earlier else number,
            "call": calls.setdefault(record.call, number),
            "plant_id": plant_id,
            "event_id": new_ids["event"].get(record.event_id),
            "what": f"{word} {new_id}"
            if new_id
            else f"former {record.what}"
            if old_id.isdigit()
            else record.what,
        }
        alarms[record.alarm_id] = Alarm(**record.model_dump(mode="json") | renumbered)
        batch.append(alarms[record.alarm_id])
        if len(batch) == ROWS_PER_INSERT:
            flush()
    ended: dict[str, Any] = {
        "state": AlarmState.NORMAL,
        "active": False,
        "silenced_for": "",
        "shelved_until": None,
    }
    ended |= {
        "at": now,
        "change": AlarmChange.WITHDRAWN,
        "actor": SYSTEM,
        "reason": "Its plant was imported.",
    }
    batch += [
        replace(a, number=next(numbers), **ended) for a in alarms.values() if a.state != AlarmState.NORMAL
    ]
    flush()


def _records(archive: ZipFile) -> Iterator[AlarmRecord]:
    if ALARMS not in archive.NameToInfo:  # the first format has none
        return
    with archive.open(ALARMS) as file:
        for row, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), b"")):
            if row >= MOST_ROWS or not line.endswith(b"\n"):
                raise DamageError(f"{ALARMS} has over {MOST_ROWS:,} rows, or one that is cut or too long")
            yield AlarmRecord.model_validate_json(line)
