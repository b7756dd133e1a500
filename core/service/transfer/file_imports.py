"""From an upload to a recording: a job previews it whenever the options change, and another imports it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import select

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.plants.plants import free_name
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.transfer import kept_tables, uploads
from plantwatch.core.service.transfer.archive_reading import is_from_plantwatch
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Job, Plant
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.reading import inspect_table
from plantwatch.core.tables.table import Finding, Table, counted, listed

PREVIEW, IMPORT = "inspect_upload", "import_upload"


@dataclass(frozen=True)
class TagMatch:
    """A file's tags among a plant's."""

    columns: list[int]
    tag_ids: list[int]
    findings: list[Finding]


def start_preview(
    workspace: Workspace,
    actor: str,
    key: str,
    plant_id: int | None,
    options: Mapping[str, Any] | None = None,
    name: str = "",
) -> int:
    """Queue the reading of an upload, for that plant or for a new one, and give the job's id."""
    upload, chosen = uploads.find(workspace, key), dict(options or {})
    ReadOptions(**chosen)
    suggested = upload.title if plant_id else upload.names[0].rsplit(".", 1)[0]
    params = {"upload": key, "options": chosen, "name": name or suggested[:80]}
    return jobs.submit(workspace, actor, PREVIEW, f"Reading {upload.title}", plant_id, **params)


def start_import(workspace: Workspace, actor: str, preview_id: int, name: str) -> int:
    """Queue the import of what a preview showed. `name` is the new plant's, or else the recording's."""
    preview = upload_job(workspace, preview_id)
    if preview.kind != PREVIEW or preview.state != "done" or "problem" in preview.result:
        raise InputError("The file has not been read yet.")
    key = preview.params["upload"]
    title = f"Importing {uploads.find(workspace, key).title}"
    with workspace.store.change(actor, "start job", preview.plant_id) as (db, entry):
        under_way = db.scalars(select(Job).where(Job.kind == IMPORT, Job.state.in_(jobs.UNFINISHED)))
        if twin := next((job for job in under_way if job.params["upload"] == key), None):
            return twin.id
        name = clean_name(name, "recording") if preview.plant_id else free_name(db, name)
        entry.detail = title
        params = preview.params | {"name": name, "preview": preview.id}
        return jobs.enqueue(db, workspace, actor, IMPORT, title, preview.plant_id, **params).id


def imported_into(workspace: Workspace, preview: Job) -> Plant | None:
    """The plant that took the files of a preview, if one did and is still there."""
    later = select(Job).where(Job.kind == IMPORT, Job.state == "done", Job.id > preview.id)
    with workspace.store.read() as db:
        own = [job for job in db.scalars(later) if job.params["upload"] == preview.params["upload"]]
        return db.get(Plant, own[0].result["plant_id"]) if own else None


def upload_job(workspace: Workspace, job_id: int) -> Job:
    job = workspace.store.get(Job, job_id)
    if job.kind not in (PREVIEW, IMPORT):
        raise InputError("There is no such upload.")
    return job


def read_upload(task: Task, plant: Plant | None, progress: Progress) -> Table:
    """A further recording's local times are in its plant's zone, unless the options name another."""
    defaults = {"zone": plant.zone} if plant else {}
    options = ReadOptions(**(defaults | task.params["options"]))
    upload = uploads.find(task.workspace, task.params["upload"])
    table = kept_tables.kept(upload.folder, options) if task.job.kind == IMPORT else None
    if table is None:
        with upload.opened() as files:
            if any(map(is_from_plantwatch, files)):
                raise InputError(
                    'This is a whole plant or a backup. Plants are imported under "Add a plant".'
                )
            table = inspect_table(files, options, progress)
    if task.job.kind == PREVIEW:
        kept_tables.keep(upload.folder, table, options)
    return _on_own_clock(table, plant, options.zone) if plant and not plant.zone and table.zone else table


def _on_own_clock(table: Table, plant: Plant, zone: str | None) -> Table:
    """A plant without a zone keeps the clock that its files showed. So must a file that knows its zone."""
    if not zone:
        raise OptionNeeded(
            f"This file's times are in UTC or state a zone, but {plant.name} keeps clock times without "
            "one. In which zone does the plant's clock run?",
            "zone",
        )
    clock = pd.DatetimeIndex(table.frame.index).tz_localize(None)
    new = np.diff(np.maximum.accumulate(clock.asi8), prepend=clock.asi8[0] - 1) > 0
    at, findings = slice(None) if new.all() else new, list(table.findings)
    if repeated := int(np.count_nonzero(~new)):
        message = f"{counted(repeated, 'row')} of an hour that the clock repeats: the plant has no zone."
        findings.append(Finding("left out", message, count=repeated))
    labels = None if table.labels is None else table.labels.set_axis(clock)[at]
    return replace(table, frame=table.frame.set_axis(clock)[at], labels=labels, zone=None, findings=findings)


def match_tags(plant: Plant, tags: Sequence[TagInfo]) -> TagMatch:
    """By name, whatever its case. A file must have at least half of the plant's tags."""
    exact = {tag.name: column for column, tag in enumerate(tags)}
    own = {tag.name for tag in plant.tags}
    loose = {name.casefold(): column for name, column in exact.items() if name not in own}
    found = {tag: exact.get(tag.name, loose.pop(tag.name.casefold(), None)) for tag in plant.tags}
    pairs = {tag: column for tag, column in found.items() if column is not None}
    lacking = [tag.name for tag in plant.tags if tag not in pairs]
    matched = set(pairs.values())
    extra = [name for name, column in exact.items() if column not in matched]
    if len(lacking) > len(pairs):
        raise InputError(
            f"This does not look like data of {plant.name}: it has {len(pairs):,} of the plant's "
            f"{len(plant.tags):,} tags. It lacks {listed(lacking)}"
            + (f", and has {listed(extra)} instead" if extra else "")
            + ". Check the file and how it is read, or add it as a new plant."
        )
    other_units = [
        f"{tag.name} ({tags[column].unit}, not {tag.unit})"
        for tag, column in pairs.items()
        if tag.unit and tags[column].unit and tag.unit != tags[column].unit
    ]
    remarks = (
        ("missing", lacking, "not in the file, so they count as dead in this recording."),
        ("left out", extra, "not tags of this plant."),
        ("assumed", other_units, "the unit differs from the plant's. The numbers are not converted."),
    )
    findings = [Finding(kind, f"{listed(names)}: {text}") for kind, names, text in remarks if names]
    return TagMatch(list(pairs.values()), [tag.id for tag in pairs], findings)


def stored_period(table: Table, plant: Plant | None) -> tuple[float, list[Finding]]:
    """The period that the rows are stored at, and what the user should know about it."""
    if plant is None and table.period_s is None:
        message = "Nothing gives the period, so each row counts as one second. Delays and rates depend on it."
        return 1.0, [Finding("assumed", message, option="period_s")]
    period_s = plant.period_s if plant else float(table.period_s or 1)
    if table.period_s in (None, period_s):
        return period_s, []
    if table.frame.index.dtype.kind != "M":
        raise InputError(f"The rows are {table.period_s:g} s apart, and the plant's are {period_s:g} s.")
    message = f"The rows are {table.period_s:g} s apart. This plant keeps the latest every {period_s:g} s."
    return period_s, [Finding("aligned", message)]
