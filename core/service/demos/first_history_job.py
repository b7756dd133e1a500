"""Gives a demo plant its first labelled history."""

from pkgutil import resolve_name

from plantwatch.core.samples import Block
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.labels import add_spans, spans_of
from plantwatch.core.service.plants.plants import add_recording
from plantwatch.core.simulators.runs import training_runs
from plantwatch.core.states import NORMAL
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.grid import on_grid


def run(task: Task) -> None:
    plant = task.workspace.store.get(Plant, task.plant_id)
    demo = demos.definitions()[str(plant.demo)]
    if demo.runs:
        runs = resolve_name(demo.runs)(progress=task.progress)
    else:
        states = [NORMAL, *(description.name for description in demo.classes)]
        runs = training_runs(str(plant.demo), states, progress=task.progress)
    class_ids = {state.name: state.id for state in catalogue(task.workspace, plant.id).classes}
    with task.conclude("add training runs") as (db, entry):
        for number, frame in enumerate(runs, 1):
            block: Block = on_grid(frame.drop(columns="label"), plant.period_s, frame["label"])
            recording = add_recording(db, plant.id, f"Training run {number}", "training")
            samples.append(db, recording.id, plant.tag_ids, block)
            add_spans(
                db, spans_of(recording.id, block.times, [class_ids.get(name) for name in frame["label"]])
            )
        entry.detail = f"{len(runs)} simulated runs"
        jobs.enqueue(db, task.workspace, task.job.actor, "train", "First model", plant.id, founding=True)
