"""What the live model makes of a whole recording. novelty_job.py works it out, and the cache holds it."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from sqlalchemy import select

from plantwatch.core.detection.periods import LONGEST_GAP_ROWS, Period
from plantwatch.core.samples import Block, Floats
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.live.glance import Glance
from plantwatch.core.service.plants.gaps import with_gaps
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Job, Plant, Recording

KIND = "novelty"
UNASKED_VALUES = 30_000_000
"""Rows times tags. More takes long, so it is scored only on request."""
LAG = 0.005
LEAST_LAG_ROWS = 60
"""A growing recording is scored further when this share of it is new, and at least so many rows."""


@dataclass(frozen=True)
class NoveltyTrend:
    version: int
    """The model's."""
    points: Block
    """Two columns: the median and the peak of the rows that each point stands for."""
    events: list[tuple[float, float, int | None]]
    shifts: list[Period]
    """What this model would raise: a start, an end and a class. Empty where they were raised live."""


def basis(plant: Plant, recording: Recording) -> str:
    """All that the scores depend on. It is their key in the cache."""
    tuning = plant.k, plant.li, plant.false_events_per_week, plant.stopped_tag_id, plant.stopped_below
    return f"novelty of {recording.id} from {recording.start} by {plant.model_id} with {tuning}"


def scored_rows(workspace: Workspace, plant: Plant, recording: Recording) -> int:
    return workspace.cache.get(f"rows in {basis(plant, recording)}") or 0


def is_behind(workspace: Workspace, plant: Plant, recording: Recording) -> bool:
    scored = scored_rows(workspace, plant, recording)
    return not scored or recording.rows - scored >= max(LAG * scored, LEAST_LAG_ROWS)


def keep_up(
    workspace: Workspace, actor: str, plant: Plant, recording: Recording, *, asked: bool = False
) -> jobs.JobStatus | None:
    """Have what is missing scored, if that is quick or `asked` for. Gives a job under way, or failed."""
    key = basis(plant, recording)
    newest = select(Job).where(Job.kind == KIND, Job.plant_id == plant.id).order_by(Job.id.desc()).limit(20)
    with workspace.store.read() as db:
        job = next((job for job in db.scalars(newest).all() if job.params["basis"] == key), None)
    if job:
        failure_stands = job.state != "done" and not asked
        if job.state in jobs.UNFINISHED or failure_stands:
            return jobs.status(workspace, job.id)
    is_quick = (recording.rows - scored_rows(workspace, plant, recording)) * len(plant.tags) <= UNASKED_VALUES
    if plant.model_id is None or not is_behind(workspace, plant, recording) or not (asked or is_quick):
        return None
    # An earlier job's answer may have left the cache, so none is this one's twin.
    question = {"recording_id": recording.id, "basis": key, "turn": uuid4().hex}
    with workspace.store.write() as db:
        job_id = jobs.ask(db, workspace, actor, KIND, "Working out the novelty", plant.id, **question).id
    return jobs.status(workspace, job_id)


def trend(
    workspace: Workspace, plant: Plant, recording: Recording, start: float, end: float
) -> NoveltyTrend | None:
    """None until the recording has been scored with the live model."""
    kept: dict[str, Any] | None = workspace.cache.get(basis(plant, recording))
    if kept is None:
        workspace.cache.delete(f"rows in {basis(plant, recording)}")
        return None
    table = np.array(kept["points"], float).reshape(-1, 3)
    step_s = kept["stride"] * plant.period_s
    shown = table[(table[:, 0] > start - step_s) & (table[:, 0] <= end)]
    stride = len(shown) // recordings.BINS + 1
    shown = coarser(shown, stride)
    longest_step_s = max(3 * stride * step_s, LONGEST_GAP_ROWS * plant.period_s)
    return NoveltyTrend(
        kept["version"],
        with_gaps(Block(shown[:, 0], shown[:, 1:]), longest_step_s),
        [tuple(event) for event in kept["events"] if event[0] <= end and event[1] >= start],
        [Period(first, last, "shift") for first, last in kept["shifts"] if first <= end and last >= start],
    )


def last_glance(workspace: Workspace, plant: Plant) -> tuple[Glance, str] | None:
    """At the end of the recording that the live model scored last, with that recording's name."""
    kept = plant.model_id and workspace.cache.get(glance_key(plant))
    return (Glance(**kept[0]), kept[1]) if kept else None


def glance_key(plant: Plant) -> str:
    return f"glance by model {plant.model_id}"


def coarser(points: Floats, stride: int) -> Floats:
    """(points, 3) of time, median and peak, with one for every `stride`."""
    if stride == 1:
        return points
    groups = pd.DataFrame(points).groupby(np.arange(len(points)) // stride)
    return groups.agg({0: "first", 1: "median", 2: "max"}).to_numpy()
