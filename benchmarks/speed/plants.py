"""Data and plants for the parts to work on."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.speed.measuring import ACTOR
from plantwatch.core.samples import Block, Floats, TagInfo
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.plants import add_plant, add_recording
from plantwatch.core.service.review import review
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant, Recording
from tests.support.plants import run_jobs

LOADS = 5
PLANT_TAGS = ["FIC1.PV", "FIC1.OP", "LIC2.PV", "LIC2.OP", *(f"TI{number}" for number in range(16))]
PLANT_ROWS, FAULT_EVERY = 30_000, 1_000


def related_tags(rows: int, tags: int, seed: int = 0) -> Floats:
    """(rows, tags) of a plant whose tags follow a few slow loads, with noise. The seed picks only the run."""
    plant, run = np.random.default_rng(tags), np.random.default_rng([seed, tags])
    loads = lfilter([0.4], [1, -0.9], run.normal(size=(rows, LOADS)), axis=0)
    values = run.normal(plant.uniform(10, 1000, tags), 0.5, size=(rows, tags))
    values += loads @ plant.normal(size=(LOADS, tags))
    return values


def troubled_plant(rows: int) -> pd.DataFrame:
    """Rounded as a historian does, a row a minute. In its second half three faults take turns."""
    values = related_tags(rows, len(PLANT_TAGS))
    for number, first in enumerate(range(rows // 2 + 100, rows - 100, FAULT_EVERY)):
        values[first : first + 60, [5 + number % 3, 10 + number % 3]] += 8
    times = pd.date_range("2026-01-01", periods=rows, freq="min", name="time")
    return pd.DataFrame(values.round(2), times, PLANT_TAGS)


def add_recorded(
    workspace: Workspace, name: str, block: Block, period_s: float, kind: str
) -> tuple[Plant, Recording]:
    tags = [TagInfo(f"TAG{number:03}.PV") for number in range(block.values.shape[1])]
    with workspace.store.change(ACTOR, "add plant") as (db, _):
        plant = add_plant(db, name, tags, period_s, "UTC")
        recording = add_recording(db, plant.id, "History", kind)
        samples.append(db, recording.id, plant.tag_ids, block)
    return plant, recording


def call_normal(workspace: Workspace, plant_id: int, recording_id: int, start: float, end: float) -> None:
    """Label a range, which queues a training."""
    normal = catalogue(workspace, plant_id).built_in("normal")
    review.label_range(workspace, ACTOR, plant_id, recording_id, float(start), float(end), normal.id)


def finish_jobs(workspace: Workspace) -> None:
    if errors := [job.error for job in run_jobs(workspace) if job.error]:
        raise RuntimeError(errors)
