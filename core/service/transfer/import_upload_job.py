"""Stores an upload as a recording, of a new plant or of the job's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from plantwatch.core.progress import Progress, part, silent
from plantwatch.core.samples import Block
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.transfer import uploads
from plantwatch.core.service.transfer.file_imports import match_tags, read_upload, stored_period
from plantwatch.core.service.transfer.imports import Draft, writes
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant
from plantwatch.core.tables.grid import on_grid
from plantwatch.core.tables.limits import check_shape
from plantwatch.core.tables.table import Table


class StoredTable(NamedTuple):
    plant_id: int
    recording_id: int
    rows: int
    tags: int


def run(task: Task) -> dict[str, int]:
    upload = uploads.find(task.workspace, task.params["upload"])
    result = _store(task, upload)
    upload.remove()  # only now: Windows cannot delete the file of a table that is in use
    return result


def _store(task: Task, upload: uploads.Upload) -> dict[str, int]:
    draft, name = Draft(task), task.params["name"]
    plant = task.workspace.store.get(Plant, task.plant_id) if task.job.plant_id else None
    table = read_upload(task, plant, part(task.progress, 0, 0.2))
    title = name if plant else upload.title
    stored = store_table(draft, table, plant, name, title, part(task.progress, 0.2, 1))
    result = {"plant_id": stored.plant_id, "recording_id": stored.recording_id}
    with draft.conclude("import recording") as (db, entry):
        entry.detail = f"{upload.title}: {stored.rows:,} rows of {stored.tags:,} tags"
        fetch(db, Job, task.job.id).result = result  # a page that sees the job done needs it at once
    return result


def store_table(
    draft: Draft, table: Table, plant: Plant | None, name: str, title: str, progress: Progress = silent
) -> StoredTable:
    """As the recording `title` of the plant, or else of a new one with this `name`."""
    period_s, _ = stored_period(table, plant)
    # Only the rows' positions go on the grid. Their values follow a part at a time, which saves a whole copy.
    grid = on_grid(pd.DataFrame(np.arange(len(table.frame)), table.frame.index), period_s, table.labels)
    check_shape(len(grid), len(table.tags))
    plant = plant or draft.add_plant(name, table.tags, period_s, table.zone)
    match = match_tags(plant, table.tags)
    columns = [table.frame.iloc[:, column].to_numpy() for column in match.columns]
    recording_id = draft.add_recording(plant.id, title, match.tag_ids, Block.empty(len(match.tag_ids)))
    for rows in writes(len(grid), len(match.tag_ids), progress):
        piece = grid[rows]
        positions = piece.values[:, 0].astype(np.int64)
        own = np.array([column[positions] for column in columns]).T
        draft.extend(recording_id, match.tag_ids, replace(piece, values=own))
    return StoredTable(plant.id, recording_id, len(grid), len(match.tag_ids))
