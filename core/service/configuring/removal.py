"""Removing a plant: it is switched off at once, and a job erases it in small steps."""

from sqlalchemy import update

from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import sharing
from plantwatch.core.service.plants.plants import unused_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant, Recording

KIND = "remove_plant"


def remove_plant(workspace: Workspace, actor: str, plant_id: int, typed_name: str) -> int:
    """`typed_name` must be the plant's. Gives the id of the job that finishes the removal."""
    with workspace.store.change(actor, "remove plant", plant_id, shares=True) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        if str(typed_name or "").split() != plant.name.split():
            raise InputError(f'Nothing was removed. To remove it, type its name exactly: "{plant.name}".')
        entry.detail, plant.name = plant.name, unused_name(db, f"{plant.name[:50]} (being removed)")
        sharing.revisit(db, workspace, actor, plant.type)
        sharing.leave(db, plant)
        plant.source = plant.secrets = plant.demo = plant.model_id = None
        db.execute(update(Recording).where(Recording.plant_id == plant_id).values(ready=False))
        unfinished = update(Job).where(Job.plant_id == plant_id, Job.state.in_(jobs.UNFINISHED))
        db.execute(unfinished.values(state="cancelled", finished_at=workspace.clock()))
        # The job belongs to no plant, since a plant's jobs go with it.
        return jobs.enqueue(db, workspace, actor, KIND, f"Removing {entry.detail}", None, plant=plant_id).id
