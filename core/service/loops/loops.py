"""The control loops that a user has described in a plant, and their assessments."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from plantwatch.core.errors import InputError
from plantwatch.core.loops.assessment import Assessment, assess_loop
from plantwatch.core.loops.naming import find_loops
from plantwatch.core.samples import Block
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant, Recording

MOST_ROWS = 1_000_000
"""Of a longer recording, the latest are assessed."""


@dataclass(frozen=True)
class Loop:
    """Its measurement, output and set point, as tag ids."""

    name: str
    pv: int
    op: int
    sp: int | None = None

    @property
    def tag_ids(self) -> list[int]:
        return [self.pv, self.op] if self.sp is None else [self.pv, self.op, self.sp]


def described(plant: Plant) -> list[Loop]:
    """Until the user has said otherwise, those that the tags' names give away."""
    if plant.loops is not None:
        return [loop for fields in plant.loops if set((loop := Loop(**fields)).tag_ids) <= set(plant.tag_ids)]
    ids = {tag.name: tag.id for tag in plant.tags}
    return [Loop(loop.name, ids[loop.pv], ids[loop.op], ids.get(loop.sp or "")) for loop in find_loops(ids)]


def add(workspace: Workspace, actor: str, plant_id: int, loop: Loop) -> None:
    """A loop with no name takes that of its measurement."""
    with workspace.store.change(actor, "add loop", plant_id) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        names = {tag.id: tag.name for tag in plant.tags}
        if not names.keys() >= set(loop.tag_ids):
            raise InputError("Choose the loop's measurement and its output.")
        if len(set(loop.tag_ids)) < len(loop.tag_ids):
            raise InputError("The measurement, the output and the set point must be different tags.")
        entry.detail = name = clean_name(loop.name.strip() or names[loop.pv][:80], "loop")
        if any(other.name == name for other in described(plant)):
            raise InputError(f'There is already a loop "{name}".')
        plant.loops = [*map(vars, described(plant)), vars(loop) | {"name": name}]


def remove(workspace: Workspace, actor: str, plant_id: int, name: str) -> None:
    with workspace.store.change(actor, "remove loop", plant_id) as (db, entry):
        plant, entry.detail = fetch(db, Plant, plant_id), name
        plant.loops = [vars(loop) for loop in described(plant) if loop.name != name]


def start(workspace: Workspace, actor: str, plant_id: int, recording_id: int, last_s: float | None) -> int:
    """Queue an assessment of all loops, on a recording or on its last so many seconds."""
    plant = workspace.store.get(Plant, plant_id)
    if not described(plant):
        raise InputError("Add a loop first.")
    first, end = recordings.extent(recordings.get(workspace, plant_id, recording_id))
    first = max(first, end - min(last_s or float("inf"), MOST_ROWS * plant.period_s))
    title = "Assessing the loops"
    return jobs.submit(
        workspace, actor, "loops", title, plant_id, recording_id=recording_id, start=first, end=end
    )


def latest(workspace: Workspace, plant_id: int) -> Job | None:
    """The last assessment that was finished. Its result lists the loops, worst first."""
    done = select(Job).where(Job.plant_id == plant_id, Job.kind == "loops", Job.state == "done")
    with workspace.store.read() as db:
        return db.scalar(done.where(Job.result.is_not(None)).order_by(Job.id.desc()).limit(1))


def assess(
    workspace: Workspace, loop: Loop, recording_id: int, start: float, end: float
) -> tuple[Assessment, Block]:
    """Downtime is left out. With the rows that its plot's positions refer to."""
    with workspace.store.read() as db:
        plant = fetch(db, Plant, fetch(db, Recording, recording_id).plant_id)
        block = samples.read(db, recording_id, loop.tag_ids, start, end)
        if plant.stopped_below is not None and plant.stopped_tag_id in plant.tag_ids:
            shown = samples.read(db, recording_id, [plant.stopped_tag_id], start, end).values[: len(block), 0]
            block.values[shown < plant.stopped_below] = np.nan
    roles = ["pv", "op", "sp"][: len(loop.tag_ids)]
    return assess_loop(as_frame(block, roles), *roles), block
