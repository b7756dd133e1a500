"""Runs jobs. As a program, this is the worker process: it takes a job's id from each line of its input."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pkgutil import resolve_name
from typing import Any

import psutil
from sqlalchemy import update
from sqlalchemy.orm import Session
from threadpoolctl import threadpool_limits

from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs.jobs import UNFINISHED, progress_key
from plantwatch.core.service.jobs.kinds import KINDS
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import AuditEntry, Job

log = logging.getLogger("plantwatch.worker")


class Task:
    """What a job's function gets. The function returns the job's result, as JSON."""

    def __init__(self, workspace: Workspace, job: Job) -> None:
        self.workspace, self.job, self.params = workspace, job, job.params
        self._reported = -1.0

    @property
    def plant_id(self) -> int:
        if self.job.plant_id is None:
            raise InputError(f"A {self.job.kind} job needs a plant.")
        return self.job.plant_id

    def progress(self, done: float, step: str) -> None:
        if time.monotonic() - self._reported > 0.1:
            self._reported = time.monotonic()
            with suppress(Exception):  # progress may be lost, as on a full disk; the job may not
                self.workspace.cache.set(progress_key(self.job.id), (float(done), step), expire=86400)

    def require_unfinished(self) -> None:
        """For a job that makes several changes, before each."""
        if self.workspace.store.get(Job, self.job.id).state not in UNFINISHED:
            raise InputError("The job was cancelled.")

    @contextmanager
    def conclude(self, action: str, *, shares: bool = False) -> Iterator[tuple[Session, AuditEntry]]:
        """The job's last change. It ends the job too, so that it happens once, and never after a cancel."""
        with self.workspace.store.change(self.job.actor, action, self.job.plant_id, shares=shares) as (
            db,
            entry,
        ):
            if not self.end(db, "done"):
                raise InputError("The job was cancelled.")
            yield db, entry

    def end(self, db: Session, state: str, error: str | None = None) -> bool:
        """False if it had ended already."""
        unfinished = update(Job).where(Job.id == self.job.id, Job.state.in_(UNFINISHED))
        ending = unfinished.values(state=state, error=error, finished_at=self.workspace.clock())
        return db.connection().execute(ending).rowcount > 0


def run_job(workspace: Workspace, job_id: int, rest: Callable[[Task], Any] | None = None) -> Job:
    """Run a job in this process, and give it back ended. A failure is in its `error`.

    `rest` stands in for its function, where part of the work has been done elsewhere.
    """
    task = Task(workspace, workspace.store.get(Job, job_id))
    result: Any = None
    error = None
    try:
        result = (rest or resolve_name(KINDS[task.job.kind]))(task)
    except (InputError, OSError) as cause:
        error = str(cause)
    except Exception as cause:
        log.exception("Job %d (%s) failed", job_id, task.job.kind)
        error = f"It failed unexpectedly ({type(cause).__name__}). The log has the details."
    with workspace.store.write() as db:
        task.end(db, "failed" if error else "done", error)
        if not error:
            db.execute(update(Job).where(Job.id == job_id, Job.state == "done").values(result=result))
    return workspace.store.get(Job, job_id)


def _leave_with(server: psutil.Process) -> None:
    with suppress(psutil.Error):
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(1)


def main(path: str, server_pid: str) -> None:
    threading.Thread(target=_leave_with, args=[psutil.Process(int(server_pid))], daemon=True).start()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    workspace = Workspace(path)
    for name in (KINDS["train"], "sklearn.metrics"):  # while nobody is waiting for them
        resolve_name(name)
    threadpool_limits(1)
    for line in sys.stdin:
        with suppress(InputError):  # the job went with its plant
            run_job(workspace, int(line))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
