"""Hands queued jobs to worker processes, and clears up after cancelled and interrupted ones."""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from sqlalchemy import select

from plantwatch.core.service.jobs.jobs import UNFINISHED, mark_running
from plantwatch.core.service.workspace import DATABASE_URL_VARIABLE, Workspace
from plantwatch.core.store.schema import Job

log = logging.getLogger(__name__)

MOST_WORKERS = 3
NICENESS = 10
MOST_INTERRUPTIONS = 3
"""A job that takes its worker down this often, as by running out of memory, has failed."""
STARTING_S = 10
"""While the server and the first browser need the cores, plants take turns and no worker is kept warm."""


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self.job_id: int | None = None
        # -P keeps the working folder off the import path. Arguments are public, so the URL is not one.
        self._process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "plantwatch.core.service.jobs.worker",
                workspace.path,
                str(os.getpid()),
            ],
            env=os.environ | {DATABASE_URL_VARIABLE: workspace.database_url or ""},
            stdin=subprocess.PIPE,
            bufsize=0,
        )
        # Before it imports anything, and never above a server that runs at low priority itself.
        with suppress(psutil.Error):
            low = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(psutil.Process().nice(), NICENESS))
            psutil.Process(self._process.pid).nice(low)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def take(self, job_id: int) -> None:
        self.job_id = job_id
        if self._process.stdin:
            with suppress(OSError):  # it has just died, which the next round sees
                self._process.stdin.write(b"%d\n" % job_id)

    def kill(self) -> None:
        with suppress(psutil.Error):
            for child in psutil.Process(self._process.pid).children(recursive=True) if self.alive else ():
                child.kill()
        self._process.kill()
        self._process.communicate()


class Workers:
    """Jobs of one kind on one plant run in turn, others side by side. One worker is kept warm."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._workers: list[Worker] = []
        self._started_at = time.monotonic()

    def dispatch(self) -> None:
        """One round. The service calls it several times a second."""
        unfinished = select(Job.id, Job.plant_id, Job.kind, Job.within_id).where(Job.state.in_(UNFINISHED))
        with self._workspace.store.read() as db:
            jobs = {job.id: job for job in db.execute(unfinished.order_by(Job.id))}
        for worker in list(self._workers):
            self._look_after(worker, worker.job_id in jobs)
        taken = {worker.job_id for worker in self._workers}
        lanes = {
            (job.plant_id, job.kind) for job in jobs.values() if job.id in taken or job.within_id in jobs
        }
        is_starting = time.monotonic() - self._started_at < STARTING_S
        first_plant = min((job.plant_id for job in jobs.values() if job.plant_id), default=None)
        for job in jobs.values():
            has_its_turn = not is_starting or job.plant_id in (None, first_plant)
            if has_its_turn and (job.plant_id, job.kind) not in lanes and self._start(job.id):
                lanes.add((job.plant_id, job.kind))
        idle = [worker for worker in self._workers if worker.job_id is None]
        if not self._workers and not is_starting:
            self._workers.append(Worker(self._workspace))
        elif len(idle) > 1 and not jobs:
            self._dismiss(idle[-1])

    def close(self) -> None:
        """Jobs that were running stay so in the database, and run again at the next start."""
        for worker in list(self._workers):
            self._dismiss(worker)

    def _look_after(self, worker: Worker, busy: bool) -> None:
        if not worker.alive:
            if busy:
                self._count_interruption(worker.job_id)
            self._dismiss(worker)
        elif worker.job_id is not None and not busy:
            with self._workspace.store.read() as db:
                state = db.scalar(select(Job.state).where(Job.id == worker.job_id))
            worker.job_id = None
            if state in ("cancelled", None):
                self._dismiss(worker)

    def _start(self, job_id: int) -> bool:
        worker = next((worker for worker in self._workers if worker.job_id is None), None)
        if worker is None and len(self._workers) >= MOST_WORKERS:
            return False
        if not mark_running(self._workspace, job_id):
            return False
        if worker is None:
            self._workers.append(worker := Worker(self._workspace))
        worker.take(job_id)
        return True

    def _count_interruption(self, job_id: int | None) -> None:
        log.warning("The worker stopped during job %s", job_id)
        with self._workspace.store.write() as db:
            job = db.get(Job, job_id, with_for_update=True)
            if job and job.state in UNFINISHED:
                job.interruptions += 1
                if job.interruptions >= MOST_INTERRUPTIONS:
                    job.state, job.finished_at = "failed", self._workspace.clock()
                    job.error = "Its worker process was stopped three times. Is the machine out of memory?"

    def _dismiss(self, worker: Worker) -> None:
        worker.kill()
        self._workers.remove(worker)
