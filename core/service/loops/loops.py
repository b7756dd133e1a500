"""Changes to a plant's control loops, and their assessments."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import select

from plantwatch.core.errors import InputError
from plantwatch.core.loops.assessment import PLOT_ROWS, assess_loop
from plantwatch.core.samples import Block
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.described_loops import Loop, described
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant, Recording

MOST_ROWS = 1_000_000
"""Of a longer recording, the latest are assessed."""


def add(workspace: Workspace, actor: str, plant_id: int, loop: Loop) -> None:
    """A loop with no name takes that of its measurement."""
    with workspace.store.change(actor, "add loop", plant_id) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        names = {tag.id: tag.name for tag in plant.tags}
        if not names.keys() >= set(loop.tag_ids):
            raise InputError("Choose the loop's measurement and its output.")
        if len(set(loop.tag_ids)) < len(loop.tag_ids):
            raise InputError("The measurement, the output and the set point must be different tags.")
        entry.detail = name = clean_name(loop.name.strip() or names[loop.pv][:80], "loop")
        if any(other.name == name for other in described(plant)):
            raise InputError(f'There is already a loop "{name}".')
        plant.loops = [*map(vars, described(plant)), vars(loop) | {"name": name}]


def remove(workspace: Workspace, actor: str, plant_id: int, name: str) -> None:
    with workspace.store.change(actor, "remove loop", plant_id) as (db, entry):
        plant, entry.detail = fetch(db, Plant, plant_id), name
        plant.loops = [vars(loop) for loop in described(plant) if loop.name != name]


def start(workspace: Workspace, actor: str, plant_id: int, recording_id: int, last_s: float | None) -> int:
    """Queue an assessment of all loops, on a recording or on its last so many seconds."""
    plant = workspace.store.get(Plant, plant_id)
    if not described(plant):
        raise InputError("Add a loop first.")
    first, end = recordings.extent(recordings.get(workspace, plant_id, recording_id))
    first = max(first, end - min(last_s or float("inf"), MOST_ROWS * plant.period_s))
    title = "Assessing the loops"
    return jobs.submit(
        workspace, actor, "loops", title, plant_id, recording_id=recording_id, start=first, end=end
    )


@dataclass(frozen=True)
class Ranked:
    """A loop's assessment, as its job stored it."""

    place: int
    """In the job's result."""
    loop: Loop
    verdict: str
    why: str
    shown: list[float]
    """The first and last time of the stretch that shows the verdict."""
    remarks: list[str] = field(default_factory=list)
    advice: str = ""
    indices: dict[str, float] = field(default_factory=dict)
    stuck: list[float] | None = None


@dataclass(frozen=True)
class Ranking:
    recording: Recording
    start: float
    end: float
    loops: list[Ranked]
    """Worst first."""


def assess(workspace: Workspace, loop: Loop, recording_id: int, start: float, end: float) -> dict[str, Any]:
    """An entry of a job's result."""
    block, signals = (
        _running(workspace, loop, recording_id, start, end),
        ["pv", "op", "sp"][: len(loop.tag_ids)],
    )
    found = assess_loop(as_frame(block, signals), *signals)
    rows, stuck = found.plot["row"], found.plot.get("stuck")
    return {
        "loop": vars(loop),
        "verdict": found.verdict,
        "severity": found.severity,
        "why": found.evidence[0],
        "remarks": found.evidence[1:],
        "advice": found.advice,
        "indices": found.indices,
        "shown": block.times[[int(rows[0]), int(rows[-1])]].tolist() if rows else [start, end],
        "stuck": stuck and block.times[np.array(stuck, int)].tolist(),
    }


def latest(workspace: Workspace, plant_id: int) -> Ranking | None:
    """The last assessment that was finished, as far as its recording and its loops still exist."""
    done = select(Job).where(Job.plant_id == plant_id, Job.kind == "loops", Job.state == "done")
    with workspace.store.read() as db:
        job = db.scalar(done.where(Job.result.is_not(None)).order_by(Job.id.desc()).limit(1))
        recording = db.get(Recording, job.params["recording_id"]) if job else None
        present = described(fetch(db, Plant, plant_id))
    if job is None or recording is None or not recording.ready:
        return None
    span, ranked = [job.params["start"], job.params["end"]], []
    for place, entry in enumerate(job.result):
        if (loop := Loop(**entry["loop"])) in present:
            stored = {name: value for name, value in entry.items() if name not in ("loop", "severity")}
            stored.setdefault("shown", span)  # release 0.1.0 kept no evidence
            ranked.append(Ranked(place, loop, **stored))
    return Ranking(recording, span[0], span[1], ranked) if ranked else None


def shown_rows(workspace: Workspace, recording: Recording, ranked: Ranked) -> Block:
    """The loop's signals over the stretch that shows its verdict, thinned for a plot."""
    block = _running(workspace, ranked.loop, recording.id, *ranked.shown)
    return block[:: len(block) // PLOT_ROWS + 1]


def _running(workspace: Workspace, loop: Loop, recording_id: int, start: float, end: float) -> Block:
    """The loop's signals, missing in the plant's downtime."""
    with workspace.store.read() as db:
        plant = fetch(db, Plant, fetch(db, Recording, recording_id).plant_id)
        block = samples.read(db, recording_id, loop.tag_ids, start, end)
        if plant.stopped_below is not None and plant.stopped_tag_id in plant.tag_ids:
            shown = samples.read(db, recording_id, [plant.stopped_tag_id], start, end).values[: len(block), 0]
            block.values[shown < plant.stopped_below] = np.nan
    return block
