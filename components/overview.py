"""The Overview. assets/js/overview.js copies a card for each plant: Dash would take seconds over hundreds."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components import presenting
from plantwatch.components.shared.badges import LOOKS, MODES, mode_badge, state_badge
from plantwatch.components.shared.event import event_badge, length
from plantwatch.components.shared.formats import duration, moment, number
from plantwatch.components.shared.trends import band_colour
from plantwatch.components.shared.widgets import (
    attributes,
    button,
    empty_state,
    field,
    hint,
    link_button,
    page_header,
    panel,
    slot,
    stat,
    table,
)
from plantwatch.core.service.live.glance import Glance
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.store.schema import Event, Plant

SETUP = "overview-setup"
EXAMPLE = "overview-example"
SOURCE = "/overview.json"
MOST_CARDS = 24
"""Further plants get a tile, for which the server works out far less."""


def layout(events: Any, *, is_admin: bool, is_expert: bool, has_example: bool) -> html.Div:
    actions = [link_button("Fleet", "/fleet")] * is_expert
    if is_admin:
        actions = [
            *presenting.entries(),
            *actions,
            link_button("Add a plant", "/plants/new", symbol="plus-lg"),
        ]
    totals = {
        "plants": "Plants",
        "events": "With an open event",
        "shifts": "Shifted",
        "stale": "Without fresh data",
        "cards": "Cards to review",
    }
    search = field("Find a plant", dbc.Input(type="search", placeholder="Name, area or type"))
    nothing = empty_state("No plants yet", "Add one from a file of its history, or from a live source.")
    patterns = [_area(), _card(), _tile(), *map(state_badge, LOOKS), *map(mode_badge, MODES)]
    return html.Div(
        [
            dcc.Store(
                SETUP,
                data={
                    "source": SOURCE,
                    "most": MOST_CARDS,
                    "bands": {kind: band_colour(kind) for kind in LOOKS},
                },
            ),
            page_header("Overview", actions=actions),
            html.Div(
                [*(stat(label, slot(f"total-{name}")) for name, label in totals.items()), search],
                className="pw-panel overview-totals",
            ),
            html.Div(className="overview-plants"),
            html.Div(nothing, className="pw-panel overview-nothing"),
            _example() if is_admin and not has_example else None,
            panel("Latest events and shifts", events, flush=True),
            html.Div(patterns, className="overview-patterns", hidden=True),
        ],
        className="pw-stack overview",
    )


def event_table(events: Sequence[tuple[Event, Plant, Catalogue]]) -> Any:
    if not events:
        return empty_state("No events so far", "Events from live and simulated plants are listed here.")
    rows = [
        [
            dcc.Link(moment(event.start, plant.zone), f"/events/{event.id}"),
            plant.name,
            event_badge(known, event),
            length(plant, event),
            mode_badge(event.mode),
        ]
        for event, plant, known in events
    ]
    return table(["Began", "Plant", "Diagnosis", "Lasted", "Source"], rows)


def glance_fields(plant: Plant, seen: Glance, of: str = "") -> dict[str, Any]:
    """For a card's script. `of` names the recording, where it is not the live one."""
    fields = {"novelty": seen.novelty, "span": f"last {duration(seen.span_s)}{of and f' of {of}'}"}
    if (tag := next((tag for tag in plant.tags if tag.id == seen.tag_id), None)) is None:
        return fields
    value, low, high = seen.value, seen.low, seen.high
    side = "above" if value > high else "below" if value < low else "within" if low <= value else ""
    usual = f"{side} its normal {number(low)} to {number(high)}" if side else ""
    return fields | {"tag": tag.name, "reading": number(value, tag.unit), "usual": usual}


def _example() -> html.Div:
    words = "Eight simulated weeks with a few incidents, to try a backtest and Find similar without a file."
    return html.Div(
        [html.Strong("Boiler house"), hint(words), button("Add this demo plant", EXAMPLE, symbol="plus-lg")],
        className="pw-panel overview-example",
    )


def _area() -> html.Section:
    return html.Section(
        [
            html.Div([html.H2(slot("area")), hint(slot("summary"))], className="overview-area-head"),
            html.Div(className="overview-cards"),
            html.Div(className="overview-tiles"),
            html.Details([html.Summary(slot("quiet")), html.Div(className="overview-tiles")]),
        ],
        className="overview-area",
    )


def _tile() -> html.A:
    """Stands for a plant where there are too many for a card each."""
    return html.A([html.Strong(slot("name")), slot("words")], className="overview-tile")


def _card() -> html.Article:
    def place(name: str) -> html.Span:
        return html.Span(**attributes(data_place=name))

    return html.Article(
        [
            html.Div([html.H2(html.A(slot("name"), className="stretched-link")), place("mode")]),
            html.Div(
                [place("state"), html.Span(slot("age"), className="overview-age")], className="overview-state"
            ),
            html.Div(
                [
                    html.Div([hint(["Novelty, ", slot("span")]), hint(slot("latest"))]),
                    html.Div(
                        className="overview-chart", role="img", **attributes(aria_label="Recent novelty")
                    ),
                ],
                className="overview-novelty",
            ),
            html.Div(className="overview-band", title="The latest states"),
            html.Div(
                [hint("Most unusual tag"), html.Strong(slot("tag")), slot("reading"), hint(slot("usual"))],
                className="overview-tag",
            ),
            html.Div(
                [
                    place("event"),
                    place("shift"),
                    hint(slot("note")),
                    html.A(slot("cards"), className="pw-pill pw-pill-strong"),
                ]
            ),
            html.Div(slot("trouble"), className="overview-trouble"),
        ],
        className="pw-panel overview-card",
    )
