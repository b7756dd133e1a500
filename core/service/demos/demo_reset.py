"""Puts the demo plants back as they were at the first start. Their first model is kept, so it is quick."""

from dataclasses import asdict

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.models import models
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import BUILT_IN
from plantwatch.core.service.plants.plants import unused_name
from plantwatch.core.service.transfer import imports
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.simulators.runs import simulator
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import (
    Card,
    Event,
    Job,
    Label,
    ModelVersion,
    Plant,
    PlantClass,
    Recording,
    Verdict,
)

ACTION = "reset demo plant"


def reset(workspace: Workspace, monitoring: Monitoring, actor: str) -> dict[str, int]:
    """Those that were removed come back. Gives the plants' ids by the names of their definitions."""
    plant_ids = {}
    for name in demos.definitions():
        with workspace.store.read() as db:
            plant = demos.find(db, name)
        if plant is None:
            with workspace.store.change(actor, ACTION) as (db, entry):
                plant = demos.add_demo(db, workspace, actor, name)
                entry.plant_id, entry.detail = plant.id, f"{plant.name} added again"
        else:
            _rewind(workspace, monitoring, actor, plant.id)
        plant_ids[name] = plant.id
    monitoring.refresh()
    return plant_ids


def _rewind(workspace: Workspace, monitoring: Monitoring, actor: str, plant_id: int) -> None:
    with monitoring.halted(plant_id), workspace.store.change(actor, ACTION, plant_id) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        for table in (Event, Card, Verdict):  # labels go with their verdicts
            db.execute(delete(table).where(table.plant_id == plant_id))
        _restore_settings(db, plant)
        _restore_classes(db, plant)
        files = _restore_model(db, workspace, actor, plant)
        hidden = select(Recording.id).where(Recording.plant_id == plant_id, ~Recording.ready)
        db.execute(delete(Label).where(Label.recording_id.in_(hidden)))
        recording_ids = db.scalars(hidden).all()
        entry.detail = plant.name
    # Samples can be many, and erasing them at once would hold up the storing of other plants.
    for recording_id in recording_ids:
        imports.erase(workspace, recording_id)
    for file in files:
        (workspace.folder("models") / file).unlink(missing_ok=True)


def _restore_settings(db: Session, plant: Plant) -> None:
    demo = demos.definitions()[str(plant.demo)]
    if plant.name != demo.title:
        plant.name = ""  # so that it does not stand in its own way
        plant.name = unused_name(db, demo.title)
    plant.zone, plant.retention_days, plant.classifier = "UTC", demos.RETENTION_DAYS, demo.classifier
    plant.k = plant.li = plant.stopped_tag_id = plant.stopped_below = plant.loops = None
    plant.false_events_per_week = Plant.false_events_per_week.default.arg
    for tag, first in zip(plant.tags, simulator(str(plant.demo)).tags, strict=True):
        tag.unit, tag.description = first.unit, first.description


def _restore_classes(db: Session, plant: Plant) -> None:
    """The first ones keep their ids, which the first model and its labels go by."""
    descriptions = demos.definitions()[str(plant.demo)].classes
    query = select(PlantClass).where(PlantClass.plant_id == plant.id, PlantClass.name.not_in(BUILT_IN))
    states = db.scalars(query.order_by(PlantClass.id)).all()
    for state, description in zip(states, descriptions, strict=False):
        for field, value in (asdict(description) | {"merged_into": None}).items():
            setattr(state, field, value)
    for state in states[len(descriptions) :]:
        db.delete(state)


def _restore_model(db: Session, workspace: Workspace, actor: str, plant: Plant) -> list[str]:
    """Hides the recordings that came after the first model, and gives the files of the later models.

    Where there is no first model and none on its way, the plant starts from nothing.
    """
    for job in db.scalars(select(Job).where(Job.plant_id == plant.id)).all():
        if not (job.kind == "demo" or job.params.get("founding")):
            db.delete(job)
    pending = db.scalar(select(Job.id).where(Job.plant_id == plant.id, Job.state.in_(jobs.UNFINISHED)))
    own = select(ModelVersion.id).where(ModelVersion.plant_id == plant.id)
    plant.model_id = db.scalar(
        own.where(ModelVersion.founding, ModelVersion.held.is_(None)).order_by(ModelVersion.id.desc())
    )
    if models.live_model(workspace, plant) is None:
        plant.model_id = None
    later = update(Recording).where(Recording.plant_id == plant.id).values(ready=False)
    if plant.model_id or pending:
        later = later.where(Recording.kind != "training")
    else:
        demos.queue_history(db, workspace, actor, plant.id)
    db.execute(later)
    others = ModelVersion.plant_id == plant.id, ModelVersion.id != plant.model_id
    files = list(db.scalars(select(ModelVersion.file).where(*others)))
    db.execute(delete(ModelVersion).where(*others))
    return files
