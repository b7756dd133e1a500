"""The Cancel button of a job, on whichever page shows it."""

from dash import ALL, Input

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.feedback import clicked, toast
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.shared.jobs import CANCEL
from plantwatch.core.service.jobs import jobs


def register(site: Site) -> None:
    @site.callback(Input({"type": CANCEL, "job": ALL}, "n_clicks"), role="expert")
    def cancel(_clicks: list[int | None]) -> None:
        jobs.cancel(site.service.workspace, actor(), clicked()["job"])
        toast("The job is cancelled.")
