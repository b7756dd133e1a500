"""Retrains a plant on its historical database. The new model goes live unless it has got worse."""

from dataclasses import dataclass
from typing import Self
from uuid import uuid4

from sqlalchemy import func, select

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.progress import Progress, part, silent
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.models import models, previewed, safety, sharing, training
from plantwatch.core.service.models.material import Material
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import ModelVersion, Plant


@dataclass(frozen=True)
class Course:
    """All that a training needs, so that it can be done on a machine without the workspace."""

    plant: Plant
    catalogue: Catalogue
    material: Material
    live: PlantModel | None
    is_undo: bool
    fitted: Monitor | None
    """By the preview of this very verdict."""

    @classmethod
    def read(cls, task: Task) -> Self:
        task.progress(0.02, "Reading the historical database")
        with task.workspace.store.read() as db:
            plant, catalogue = fetch(db, Plant, task.plant_id), Catalogue(db, task.plant_id)
            live = models.live_model(task.workspace, plant)
            spans, built_on = standing_spans(db, plant.id), None if "afresh" in task.params else live
            material = Material.read(db, task.workspace, plant, catalogue, spans, built_on)
        fitted = previewed.fitted(task.workspace, plant, catalogue, material)
        return cls(plant, catalogue, material, live, "undo" in task.params, fitted)

    def work(self, progress: Progress = silent) -> "NewModel":
        given, live = (self.plant, self.catalogue), self.live
        candidate = self.material.train(*given, live, part(progress, 0.05, 0.85), self.fitted)
        progress(0.85, "Checking it on the old classes")
        if live is None or self.is_undo:  # what an undone verdict has taught is no yardstick
            return NewModel(self.plant, self.catalogue, candidate, [])
        return NewModel(
            self.plant,
            self.catalogue,
            candidate,
            training.losses(training.outcomes(*given, self.material.checked, live, candidate), live),
        )


@dataclass(frozen=True)
class NewModel:
    plant: Plant
    catalogue: Catalogue
    candidate: PlantModel
    losses: list[str]

    def store(self, task: Task) -> dict[str, int]:
        workspace, plant, candidate, doubts = task.workspace, self.plant, self.candidate, []
        if earlier := models.last_live_model(workspace, plant):
            with workspace.store.read() as db:
                doubts = safety.lost(db, plant, self.catalogue, earlier, candidate)
        held = " ".join([*doubts, *self.losses])

        # The file is whole before the database names it, so a crash cannot leave half a model live.
        file = f"{uuid4().hex}.npz"
        candidate.monitor.save(workspace.folder("models") / file)
        with task.conclude("train model", shares=True) as (db, entry):
            latest = db.scalar(
                select(func.max(ModelVersion.version)).where(ModelVersion.plant_id == plant.id)
            )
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
                (plant := fetch(db, Plant, plant.id)).model_id = stored.id
                if sharing.share(db, plant, candidate, workspace.clock()):  # cases await a first model
                    sharing.revisit(db, workspace, task.job.actor, plant.type)
            entry.detail = f"model {stored.version} " + (f"held back. {held}" if held else "went live")
        return {"model_id": stored.id}


def run(task: Task) -> dict[str, int]:
    return Course.read(task).work(task.progress).store(task)
