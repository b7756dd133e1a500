"""The Reports page, and the reports themselves."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from dash import ALL, Input, Output, State
from flask import Response, request
from werkzeug.utils import secure_filename

from plantwatch.callbacks.shared.feedback import clicked
from plantwatch.callbacks.shared.site import PLANT_PATH, Site
from plantwatch.components.reports import report_form as page
from plantwatch.components.reports import reports
from plantwatch.components.reports.backtest_report import backtest_report
from plantwatch.components.reports.reports import ReportLink
from plantwatch.components.shared.formats import local_time
from plantwatch.components.shared.widgets import link_button, notice
from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms.alarm_load import main_zone
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.plants.plants import all_plants
from plantwatch.core.service.reports import periods
from plantwatch.core.service.review import notes
from plantwatch.core.service.review.event_detail import event_detail
from plantwatch.core.store.schema import Plant

SHIFT_HOURS = 8


def register(site: Site) -> None:
    workspace = site.service.workspace

    def hours_ago(hours: float, zone: str) -> str:
        return f"{local_time(workspace.clock() - hours * 3600, zone):%Y-%m-%dT%H:%M}"

    @site.page("/reports", "Reports", role="viewer", order=15)
    def reports_page() -> Any:
        plants = all_plants(workspace, with_tags=False)
        zone, zones = main_zone(plants), sorted({"UTC", *(plant.zone or "UTC" for plant in plants)})
        return page.layout(
            plants,
            zones,
            {"plant": page.EVERY_PLANT, "from": hours_ago(SHIFT_HOURS, zone), "to": "", "zone": zone},
        )

    @site.callback(
        Output(page.FIELDS["from"], "value"),
        Output(page.FIELDS["to"], "value"),
        Input({"type": page.LAST, "hours": ALL}, "n_clicks"),
        State(page.FIELDS["zone"], "value"),
        role="viewer",
    )
    def choose_last(_clicks: list[int], zone: str) -> tuple[str, str]:
        return hours_ago(clicked()["hours"], zone), ""

    @site.callback(
        output=Output(page.ACTIONS, "children"),
        inputs={"chosen": {name: Input(control, "value") for name, control in page.FIELDS.items()}},
        role="viewer",
        prevent_initial_call=False,
    )
    def offer(chosen: dict[str, str]) -> Any:
        try:
            periods.checked(*_range(chosen), workspace.clock())
        except InputError as error:
            return notice(str(error), "problem")
        address = f"{page.PATH}?{urlencode({name: value for name, value in chosen.items() if value})}"
        return [
            link_button("Open the report", address, "primary", "file-earmark-text", download=True),
            link_button("Download", f"{address}&download", symbol="download", download=True),
        ]

    @site.callback(Output(page.EVENTS, "children"), Input(page.EVENTS_OF, "value"), role="viewer")
    def offer_events(plant_id: str) -> Any:
        return page.event_table([workspace.store.get(Plant, int(plant_id))])

    @site.download(page.PATH, role="viewer")
    def period_report() -> Response:
        asked = request.args
        plant_id = (
            (asked.get("plant", type=int) or -1)
            if asked.get("plant", page.EVERY_PLANT) != page.EVERY_PLANT
            else None
        )
        period, zone = periods.period(workspace, *_range(asked), plant_id), asked.get("zone") or "UTC"
        text = reports.period_report(period, zone, _links(ReportLink("Back to Reports", "/reports")))
        return _answer(text, f"report {local_time(period.start, zone):%Y-%m-%d %H%M}")

    @site.download("/events/<int:event_id>/report", role="viewer")
    def event_report(event_id: int) -> Response:
        detail, back = (
            event_detail(workspace, event_id),
            ReportLink("Back to the event", f"/events/{event_id}"),
        )
        written = notes.of_events(workspace, [event_id])[event_id], notes.comments(workspace, detail.event)
        text = reports.event_report(detail, *written, workspace.clock(), _links(back))
        return _answer(text, f"{detail.plant.name} event {event_id}")

    @site.download(f"{PLANT_PATH}/backtest/<int:recording_id>/report", role="viewer")
    def report_backtest(plant_id: int, recording_id: int) -> Response:
        found = backtests.findings(workspace, plant_id, recording_id)
        back = ReportLink("Back to the backtest", f"/plants/{plant_id}/backtest?recording={recording_id}")
        return _answer(
            backtest_report(found, workspace.clock(), _links(back)), f"{found.plant.name} backtest"
        )


def _range(asked: Mapping[str, str]) -> tuple[float, float]:
    """Without "to", it has no end."""
    try:
        zone = ZoneInfo(asked.get("zone") or "UTC")
    except (KeyError, ValueError, OSError):
        raise InputError("The time zone must have a name such as Europe/Berlin.") from None

    def instant(name: str) -> float:
        try:
            moment = datetime.fromisoformat(asked.get(name) or "")
        except ValueError:
            raise InputError(
                f'"{name.capitalize()}" must be a date and a time, such as 2026-03-31T06:00.'
            ) from None
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()

    return instant("from"), instant("to") if asked.get("to") else float("inf")


def _links(back: ReportLink) -> list[ReportLink]:
    saving = f"{request.path}?{urlencode({**request.args, 'download': ''})}"
    return [] if "download" in request.args else [back, ReportLink("Download as one file", saving)]


def _answer(text: str, name: str) -> Response:
    response = Response(text, mimetype="text/html")
    response.headers["Content-Security-Policy"] = f"{reports.POLICY}; frame-ancestors 'none'"
    how = "attachment" if "download" in request.args else "inline"
    response.headers.set("Content-Disposition", how, filename=secure_filename(f"{name}.html"))
    return response
