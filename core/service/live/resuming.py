"""Lets a live stream go on where it was after a restart, with the events and the shift that were open."""

import logging
from dataclasses import dataclass
from math import inf, nextafter

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.live import events
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.detections import Earlier, Key
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.alarms import JOURNAL
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Checkpoint, Event, Plant, Recording

log = logging.getLogger(__name__)

WARM_ROWS = 4000
CHECKPOINT_S, CHECKPOINT_ROWS = 300, 2000
"""One is due after either."""
MOST_CAUGHT_UP = 10 * CHECKPOINT_ROWS


@dataclass(frozen=True)
class Moment:
    """An assessor's memory after the row at `time`."""

    model_id: int
    time: float
    data: bytes


class Schedule:
    """When a stream takes its checkpoints. Streams take turns, by their recordings' ids."""

    def __init__(self, recording_id: int) -> None:
        self._offset_s, self._rows = recording_id % CHECKPOINT_S, 0
        self._turn: float | None = None

    def hasten(self) -> None:
        """One is due with the next row."""
        self._rows = CHECKPOINT_ROWS

    def is_due(self, new_rows: int, now: float, *, is_late: bool) -> bool:
        """A stream that `is_late` misses its turn. Or a long round would find all due, and grow."""
        last_turn, self._turn = self._turn, (now + self._offset_s) // CHECKPOINT_S
        self._rows += new_rows
        has_its_turn = last_turn not in (None, self._turn) and not is_late
        if is_due := has_its_turn or self._rows >= CHECKPOINT_ROWS:
            self._rows = 0
        return is_due


def keep(db: Session, recording_id: int, moment: Moment) -> None:
    """In the transaction that stores the rows and the events up to it."""
    db.execute(delete(Checkpoint).where(Checkpoint.recording_id == recording_id))
    db.add(Checkpoint(recording_id=recording_id, **vars(moment)))


def end_watch(db: Session, plant_id: int, now: float) -> None:
    """The plant's live data is no longer watched, so nothing of it stays open."""
    live = select(Recording.id).where(Recording.plant_id == plant_id, Recording.kind == "live")
    events.close(db, now, Event.recording_id.in_(live))
    db.execute(delete(Checkpoint).where(Checkpoint.recording_id.in_(live)))


def rows_before(workspace: Workspace, plant: Plant, recording_id: int, time: float) -> Block:
    """Enough to warm a watch up."""
    with workspace.store.read() as db:
        start, end = time - WARM_ROWS * plant.period_s, nextafter(time, -inf)
        return samples.read(db, recording_id, plant.tag_ids, start, end)


def lead_in(workspace: Workspace, plant: Plant, recording_id: int, time: float) -> Block:
    """The same for a live recording that is too young for that, with the history that was fetched before it.

    A watch without a recent past misses short faults, and takes a shift for an event.
    No rows if there is no such history, or if the watch has begun a record that it must keep to.
    """
    start, nothing = time - WARM_ROWS * plant.period_s, Block.empty(len(plant.tags))
    with workspace.store.read() as db:
        begins = fetch(db, Recording, recording_id).start or time
        has_a_record = db.scalar(select(Event.id).where(Event.recording_id == recording_id).limit(1))
        fetched = select(Recording.id).where(
            Recording.plant_id == plant.id,
            Recording.kind == "file",
            Recording.ready,
            Recording.start < begins,
        )
        history_id = db.scalar(fetched.order_by(Recording.end.desc()).limit(1))
        if has_a_record or history_id is None:
            return nothing
        history = samples.read(db, history_id, plant.tag_ids, start, nextafter(min(begins, time), -inf))
    return Block.join([history, rows_before(workspace, plant, recording_id, time)]) if history else nothing


def resume(
    workspace: Workspace,
    plant: Plant,
    known: Catalogue,
    model: models.PlantModel | None,
    recording: Recording,
) -> Assessor:
    """An assessor that has seen all of the recording. What has not lasted is closed."""
    with workspace.store.read() as db:
        query = select(Event).where(Event.open, Event.recording_id == recording.id)
        were_open = {Key(event.is_shift, event.raised): event for event in db.scalars(query)}
        over = [event.start for event in were_open.values() if _ended_in_lost_rows(db, event, recording)]
    # A watch that is left in the middle of such an event would see it in the next rows, and raise it again.
    recent = rows_before(
        workspace, plant, recording.id, min(over, default=nextafter(recording.end or 0.0, inf))
    )
    if assessor := model and not over and _restored(workspace, plant, known, recording):
        assessor.follow(plant, known, model, recent[-CHECKPOINT_ROWS:])
    else:
        assessor = Assessor(plant, known, model)
        assessor.warm_up(recent, [Earlier(key, event.start) for key, event in were_open.items()])
        if assessor.open and not were_open:
            # Its record has ended, as with a disconnection. If it goes on, new rows raise it as a new one.
            assessor = Assessor(plant, known, model)
    # One that ended in the rows just caught up on is stored with its end, as any other.
    lasting = {detection.key for detection in assessor.untaken}
    if ended := [event.id for key, event in were_open.items() if key not in lasting]:
        with workspace.store.write() as db:
            events.close(db, workspace.clock(), Event.id.in_(ended))
    return assessor


def _ended_in_lost_rows(db: Session, event: Event, recording: Recording) -> bool:
    """Whether its alarm cleared after the last row that was stored before a crash."""
    own = select(JOURNAL.c.cleared_at).where(
        JOURNAL.c.plant_id == event.plant_id, JOURNAL.c.event_id == event.id
    )
    cleared_at = db.scalar(own.order_by(JOURNAL.c.id.desc()).limit(1))
    return cleared_at is not None and cleared_at > (recording.end or 0.0)


def _restored(workspace: Workspace, plant: Plant, known: Catalogue, recording: Recording) -> Assessor | None:
    """Under the model of its checkpoint, and caught up with the rows that were stored after that."""
    with workspace.store.read() as db:
        checkpoint = db.scalar(select(Checkpoint).where(Checkpoint.recording_id == recording.id))
        if checkpoint is None:
            return None
        since = nextafter(checkpoint.time, inf)
        later = samples.read(db, recording.id, plant.tag_ids, since, limit=MOST_CAUGHT_UP)
    if len(later) == MOST_CAUGHT_UP:
        return None
    try:
        assessor = Assessor(plant, known, models.load(workspace, checkpoint.model_id))
        assessor.restore(checkpoint.data)
    except InputError as error:
        log.warning("%s warms up on its stored rows. %s", plant.name, error)
        return None
    assessor.push(later)
    return assessor
