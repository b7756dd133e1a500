"""How a plant's latest training is going, or how it ended."""

from collections.abc import Sequence
from typing import Any

from dash import dcc, html

from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import hint, notice, stack
from plantwatch.core.service.jobs.jobs import UNFINISHED, JobStatus
from plantwatch.core.store.schema import ModelVersion, Plant


def status(
    plant: Plant,
    jobs: Sequence[JobStatus],
    versions: Sequence[ModelVersion],
    *,
    may_cancel: bool,
    readable: bool = True,
) -> html.Div:
    """`jobs` and `versions` come newest first. `readable`: whether the live model's file is."""
    live = next((version for version in versions if version.id == plant.model_id), None)
    meanwhile = (
        f"Model {live.version} goes on monitoring."
        if live and readable
        else "Nothing is monitored without a model."
    )
    models = f"/plants/{plant.id}/models"
    parts: list[Any]
    if unfinished := [job for job in reversed(jobs) if job.state in UNFINISHED]:
        parts = [
            job_progress(
                job.id, f"Training: {job.title}", job.state, job.done, job.step, may_cancel=may_cancel
            )
            for job in unfinished
        ]
        parts = [html.Div(stack(parts, hint(meanwhile)), className="review-training")]
    elif jobs and jobs[0].state == "failed":
        parts = [job_failure("Training", f"{jobs[0].error} {meanwhile}")]
    elif jobs and jobs[0].state == "cancelled":
        words = f"Training was cancelled. {meanwhile} Your verdicts are kept for when you "
        parts = [notice([words, dcc.Link("retrain", models), "."])]
    elif not versions:
        parts = [notice("There is no model yet. Mark a stretch of good operation as normal to train one.")]
    elif live and not readable:
        words = f"The file of model {live.version} is damaged or missing. {meanwhile} "
        parts = [notice([words, dcc.Link("Retrain, or choose another version", models), "."], "problem")]
    elif (newest := versions[0]) is live:
        parts = [notice([html.Strong(f"Model {newest.version} is live. "), f"{newest.reason}."], "done")]
    elif newest.held:
        headline = html.Strong(f"Model {newest.version} was held back. ")
        decide = dcc.Link("Compare and decide", f"{models}?version={newest.id}")
        parts = [notice([headline, f"{newest.held} {meanwhile} ", decide], "problem")]
    elif live is None:
        words = f"Model {newest.version} was withdrawn with its normal labels. {meanwhile} "
        parts = [notice(f"{words}Mark a stretch of good operation as normal to train a new one.", "problem")]
    else:
        parts = [notice(f"Model {newest.version} was rolled back. {meanwhile}")]
    return stack(parts)
