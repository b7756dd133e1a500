"""Asking a plant's historian for its past, as a recording to train and backtest on."""

from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.live import has_history
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant, Recording
from plantwatch.core.tables.limits import MAX_CELLS, MAX_ROWS

KIND = "import_history"
USUAL_DAYS, MOST_DAYS = 90, 3650


def fetch_history(workspace: Workspace, actor: str, plant_id: int, days: float = USUAL_DAYS) -> int:
    """Queue a job that stores the last so many days as a recording, and give its id."""
    with workspace.store.change(actor, "fetch history", plant_id) as (db, entry):
        job_id = queue_history(db, workspace, actor, fetch(db, Plant, plant_id), days)
        entry.detail = f"{days:g} days"
        return job_id


def queue_history(db: Session, workspace: Workspace, actor: str, plant: Plant, days: float) -> int:
    if not has_history(plant.source):
        raise InputError(f"{plant.name} is not connected to a historian.")
    if not (isinstance(days, int | float) and 0 < days <= MOST_DAYS):
        raise InputError(f"The days of history must be above 0 and at most {MOST_DAYS:,}.")
    if days > (most := most_days(plant)):
        raise InputError(
            f"A recording holds at most {most:,} days of {len(plant.tags):,} tags at {plant.period_s:g} s. "
            "Ask for fewer days."
        )
    end = workspace.clock()
    span = {"start": end - days * 86_400, "end": end}
    return jobs.enqueue(db, workspace, actor, KIND, f"The last {days:g} days", plant.id, **span).id


def latest(workspace: Workspace, plant_id: int) -> tuple[jobs.JobStatus | None, int | None, str]:
    """The plant's latest fetch, the id of its recording while that is there, and what it has left out."""
    for job in jobs.recent(workspace, plant_id, (KIND,), limit=1):
        with workspace.store.read() as db:
            result = fetch(db, Job, job.id).result or {}
            recording_id = result.get("recording_id")
            recording = db.get(Recording, recording_id) if recording_id else None
        return job, recording.id if recording and recording.ready else None, result.get("remark", "")
    return None, None, ""


def most_days(plant: Plant) -> float:
    days = min(MAX_ROWS, MAX_CELLS / len(plant.tags)) * plant.period_s / 86_400
    return int(days) or int(days * 1000) / 1000
