"""Stores a range of a plant's historian as a recording, whole or not at all."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.transfer.imports import Draft
from plantwatch.core.sources import live
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant, Recording

SHOWN_REMARKS = 3


def run(task: Task) -> dict[str, Any]:
    draft, plant = Draft(task), task.workspace.store.get(Plant, task.plant_id)
    if not live.has_history(plant.source):
        raise InputError(f"{plant.name} is no longer connected to a historian.")
    settings = plant.source | {"addresses": [tag.address for tag in plant.tags]}
    tags, tag_ids = [tag.name for tag in plant.tags], plant.tag_ids
    span = task.params["start"], task.params["end"]
    recording_id = draft.add_recording(plant.id, "History", tag_ids, Block.empty(len(tags)))
    remarks: list[str] = []
    source = settings, plant.secrets or {}, tags, plant.period_s
    for block in live.past_rows(*source, *span, task.progress, remarks.append):
        draft.extend(recording_id, tag_ids, block)
    remark = " ".join([*dict.fromkeys(remarks)][:SHOWN_REMARKS])
    result = {"plant_id": plant.id, "recording_id": recording_id, "remark": remark}
    with draft.conclude("import history") as (db, entry):
        recording, zone = fetch(db, Recording, recording_id), ZoneInfo(plant.zone or "UTC")
        if recording.start is None or recording.end is None:
            raise InputError(
                f"The historian has no good readings of these tags in that time. {remark}".strip()
            )
        first, last = (datetime.fromtimestamp(at, zone).date() for at in (recording.start, recording.end))
        recording.name = f"History, {first} to {last}"
        entry.detail = f"{plant.source['url']}: {recording.rows:,} rows of {len(tags):,} tags"
        fetch(db, Job, task.job.id).result = result  # whoever sees the job done needs it at once
    return result
