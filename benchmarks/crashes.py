"""Kills the service and its workers without warning, and checks that nothing is lost.

    python -m benchmarks.crashes --kills 1000

The victim is the real service on two live plants at up to 200 rows a second. An expert inside it names events
and an operator acknowledges alarms, so that the kills fall into start-up, ingest, review and retraining.
"""

import json
import multiprocessing
import random
import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

import click
import psutil
from sqlalchemy import func, select, text

from benchmarks import crash_victim
from benchmarks.crash_victim import FAULTS, LEAKING, START
from plantwatch.core.service.alarms import journal
from plantwatch.core.service.alarms.event_conditions import identity
from plantwatch.core.service.jobs.jobs import UNFINISHED
from plantwatch.core.service.models import models
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.alarms import AlarmChange, AlarmState
from plantwatch.core.store.schema import AuditEntry, Event, Job, Label, Plant, Recording

PATIENCE_S = 300
KILLS_PER_WORKSPACE = 50
"""Training takes longer with every verdict, so a long run begins afresh this often."""
DOWNTIME_ROWS = 20
OLDEST_LOST = "oldest lost sample, s"


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.05)
    return found


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Site:
    """A workspace, and what its victims have confirmed or stored so far."""

    def __init__(self, workspace, dice, tally):
        self.workspace, self.dice, self.tally = workspace, dice, tally
        self.log, self.row = workspace.path / "reports", 0
        self.verdicts, self.acknowledged, self.events, self.journal = set(), set(), [], []
        self.cleared_ahead = set()

    def jobs_in(self, *states):
        with self.workspace.store.read() as db:
            return set(db.scalars(select(Job.id).where(Job.state.in_(states))))

    def reported(self, key):
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if key in line]

    def one_life(self, *, kill_worker=False, finish_jobs=False):
        """Starts a victim, kills it and checks what it left."""
        self.log.write_text("")
        arguments = self.workspace.path, self.log, self.row, 1 + kill_worker
        victim = multiprocessing.get_context("forkserver").Process(target=crash_victim.live, args=arguments)
        victim.start()
        try:
            if self.dice.random() < 0.9:  # the others may die while they start
                wait_for(lambda: self.reported("row"), "the first samples")
            if kill_worker:
                wait_for(lambda: self.reported("worker"), "a worker")
                running = wait_for(lambda: self.jobs_in("running"), "a job")
                time.sleep(self.dice.uniform(0, 0.3))
                psutil.Process(self.reported("worker")[-1]["worker"]).kill()
                self.tally["workers killed"] += 1
                wait_for(lambda: running <= self.jobs_in("done"), "the interrupted job to run again")
            if finish_jobs:
                left = self.jobs_in(*UNFINISHED)
                wait_for(lambda: left <= self.jobs_in("done"), "the interrupted jobs to run again")
            time.sleep(self.dice.uniform(0, 1.2))
            assert victim.is_alive(), "The victim has died by itself"
            children = psutil.Process(victim.pid).children(recursive=True)
        finally:
            killed_at = time.time()
            victim.kill()
            victim.join()
        wait_for(lambda: not any(map(is_alive, children)), "the workers to leave")
        self.tally["servers killed"] += 1
        self.tally["  during a job"] += bool(self.jobs_in("running"))
        self.row = max((line["row"] + DOWNTIME_ROWS for line in self.reported("row")), default=self.row)
        with self.workspace.store.read() as db:
            assert db.scalar(text("PRAGMA quick_check")) == "ok"
            self.check_samples(db, killed_at)
            self.check_verdicts(db)
            self.check_record(db)
        self.check_leaks()

    def check_samples(self, db, killed_at):
        ends = {}
        for recording in db.scalars(select(Recording).where(Recording.kind == "live")):
            stored = samples.read(db, recording.id, db.get(Plant, recording.plant_id).tag_ids)
            assert len(stored) == recording.rows
            ends[recording.plant_id] = recording.end or 0
        lost = [killed_at - r["at"] for r in self.reported("row") if START + r["row"] > ends[r["plant"]]]
        self.tally[OLDEST_LOST] = round(max([self.tally[OLDEST_LOST], *lost]), 2)
        self.tally["  losing over 1 s of samples"] += max(lost, default=0) > 1
        self.leak_row = ends.get(LEAKING, 0) - START

    def check_verdicts(self, db):
        self.verdicts |= (given := {line["verdict"] for line in self.reported("verdict")})
        self.tally["verdicts kept"] += len(given)
        labelled = set(db.scalars(select(Label.verdict_id).where(Label.event_id.is_not(None))))
        assert self.verdicts <= labelled, f"Verdicts {self.verdicts - labelled} are lost"
        audited = db.scalar(select(func.count()).where(AuditEntry.action == "give verdict"))
        assert audited == len(labelled), "The audit log and the verdicts disagree"
        assert not self.jobs_in("failed")
        for stored in models.versions(self.workspace, crash_victim.DIPPING)[:3]:
            models.load(self.workspace, stored.id)

    def check_record(self, db):
        """No event or journal row has gone or changed its past, and every acknowledgement is there."""
        events, rows = db.scalars(select(Event).order_by(Event.id)).all(), journal.rows(db)
        assert rows[: len(self.journal)] == self.journal, "The journal has changed"
        assert len(events) >= len(self.events), "An event is lost"
        for old, new in zip(self.events, events, strict=False):
            fixed = ["id", "start", "raised", "model_id", *([] if old.open else ["open", "end", "class_id"])]
            assert all(getattr(old, name) == getattr(new, name) for name in fixed), f"Event {old.id} changed"
        self.events, self.journal = events, rows
        self.acknowledged |= (calls := {line["acknowledged"] for line in self.reported("acknowledged")})
        self.tally["acknowledgements kept"] += len(calls)
        lost = self.acknowledged - {row.call for row in rows if row.change == AlarmChange.ACKNOWLEDGED}
        assert not lost, f"The acknowledgements of {lost} are lost"

    def check_leaks(self):
        """A leak is one event and one call, open and acknowledged to its end, whatever is killed."""
        cycle, leaking = FAULTS[LEAKING]
        leaks = {}
        for event in self.events:
            if (
                event.plant_id == LEAKING
                and not event.is_shift
                and (event.raised - START) % cycle >= leaking[0]
            ):
                leaks.setdefault((event.raised - START) // cycle, []).append(event)
        for number, (event, *others) in leaks.items():
            last_row = number * cycle + leaking[-1]
            rows = [row for row in self.journal if row.occurrence == identity(event.recording_id, event)]
            story = f"Event {event.id}, to row {last_row} of {self.row}: {[(r.at, r.change) for r in rows]}"
            assert all(other.start > START + last_row for other in others), f"Split. {story}"
            calls = [row for row in rows if row.change in (AlarmChange.RAISED, AlarmChange.CAME_BACK)]
            assert len(calls) <= 1 + len(self.cleared_ahead.intersection(rows)), f"Called again. {story}"
            assert event.open or self.leak_row > last_row, f"Ended early. {story}"
            if self.row - DOWNTIME_ROWS <= last_row:
                self.tally["  during a long event"] += 1
                if calls and calls[0].call in self.acknowledged:
                    assert rows[-1].state == AlarmState.ACKNOWLEDGED, f"Lost its alarm. {story}"
                    self.tally["  with its alarm acknowledged"] += 1
            elif event.open and rows and not rows[-1].active and rows[-1] not in self.cleared_ahead:
                # Storing was seconds behind, so the alarm had cleared on rows that are lost. It calls again.
                self.cleared_ahead.add(rows[-1])
                self.tally["  just as its alarm cleared"] += 1


def run(kills, seed=0, progress=lambda _: None):
    """Every twentieth life also loses its worker.

    The first loss raises an AssertionError, and leaves its workspace in the temporary folder.
    """
    multiprocessing.set_forkserver_preload(["benchmarks.crash_parent"])
    dice, tally = random.Random(seed), Counter()

    def killed():
        return tally["servers killed"] + tally["workers killed"]

    folder = Path(mkdtemp(prefix="plantwatch-kills-"))
    with Workspace(folder / "first") as workspace:
        crash_victim.add_pumps(workspace)
    while killed() < kills:
        goal = min(killed() + KILLS_PER_WORKSPACE, kills)
        with Workspace(shutil.copytree(folder / "first", folder / str(goal))) as workspace:
            site = Site(workspace, dice, tally)
            while left := goal - killed():
                kill_worker = tally["servers killed"] % 20 == 1 and left > 2
                site.one_life(kill_worker=kill_worker, finish_jobs=left == 1)
                progress(tally)
        shutil.rmtree(workspace.path)
    shutil.rmtree(folder)
    return dict(tally)


@click.command(help=__doc__)
@click.option("--kills", default=100, show_default=True)
@click.option("--seed", default=0)
def main(kills, seed):
    outcome = run(kills, seed, lambda tally: click.echo(json.dumps(tally), err=True))
    for name, figure in outcome.items():
        click.echo(f"{name:<32}{figure}")
    if outcome[OLDEST_LOST] > 1:
        sys.exit("More than the last second of samples was lost.")


if __name__ == "__main__":
    main()
