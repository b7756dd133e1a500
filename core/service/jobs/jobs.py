"""The queue of background jobs. It lives in the database, so that it survives a restart."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, defer

from plantwatch.core.errors import InputError
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job

UNFINISHED = ("queued", "running")
LOOKING = ("similar", "novelty")
"""Kinds that concern only the page that asked for them."""
ANSWERS_KEPT_S = 86400


@dataclass(frozen=True)
class JobStatus:
    id: int
    plant_id: int | None
    kind: str
    title: str
    state: str
    done: float
    """From 0 to 1."""
    step: str
    error: str | None
    submitted_at: float


def enqueue(
    db: Session, workspace: Workspace, actor: str, kind: str, title: str, plant_id: int | None, **params: Any
) -> Job:
    """Queue a job of one of `kinds.KINDS` within a change. A twin that is still waiting is used instead."""
    waiting = db.scalars(select(Job).where(Job.state == "queued", Job.kind == kind, Job.plant_id == plant_id))
    job = next((job for job in waiting if job.params == params), None)
    job = job or Job(plant_id=plant_id, kind=kind, params=params, submitted_at=workspace.clock())
    job.actor, job.title = actor, title
    db.add(job)
    db.flush()
    return job


def submit(
    workspace: Workspace, actor: str, kind: str, title: str, plant_id: int | None, **params: Any
) -> int:
    """Queue a job as a change of its own, and give its id."""
    with workspace.store.change(actor, "start job", plant_id) as (db, entry):
        entry.detail = f"{kind}: {title}"
        return enqueue(db, workspace, actor, kind, title, plant_id, **params).id


def ask(
    db: Session, workspace: Workspace, actor: str, kind: str, title: str, plant_id: int, **params: Any
) -> Job:
    """A job that only works something out, so it needs no audit entry. A twin's answer is used again."""
    own = Job.kind == kind, Job.plant_id == plant_id
    db.execute(delete(Job).where(*own, Job.submitted_at < workspace.clock() - ANSWERS_KEPT_S))
    usable = db.scalars(
        select(Job).options(defer(Job.result)).where(*own, Job.state.in_((*UNFINISHED, "done")))
    )
    twin = next((job for job in usable.all() if job.params == params), None)
    return twin or enqueue(db, workspace, actor, kind, title, plant_id, **params)


def retrain(
    db: Session, workspace: Workspace, actor: str, plant_id: int, reason: str, *, is_undo: bool = False
) -> Job:
    return enqueue(db, workspace, actor, "train", reason, plant_id, **({"undo": True} if is_undo else {}))


def adopt(workspace: Workspace, within_id: int, plant_id: int, kind: str) -> int | None:
    """Take a plant's latest unfinished job of a kind away from the workers, for another job to do.

    Earlier trainings are cancelled, since they must not end after it.
    """
    own = select(Job).where(Job.plant_id == plant_id, Job.kind == kind, Job.state.in_(UNFINISHED))
    with workspace.store.write() as db:
        if not (found := db.scalars(own.order_by(Job.id).with_for_update()).all()):
            return None
        for job in found[:-1] if kind == "train" else ():
            job.state, job.finished_at = "cancelled", workspace.clock()
        found[-1].state, found[-1].within_id = "running", within_id
        return found[-1].id


def mark_running(workspace: Workspace, job_id: int) -> bool:
    """False if the job has ended meanwhile, as by a cancel."""
    unfinished = update(Job).where(Job.id == job_id, Job.state.in_(UNFINISHED))
    with workspace.store.write() as db:
        return db.connection().execute(unfinished.values(state="running")).rowcount > 0


def cancel(workspace: Workspace, actor: str, job_id: int) -> None:
    plant_id = workspace.store.get(Job, job_id).plant_id
    with workspace.store.change(actor, "cancel job", plant_id) as (db, entry):
        job = fetch(db, Job, job_id)
        db.refresh(job, with_for_update=True)
        if job.state not in UNFINISHED:
            raise InputError("That job has already ended.")
        job.state, job.finished_at = "cancelled", workspace.clock()
        entry.detail = f"{job.kind}: {job.title}"


def status(workspace: Workspace, job_id: int) -> JobStatus:
    return _status(workspace, workspace.store.get(Job, job_id))


def recent(
    workspace: Workspace, plant_id: int | None, kinds: tuple[str, ...] = (), limit: int = 10
) -> list[JobStatus]:
    """A plant's jobs, or those of no plant, newest first."""
    query = select(Job).options(defer(Job.result)).where(Job.plant_id == plant_id)
    query = query.where(Job.kind.in_(kinds) if kinds else Job.kind.not_in(LOOKING))
    with workspace.store.read() as db:
        return [_status(workspace, job) for job in db.scalars(query.order_by(Job.id.desc()).limit(limit))]


def progress_key(job_id: int) -> str:
    return f"progress of job {job_id}"


def _status(workspace: Workspace, job: Job) -> JobStatus:
    done, step = float(job.state == "done"), ""
    if job.state == "running":
        done, step = workspace.cache.get(progress_key(job.id)) or (0.0, "Starting")
    return JobStatus(
        job.id, job.plant_id, job.kind, job.title, job.state, done, step, job.error, job.submitted_at
    )
