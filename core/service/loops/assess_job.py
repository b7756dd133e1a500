"""Assesses a plant's control loops, and ranks them worst first."""

from typing import Any

from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.loops import loops
from plantwatch.core.service.plants.described_loops import described
from plantwatch.core.store.schema import Plant


def run(task: Task) -> list[dict[str, Any]]:
    known, ranking = described(task.workspace.store.get(Plant, task.plant_id)), []
    for done, loop in enumerate(known):
        task.progress(done / len(known), loop.name)
        ranking.append(loops.assess(task.workspace, loop, **task.params))
    return sorted(ranking, key=lambda entry: -entry["severity"])
