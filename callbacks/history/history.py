"""The History page: past events, the historical database, and their exports."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, time
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from dash import Input, Output, State, ctx
from flask import Response, request
from werkzeug.utils import secure_filename

from plantwatch.callbacks.shared.access import allowed
from plantwatch.callbacks.shared.routing import PLANT_ID, query
from plantwatch.callbacks.shared.site import PLANT_PATH, Site
from plantwatch.components.history import classes
from plantwatch.components.history import history as page
from plantwatch.core.errors import InputError
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.plants import recordings
from plantwatch.core.service.review import exports, history, notes
from plantwatch.core.store.schema import Plant


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.plant_tab("/history", "History", role="viewer", order=20)
    def history_page(plant: Plant) -> Any:
        asked, held = query(), history.holdings(workspace, plant)
        names = {recording.id: recording.name for recording in recordings(workspace, plant.id)}
        if "class" in asked:
            known = catalogue(workspace, plant.id)
            state = known[_id(asked["class"])]
            own = next((h for h in held if h.state.id == state.id), history.Holding(state, [], 0, 0))
            content: Any = classes.class_page(plant, known, own, names, may_edit=allowed("expert"))
        elif asked.get("view") == "classes":
            content = classes.database(plant, held)
        else:
            return [
                page.switch(plant, events=True),
                page.layout(plant, [h.state for h in held], names, asked),
            ]
        return [page.switch(plant, events=False), content]

    @site.callback(
        output=[
            *(Output(part, "children") for part in (page.EVENTS, page.POSITION, page.EXPORTS)),
            *(Output(part, "disabled") for part in (page.NEWER, page.OLDER)),
            Output(page.PAGE, "data"),
        ],
        inputs={
            "filters": {name: Input(control, "value") for name, control in page.FILTERS.items()},
            "_turns": [Input(page.NEWER, "n_clicks"), Input(page.OLDER, "n_clicks")],
            "number": State(page.PAGE, "data"),
            "plant_id": PLANT_ID,
        },
        role="viewer",
        prevent_initial_call=False,
    )
    def list_events(filters: dict[str, str], _turns: list[int], number: int, plant_id: int) -> list[Any]:
        plant, chosen = workspace.store.get(Plant, plant_id), {k: v for k, v in filters.items() if v}
        number = {page.NEWER: number - 1, page.OLDER: number + 1}.get(ctx.triggered_id, 0)
        found = history.find_events(workspace, plant_id, _filter(plant, chosen), number)
        return [
            page.events(
                plant,
                catalogue(workspace, plant_id),
                found,
                notes.of_events(workspace, (event.id for event in found.events)),
                filtered=bool(chosen),
                may_replay=allowed("operator"),
            ),
            page.position(found),
            page.exports(plant, urlencode(chosen)),
            found.number == 0,
            found.is_last,
            found.number,
        ]

    @site.download(f"{PLANT_PATH}/events.<any(csv, json):kind>", role="viewer")
    def export_events(plant_id: int, kind: str) -> Response:
        plant = workspace.store.get(Plant, plant_id)
        write = exports.events_csv if kind == "csv" else exports.events_json
        return _download(write(workspace, plant, _filter(plant, request.args)), f"{plant.name} events", kind)

    @site.download(f"{PLANT_PATH}/samples.csv", role="viewer")
    def export_samples(plant_id: int) -> Response:
        plant = workspace.store.get(Plant, plant_id)
        class_id = _id(request.args["class"]) if "class" in request.args else None
        name = "labelled" if class_id is None else catalogue(workspace, plant_id).name(class_id)
        return _download(
            exports.samples_csv(workspace, plant, class_id), f"{plant.name} {name} samples", "csv"
        )


def _filter(plant: Plant, chosen: Mapping[str, str]) -> history.Filter:
    def instant(name: str, of_day: time) -> float | None:
        if not chosen.get(name):
            return None
        try:
            day = date.fromisoformat(chosen[name])
        except ValueError:
            raise InputError(f'"{name}" must be a date, such as 2026-03-31.') from None
        return datetime.combine(day, of_day, ZoneInfo(plant.zone or "UTC")).timestamp()

    recording_id = _id(chosen["recording"]) if chosen.get("recording") else None
    since, before = instant("from", time.min), instant("to", time.max)
    return history.Filter(chosen.get("named"), chosen.get("status"), recording_id, since, before)


def _id(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise InputError("That address is not valid.")
    return int(text)


def _download(pieces: Iterator[str], name: str, kind: str) -> Response:
    response = Response(pieces, mimetype="text/csv" if kind == "csv" else "application/json")
    response.headers.set("Content-Disposition", "attachment", filename=secure_filename(f"{name}.{kind}"))
    return response
