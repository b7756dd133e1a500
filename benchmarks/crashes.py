"""Kills the service and its workers without warning, and checks that nothing is lost.

    python -m benchmarks.crashes --kills 100

The victim is the real service on the two tanks at 200 samples a second, with an expert inside it who
names events all the time, so that the kills fall into ingest, review and retraining.
"""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import click
import psutil
from sqlalchemy import func, select, text

from plantwatch.core.service.jobs.jobs import UNFINISHED
from plantwatch.core.service.models import models
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.review import review
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.schema import AuditEntry, Event, Job, Label, Recording

PLANT_ID = 1
PATIENCE_S = 120


def victim(path):
    """Prints what it has received and confirmed, a line of JSON at a time, until it is killed."""
    with Service(Workspace(path), with_demos=False) as service:
        stream = wait_for(lambda: service.monitoring.streams.get(PLANT_ID), "the plant's start")
        stream.set_speed(200)
        Thread(target=expert, args=[service.workspace, stream], daemon=True).start()
        while True:
            report(at=time.time(), recording=stream.recording.id, rows=stream.rows)
            time.sleep(0.02)


def expert(workspace, stream):
    while True:
        stream.inject("F-2")
        time.sleep(0.6)
        with workspace.store.read() as db:
            latest = db.scalar(select(Event).order_by(Event.id.desc()).limit(1))
        if latest:
            known = catalogue(workspace, PLANT_ID).named("F-2")
            answer = known.id if known else Description("F-2", "fault")
            pick = review.Pick(latest.id, latest.verdict_id)
            report(verdict=review.give_verdict(workspace, "expert", PLANT_ID, [pick], answer))


def report(**facts):
    sys.stdout.write(json.dumps(facts) + "\n")
    sys.stdout.flush()


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.02)
    return found


def jobs_in(workspace, *states):
    with workspace.store.read() as db:
        return set(db.scalars(select(Job.id).where(Job.state.in_(states))))


def one_life(workspace, dice, tally, *, kill_worker):
    """Starts a victim and kills it. Gives what it had reported, and when it died."""
    command = [sys.executable, "-m", "benchmarks.crashes", "--victim", workspace.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as process:
        lines = []
        reader = Thread(target=lambda: lines.extend(process.stdout))
        reader.start()
        try:
            wait_for(lambda: lines, "the first samples")
            if kill_worker:
                running = wait_for(lambda: jobs_in(workspace, "running"), "a job")
                time.sleep(dice.uniform(0, 1.5))
                for worker in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        worker.kill()
                tally["workers killed"] += 1
                wait_for(lambda: running <= jobs_in(workspace, "done"), "the interrupted job to run again")
            time.sleep(dice.uniform(0, 4))
        finally:
            children = psutil.Process(process.pid).children(recursive=True)
            killed_at = time.time()
            process.kill()
        tally["servers killed"] += 1
        tally["of them during a job"] += bool(jobs_in(workspace, "running"))
        wait_for(lambda: not any(map(is_alive, children)), "the workers to leave")
        reader.join()
    return [json.loads(line) for line in lines if line.endswith(b"\n")], killed_at


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def check(workspace, reports, killed_at, verdicts):
    """Gives the age in seconds, at the kill, of the oldest sample that was lost."""
    received = [line for line in reports if "rows" in line]
    with workspace.store.read() as db:
        assert db.scalar(text("PRAGMA quick_check")) == "ok"
        labelled = set(db.scalars(select(Label.verdict_id).where(Label.verdict_id.is_not(None))))
        assert verdicts <= labelled, f"Verdicts {verdicts - labelled} are lost"
        audited = db.scalar(select(func.count()).where(AuditEntry.action == "give verdict"))
        assert audited == len(labelled), "The audit log and the verdicts disagree"
        recording = db.get(Recording, received[0]["recording"])
        assert len(samples.read(db, recording.id, [1])) == recording.rows
    for stored in models.versions(workspace, PLANT_ID)[:3]:
        models.load(workspace, stored.id)
    lost_s = max((killed_at - line["at"] for line in received if line["rows"] > recording.rows), default=0)
    return max(lost_s, 0)


def run(kills, seed=0):
    """Raises an AssertionError at the first loss. Every third life also loses its worker."""
    dice, tally, verdicts, lost_s = random.Random(seed), Counter(), set(), [0]
    with TemporaryDirectory() as folder, Workspace(folder) as workspace:
        with workspace.store.change("test", "add plant") as (db, _):
            demos.add_demo(db, workspace, "test", "two-tank")
        while (done := tally["servers killed"] + tally["workers killed"]) < kills:
            kill_worker = tally["servers killed"] % 3 == 1 and done + 2 <= kills
            reports, killed_at = one_life(workspace, dice, tally, kill_worker=kill_worker)
            verdicts |= {line["verdict"] for line in reports if "verdict" in line}
            lost_s.append(check(workspace, reports, killed_at, verdicts))
        with Service(workspace, with_demos=False):
            wait_for(lambda: not jobs_in(workspace, *UNFINISHED), "the interrupted jobs to run again")
        assert not jobs_in(workspace, "failed")
        tally["models trained"] = len(models.versions(workspace, PLANT_ID))
    return {**tally, "verdicts kept": len(verdicts), "oldest lost sample, s": round(max(lost_s), 2)}


@click.command(help=__doc__)
@click.option("--kills", default=100, show_default=True)
@click.option("--seed", default=0)
@click.option("--victim", "path", hidden=True)
def main(kills, seed, path):
    if path:
        victim(path)
    outcome = run(kills, seed)
    for name, figure in outcome.items():
        click.echo(f"{name:<24}{figure}")
    if outcome["oldest lost sample, s"] > 1:
        sys.exit("More than the last second of samples was lost.")


if __name__ == "__main__":
    main()
