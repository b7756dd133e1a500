import time

import psutil
import pytest

from plantwatch import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.workers import NICENESS, STARTING_S, Workers
from plantwatch.core.service.models import models
from plantwatch.core.store.schema import Plant
from support.broker import wait_for
from support.plants import add_pump, pump_rows, run_jobs


@pytest.fixture
def workers(workspace):
    pool = Workers(workspace)
    yield pool
    pool.close()
    assert not worker_processes(workspace)


def worker_processes(workspace):
    living = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in living if str(workspace.path) in child.cmdline()]


def test_a_job_outlives_its_worker_and_a_cancelled_one_changes_nothing(workspace, workers):
    plant_id, _ = add_pump(workspace, pump_rows(600), normal_rows=600)
    cancelled = models.retrain(workspace, "test", plant_id)
    workers.dispatch()
    jobs.cancel(workspace, "test", cancelled)
    killed = models.retrain(workspace, "test", plant_id)
    workers.dispatch()
    wait_for(lambda: worker_processes(workspace))
    for process in worker_processes(workspace):
        process.kill()
    wait_for(lambda: workers.dispatch() or jobs.status(workspace, killed).state == "done")
    assert jobs.status(workspace, cancelled).state == "cancelled"
    assert [stored.version for stored in models.versions(workspace, plant_id)] == [2, 1]
    assert workspace.store.get(Plant, plant_id).model_id == 2
    with pytest.raises(InputError, match="already ended"):
        jobs.cancel(workspace, "test", killed)


def test_a_worker_without_a_job_starts_late_and_at_low_priority(workspace, workers, monkeypatch):
    workers.dispatch()
    assert not worker_processes(workspace)
    later = time.monotonic() + STARTING_S
    with monkeypatch.context() as patched:
        patched.setattr(time, "monotonic", lambda: later)
        workers.dispatch()
    wait_for(lambda: worker_processes(workspace))
    assert worker_processes(workspace)[0].nice() >= NICENESS


def test_plants_take_turns_only_while_the_server_starts(workspace, workers, monkeypatch):
    plant_ids = [add_pump(workspace, pump_rows(10), name)[0] for name in "AB"]
    _, second = (models.retrain(workspace, "test", plant_id) for plant_id in plant_ids)
    workers.dispatch()
    assert [jobs.recent(workspace, plant_id)[0].state for plant_id in plant_ids] == ["running", "queued"]
    later = time.monotonic() + STARTING_S
    with monkeypatch.context() as patched:
        patched.setattr(time, "monotonic", lambda: later)
        workers.dispatch()
    assert jobs.status(workspace, second).state == "running"


def test_waiting_twins_are_one_job_and_a_failure_says_why(any_workspace):
    plant_id, _ = add_pump(any_workspace, pump_rows(600))
    assert models.retrain(any_workspace, "a", plant_id) == models.retrain(any_workspace, "b", plant_id)
    (job,) = run_jobs(any_workspace)
    assert job.state == "failed" and "labelled as normal" in job.error
