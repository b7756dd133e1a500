"""Stores long recordings from a job, so that they appear whole or not at all.

Samples go in through many short transactions, which leaves the database to live data in between. Until the
job's last change they are a draft: `Recording.ready` is False, and the job's parameters name them.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Block, TagInfo
from plantwatch.core.service.jobs.jobs import UNFINISHED
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.plants.plants import add_plant, add_recording
from plantwatch.core.service.transfer import uploads
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import PAUSE_S, fetch
from plantwatch.core.store.schema import AuditEntry, Chunk, Job, Plant, Recording

CELLS_PER_WRITE = 2_000_000
CHUNKS_PER_DELETE = 16


class Draft:
    """What a job has stored so far. What an interrupted run of the same job left is discarded first."""

    def __init__(self, task: Task) -> None:
        self._task, self._workspace = task, task.workspace
        _discard(self._workspace, self._workspace.store.get(Job, task.job.id))
        self.plant_id: int | None = None
        self.recording_ids: list[int] = []

    def add_plant(self, name: str, tags: Sequence[TagInfo], period_s: float, zone: str | None) -> Plant:
        """A plant that goes again unless the job finishes."""
        with self._step() as db:
            plant = add_plant(db, name, tags, period_s, zone)
            self.plant_id = plant.id
        return plant

    def add_recording(
        self,
        plant_id: int,
        name: str,
        tag_ids: Sequence[int],
        block: Block,
        progress: Progress = silent,
        kind: str = "file",
    ) -> int:
        """Store a block whose columns are the tags `tag_ids`, and give the recording's id."""
        with self._step() as db:
            recording_id = add_recording(db, plant_id, name, kind, ready=False).id
            self.recording_ids.append(recording_id)
        self.extend(recording_id, tag_ids, block, progress)
        return recording_id

    def extend(
        self, recording_id: int, tag_ids: Sequence[int], block: Block, progress: Progress = silent
    ) -> None:
        """Add later rows to one of the draft's recordings."""
        for rows in writes(len(block), len(tag_ids), progress):
            with self._step() as db:
                samples.append(db, recording_id, tag_ids, block[rows])

    @contextmanager
    def conclude(self, action: str, *, shares: bool = False) -> Iterator[tuple[Session, AuditEntry]]:
        """`Task.conclude`, in which the recordings become visible."""
        with self._task.conclude(action, shares=shares) as (db, entry):
            self._show(db)
            if self.plant_id is not None:
                entry.plant_id = self.plant_id
                fetch(db, Plant, self.plant_id).revision += 1
            yield db, entry

    def keep(self, db: Session) -> None:
        """In place of `conclude`, within a change of a job that goes on to another draft."""
        job = self._unfinished(db)
        job.params = job.params | {"draft": None}
        self._show(db)

    def _show(self, db: Session) -> None:
        db.execute(update(Recording).where(Recording.id.in_(self.recording_ids)).values(ready=True))

    def _unfinished(self, db: Session) -> Job:
        job = db.get(Job, self._task.job.id, with_for_update=True)
        if job is None or job.state not in UNFINISHED:
            raise InputError("The job was cancelled.")
        return job

    @contextmanager
    def _step(self) -> Iterator[Session]:
        with self._workspace.store.write() as db:
            job = self._unfinished(db)
            yield db
            job.params = job.params | {"draft": {"plant": self.plant_id, "recordings": [*self.recording_ids]}}


def writes(rows: int, tags: int, progress: Progress) -> Iterator[slice]:
    """Rows in parts of whole chunks, each small enough for one short transaction."""
    step = samples.CHUNK_ROWS * max(CELLS_PER_WRITE // ((tags + 1) * samples.CHUNK_ROWS), 1)
    for first in range(0, rows, step):
        if first:
            _pause()
        progress(first / rows, "Storing the samples")
        yield slice(first, first + step)


def discard_abandoned(workspace: Workspace) -> None:
    """Remove old uploads, and the drafts of jobs that failed or were cancelled. A chore of the service."""
    uploads.remove_forgotten(workspace)
    with workspace.store.read() as db:
        ended = db.scalars(select(Job).where(Job.state.in_(("failed", "cancelled")))).all()
    for job in ended:
        _discard(workspace, job)


def erase(workspace: Workspace, recording_id: int) -> None:
    """Delete a recording that is not ready, a few chunks at a time."""
    some = select(Chunk.id).where(Chunk.recording_id == recording_id).limit(CHUNKS_PER_DELETE)
    while True:
        with workspace.store.write() as db:
            if not db.connection().execute(delete(Chunk).where(Chunk.id.in_(some))).rowcount:
                db.execute(delete(Recording).where(Recording.id == recording_id))
                return
        _pause()


def _pause() -> None:
    """Between transactions. SQLite keeps no queue: a waiting writer gets in only while the lock lies free."""
    time.sleep(PAUSE_S)


def _discard(workspace: Workspace, job: Job) -> None:
    if not (draft := job.params.get("draft")):
        return
    for recording_id in draft["recordings"]:
        erase(workspace, recording_id)
    with workspace.store.write() as db:
        has_others = select(Recording.id).where(Recording.plant_id == draft["plant"]).exists()
        db.execute(delete(Plant).where(Plant.id == draft["plant"], ~has_others))
        db.execute(update(Job).where(Job.id == job.id).values(params=job.params | {"draft": None}))
