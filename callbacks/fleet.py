"""The Fleet page. It takes uploads, never a path."""

from io import StringIO
from typing import Any

from dash import Input, State
from flask import Response

from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked
from plantwatch.callbacks.shared.site import Site
from plantwatch.components import fleet as page
from plantwatch.components.review.review import names_to_check
from plantwatch.core.service.fleets import fleets
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.review import review
from plantwatch.core.spreadsheets import write_csv

NAMES_SHOWN = 12


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.page(page.PATH, "Fleet", role="expert")
    def fleet() -> Any:
        return page.layout(choice.view(), latest.view())

    @site.poll("fleet-choice", role="expert", every_s=3)
    def choice() -> Any:
        return page.training(fleets.types(workspace), fleets.areas(workspace))

    @site.poll("fleet-latest", role="expert", every_s=1.5)
    def latest() -> Any:
        job = next(iter(jobs.recent(workspace, None, tuple(fleets.COLUMNS), limit=1)), None)
        borrowed = names_to_check(review.names_to_check(workspace, None, NAMES_SHOWN), of_fleet=True)
        outcomes = fleets.outcome(workspace, job.id)[1] if job else []
        return page.latest(job, outcomes, fleets.types(workspace), borrowed)

    @site.callback(Input(page.UPLOAD, "data"), role="expert")
    def add(key: str) -> None:
        clicked()
        fleets.add_from_upload(workspace, actor(), key, is_admin=allowed("admin"))
        latest.refresh()

    @site.callback(
        Input(page.TRAIN, "n_clicks"),
        *(State(each, "value") for each in (page.TYPE, page.AREA, page.FROM, page.TO)),
        role="expert",
    )
    def train(_clicks: int, plant_type: str, area: str, start: str | None, end: str | None) -> None:
        clicked()
        fleets.train(workspace, actor(), plant_type, area, (start or "", end or "") if start or end else None)
        latest.refresh()

    @site.download(page.RESULTS_PATH, role="expert")
    def results(job_id: int) -> Response:
        write_csv(fleets.outcome_frame(workspace, job_id), text := StringIO(), index=False)
        response = Response(text.getvalue().encode("utf-8-sig"), mimetype="text/csv")
        response.headers.set("Content-Disposition", "attachment", filename=f"fleet-{job_id}.csv")
        return response
