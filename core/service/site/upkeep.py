"""Keeps a long-running workspace in order: retention, leftover files, the disk and the clock."""

import logging
import shutil
import time
from math import inf, nextafter

from sqlalchemy import delete, exists, func, select, true, update
from sqlalchemy.orm import Session

from plantwatch.core.service.plants import coverage
from plantwatch.core.service.plants.plants import all_plants
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import Clock, fetch
from plantwatch.core.store.schema import Chunk, Event, Label, OldStretch, Plant, Recording

log = logging.getLogger(__name__)

DAY_S = 86_400
KEPT_AROUND_ROWS = 2000
"""Before and after each label and event: the context that training and review read."""
PRUNED_AT_ONCE = 200
"""Chunks in one transaction, so that monitoring never waits long for the database."""
JUMP_S = 30
JUMP_SHOWN_S = 3600
LOW_DISK_BYTES = 500 * 2**20


class Upkeep:
    def __init__(self, workspace: Workspace, steady: Clock = time.monotonic) -> None:
        self.notices: list[str] = []
        self._workspace, self._steady = workspace, steady
        self._offset = workspace.clock() - steady()
        self._jump, self._jump_until = "", 0.0

    def check(self) -> None:
        """Look at the clock and the disk."""
        offset = self._workspace.clock() - self._steady()
        jump_s, self._offset = offset - self._offset, offset
        if abs(jump_s) > JUMP_S:
            what = "forward, or the machine slept. Live data has a gap"
            if jump_s < 0:
                what = "back. Live plants are stale until it has passed their last stored sample"
            self._jump = f"The server's clock jumped {abs(jump_s):,.0f} s {what}."
            self._jump_until = self._steady() + JUMP_SHOWN_S
            log.warning("%s", self._jump)
        notices = [self._jump] if self._steady() < self._jump_until else []
        if shutil.disk_usage(self._workspace.path).free < LOW_DISK_BYTES:
            notices.append("The workspace's disk has under 500 MB left. Free some, or shorten the retention.")
        self.notices = notices

    def tidy(self) -> None:
        for plant in all_plants(self._workspace):
            if rows := prune(self._workspace, plant):
                log.info("%s: removed %d unlabelled rows that were past their retention", plant.name, rows)
        remove_drafts(self._workspace)


def prune(workspace: Workspace, plant: Plant) -> int:
    """Remove the monitored rows beyond the plant's retention, and say how many.

    Retention counts recorded time back from the latest row, so a wrong clock cannot empty the history.
    Imported files, and rows near any label or event, stay.
    """
    if plant.retention_days is None:
        return 0
    kept_rows = plant.retention_days * DAY_S / plant.period_s
    monitored = Recording.plant_id == plant.id, Recording.kind.in_(Recording.MONITORED)
    with workspace.store.read() as db:
        if (db.scalar(select(func.sum(Recording.rows)).where(*monitored)) or 0) <= kept_rows:
            return 0
        newer = func.sum(Chunk.rows).over(order_by=Chunk.end.desc()) - Chunk.rows
        chunks = select(Chunk.id, Chunk.recording_id, Chunk.end, newer.label("newer")).join(Recording)
        ranked = chunks.where(*monitored).subquery()
        expired = db.execute(select(ranked).where(ranked.c.newer >= kept_rows).order_by(ranked.c.end)).all()
    for recording_id, end in {chunk.recording_id: chunk.end for chunk in expired}.items():
        _note_stretches(workspace, plant, recording_id, end)
    old = [chunk.id for chunk in expired]
    removed = 0
    for first in range(0, len(old), PRUNED_AT_ONCE):
        with workspace.store.write() as db:
            removed += _remove_unlabelled(db, plant, old[first : first + PRUNED_AT_ONCE])
    return removed


def remove_drafts(workspace: Workspace) -> None:
    """Half-written model files, which a killed worker leaves. A recent one may still be in the making."""
    for draft in workspace.folder("models").glob(".*.part"):
        if time.time() - draft.stat().st_mtime > DAY_S:
            draft.unlink()


def _note_stretches(workspace: Workspace, plant: Plant, recording_id: int, end: float) -> None:
    """So that reports go on showing when the plant was recorded."""
    with workspace.store.read() as db:
        start = nextafter(coverage.noted_to(db, recording_id), inf)
        found = coverage.covered(db, plant, fetch(db, Recording, recording_id), start, end)
    with workspace.store.write() as db:
        db.add_all(OldStretch(recording_id=recording_id, **stretch._asdict()) for stretch in found)


def _remove_unlabelled(db: Session, plant: Plant, chunk_ids: list[int]) -> int:
    db.execute(select(Plant.id).where(Plant.id == plant.id).with_for_update())  # no label arrives meanwhile
    margin_s = KEPT_AROUND_ROWS * plant.period_s
    far = (
        ~exists().where(
            table.recording_id == Chunk.recording_id,
            table.start <= Chunk.end + margin_s,
            table.end >= Chunk.start - margin_s,
            true() if table is Label else ~Event.is_shift,  # a shift can last for years
        )
        for table in (Label, Event)
    )
    unwanted = select(Chunk.id, Chunk.recording_id, Chunk.rows).where(Chunk.id.in_(chunk_ids), *far)
    removed = db.execute(unwanted.with_for_update()).all()
    db.execute(delete(Chunk).where(Chunk.id.in_([chunk.id for chunk in removed])))
    for recording_id in {chunk.recording_id for chunk in removed}:
        first = select(Chunk.start).where(Chunk.recording_id == recording_id).order_by(Chunk.end).limit(1)
        rows = sum(chunk.rows for chunk in removed if chunk.recording_id == recording_id)
        shorter = {"start": first.scalar_subquery(), "rows": Recording.rows - rows}
        db.execute(update(Recording).where(Recording.id == recording_id).values(shorter))
    return sum(chunk.rows for chunk in removed)
