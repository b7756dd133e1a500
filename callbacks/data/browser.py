"""Moving through a recording on the Data tab. Each view is read afresh from the store's summaries."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dash import ALL, Input, Output, State, ctx, no_update
from dash.exceptions import PreventUpdate

from plantwatch.callbacks.shared.feedback import clicked, go_to
from plantwatch.callbacks.shared.routing import PLANT_ID, query
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.data import data
from plantwatch.components.data.sweep import typed
from plantwatch.components.shared import frame
from plantwatch.components.shared.trends import plot_seconds
from plantwatch.core.errors import InputError
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Plant, Recording

NARROWEST_ROWS = 20
Range = tuple[float, float]
_WHERE = PLANT_ID, State(data.RECORDING, "data")
_ENDS = State(data.START, "value"), State(data.END, "value")
_MODES = {"type": data.MODE_BUTTON, "mode": ALL}


def asked_recording(listed: Sequence[Recording]) -> Recording:
    """The one that the page's address names, or else the newest."""
    return next((each for each in listed if str(each.id) == query().get("recording")), listed[0])


def asked_range(plant: Plant, recording: Recording) -> tuple[Sequence[float], Range | None]:
    """The range that the page's address selects, and a view with some room around it."""
    first, last = recordings.extent(recording)
    with suppress(KeyError, ValueError):
        start, end = max(float(query()["start"]), first), min(float(query()["end"]), last)
        if start <= end:
            return (start, end), _fitted(plant, recording, (start + end) / 2, 3 * (end - start))
    return (), None


def opened(workspace: Workspace, plant_id: int, recording_id: int) -> tuple[Plant, Recording]:
    return workspace.store.get(Plant, plant_id), recordings.get(workspace, plant_id, recording_id)


def selection(workspace: Workspace, plant: Plant, recording: Recording, start: str, end: str) -> Range | None:
    with suppress(InputError):  # it is still being typed; labelling says what is wrong
        return recordings.typed_range(workspace, plant, recording, start, end)
    return None


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.callback(Input(data.CHOOSER, "value"), State(frame.LOCATION, "pathname"), role="viewer")
    def choose(recording_id: str, path: str) -> None:
        go_to(f"{path}?recording={int(recording_id)}")

    @site.callback(
        Output(data.REDRAW, "data", allow_duplicate=True),
        Input(data.GROWTH, "n_intervals"),
        State(data.VIEW, "data"),
        role="viewer",
    )
    def follow_growth(tick: int, view: Range | None) -> Any:
        return no_update if view else tick

    @site.callback(
        Output(data.MODE, "data"),
        Output(data.TOOLS, "data-mode"),
        Output(_MODES, "aria-pressed"),
        Input(_MODES, "n_clicks"),
        role="viewer",
    )
    def choose_mode(_clicks: list[int | None]) -> tuple[str, str, list[str]]:
        mode = clicked()["mode"]
        return mode, mode, [str(each == mode).lower() for each in data.MODES]

    @site.callback(Input(data.SIMILAR, "n_clicks"), *_ENDS, *_WHERE, role="viewer")
    def find_similar(_clicks: int, start: str, end: str, plant_id: int, recording_id: int) -> None:
        first, last = recordings.typed_range(
            workspace, *opened(workspace, plant_id, recording_id), start, end
        )
        go_to(f"/plants/{plant_id}/similar?recording={recording_id}&start={first}&end={last}")

    @site.callback(
        Output(data.PINNED, "data"),
        Input(data.PIN, "n_clicks"),
        Input(data.UNPIN, "n_clicks"),
        *_ENDS,
        *_WHERE,
        role="viewer",
    )
    def pin(_pins: int, _unpins: int, start: str, end: str, *where: int) -> list[float]:
        if clicked() == data.UNPIN:
            return []
        return [where[1], *recordings.typed_range(workspace, *opened(workspace, *where), start, end)]

    @site.callback(
        Output(data.VIEW, "data"),
        Input({"type": data.MOVE, "to": ALL}, "n_clicks"),
        State(data.VIEW, "data"),
        *_ENDS,
        *_WHERE,
        role="viewer",
    )
    def move(_clicks: list[int], view: Range | None, start: str, end: str, *where: int) -> Range | None:
        to, (plant, recording) = clicked()["to"], opened(workspace, *where)
        first, last = view or recordings.extent(recording)
        middle, width = (first + last) / 2, last - first
        if to == "in" and (selected := selection(workspace, plant, recording, start, end)):
            return _fitted(
                plant, recording, sum(selected) / 2, min(1.5 * (selected[1] - selected[0]), width / 2)
            )
        shift, scale = {"earlier": (-0.5, 1), "later": (0.5, 1), "in": (0, 1 / 3), "out": (0, 3)}.get(
            to, (0, 0)
        )
        return _fitted(plant, recording, middle + shift * width, scale * width) if scale else None

    @site.callback(
        Output(data.START, "value"),
        Output(data.END, "value"),
        Input(data.CHART, "selectedData"),
        Input(data.ALL_IN_VIEW, "n_clicks"),
        State(data.VIEW, "data"),
        *_WHERE,
        role="viewer",
    )
    def select(dragged: dict[str, Any] | None, _clicks: int, view: Range | None, *where: int) -> list[str]:
        plant, recording = opened(workspace, *where)
        first, last = recordings.extent(recording)
        ends: Sequence[float] = view or (first, last)
        if ctx.triggered_id == data.CHART:
            if not (edges := (dragged or {}).get("range", {}).get("x")):
                raise PreventUpdate
            ends = sorted(plot_seconds(edge, plant.zone) for edge in edges)
        on_rows = (first + round((at - first) / plant.period_s) * plant.period_s for at in ends)
        return [typed(min(max(at, first), last), plant, recording) for at in on_rows]


def _fitted(plant: Plant, recording: Recording, middle: float, width: float) -> Range | None:
    """A view within the recording. None is all of it, however it grows."""
    first, last = recordings.extent(recording)
    width = max(width, NARROWEST_ROWS * plant.period_s)
    start = min(max(middle - width / 2, first), last - width)
    return (start, start + width) if width < last - first else None
