"""The service that benchmarks/crashes.py kills, with an expert and an operator inside it.

It watches two live pumps. One has long leaks, whose alarms the operator acknowledges. The other has short
dips, which the expert names, so that a retraining is mostly under way. Only the source is a stand-in.
"""

import json
import multiprocessing
import os
import sys
import time
from contextlib import suppress
from functools import partial
from threading import Thread
from unittest.mock import patch

import numpy as np
import psutil
from sqlalchemy import select

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block, TagInfo
from plantwatch.core.service.jobs import worker, workers
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.plants.plants import add_plant, add_recording
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.base import Link
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Event, Job

LEAKING, DIPPING = 1, 2
FAULTS = {LEAKING: (2000, range(200, 1400)), DIPPING: (300, range(200, 280))}
"""The rows of a plant's cycle, and those of them in which its flow is low."""
OPEN_SOURCE = "plantwatch.core.service.live.monitoring.open_source"
START, TRAINING_ROWS, ROWS_PER_S = 1_700_000_000.0, 600, 200


def pump(first, after):
    random = np.random.default_rng(abs(first))
    load, noise = random.normal(size=(after - first, 1)), random.normal(size=(after - first, 3))
    values = [30, 2, 5] + load * [1, 0.1, 0.2] + noise * [0.3, 0.03, 0.05]
    return Block(START + np.arange(first, after), values)


def add_pumps(workspace):
    for plant_id in FAULTS:
        with workspace.store.change("test", "add plant") as (db, _):
            plant = add_plant(db, f"Pump {plant_id}", [*map(TagInfo, ("flow", "head", "current"))], 1, "UTC")
            plant.source = {"kind": "mqtt", "plant_id": plant_id}
            history = add_recording(db, plant_id, "History", "file")
            samples.append(db, history.id, plant.tag_ids, pump(-TRAINING_ROWS, 0))
        normal = catalogue(workspace, plant_id).built_in("normal")
        review.label_range(workspace, "test", plant_id, history.id, 0, START, normal.id)
        with workspace.store.read() as db:
            job_id = db.scalar(select(Job.id).where(Job.state == "queued"))
        assert worker.run_job(workspace, job_id).error is None


class Source:
    link = Link()

    def __init__(self, report, first_row, settings, *_):
        self.report, self.plant_id = report, settings["plant_id"]
        self.row, self.read_at = first_row, time.time()
        self.slow_from = first_row + 2 * ROWS_PER_S

    def read(self, now):
        if self.row > self.slow_from and now - self.read_at < 1:  # a long life leaves the CPU to its training
            return Block.empty(3)
        due_s = min(max(now - self.read_at, 0), 0.25)  # on a busy machine the plant slows down too
        first, self.row, self.read_at = self.row, self.row + round(due_s * ROWS_PER_S), now
        block, (cycle, faulty) = pump(first, self.row), FAULTS[self.plant_id]
        block.values[np.isin(np.arange(first, self.row) % cycle, faulty), 0] -= 8
        if len(block):
            self.report(at=now, plant=self.plant_id, row=self.row - 1)
        return block

    def close(self):
        pass


class ForkedWorker(workers.Worker):
    """The real worker, without the seconds of imports in which most kills would otherwise find it."""

    def __init__(self, path):
        self.job_id, (lines, self._input) = None, os.pipe()
        self._process = multiprocessing.get_context("fork").Process(target=self._work, args=[path, lines])
        self._process.start()

    @staticmethod
    def _work(path, lines):
        sys.stdin = os.fdopen(lines)
        # At its usual low priority, a busy machine would stretch each training to minutes.
        with patch.object(psutil.Process, "nice", return_value=0):
            worker.main(path, str(os.getppid()))

    @property
    def alive(self):
        return self._process.is_alive()

    def take(self, job_id):
        self.job_id = job_id
        with suppress(OSError):
            os.write(self._input, b"%d\n" % job_id)

    def kill(self):
        self._process.kill()
        self._process.join()


def live(path, log, first_row, worker_count):
    """Writes what it has received and confirmed to `log`, a line of JSON at a time, until it is killed."""
    file = os.open(log, os.O_WRONLY | os.O_APPEND)

    def report(**facts):
        os.write(file, json.dumps(facts).encode() + b"\n")

    # Before there is a thread or a connection to copy.
    spares = [ForkedWorker(path) for _ in range(worker_count)]

    def start_worker(workspace, real=workers.Worker):
        started = spares.pop() if spares else real(workspace)
        report(worker=started._process.pid)
        return started

    with (
        patch.object(workers, "Worker", start_worker),
        patch(OPEN_SOURCE, partial(Source, report, first_row)),
        Service(Workspace(path), with_demos=False) as service,
    ):
        Thread(target=operate, args=[service.alarms, report], daemon=True).start()
        name_events(service.workspace, report)


def operate(alarms, report):
    while True:
        time.sleep(0.05)
        for alarm in alarms.board.live:
            if alarm.waiting:
                with suppress(InputError):  # it has been withdrawn meanwhile
                    alarms.acknowledge("operator", alarm.call)
                    report(acknowledged=alarm.call)


def name_events(workspace, report):
    unnamed = select(Event.id).where(Event.plant_id == DIPPING, Event.verdict_id.is_(None))
    while True:
        time.sleep(0.2)
        with workspace.store.read() as db:
            event_id = db.scalar(unnamed.order_by(Event.id.desc()).limit(1))
        if event_id:
            known = catalogue(workspace, DIPPING).named("Dip")
            answer = known.id if known else Description("Dip", "fault")
            report(verdict=review.give_verdict(workspace, "expert", DIPPING, [Pick(event_id)], answer))
