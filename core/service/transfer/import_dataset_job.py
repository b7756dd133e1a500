"""Makes a replay plant of a public data set. Only its training rows are labelled; all keep their truth."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.plants.classes import Catalogue, Description, add_class
from plantwatch.core.service.plants.labels import add_spans, spans_of
from plantwatch.core.service.plants.plants import unused_name
from plantwatch.core.service.transfer.archive_reading import opened_zip
from plantwatch.core.service.transfer.imports import Draft
from plantwatch.core.service.transfer.plant_imports import given_file
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job
from plantwatch.core.tables.grid import on_grid
from plantwatch.core.tables.public import PublicData, read_public

MOST_BYTES, MOST_FILES = 2**30, 5000
"""Of a zip, unpacked. The largest of the sets has 26 MB in 50 files."""


def run(task: Task) -> dict[str, int]:
    draft = Draft(task)
    task.progress(0.02, "Reading the files")
    data = (
        read_public(task.params["dataset"], task.params["folder"])
        if "folder" in task.params
        else _unzip(task)
    )
    with task.workspace.store.read() as db:
        name = task.params["name"] or unused_name(db, data.title)
    plant = draft.add_plant(name, data.tags, data.period_s, None)
    taught = {}
    # Runs for testing come last, so that lists of the newest recordings begin with them.
    runs = sorted(data.runs.values(), key=lambda one: one.training_rows < len(one.frame))
    for number, one in enumerate(runs):
        task.progress(0.2 + 0.8 * number / len(runs), f"Storing {one.name}")
        block = on_grid(one.frame, data.period_s, one.truth)
        kind = "file" if one.training_rows < len(one.frame) else "training"
        recording_id = draft.add_recording(plant.id, one.name, plant.tag_ids, block, kind=kind)
        if one.training_rows:
            taught[recording_id] = block.between(-np.inf, one.frame.index[one.training_rows - 1].timestamp())

    result = {"plant_id": plant.id}
    with draft.conclude("open data set") as (db, entry):
        for state_name, state in data.states.items():
            add_class(db, plant.id, Description(state_name, state.kind, state.description))
        class_ids = {state.name: state.id for state in Catalogue(db, plant.id).classes}
        for recording_id, block in taught.items():
            truth = () if block.truth is None else block.truth
            add_spans(db, spans_of(recording_id, block.times, [class_ids.get(name) for name in truth]))
        jobs.retrain(db, task.workspace, task.job.actor, plant.id, "First model")
        entry.detail = f"{data.title}, {len(runs)} runs. {data.credit}"
        fetch(db, Job, task.job.id).result = result  # whoever sees the job done needs it at once
    return result


def _unzip(task: Task) -> PublicData:
    room = task.workspace.folder("uploads")
    with (
        given_file(task) as (file, name),
        opened_zip(file, name, room, MOST_BYTES) as archive,
        TemporaryDirectory(dir=room) as folder,
    ):
        members = [
            member
            for member in archive.namelist()
            if Path(member).suffix in (".csv", ".dat") and not Path(member).name.startswith(".")
        ]
        if len(members) > MOST_FILES:
            raise InputError(f"{name} holds {len(members):,} data files; the limit is {MOST_FILES:,}.")
        archive.extractall(folder, members)  # which keeps every member inside the folder
        try:
            return read_public(task.params["dataset"], folder)
        except InputError as error:
            raise InputError(str(error).replace(folder, name)) from error
