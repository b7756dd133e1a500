"""The Experiments page."""

from typing import Any

from dash import ALL, Input

from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked
from plantwatch.callbacks.shared.routing import query
from plantwatch.callbacks.shared.site import Site
from plantwatch.components import experiments as view
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import stack
from plantwatch.core.service.experiments import experiments
from plantwatch.core.service.jobs import jobs
from plantwatch.core.store.schema import Job


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.page("/experiments", "Experiments", role="viewer", order=20)
    def page() -> Any:
        paper = query()["paper"] if query().get("paper") in experiments.PAPERS else "paper1"
        return view.layout(paper, status.view(paper), outcome.view(paper), may_run=allowed("expert"))

    @site.poll("experiments-status", role="viewer", every_s=1)
    def status(paper: str) -> Any:
        runs = experiments.runs(workspace, paper)
        if runs and runs[0].state == "failed":
            return job_failure(runs[0].title, runs[0].error)
        under_way = [jobs.status(workspace, job.id) for job in reversed(runs) if job.state in jobs.UNFINISHED]
        may_cancel = allowed("expert")
        bars = [
            job_progress(j.id, j.title, j.state, j.done, j.step, may_cancel=may_cancel) for j in under_way
        ]
        return stack(bars) if bars else None

    @site.poll("experiments-outcome", role="viewer", every_s=60)
    def outcome(paper: str) -> Any:
        done = next((job for job in experiments.runs(workspace, paper) if job.state == "done"), None)
        return view.outcome(done and workspace.store.get(Job, done.id))

    @site.callback(status.changed, role="viewer")
    def follow(_digest: str) -> None:
        outcome.refresh()

    @site.callback(Input({"type": view.START, "paper": ALL, "budget": ALL}, "n_clicks"), role="expert")
    def start(_clicks: list[int]) -> None:
        chosen = clicked()
        experiments.start(workspace, actor(), chosen["paper"], chosen["budget"])
        status.refresh()
