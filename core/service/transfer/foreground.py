"""Seeing a job through from a command or from Python, whether or not a server runs on the workspace."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread
from typing import Any

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress, silent
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.worker import run_job
from plantwatch.core.service.transfer import imports
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Job

PAUSE_S = 0.1


def finish(workspace: Workspace, job_id: int, progress: Progress = silent) -> Any:
    """The job's result. A running server does the work; without one, this process does."""
    try:
        with _reporting(workspace, job_id, progress):
            while (job := workspace.store.get(Job, job_id)).state in jobs.UNFINISHED:
                _run_if_alone(workspace, job_id)
    except KeyboardInterrupt:
        with suppress(InputError):  # it has just ended
            jobs.cancel(workspace, workspace.store.get(Job, job_id).actor, job_id)
        imports.discard_abandoned(workspace)
        raise
    if job.state != "done":
        raise InputError(job.error or "The job was cancelled.")
    return job.result


def finish_training(workspace: Workspace, plant_id: int, progress: Progress = silent) -> None:
    """Wait for the trainings that a change to the plant has queued."""
    for job in reversed(jobs.recent(workspace, plant_id, ("train",))):
        if job.state in jobs.UNFINISHED:
            finish(workspace, job.id, progress)


def _run_if_alone(workspace: Workspace, job_id: int) -> None:
    with ExitStack() as held:
        try:
            held.enter_context(workspace.claim())
        except InputError:
            time.sleep(PAUSE_S)
            return
        if jobs.mark_running(workspace, job_id):
            run_job(workspace, job_id)
            imports.discard_abandoned(workspace)


@contextmanager
def _reporting(workspace: Workspace, job_id: int, progress: Progress) -> Iterator[None]:
    ended = Event()

    def report() -> None:
        with suppress(InputError):  # the job went with its plant
            while not ended.wait(PAUSE_S):
                status = jobs.status(workspace, job_id)
                progress(status.done, status.step)

    reporter = Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        ended.set()
        reporter.join()
