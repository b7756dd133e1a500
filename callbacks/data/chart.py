"""Draws the Data tab's one chart: as trends, as two periods overlaid, or as one tag against another."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dash import Input, Output, State, set_props

from plantwatch.callbacks.data.browser import Range, opened, selection
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.data import comparing, data
from plantwatch.components.data.sweep import blank, sweep_figure
from plantwatch.components.shared.figures import Figure
from plantwatch.core.errors import InputError
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings import novelty, recordings, relevance
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Plant, Recording, Tag

COMPARED_BINS = 600
SCATTER_ROWS = 6
"""It is as high as so many trends."""


@dataclass
class _Chart:
    """What the controls ask for. Each view gives its figure and how many trends high that is."""

    workspace: Workspace
    plant: Plant
    recording: Recording
    selected: Range | None
    text: str | None
    most: int

    def trends(self, view: Range | None) -> tuple[Figure, int]:
        workspace, plant, recording = self.workspace, self.plant, self.recording
        first, last = view or recordings.extent(recording)
        fits = len(plant.tags) <= data.FIRST_TAGS  # then they keep their places
        ranked = plant.tags if fits else relevance.standing_out(workspace, plant, recording, first, last)
        tags = self._shown(ranked, "those that stand out in this view first")
        sweep = recordings.sweep(workspace, plant, recording.id, [tag.id for tag in tags], first, last)
        scores, known = (
            novelty.trend(workspace, plant, recording, first, last),
            catalogue(workspace, plant.id),
        )
        return sweep_figure(plant, recording, known, tags, sweep, self.selected, scores), len(tags) + bool(
            scores
        )

    def periods(self, pinned: Sequence[Any] | None) -> tuple[Figure, int]:
        periods, names, contrast = self._contrast(pinned)
        by_id = {each.tag.id: each for each in contrast.differences}
        tags = self._shown([each.tag for each in contrast.differences], "those that differ most first")
        tag_ids = [tag.id for tag in tags]
        lines = [recordings.reduced(self.workspace, self.plant, tag_ids, p, COMPARED_BINS) for p in periods]
        differences = [by_id[tag_id] for tag_id in tag_ids]
        return comparing.overlaid(self.plant, self.recording, differences, periods, lines, names), len(tags)

    def scatter(self, pinned: Sequence[Any] | None, up: str | None, across: str | None) -> tuple[Figure, int]:
        """Until they are chosen, the tags are the two that differ most."""
        _, names, contrast = self._contrast(pinned)
        by_id = {str(each.tag.id): each.tag for each in contrast.differences}
        spare = [tag for key, tag in by_id.items() if key not in (up, across)] or list(by_id.values())
        y = by_id.get(up or "", spare[0])
        x = by_id.get(across or "", next((tag for tag in spare if tag is not y), y))
        for control, tag in ((data.UP, y), (data.ACROSS, x)):
            set_props(control, {"placeholder": tag.name})
        return comparing.scatter(self.plant, contrast, x, y, names), SCATTER_ROWS

    def _shown(self, ranked: list[Tag], order: str) -> list[Tag]:
        if not (found := relevance.named(ranked, self.text)):
            raise InputError("No tag has such a name.")
        set_props(data.SHOWN, {"children": data.shown_tags(min(self.most, len(found)), len(found), order)})
        set_props(data.MORE, {"hidden": len(found) <= self.most})
        return found[: self.most]

    def _contrast(
        self, pinned: Sequence[Any] | None
    ) -> tuple[list[TimeRange], list[str], relevance.Contrast]:
        plant, recording = self.plant, self.recording
        if self.selected is None:
            raise InputError("First select a range: drag over the trends, or type it.")
        first, last = recordings.extent(recording)
        period = TimeRange(recording.id, max(self.selected[0], first), min(self.selected[1], last))
        kept = _kept(self.workspace, plant, pinned)
        home, other = (
            kept if kept and kept[1] != period else (recording, relevance.neighbour(plant, recording, period))
        )
        names = [comparing.in_words(plant, recording, period), comparing.in_words(plant, home, other)]
        names = [f"Selected: {names[0]}", f"Other: {names[1]}"]
        return [period, other], names, relevance.compare(self.workspace, plant, period, other)


def _kept(
    workspace: Workspace, plant: Plant, pinned: Sequence[Any] | None
) -> tuple[Recording, TimeRange] | None:
    with suppress(InputError):  # it is of another plant, or has been removed
        if pinned:
            recording = recordings.get(workspace, plant.id, pinned[0])
            first, last = recordings.extent(recording)
            return recording, TimeRange(recording.id, max(pinned[1], first), min(pinned[2], last))
    return None


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.callback(
        output=[Output(data.CHART, "figure"), Output(data.FRAME, "style")],
        inputs={
            "mode": Input(data.MODE, "data"),
            "view": Input(data.VIEW, "data"),
            "text": Input(data.FILTER, "value"),
            "more": Input(data.MORE, "n_clicks"),
            "ends": (Input(data.START, "value"), Input(data.END, "value")),
            "pinned": Input(data.PINNED, "data"),
            "axes": (Input(data.UP, "value"), Input(data.ACROSS, "value")),
            "_news": (Input(data.REDRAW, "data"), Input(data.SCORED, "data")),
            "where": (PLANT_ID, State(data.RECORDING, "data")),
        },
        role="viewer",
        prevent_initial_call=False,
    )
    def draw(
        mode: str,
        view: Range | None,
        text: str | None,
        more: int | None,
        ends: Any,
        pinned: Any,
        axes: Any,
        _news: Any,
        where: Any,
    ) -> tuple[Any, Any]:
        plant, recording = opened(workspace, *where)
        most = data.FIRST_TAGS + data.MORE_TAGS * (more or 0)
        chart = _Chart(workspace, plant, recording, selection(workspace, plant, recording, *ends), text, most)
        set_props(data.SHOWN, {"children": ""})
        set_props(data.MORE, {"hidden": True})
        try:
            if mode == data.SCATTER:
                drawn, rows = chart.scatter(pinned, *axes)
            else:
                drawn, rows = chart.periods(pinned) if mode == data.PERIODS else chart.trends(view)
        except InputError as error:
            drawn, rows = blank(str(error)), 0
        return drawn, data.height(rows)

    @site.callback(
        Output(data.PIN_NOTE, "children"),
        Input(data.PINNED, "data"),
        PLANT_ID,
        role="viewer",
        prevent_initial_call=False,
    )
    def note_pinned(pinned: Sequence[Any] | None, plant_id: int) -> str | None:
        plant = workspace.store.get(Plant, plant_id)
        kept = _kept(workspace, plant, pinned)
        return f"Comparing with {comparing.in_words(plant, *kept)}" if kept else None
