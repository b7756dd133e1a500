"""Background jobs, as pages show them."""

from dash import html

from plantwatch.components.shared.formats import percent
from plantwatch.components.shared.widgets import button, hint, notice, progress_bar

CANCEL = "job-cancel"


def job_progress(
    job_id: int, title: str, state: str, done: float, step: str, *, may_cancel: bool
) -> html.Div:
    """A job that is queued or running, for a polled part. callbacks/shared/jobs.py answers Cancel."""
    cancel = button("Cancel", {"type": CANCEL, "job": job_id}, "quiet") if may_cancel else None
    status = "Waiting for its turn" if state == "queued" else f"{step or 'Starting'} · {percent(done)}"
    return html.Div(
        [html.Div([html.Strong(title), progress_bar(done, title), hint(status)]), cancel], className="pw-job"
    )


def job_failure(title: str, error: str | None) -> html.Div:
    return notice([html.Strong(f"{title} failed. "), error], "problem")
