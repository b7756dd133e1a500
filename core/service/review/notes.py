"""Handing an event or a shift over: notes, and with them its status, its owner and its work order.

Nothing is edited. An event's follow-up is the sum of its notes, so it can be told as of any moment.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms import journal
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.text import clean_line, clean_note
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.alarms import Alarm, AlarmChange
from plantwatch.core.store.database import fetch
from plantwatch.core.store.notes import Note
from plantwatch.core.store.schema import Event

Status = Literal["open", "in progress", "closed"]
STATUSES: tuple[str, ...] = get_args(Status)
OPEN, CLOSED = "open", "closed"
LONGEST_TEXT, LONGEST_FIELD = 4000, 80
FIELDS = {"status": "Status", "owner": "Owner", "work_order": "Work order"}


@dataclass(frozen=True)
class FollowUp:
    """Where the work on an event stands. Without a status, nobody has asked for any."""

    notes: tuple[Note, ...] = ()
    """Oldest first."""
    status: str = ""
    owner: str = ""
    work_order: str = ""

    def after(self, note: Note) -> "FollowUp":
        return replace(self, notes=(*self.notes, note), **changes(note))

    @property
    def last_words(self) -> Note | None:
        return next((note for note in reversed(self.notes) if note.text), None)


def add_note(
    workspace: Workspace,
    actor: str,
    event_id: int,
    text: str | None = None,
    *,
    status: str | None = None,
    owner: str | None = None,
    work_order: str | None = None,
) -> Note:
    """None leaves a field as it is, and "" empties an owner or a work order. Giving either opens it."""
    text = clean_note(text, LONGEST_TEXT)
    if status is not None and status not in STATUSES:
        raise InputError(f"The status is one of: {', '.join(STATUSES)}.")
    asked = {
        "status": status,
        "owner": owner and clean_line(owner, "owner", LONGEST_FIELD),
        "work_order": work_order and clean_line(work_order, "work order", LONGEST_FIELD),
    }
    # Without the plant's id, which would have its stream take the plant up afresh.
    with workspace.store.change(actor, "add note") as (db, entry):
        event = fetch(db, Event, event_id)
        before = follow_ups(db, Note.event_id == event_id).get(event_id, FollowUp())
        new = {name: value for name, value in asked.items() if value not in (None, getattr(before, name))}
        if not (text or new):
            raise InputError("Write a note, or change the status, the owner or the work order.")
        if new and not before.status:
            new = {"status": OPEN} | new
        about = _called(Catalogue(db, event.plant_id), event)
        note = Note(
            plant_id=event.plant_id,
            event_id=event_id,
            at=entry.at,
            actor=actor,
            about=about,
            text=text,
            **new,
        )
        db.add(note)
        entry.plant_id = event.plant_id
        entry.detail = f"Event {event_id}: " + " ".join(filter(None, [changes_in_words(note), text]))
    return note


def changes(note: Note) -> dict[str, Any]:
    return {name: value for name in FIELDS if (value := getattr(note, name)) is not None}


def changes_in_words(note: Note) -> str:
    """Such as "Status: open. Owner: Instruments."."""
    return " ".join(f"{FIELDS[name]}: {value or 'none'}." for name, value in changes(note).items())


def follow_ups(db: Session, *wanted: ColumnElement[bool]) -> dict[int, FollowUp]:
    """By event id, from the wanted notes."""
    found: dict[int, FollowUp] = {}
    for note in db.scalars(select(Note).where(*wanted).order_by(Note.id)):
        found[note.event_id] = found.get(note.event_id, FollowUp()).after(note)
    return found


def of_events(workspace: Workspace, event_ids: Iterable[int]) -> dict[int, FollowUp]:
    """Also for those that have no note."""
    blank = dict.fromkeys(event_ids, FollowUp())
    with workspace.store.read() as db:
        return blank | follow_ups(db, Note.event_id.in_(blank))


def unfinished(*wanted: ColumnElement[bool]) -> Select[Any]:
    """The ids of the events that the wanted notes leave with a status other than closed."""
    last = select(func.max(Note.id)).where(Note.status.is_not(None), *wanted).group_by(Note.event_id)
    return select(Note.event_id).where(Note.id.in_(last), Note.status != CLOSED)


def comments(workspace: Workspace, event: Event) -> list[Alarm]:
    """The acknowledgements of an event's alarms that came with one."""
    row = journal.ROW
    own = row.plant_id == event.plant_id, row.event_id == event.id
    with workspace.store.read() as db:
        return journal.rows(db, *own, row.change == AlarmChange.ACKNOWLEDGED, row.reason != "")


def _called(known: Catalogue, event: Event) -> str:
    if event.named_id is None:
        return "Shift from normal" if event.is_shift else "Unknown event"
    state = known[event.named_id]
    return f"Consistent with {state.name}" if state.kind == "attack" and not event.verdict else state.name
