"""The History page's list of past events."""

from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.history.classes import class_options
from plantwatch.components.review import notes
from plantwatch.components.shared.badges import mode_badge
from plantwatch.components.shared.event import event_badge, event_link, length, seen_in
from plantwatch.components.shared.formats import moment, percent, zone_name
from plantwatch.components.shared.widgets import (
    attributes,
    button,
    empty_state,
    field,
    link_button,
    panel,
    row,
    table,
)
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.review.history import PAGE_SIZE, STATUSES, EventPage
from plantwatch.core.service.review.notes import FollowUp
from plantwatch.core.states import SHIFTED, UNKNOWN
from plantwatch.core.store.schema import Event, Plant, PlantClass

FILTERS = {name: f"history-{name}" for name in ("named", "status", "recording", "from", "to")}
"""The controls' ids, by the name that each has in an address."""
EVENTS = "history-events"
EXPORTS = "history-exports"
POSITION = "history-position"
PAGE = "history-page"
NEWER = "history-newer"
OLDER = "history-older"


def switch(plant: Plant, *, events: bool) -> html.Nav:
    """Between the page's two views."""
    views = (("Events", "", events), ("Historical database", "?view=classes", not events))
    links = [
        html.Li(
            dcc.Link(title, f"/plants/{plant.id}/history{query}"),
            **attributes(aria_current="page" if current else None),
        )
        for title, query, current in views
    ]
    return html.Nav(html.Ul(links, className="review-switch"), **attributes(aria_label="History"))


def layout(
    plant: Plant, states: Sequence[PlantClass], recordings: Mapping[int, str], asked: Mapping[str, str]
) -> html.Section:
    """The filters start as `asked`, and otherwise as they were when this tab last showed them."""

    def kept(name: str) -> dict[str, Any]:
        remembered = False if asked else f"plant {plant.id}"
        return {
            "id": FILTERS[name],
            "value": asked.get(name, ""),
            "persistence": remembered,
            "persistence_type": "memory",
        }

    def choice(label: str, name: str, options: list[Any]) -> html.Div:
        return field(
            label, dbc.Select([{"value": "", "label": "All"}, *options], placeholder="All", **kept(name))
        )

    kinds = {UNKNOWN: "Unknown", SHIFTED: "Any shift", "fault": "Any fault", "attack": "Any attack"}
    controls = row(
        choice("Class", "named", _options(kinds) + class_options(states)),
        choice("Status", "status", _options({status: status.capitalize() for status in STATUSES})),
        choice("Recording", "recording", _options(recordings)),
        field("From", dbc.Input(type="date", **kept("from"))),
        field("To", dbc.Input(type="date", **kept("to"))),
    )
    paging = row(html.Span(id=POSITION, role="status"), button("Newer", NEWER), button("Older", OLDER))
    return panel(
        "Past events and shifts",
        dcc.Store(PAGE, data=0),
        html.Div([controls, paging], className="review-filters"),
        html.Div(id=EVENTS),
        actions=html.Div(id=EXPORTS, className="pw-row"),
        flush=True,
    )


def events(
    plant: Plant,
    catalogue: Catalogue,
    page: EventPage,
    follow_ups: Mapping[int, FollowUp],
    *,
    filtered: bool,
    may_replay: bool,
) -> html.Div:
    def line(event: Event) -> list[Any]:
        replay = link_button("Replay", f"/plants/{plant.id}?event={event.id}", "quiet", "play-fill")
        return [
            event_link(event.id, is_shift=event.is_shift),
            moment(event.start, plant.zone, named=False),
            length(plant, event),
            event_badge(catalogue, event),
            _source_of_name(plant, catalogue, event),
            seen_in(plant, event),
            notes.cell(follow_ups[event.id]),
            mode_badge(event.mode),
            replay if may_replay else None,
        ]

    if not page.events:
        if filtered:
            return empty_state("No event matches", "Widen the filters.", symbol="search")
        return empty_state(
            "No events yet", "Each episode of a fault, an attack or something unknown is listed here."
        )
    began = f"Began ({zone_name(plant.zone)})"
    columns = ["Event", began, "Lasted", "Name", "Named by", "Tags", "Follow-up", "Data", ""]
    return table(columns, map(line, page.events), numeric=(2, 8))


def position(page: EventPage) -> str:
    first = page.number * PAGE_SIZE
    return f"{first + 1:,}–{first + len(page.events):,} of {page.total:,}" if page.total else ""


def exports(plant: Plant, query: str) -> list[Any]:
    return [
        link_button(
            kind.upper(), f"/plants/{plant.id}/events.{kind}?{query}", symbol="download", download=True
        )
        for kind in ("csv", "json")
    ]


def _source_of_name(plant: Plant, catalogue: Catalogue, event: Event) -> Any:
    if event.verdict:
        said = catalogue.name(event.class_id)
        corrected = event.class_id and said != catalogue.name(event.named_id)
        return event.verdict.actor + (f" (the model said {said})" if corrected else "")
    if event.class_id:
        return f"The model, {percent(event.confidence)} sure"
    return dcc.Link("Under review", f"/plants/{plant.id}/review?event={event.id}") if event.card_id else ""


def _options(labels: Mapping[Any, str]) -> list[Any]:
    return [{"value": str(value), "label": label} for value, label in labels.items()]
