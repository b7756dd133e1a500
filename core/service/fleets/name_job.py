"""Brings what earlier backtests left for review up to date with the cases of a type.

What was raised while a plant was monitored keeps the name that its operators saw.
"""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.detection.events.shared import recorded_onset
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.live.events import drop_empty_cards, file_on_card
from plantwatch.core.service.models import models
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.models.sharing import OPEN_TO_NAMES, opening_rows
from plantwatch.core.store.schema import Event, Plant

Naming = dict[str, Any]
UNNAMED: Naming = {"class_id": None, "closest_id": None, "confidence": 0.0, "learned_on": None}


def run(task: Task) -> None:
    workspace = task.workspace
    members = select(Plant).where(Plant.type == task.params["type"])
    with workspace.store.read() as db:
        plants = db.scalars(members.where(Plant.id.in_(select(Event.plant_id).where(OPEN_TO_NAMES)))).all()
    for done, plant in enumerate(plants):
        task.require_unfinished()
        task.progress(done / len(plants), plant.name)
        if not (model := models.live_model(workspace, plant)):
            continue
        waiting = select(Event).where(OPEN_TO_NAMES, Event.plant_id == plant.id)
        with workspace.store.read() as db:
            news = {
                event.id: naming
                for event in db.scalars(waiting).all()
                if (naming := _naming(db, plant, model, event))
            }
        if news:
            with workspace.store.write() as db:
                for event in db.scalars(waiting.where(Event.id.in_(news)).with_for_update()).all():
                    for field, value in news[event.id].items():
                        setattr(event, field, value)
                    file_on_card(db, event)
                drop_empty_cards(db, plant.id)


def _naming(db: Session, plant: Plant, model: PlantModel, event: Event) -> Naming | None:
    """None if it stays as it is."""
    borrowed, knowledge = model.borrowed, model.monitor.model
    values, first = opening_rows(db, plant, model, event.recording_id, event.start, event.end)
    if not (onset := recorded_onset(knowledge, values, first, len(values) - 1)):
        return None  # its samples are gone
    held = {
        label
        for label, class_id in borrowed.class_ids.items()
        if (class_id, borrowed.learned_on[label]) == (event.class_id, event.learned_on)
    }
    if any(borrowed.cases.uphold(label, knowledge, onset, 0.0) for label in held):
        return None
    if not (found := borrowed.cases.first_name(knowledge, onset)):
        return UNNAMED if event.learned_on else None
    label, likeness = found
    class_id, lender = borrowed.class_ids[label], borrowed.learned_on[label]
    return {"class_id": class_id, "closest_id": class_id, "confidence": likeness, "learned_on": lender}
