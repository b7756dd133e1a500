"""Starting the jobs that work on many plants, and what they and the types have to show."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import func, select

from plantwatch.core.errors import InputError
from plantwatch.core.positions import read_range
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.transfer import uploads
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Job, Plant, PlantClass, SharedCase
from plantwatch.core.tables.limits import MAX_ROWS
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.table import counted, quoted

ADD, TRAIN = "fleet_add", "fleet_train"
COLUMNS = {
    ADD: ("plant", "type", "area", "outcome", "problem", "note"),
    TRAIN: (
        *("plant", "type", "area", "model", "incidents", "caught", "named", "misnamed", "false_events"),
        *("false_events_per_week", "alarmed", "tested_days", "shifts", "problem", "note"),
    ),
}
"""Of each job's result, which has a dict for each plant."""


@dataclass(frozen=True)
class PlantType:
    name: str
    plants: int
    classes: dict[str, list[str]]
    """By each shared class's name: the plants that have a case of it."""


def add_from_file(workspace: Workspace, actor: str, table: Path, options: ReadOptions | None = None) -> int:
    """For whoever can read the server's files. Those that it names lie beside it. Gives the job's id."""
    given = {"path": str(table.resolve()), "options": (options or ReadOptions()).model_dump()}
    return jobs.submit(workspace, actor, ADD, f"Adding the plants of {table.name}", None, **given, admin=True)


def add_from_upload(workspace: Workspace, actor: str, key: str, *, is_admin: bool) -> int:
    """The upload holds the table and the files that it names. Only an admin may connect live sources."""
    uploads.find(workspace, key)
    title = "Adding plants from a table"
    return jobs.submit(workspace, actor, ADD, title, None, upload=key, options={}, admin=is_admin)


def train(
    workspace: Workspace,
    actor: str,
    plant_type: str | None = None,
    area: str | None = None,
    normal: tuple[str, str] | None = None,
) -> int:
    """Queue the training and backtest of the plants of a type, of an area, or all but the demos.

    `normal` is a period to label first: two times in each plant's zone, or two row numbers.
    """
    if normal:
        read_range(*normal, None, MAX_ROWS, float)
    with workspace.store.read() as db:
        plants = db.execute(select(Plant.id, Plant.type, Plant.area).where(Plant.demo.is_(None))).all()
    wanted = {key: " ".join(name.split()) for key, name in (("type", plant_type), ("area", area)) if name}
    chosen = sorted(
        plant.id
        for plant in plants
        if all((getattr(plant, key) or "").casefold() == name.casefold() for key, name in wanted.items())
    )
    if not chosen:
        which = " and ".join(f"the {key} {quoted(name)}" for key, name in wanted.items())
        raise InputError(f"No plant has {which}." if wanted else "There is no plant but the demos.")
    title = f"Training and backtesting {counted(len(chosen), 'plant')}"
    return jobs.submit(workspace, actor, TRAIN, title, None, plants=chosen, normal=normal and list(normal))


def outcome(workspace: Workspace, job_id: int) -> tuple[Job, list[dict[str, Any]]]:
    """A fleet's job and its table, with the plants that need a look first."""
    if (job := workspace.store.get(Job, job_id)).kind not in COLUMNS:
        raise InputError("There is no such job.")

    def need(row: dict[str, Any]) -> tuple[Any, ...]:
        missed = (row.get("incidents") or 0) - (row.get("caught") or 0)
        return bool(row.get("problem")), bool(row.get("note")), missed, row.get("false_events_per_week") or 0

    return job, sorted(job.result or (), key=need, reverse=True)


def outcome_frame(workspace: Workspace, job_id: int) -> pd.DataFrame:
    job, rows = outcome(workspace, job_id)
    return pd.DataFrame(
        [[row.get(name) for name in COLUMNS[job.kind]] for row in rows], None, COLUMNS[job.kind], object
    )


def areas(workspace: Workspace) -> list[str]:
    with workspace.store.read() as db:
        return sorted(filter(None, db.scalars(select(Plant.area).distinct())), key=str.casefold)


def types(workspace: Workspace) -> list[PlantType]:
    sizes = select(Plant.type, func.count()).where(Plant.type.is_not(None)).group_by(Plant.type)
    cases = (
        select(Plant.type, PlantClass.name, Plant.name)
        .join_from(SharedCase, Plant)
        .join(PlantClass, PlantClass.id == SharedCase.class_id)
        .where(SharedCase.signatures != b"")
        .order_by(SharedCase.id)
    )
    with workspace.store.read() as db:
        found = {name: PlantType(str(name), plants, {}) for name, plants in db.execute(sizes)}
        for plant_type, name, plant in dict.fromkeys(db.execute(cases)):
            found[str(plant_type)].classes.setdefault(name, []).append(plant)
    return sorted(found.values(), key=lambda each: each.name.casefold())
