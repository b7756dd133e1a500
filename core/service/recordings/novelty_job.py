"""Runs a recording through the live model for its novelty. One that grows is taken up where it was left."""

from base64 import b64decode, b64encode
from dataclasses import asdict
from math import inf, nextafter
from typing import Any

import numpy as np

from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.glance import glance
from plantwatch.core.service.live.scored_rows import ScoredRows
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings import novelty, recordings
from plantwatch.core.store.samples import CHUNK_ROWS
from plantwatch.core.store.schema import Plant

MOST_POINTS = 60_000
"""Of a longer recording, a point stands for several rows."""
BLOCK_VALUES = 100_000
"""Each block costs a query and a report of progress, which add up for a plant of few tags."""


def run(task: Task) -> None:
    workspace, plant = task.workspace, task.workspace.store.get(Plant, task.plant_id)
    recording = recordings.get(workspace, plant.id, task.params["recording_id"])
    if plant.model_id is None or (key := novelty.basis(plant, recording)) != task.params["basis"]:
        return  # it has been overtaken
    model = models.load(workspace, plant.model_id)
    assessor = Assessor(plant, catalogue(workspace, plant.id), model)
    fresh = {"points": [], "stride": 1, "rows": 0, "until": -inf, "checkpoint": ""}
    kept: dict[str, Any] = (recording.monitored and workspace.cache.get(key)) or fresh
    if kept["checkpoint"]:
        assessor.restore(b64decode(kept["checkpoint"]))
    stride = 2 ** (recording.rows // MOST_POINTS).bit_length()
    points = [novelty.coarser(np.reshape(kept["points"], (-1, 3)), max(stride // kept["stride"], 1))]
    rest = TimeRange(recording.id, nextafter(kept["until"], inf), recordings.extent(recording)[1])
    block_rows = CHUNK_ROWS * max(BLOCK_VALUES // (CHUNK_ROWS * len(plant.tags)), 1)
    latest: list[ScoredRows] = []
    for block in recordings.blocks(workspace, plant.tag_ids, rest, block_rows):
        task.progress(kept["rows"] / recording.rows, recording.name)
        latest = [*latest[-1:], assessor.push(block)]
        scores = np.round(latest[-1].novelty.astype(float), 3)
        points.append(novelty.coarser(np.column_stack([block.times, scores, scores]), stride))
        kept |= {"rows": kept["rows"] + len(block), "until": float(block.times[-1])}
    kept |= {"points": np.vstack(points).ravel().tolist(), "stride": stride, "version": model.version}
    if recording.monitored:
        kept |= {"events": [], "shifts": [], "checkpoint": b64encode(assessor.checkpoint() or b"").decode()}
    else:
        seen = glance(plant, model, ScoredRows.join(latest), next(iter(assessor.open), None))
        workspace.cache.set(novelty.glance_key(plant), [asdict(seen), recording.name])
        assessor.finish()
        kept["events"] = [[each.start, each.end, each.class_id] for each in assessor.take_detections()]
        kept["shifts"] = [[each.start, each.end] for each in assessor.take_shifts()]
    workspace.cache.set(key, kept)
    workspace.cache.set(f"rows in {key}", recording.rows)
