"""Importing a plant archive or a public data set."""

from typing import Any

from dash import html

from plantwatch.components.importing.dropzone import dropzone
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import hint, link_button, notice, page_header, panel, row, table
from plantwatch.core.service.jobs.jobs import UNFINISHED, JobStatus
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.limits import MAX_BYTES
from plantwatch.core.tables.public import SETS

UPLOAD = "plant-import-upload"
PATH = "/plants/new/import"
TITLE = "Import a plant"


def layout() -> list[Any]:
    text = f"An exported plant, or a zip of one public data set. At most {MAX_BYTES // 2**30} GiB."
    rows = [
        (
            known.title,
            html.Code(known.marker),
            known.credit,
            html.Code(f"plantwatch plant open-dataset {key} FOLDER"),
        )
        for key, known in SETS.items()
    ]
    about = (
        "Each opens as a replay plant with tag names, units and truth. Its training rows give a first model."
    )
    return [
        page_header(TITLE, "From another workspace, or from a public benchmark."),
        dropzone(UPLOAD, "Drop a zip file here", text, multiple=False),
        panel(
            "Public data sets",
            table(["Data set", "The zip holds", "Credit", "Or, on the server"], rows),
            html.Div(hint(about), className="settings-foot"),
            flush=True,
            name="settings-page settings-sets",
        ),
    ]


def following(status: Any) -> list[Any]:
    return [page_header(TITLE), panel(None, status)]


def status(job: JobStatus, plant: Plant | None, training: Any, *, has_source: bool) -> Any:
    """`plant` is the one that the job has made, and `training` the state of its model."""
    if job.state in UNFINISHED:
        return job_progress(job.id, job.title, job.state, job.done, job.step, may_cancel=True)
    if plant is None:
        ending = job_failure(job.title, job.error) if job.error else notice("The import was cancelled.")
        return [ending, hint("Nothing of it was kept."), link_button("Choose another file", PATH)]
    source = " Its live source is off until an admin has tested it." if has_source else ""
    return [
        notice([html.Strong(f"{plant.name} is imported."), source], "done"),
        training,
        row(
            link_button("Open the plant", f"/plants/{plant.id}", "primary"),
            link_button("Settings", f"/plants/{plant.id}/settings"),
        ),
    ]
