"""The one door for whatever changes what a plant's models are taught.

Labels, classes, tags, their roles and the stopped rule change only within `teach`. It compares the plant
before and after, so it needs to know nothing of the change. What the records cannot foresee, as when a new
normal merely resembles an attack, models/safety.py finds in the trained model, which is then held back.
What passes the door is shared with the plant's type in the same transaction (models/sharing.py).
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import update
from sqlalchemy.orm import Session

from plantwatch.core.errors import NeedsConfirmation
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import models, sharing
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.review.taught import Taught, silenced, unwatched
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant

Confirmed = Collection[str]
"""The warnings that the expert has read and accepted. Any other one stops the change."""

WITHDRAWN = "Nothing would be labelled as normal, so the model would be withdrawn and nothing monitored."


@dataclass
class Change:
    """The caller fills in the words."""

    detail: str = ""
    """For the audit log."""
    reason: str = ""
    """For the retraining, and so for its model. The `detail`, unless given."""
    is_undo: bool = False


@contextmanager
def teach(
    workspace: Workspace, actor: str, action: str, plant_id: int, confirmed: Confirmed = ()
) -> Iterator[tuple[Session, Change]]:
    """A change with its audit entry and its retraining, or else `NeedsConfirmation` and no change at all."""
    with workspace.store.change(actor, action, plant_id, shares=True) as (db, entry):
        plant, change = fetch(db, Plant, plant_id), Change()
        before = Taught.read(db, plant, Catalogue(db, plant_id))
        described, old_type = sharing.descriptions(db, plant), plant.type
        yield db, change
        db.flush()
        catalogue = Catalogue(db, plant_id)
        after = Taught.read(db, plant, catalogue)

        warnings = silenced(db, catalogue, before, after)
        if live := models.live_model(workspace, plant):
            warnings += unwatched(db, plant, catalogue, live, before, after)
        can_train = after.has_normal
        loses_normal = not can_train and before.has_normal
        if loses_normal and plant.model_id:
            warnings.append(WITHDRAWN)
        if not set(warnings) <= set(confirmed):
            raise NeedsConfirmation(warnings)

        entry.detail = f"{change.detail}. Confirmed: {' '.join(warnings)}" if warnings else change.detail
        if has_news := sharing.share(db, plant, live, workspace.clock(), described):
            entry.detail = f"{entry.detail.rstrip('.')}. Shared with the type {plant.type}"
        for plant_type in {old_type, plant.type} if has_news or plant.type != old_type else ():
            sharing.revisit(db, workspace, actor, plant_type)
        if loses_normal:
            _withdraw_model(db, workspace, plant)
        elif can_train and not after.trains_like(before):
            jobs.retrain(
                db, workspace, actor, plant_id, change.reason or change.detail, is_undo=change.is_undo
            )


def _withdraw_model(db: Session, workspace: Workspace, plant: Plant) -> None:
    """And any that is on its way: they stand on labels that are gone."""
    plant.model_id = None
    training = update(Job).where(
        Job.plant_id == plant.id, Job.kind == "train", Job.state.in_(jobs.UNFINISHED)
    )
    db.execute(training.values(state="cancelled", finished_at=workspace.clock()))
