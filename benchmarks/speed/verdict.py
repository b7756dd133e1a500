"""Naming a fault on a plant with a long normal history: the preview, and the training after it.

The history has been learned once, which is timed too. Each is done in a process of its own.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed.measuring import ACTOR, Cost, Figure, Setup, alone, cost
from benchmarks.speed.plants import add_recorded, call_normal, finish_jobs, related_tags
from plantwatch import Monitor, simulate
from plantwatch.core.samples import Block
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.events import record
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.plants.plants import add_recording, all_plants
from plantwatch.core.service.review import previews, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples

TAGS = 30


def measure(setup: Setup) -> Iterator[Figure]:
    rows = setup.size(300_000, 2000)
    size, first = f"{rows:,} labelled rows × {TAGS} tags", alone(_learn, setup.folder, rows)
    yield Figure("The first model", size, first.cpu_s, "CPU s")
    named = alone(_name, setup.folder, rows)
    yield Figure("One verdict, preview included", size, named.cpu_s, "CPU s", most=5)
    yield Figure("Its peak memory", size, named.peak_bytes / 1e6, "MB", most=1000)


def _learn(folder: Path, rows: int) -> Cost:
    with Workspace(folder) as workspace:
        history = Block(np.arange(rows, dtype=float), related_tags(rows, TAGS))
        plant, recording = add_recorded(workspace, "Plant", history, 1.0, "file")
        call_normal(workspace, plant.id, recording.id, 0, rows)
        return cost(lambda: finish_jobs(workspace))


def _name(folder: Path, rows: int) -> Cost:
    Monitor().fit([simulate("two-tank"), simulate("two-tank", "F-1")], ["normal", "F-1"])  # a worker is warm
    with Workspace(folder) as workspace:
        (plant,), later = all_plants(workspace), Block(rows + np.arange(1000.0), related_tags(1000, TAGS, 1))
        later.values[500:600, 0] += 20
        assessor = Assessor(plant, catalogue(workspace, plant.id), models.live_model(workspace, plant))
        assessor.push(later)
        with workspace.store.write() as db:
            recording = add_recording(db, plant.id, "Later", "file")
            samples.append(db, recording.id, plant.tag_ids, later)
            picks = [Pick(record(db, plant, recording.id, "replay", assessor.take_detections()[0]).id)]

        def name() -> None:
            previews.start(workspace, ACTOR, plant.id, picks, fault := Description("Leak", "fault"))
            finish_jobs(workspace)
            review.give_verdict(workspace, ACTOR, plant.id, picks, fault)
            finish_jobs(workspace)

        spent = cost(name)
        if "Leak" not in models.live_model(workspace, all_plants(workspace)[0]).monitor.classes:
            raise RuntimeError("The new model did not go live.")
        return spent
