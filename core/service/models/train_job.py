"""Retrains a plant on its historical database. The new model goes live unless it has got worse."""

from uuid import uuid4

from sqlalchemy import func, select

from plantwatch.core.progress import part
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.models import models, safety, training
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import ModelVersion, Plant


def run(task: Task) -> dict[str, int]:
    workspace = task.workspace
    task.progress(0.02, "Reading the historical database")
    with workspace.store.read() as db:
        plant, catalogue = fetch(db, Plant, task.plant_id), Catalogue(db, task.plant_id)
        runs = list(training.labelled_runs(db, plant, catalogue, standing_spans(db, plant.id)))
    live = models.live_model(workspace, plant)
    candidate = training.train(plant, catalogue, runs, live, part(task.progress, 0.05, 0.85))
    task.progress(0.85, "Checking it on the old classes")
    doubts = []
    if earlier := models.last_live_model(workspace, plant):
        with workspace.store.read() as db:
            doubts += safety.lost(db, plant, catalogue, earlier, candidate)
    if live and not task.params.get("undo"):  # what an undone verdict has taught is no yardstick
        doubts += training.losses(training.outcomes(plant, catalogue, runs, live, candidate), live)
    held = " ".join(doubts)

    # The file is whole before the database names it, so a crash cannot leave half a model live.
    file = f"{uuid4().hex}.npz"
    candidate.monitor.save(workspace.folder("models") / file)
    with task.conclude("train model") as (db, entry):
        latest = db.scalar(select(func.max(ModelVersion.version)).where(ModelVersion.plant_id == plant.id))
        stored = ModelVersion(
            plant_id=plant.id,
            version=(latest or 0) + 1,
            file=file,
            trained_at=workspace.clock(),
            reason=task.job.title,
            held=held or None,
            founding=task.params.get("founding", False),
            tag_ids=candidate.tag_ids,
            class_ids=candidate.class_ids,
            trained_on=candidate.trained_on,
            upsets=candidate.upsets,
            report=candidate.monitor.report,
        )
        db.add(stored)
        db.flush()
        if not held:
            fetch(db, Plant, plant.id).model_id = stored.id
        entry.detail = f"model {stored.version} " + (f"held back. {held}" if held else "went live")
    return {"model_id": stored.id}
