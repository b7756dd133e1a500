"""A plant with a long past, for the parts that time pages and the API."""

import time

import numpy as np
from sqlalchemy import insert

from benchmarks.speed.measuring import Setup
from benchmarks.speed.plants import add_recorded, call_normal, finish_jobs, related_tags
from plantwatch.core.samples import Block
from plantwatch.core.service.plants.classes import Description, add_class
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import put_setting
from plantwatch.core.store.schema import Card, Event, Plant

TAGS, PERIOD_S, DAY_ROWS, DAYS = 20, 10.0, 8640, 36.5
EVENT_ROWS, CARDS, CLASSES = 40, 50, 10


def add_past(workspace: Workspace, setup: Setup) -> str:
    """A trained plant with its samples and events, a fifth of which await review. Gives the size in words."""
    days, events = setup.size(DAYS), setup.size(1000, 10)
    times = round(time.time() - days * 86_400, -1) + PERIOD_S * np.arange(days * DAY_ROWS)
    day = Block(times[:DAY_ROWS], related_tags(DAY_ROWS, TAGS))
    plant, recording = add_recorded(workspace, "Plant", day, PERIOD_S, "live")
    with workspace.store.write() as db:
        put_setting(db, "demos added", True)
        for seed, later in enumerate(np.split(times, days)[1:], 1):
            samples.append(db, recording.id, plant.tag_ids, Block(later, related_tags(DAY_ROWS, TAGS, seed)))
    call_normal(workspace, plant.id, recording.id, day.times[0], day.times[-1])
    finish_jobs(workspace)
    with workspace.store.write() as db:
        classes = [add_class(db, plant.id, Description(f"Fault {n}", "fault")).id for n in range(CLASSES)]
        cards = db.scalars(insert(Card).returning(Card.id), [{"plant_id": plant.id}] * CARDS).all()
        common = {"plant_id": plant.id, "recording_id": recording.id, "mode": "live", "open": False}
        common |= {
            "confidence": 0.9,
            "model_id": db.get(Plant, plant.id).model_id,
            "signature": [0.1] * 5 * TAGS,
        }
        common["evidence"] = [
            {"tag_id": tag, "weight": 0.1, "seen": 1, "expected": 2} for tag in plant.tag_ids[:10]
        ]
        rows = [
            common
            | {"start": start, "raised": start, "end": start + EVENT_ROWS * PERIOD_S}
            | {
                "class_id": classes[n % CLASSES] if n % 5 else None,
                "card_id": None if n % 5 else cards[n // 5 % CARDS],
            }
            for n, start in enumerate(np.linspace(times[500], times[-500], events).round(-1).tolist())
        ]
        db.execute(insert(Event), rows)
    return f"{days} days, {events:,} events"
