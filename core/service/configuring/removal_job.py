"""Erases a plant that has been switched off. Every step may be repeated."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import delete, func, literal, select

from plantwatch.core.service.configuring.connections import forget_parked
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.models import models, previewed
from plantwatch.core.store.database import PAUSE_S
from plantwatch.core.store.schema import Chunk, Event, Label, Plant, Recording

RECORDS_PER_DELETE, BYTES_PER_DELETE = 500, 16 * 2**20
WEIGHTS: dict[Any, Any] = {Chunk: func.length(Chunk.data), Label: literal(0), Event: literal(0)}
"""The tables that grow without bound, and the bytes of a record where they matter."""


def run(task: Task) -> None:
    workspace, plant_id = task.workspace, task.params["plant"]
    recordings = select(Recording.id).where(Recording.plant_id == plant_id)
    steps: list[tuple[Any, list[int]]] = []
    with workspace.store.read() as db:
        for table, weight in WEIGHTS.items():
            query = select(table.id, weight).where(table.recording_id.in_(recordings)).order_by(table.id)
            steps += [(table, ids) for ids in _batches(db.execute(query))]
    for number, (table, ids) in enumerate(steps):
        task.progress(number / len(steps), "Erasing")
        with workspace.store.write() as db:
            db.execute(delete(table).where(table.id.in_(ids)))
        time.sleep(PAUSE_S)
    for version in models.versions(workspace, plant_id):
        (workspace.folder("models") / version.file).unlink(missing_ok=True)
    previewed.discard(workspace, plant_id)
    with workspace.store.write() as db:
        forget_parked(db, plant_id)
        db.execute(delete(Plant).where(Plant.id == plant_id))


def _batches(weighed: Iterable[Any]) -> Iterator[list[int]]:
    """Ids for a transaction each, from pairs of an id and a size in bytes."""
    batch, total = [], 0
    for record_id, size in weighed:
        batch.append(record_id)
        total += size
        if total >= BYTES_PER_DELETE or len(batch) == RECORDS_PER_DELETE:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
