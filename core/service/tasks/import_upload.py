"""Stores an upload as a recording, of a new plant or of the job's."""

from plantwatch.core.progress import part
from plantwatch.core.samples import Block
from plantwatch.core.service import uploads
from plantwatch.core.service.file_imports import match_tags, read_upload, stored_period
from plantwatch.core.service.imports import Draft
from plantwatch.core.service.worker import Task
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant
from plantwatch.core.tables.grid import on_grid


def run(task: Task) -> dict[str, int]:
    draft, name = Draft(task), task.params["name"]
    upload = uploads.find(task.workspace, task.params["upload"])
    plant = task.workspace.store.get(Plant, task.plant_id) if task.job.plant_id else None
    table = read_upload(task, plant, part(task.progress, 0, 0.5))
    period_s, _ = stored_period(table, plant)
    block: Block = on_grid(table.frame, period_s, table.labels)
    tags, zone = table.tags, table.zone
    del table  # the grid is a copy
    if plant is None:
        plant, name = draft.add_plant(name, tags, period_s, zone), upload.title
    match = match_tags(plant, tags)
    if match.columns != list(range(len(tags))):
        block = Block(block.times, block.values[:, match.columns], block.truth)
    recording_id = draft.add_recording(plant.id, name, match.tag_ids, block, part(task.progress, 0.5, 1))
    result = {"plant_id": plant.id, "recording_id": recording_id}
    with draft.conclude("import recording") as (db, entry):
        entry.detail = f"{upload.title}: {len(block):,} rows of {len(match.tag_ids):,} tags"
        fetch(db, Job, task.job.id).result = result  # a page that sees the job done needs it at once
    upload.remove()
    return result
