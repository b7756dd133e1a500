"""A plant's model versions: loading, activating and rolling back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.errors import InputError, NeedsConfirmation
from plantwatch.core.samples import Block
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models.borrowing import NOTHING_BORROWED, Borrowed, Lent
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import ModelVersion, Plant

CLASSIFIERS = ("network", "cascade")


@dataclass(frozen=True)
class Excerpt:
    """A range of a recording with its surroundings, in a model's tags."""

    block: Block
    frame: pd.DataFrame
    first: int
    last: int
    """The positions of the range's first and last rows."""


class Upset(NamedTuple):
    """A stretch under a normal label that training left out, since it looks abnormal."""

    recording_id: int
    start: float
    end: float
    tag_ids: list[int]


@dataclass(frozen=True)
class PlantModel:
    """A `Monitor`, and which of the plant's tags and classes its names stand for."""

    monitor: Monitor
    tag_ids: list[int]
    class_ids: dict[str, int]
    trained_on: list[tuple[int, float, float]]
    id: int | None = None
    version: int | None = None
    """None while it is only a candidate."""
    upsets: Sequence[Upset] = ()
    borrowed: Borrowed = NOTHING_BORROWED
    """From the other plants of its type, as it stood when the model was loaded."""

    def excerpt(
        self,
        db: Session,
        plant: Plant,
        recording_id: int,
        start: float,
        end: float,
        until: float | None = None,
    ) -> Excerpt:
        """With enough rows before `start` to warm the features up, and the rows after `end` up to `until`."""
        lead_s = self.monitor.memory * plant.period_s
        block = samples.read(db, recording_id, self.tag_ids, start - lead_s, max(end, until or end))
        first, after = np.searchsorted(block.times, start), np.searchsorted(block.times, end, "right")
        if after <= first:
            raise InputError("There are no samples in that range.")
        return Excerpt(block, as_frame(block, self.monitor.tags), int(first), int(after) - 1)


def load(workspace: Workspace, model_id: int) -> PlantModel:
    with workspace.store.read() as db:
        return read(db, workspace, model_id)


def read(db: Session, workspace: Workspace, model_id: int) -> PlantModel:
    """`load`, within a transaction."""
    stored = fetch(db, ModelVersion, model_id)
    try:
        monitor = _read(workspace.folder("models") / stored.file)
    except (InputError, OSError) as error:
        raise InputError(
            f"The file of model {stored.version} is damaged or missing. Activate another version, or retrain."
        ) from error
    return PlantModel(
        monitor,
        stored.tag_ids,
        stored.class_ids,
        stored.trained_on,
        stored.id,
        stored.version,
        upsets_of(stored),
        Lent.read(db, stored.plant_id).to(stored.tag_ids, stored.class_ids),
    )


def upsets_of(version: ModelVersion) -> list[Upset]:
    return [Upset(*each) for each in version.upsets or ()]


def live_model(workspace: Workspace, plant: Plant) -> PlantModel | None:
    """None where the plant has no model yet, or one that cannot be read."""
    try:
        return None if plant.model_id is None else load(workspace, plant.model_id)
    except InputError:
        return None


def versions(workspace: Workspace, plant_id: int) -> list[ModelVersion]:
    """Newest first, without their reports and ranges."""
    query = select(ModelVersion).where(ModelVersion.plant_id == plant_id)
    query = query.options(
        defer(ModelVersion.report), defer(ModelVersion.trained_on), defer(ModelVersion.upsets)
    )
    with workspace.store.read() as db:
        return list(db.scalars(query.order_by(ModelVersion.id.desc())))


def last_live_model(workspace: Workspace, plant: Plant) -> PlantModel | None:
    """What a new model is checked against: the live one or, failing that, the latest that was fit to be."""
    earlier = [version.id for version in versions(workspace, plant.id) if not version.held]
    for model_id in filter(None, (plant.model_id, *earlier)):
        with suppress(InputError):
            return load(workspace, model_id)
    return None


def caution(plant: Plant, version: ModelVersion) -> str:
    """Why it takes an expert's confirmation to put this version live, if it does."""
    is_older = plant.model_id is not None and version.id < plant.model_id
    is_withdrawn = plant.model_id is None
    return version.held or ("It does not know what was taught after it." if is_older or is_withdrawn else "")


def activate(
    workspace: Workspace, actor: str, plant_id: int, model_id: int, *, confirmed: bool = False
) -> None:
    """Put a version live: one that was held back, or an older one. Its `caution` must be `confirmed`."""
    load(workspace, model_id)
    with workspace.store.change(actor, "activate model", plant_id) as (db, entry):
        plant, version = fetch(db, Plant, plant_id), fetch(db, ModelVersion, model_id, plant_id)
        if (warning := caution(plant, version)) and not confirmed:
            raise NeedsConfirmation([warning])
        entry.detail = f"model {version.version}. {warning}".rstrip(". ")
        plant.model_id = model_id


def retrain(workspace: Workspace, actor: str, plant_id: int, classifier: str | None = None) -> int:
    """Queue a training that learns the historical database afresh, and give the job's id.

    A `classifier` becomes the plant's, for this model and later ones.
    """
    if classifier not in (None, *CLASSIFIERS):
        raise InputError(f"The classifier is one of: {', '.join(CLASSIFIERS)}.")
    with workspace.store.change(actor, "retrain", plant_id) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        changed = classifier not in (None, plant.classifier)
        entry.detail = f"Classifier changed to {classifier}" if changed else "Retrained on request"
        plant.classifier = classifier or plant.classifier
        return jobs.enqueue(db, workspace, actor, "train", entry.detail, plant_id, afresh=True).id


@lru_cache(maxsize=8)
def _read(path: Path) -> Monitor:
    """A model's file never changes, and each stream has its own `Watch`, so a `Monitor` can be shared."""
    return Monitor.load(path)
