"""Labels a period as normal on many plants, trains them and backtests them, here or on the cluster.

Each plant's training and backtest is a job of its own, so its tabs show them as any other. This job reads
what they need, has `spread` do the work, and stores the results: the cluster needs no workspace.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from sqlalchemy import select
from threadpoolctl import threadpool_limits

from plantwatch.core.detection.rules import DAY_S
from plantwatch.core.errors import InputError, NeedsConfirmation
from plantwatch.core.learning import parallel
from plantwatch.core.progress import Progress, part
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.backtests.backtest_job import Marked, Sitting
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.worker import Task, run_job
from plantwatch.core.service.models import models
from plantwatch.core.service.models.train_job import Course, NewModel
from plantwatch.core.service.plants.plants import recordings
from plantwatch.core.service.recordings.normal_period import call_period_normal
from plantwatch.core.service.review import upsets
from plantwatch.core.store.schema import Job, Plant

Row = dict[str, Any]
PLANTS_A_WORKER = 4
"""Whose rows are in memory at a time: enough to even out long and short histories."""


def run(task: Task) -> list[Row]:
    with threadpool_limits(1):  # as in a worker: on small matrices, threads mostly wait for each other
        return _train_and_test(task)


def _train_and_test(task: Task) -> list[Row]:
    with task.workspace.store.read() as db:
        known = {row.id: row for row in db.execute(select(Plant.id, Plant.name, Plant.type, Plant.area))}
    plants = [known[plant_id] for plant_id in task.params["plants"] if plant_id in known]
    rows = [
        {"plant_id": each.id, "plant": each.name, "type": each.type, "area": each.area} for each in plants
    ]
    # All are trained first, since a first model shares its cases, and the backtests should know them.
    for row, _ in _each(task, rows, _training, Course.read, part(task.progress, 0, 0.6), "Training"):
        _note_model(task, row)
    trained = [row for row in rows if not row.get("problem")]
    read = partial(Sitting.read, whole=parallel.has_cluster())
    for row, job in _each(task, trained, _backtest, read, part(task.progress, 0.6, 1), "Backtesting"):
        row.update(_figures(job.result))
        row["note"] = " ".join(filter(None, [row.get("note"), *job.result["cautions"]]))
    return rows


def _each(
    task: Task,
    rows: list[Row],
    start: Callable[[Task, Row], int],
    read: Callable[[Task], Course | Sitting],
    progress: Progress,
    step: str,
) -> Iterator[tuple[Row, Job]]:
    """Do the job that `start` gives for each plant. What goes wrong with one becomes its row's problem."""
    workspace, size = task.workspace, PLANTS_A_WORKER * parallel.workers() if parallel.has_cluster() else 1
    for first in range(0, len(rows), size):
        task.require_unfinished()
        progress(first / len(rows), f"{step} {rows[first]['plant']}, {first + 1:,} of {len(rows):,}")
        started: list[tuple[Row, Job, Course | Sitting | Exception]] = []
        for row in rows[first : first + size]:
            try:
                job = workspace.store.get(Job, start(task, row))
            except NeedsConfirmation as refusal:
                row["problem"] = f"Not labelled. {' '.join(refusal.warnings)} Decide on its Data tab."
            except InputError as error:
                row["problem"] = str(error)
            else:
                started.append((row, job, _caught(read, Task(workspace, job))))
        results = parallel.spread(_work, [work for _, _, work in started])
        for (row, job, _), result in zip(started, results, strict=True):
            ended = _caught(partial(run_job, workspace, job.id), partial(_store, result))
            if isinstance(ended, Exception):  # the plant has been removed
                row["problem"] = str(ended)
            elif ended.state != "done":
                row["problem"] = ended.error or f"Its {step.lower()} was cancelled."
            else:
                yield row, ended


def _work(work: Course | Sitting | Exception) -> NewModel | Marked | Exception:
    return work if isinstance(work, Exception) else _caught(type(work).work, work)


def _store(result: NewModel | Marked | Exception, task: Task) -> Any:
    if isinstance(result, Exception):
        raise result
    task.require_unfinished()
    return result.store(task)


def _caught(function: Callable[[Any], Any], given: Any) -> Any:
    """An error is handed on, to be raised within the job of the plant that it belongs to."""
    try:
        return function(given)
    except Exception as error:
        return error


def _training(task: Task, row: Row) -> int:
    workspace, actor, plant_id = task.workspace, task.job.actor, row["plant_id"]
    if period := task.params["normal"]:
        call_period_normal(workspace, actor, plant_id, period)
    if not backtests.has_normal(workspace, plant_id):
        raise InputError("Nothing is labelled as normal yet. Give a period of good operation.")
    queued = jobs.adopt(workspace, task.job.id, plant_id, "train")
    return queued or _own(task, plant_id, "train", "Trained with its fleet")


def _backtest(task: Task, row: Row) -> int:
    if not (found := recordings(task.workspace, row["plant_id"])):
        raise InputError("It has no samples.")
    longest = max(found, key=lambda recording: recording.rows)
    row["recording_id"] = longest.id
    return _own(
        task, row["plant_id"], backtests.BACKTEST, f"Backtest of {longest.name}", recording_id=longest.id
    )


def _own(task: Task, plant_id: int, kind: str, title: str, **params: Any) -> int:
    """The audit log has the fleet's job, and each model that goes live."""
    with task.workspace.store.write() as db:
        job = jobs.enqueue(db, task.workspace, task.job.actor, kind, title, plant_id, **params)
        job.state, job.within_id = "running", task.job.id
        return job.id


def _note_model(task: Task, row: Row) -> None:
    newest = models.versions(task.workspace, row["plant_id"])[0]
    row["model"], row["note"] = newest.version, upsets.remark(task.workspace, row["plant_id"], newest.id)
    if newest.held:
        row["problem"] = f"Model {newest.version} is held back. {newest.held} Decide on its Models tab."


def _figures(result: dict[str, Any]) -> Row:
    return {name: result[name] for name in ("caught", "false_events", "false_events_per_week", "alarmed")} | {
        "incidents": len(result["incidents"]),
        "named": sum(each["named"] for each in result["naming"]),
        "misnamed": sum(each["out_of_place"] for each in result["naming"]),
        "tested_days": result["quiet_s"] / DAY_S,
        "shifts": len(result["shifts"]),
    }
