"""Verdicts on a plant with a long normal history, each in a process of its own, until its model is live.

The history is learned first, which is timed too. Then come a false alarm and a fault that is named, both
after their previews, and the undoing of the false alarm.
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
from plantwatch.core.states import NORMAL, UNKNOWN
from plantwatch.core.store import samples

TAGS = 30
WRITTEN_ROWS = 500_000  # at a time
HARMLESS_TAG, LEAKING_TAG = 1, 0


def measure(setup: Setup) -> Iterator[Figure]:
    rows = setup.size(300_000, 2000)
    size = f"{rows:,} labelled rows × {TAGS} tags"
    _record(setup.folder, rows)
    first = alone(_learn, setup.folder)
    yield Figure("The first model", size, first.cpu_s, "CPU s")
    yield Figure("Its peak memory", size, first.peak_bytes / 1e6, "MB")
    costs = {
        "A false alarm, preview included": alone(_name, setup.folder, HARMLESS_TAG, NORMAL),
        "Naming a fault, preview included": alone(_name, setup.folder, LEAKING_TAG, "Leak"),
        "Undoing the false alarm": alone(_undo, setup.folder),
    }
    for work, spent in costs.items():
        yield Figure(work, size, spent.cpu_s, "CPU s", most=5)
    peak_bytes = max(spent.peak_bytes for spent in costs.values())
    yield Figure("A verdict's peak memory", size, peak_bytes / 1e6, "MB", most=1000)


def _record(folder: Path, rows: int) -> None:
    def piece(first: int) -> Block:
        times = np.arange(first, min(first + WRITTEN_ROWS, rows), dtype=float)
        return Block(times, related_tags(len(times), TAGS, seed=first))

    with Workspace(folder) as workspace:
        plant, recording = add_recorded(workspace, "Plant", piece(0), 1.0, "file")
        for first in range(WRITTEN_ROWS, rows, WRITTEN_ROWS):
            with workspace.store.write() as db:
                samples.append(db, recording.id, plant.tag_ids, piece(first))
        call_normal(workspace, plant.id, recording.id, 0, rows)


def _learn(folder: Path) -> Cost:
    with _warm(folder) as workspace:
        return cost(lambda: finish_jobs(workspace))


def _name(folder: Path, tag: int, name: str) -> Cost:
    with _warm(folder) as workspace:
        (plant,), later = all_plants(workspace), _jump(tag, seed=1)
        answer = (
            catalogue(workspace, plant.id).built_in(name).id if name == NORMAL else Description(name, "fault")
        )
        (seen,) = _detections(workspace, later)
        with workspace.store.write() as db:
            recording = add_recording(db, plant.id, "Later", "file")
            samples.append(db, recording.id, plant.tag_ids, later)
            picks = [Pick(record(db, plant, recording.id, "replay", seen).id)]

        def give() -> None:
            job_id = previews.start(workspace, ACTOR, plant.id, picks, answer)
            finish_jobs(workspace)
            previews.give_previewed(workspace, ACTOR, plant.id, picks, answer, job_id, accepted=False)
            finish_jobs(workspace)

        spent = cost(give)
        _expect(workspace, tag, [] if name == NORMAL else [name])
        return spent


def _undo(folder: Path) -> Cost:
    with _warm(folder) as workspace:
        (plant,) = all_plants(workspace)
        false_alarm = review.recent_verdicts(workspace, plant.id)[1]

        def undo() -> None:
            review.undo(workspace, ACTOR, plant.id, false_alarm.id)
            finish_jobs(workspace)

        spent = cost(undo)
        _expect(workspace, HARMLESS_TAG, [UNKNOWN])
        return spent


def _warm(folder: Path) -> Workspace:
    """As a worker is, which waits with its imports done."""
    Monitor().fit([simulate("two-tank"), simulate("two-tank", "F-1")], ["normal", "F-1"])
    return Workspace(folder)


def _jump(tag: int, seed: int) -> Block:
    block = Block(1e9 + np.arange(1000.0), related_tags(1000, TAGS, seed))
    block.values[500:600, tag] += 20
    return block


def _detections(workspace: Workspace, block: Block):
    (plant,) = all_plants(workspace)
    assessor = Assessor(plant, catalogue(workspace, plant.id), models.live_model(workspace, plant))
    assessor.push(block)
    assessor.finish()
    return assessor.take_detections()


def _expect(workspace: Workspace, tag: int, names: list[str]) -> None:
    """When the same happens again, with other noise."""
    known = catalogue(workspace, all_plants(workspace)[0].id)
    if (
        raised := [known.name(seen.class_id) for seen in _detections(workspace, _jump(tag, seed=2))]
    ) != names:
        raise RuntimeError(f"The live model raises {raised}, and should raise {names}.")
