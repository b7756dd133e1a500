"""Maps what the live model would miss, on normal stretches of a recording."""

from copy import copy
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.core.detection.blind_spots import MOST_CANDIDATES, blind_spots, rows_needed
from plantwatch.core.detection.periods import continuous
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.backtests.backtests import Exam
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.models import models
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.states import NORMAL
from plantwatch.core.store import samples


def run(task: Task) -> dict[str, Any]:
    exam = Exam(task.workspace, task.plant_id, task.params["recording_id"])
    plant, basis = exam.plant, backtests.fingerprint(task.workspace, exam.plant)
    if plant.model_id is None:
        raise InputError("The plant has no model yet. Try again when it has been trained.")
    model = models.load(task.workspace, plant.model_id)
    monitor, assessor = copy(model.monitor), Assessor(plant, exam.catalogue, model)
    monitor.k, monitor.li = assessor.k or monitor.k, assessor.li or monitor.li
    monitor.false_events_per_week = plant.false_events_per_week
    blocks = _excerpts(task, exam, rows_needed(monitor))

    def attempt(with_seen: bool) -> dict[str, Any]:
        history = [frame for block in blocks for frame in _normal(exam, model, block, with_seen)]
        found = blind_spots(monitor, history, period_s=plant.period_s, progress=task.progress)
        return asdict(found) | {"on_training_time": with_seen}

    try:
        result = attempt(with_seen=False)
    except InputError:
        result = attempt(with_seen=True)
    return result | {"tag_ids": model.tag_ids, "model_id": model.id, "version": model.version, "basis": basis}


def _excerpts(task: Task, exam: Exam, rows: int) -> list[Block]:
    """A short recording whole, and of a long one some stretches spread over it."""
    starts, limit = [exam.start], None
    if exam.recording.rows > MOST_CANDIDATES * rows:
        starts, limit = np.linspace(exam.start, exam.end, MOST_CANDIDATES, endpoint=False).tolist(), rows
    with task.workspace.store.read() as db:
        blocks = [samples.read(db, exam.recording.id, exam.plant.tag_ids, at, limit=limit) for at in starts]
    return list({block.times[0]: block for block in blocks if len(block)}.values())


def _normal(exam: Exam, model: PlantModel, block: Block, with_seen: bool) -> list[pd.DataFrame]:
    truth, seen, stopped = exam.answers(block, model)
    usable = (pd.isna(truth) | (truth == NORMAL)) & ~stopped & (with_seen | ~seen)
    own = Block(block.times, samples.align(block.values, exam.plant.tag_ids, model.tag_ids))
    parts = continuous(block.times, exam.plant.period_s, usable)
    return [as_frame(own[rows], model.monitor.tags) for rows in parts if usable[rows.start]]
