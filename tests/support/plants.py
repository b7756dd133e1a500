"""A service run by hand: no threads, no worker processes, and a clock that moves only when told."""

import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from glob import glob
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
import pytest
from sqlalchemy import create_engine, select

from plantwatch.core.samples import Block, TagInfo
from plantwatch.core.service.jobs.worker import run_job
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.plants import add_plant, add_recording
from plantwatch.core.service.review import review
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Event, Job

START = 1_800_000_000.0


class Clock:
    def __init__(self, now=START):
        self.now = now

    def __call__(self):
        return self.now


@contextmanager
def by_hand(workspace):
    with closing(Service(workspace, with_demos=False)) as service:
        service.monitoring.refresh()
        yield service


def run_jobs(workspace):
    """Runs the queue to its end in this process, and gives the ended jobs."""
    ended = []
    while True:
        with workspace.store.read() as db:
            job_id = db.scalar(select(Job.id).where(Job.state == "queued").order_by(Job.id))
        if job_id is None:
            return ended
        ended.append(run_job(workspace, job_id))


def advance(service, stream, rows):
    """Scores and stores the next rows of a simulation or a replay."""
    service.monitoring.refresh()
    for first in range(0, rows, 500):
        stream.skip(min(500, rows - first))
        service.monitoring.tick()
        service.monitoring.save()


def add_two_tanks(workspace):
    """The demo plant with its first model. Gives its id."""
    with workspace.store.change("test", "add plant") as (db, _):
        plant_id = demos.add_demo(db, workspace, "test", "two-tank").id
    assert [job.error for job in run_jobs(workspace)] == [None, None]
    return plant_id


def pump_rows(rows, faults=(), seed=0):
    """Three related tags at 1 Hz. In each (first, after) of `faults` the flow drops."""
    random = np.random.default_rng(seed)
    load = random.normal(size=(rows, 1))
    values = [30, 2, 5] + load * [1, 0.1, 0.2] + random.normal(size=(rows, 3)) * [0.3, 0.03, 0.05]
    for first, after in faults:
        values[first:after, 0] -= 8
    return Block(START + np.arange(rows), values)


def add_pump(workspace, block, name="Pump", kind="file", normal_rows=0):
    """A plant with one recording, trained on its first `normal_rows`. Gives both ids."""
    tags = [TagInfo("flow", "L/min"), TagInfo("pressure", "bar"), TagInfo("current", "A")]
    with workspace.store.change("test", "add plant") as (db, _):
        plant = add_plant(db, name, tags, 1.0, "UTC")
        recording = add_recording(db, plant.id, "Export", kind)
        samples.append(db, recording.id, plant.tag_ids, block)
    if normal_rows:
        normal, last = catalogue(workspace, plant.id).built_in("normal"), block.times[normal_rows - 1]
        review.label_range(workspace, "test", plant.id, recording.id, START, float(last), normal.id)
        assert [job.error for job in run_jobs(workspace)] == [None]
    return plant.id, recording.id


def events_of(workspace, plant_id):
    with workspace.store.read() as db:
        return list(db.scalars(select(Event).where(Event.plant_id == plant_id).order_by(Event.id)))


@pytest.fixture
def workspace(migrated, tmp_path):
    with Workspace(shutil.copytree(migrated, tmp_path / "workspace"), Clock()) as opened:
        yield opened


@pytest.fixture(params=["sqlite", "postgresql"])
def any_workspace(request, tmp_path):
    """A workspace on each of the two databases."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    with Workspace(tmp_path / "workspace", Clock(), url) as opened:
        yield opened


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    name = f"test_{uuid4().hex}"
    engine = create_engine(f"{postgres}/postgres", isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    engine.dispose()
    return f"{postgres}/{name}"


@pytest.fixture(scope="session")
def postgres():
    from support.broker import free_port

    with postgres_server(free_port()) as url:
        yield url


@contextmanager
def postgres_server(port):
    """A PostgreSQL server of the tests' own, on loopback."""
    pytest.importorskip("psycopg")
    folders = [*sorted(glob("/usr/lib/postgresql/*/bin")), os.environ["PATH"]]  # noqa: PTH207
    control = shutil.which("pg_ctl", path=os.pathsep.join(folders)) or pytest.skip(
        "PostgreSQL is not installed"
    )
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # as whom it refuses to run
    with TemporaryDirectory() as folder:

        def pg_ctl(*arguments):
            user = "postgres" if as_root else None
            command = [control, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if as_root:
            shutil.chown(folder, "postgres")
        pg_ctl("init", "-o", "-U postgres -A trust -E UTF8 --no-sync")
        pg_ctl("start", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql+psycopg://postgres@127.0.0.1:{port}"
        finally:
            pg_ctl("stop", "-m", "immediate")
