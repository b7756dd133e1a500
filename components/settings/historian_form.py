"""What a historian adds to a source's form and to the Settings tab: its table, and its past."""

from collections.abc import Mapping
from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from plantwatch.components.settings.settings import zones
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import button, field, grid, hint, link_button, notice, panel, row
from plantwatch.core.service.configuring.past import USUAL_DAYS, most_days
from plantwatch.core.service.jobs.jobs import UNFINISHED, JobStatus
from plantwatch.core.store.schema import Plant

CHOICES = {
    "table": ("Table or view", "Choose"),
    "time_column": ("Time column", "Choose"),
    "tag_column": ("Tag column", "None"),
    "value_column": ("Value column", "One for each tag"),
    "quality_column": ("Quality column", "None"),
    "time_zone": ("Zone of the stored times", "They name their own"),
}
"""By setting: its label, and what an empty choice means."""
COLUMNS = [setting for setting in CHOICES if setting.endswith("_column")]
PAST_DAYS, FETCH = "history-days", "history-fetch"


def choice_id(setting: str) -> str:
    return f"source-{setting.replace('_', '-')}"


def options(setting: str, names: list[str]) -> Any:
    return [{"label": CHOICES[setting][1], "value": ""}, *({"label": name, "value": name} for name in names)]


def table_fields(saved: Mapping[str, Any]) -> list[Any]:
    """A test of the connection fills their lists."""
    table, *columns = (_choice(setting, saved, []) for setting in ("table", *COLUMNS))
    return [table, grid(*columns, least_rem=9)]


def zone_field(saved: Mapping[str, Any]) -> html.Div:
    return _choice("time_zone", saved, [*zones()])


def history_panel(plant: Plant, status: Any) -> html.Section:
    days = dbc.Input(id=PAST_DAYS, type="number", value=min(USUAL_DAYS, most_days(plant)), step="any")
    asking = row(field("Days back from now", days), button("Fetch", FETCH, symbol="download"))
    return panel("History", status, html.Div(asking, className="source-asking"))


def history_status(plant_id: int, job: JobStatus | None, recording_id: int | None, remark: str) -> Any:
    """Of the latest fetch. `recording_id` is its recording's, if that is there."""
    if job and job.state in UNFINISHED:
        return job_progress(job.id, job.title, job.state, job.done, job.step, may_cancel=True)
    if job and job.state == "failed":
        return job_failure("Fetching the history", job.error or "")
    if recording_id is None:
        return hint("The historian's past becomes a recording, to train and to backtest on.")
    data = link_button("Label it", f"/plants/{plant_id}/data?recording={recording_id}", "primary")
    words = "Mark a stretch of good operation in it to train a model, then run a backtest."
    arrived = row(html.Span([html.Strong("The history has arrived. "), words]), data)
    return [arrived, notice(remark) if remark else None]


def _choice(setting: str, saved: Mapping[str, Any], names: list[str]) -> html.Div:
    value = saved.get(setting) or ""
    listed = options(setting, names if value in ("", *names) else [value, *names])
    label, empty = CHOICES[setting]
    return field(label, dbc.Select(listed, value, id=choice_id(setting), placeholder=empty))
