"""The Reports page."""

from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.history.history import exports
from plantwatch.components.shared.widgets import (
    button,
    empty_state,
    field,
    hint,
    page_header,
    panel,
    row,
    table,
)
from plantwatch.core.store.schema import Plant

FIELDS = {name: f"reports-{name}" for name in ("plant", "from", "to", "zone")}
"""The controls' ids, by the name that each has in a report's address."""
LAST, ACTIONS = "reports-last", "reports-actions"
EVENTS, EVENTS_OF = "reports-events", "reports-events-of"
MOST_LISTED = 20
"""Of more plants than this, one is chosen."""
PATH = "/reports/period"
EVERY_PLANT = "all"
LAST_HOURS = {1: "Last hour", 8: "Last 8 hours", 12: "Last 12 hours", 24: "Last 24 hours", 168: "Last 7 days"}


def layout(plants: Sequence[Plant], zones: Sequence[str], chosen: Mapping[str, str]) -> list[Any]:
    def control(name: str) -> dict[str, Any]:
        return {"id": FIELDS[name], "value": chosen[name]}

    names: list[Any] = [{"value": str(p.id), "label": p.name} for p in plants]
    form = row(
        field(
            "Plant",
            dbc.Select([{"value": EVERY_PLANT, "label": "All monitored plants"}, *names], **control("plant")),
        ),
        field("From", dbc.Input(type="datetime-local", **control("from"))),
        field("To (empty: now)", dbc.Input(type="datetime-local", **control("to"))),
        field("Time zone", dbc.Select(list(zones), **control("zone"))),
    )
    shortcuts = row([button(label, {"type": LAST, "hours": hours}) for hours, label in LAST_HOURS.items()])
    if len(plants) <= MOST_LISTED:
        events = panel("Events", event_table(plants), flush=True)
    else:
        chooser = field("Events of", dbc.Select(names, names[0]["value"], id=EVENTS_OF))
        events = panel("Events", row(chooser), html.Div(event_table(plants[:1]), id=EVENTS))
    return [
        page_header("Reports", "Each is one HTML file that opens anywhere, and prints."),
        panel(
            "Shift or period",
            hint(
                "What is still open, notes, alarms, events, the time in each state, data gaps and verdicts."
            ),
            shortcuts,
            form,
            html.Div(id=ACTIONS, className="pw-row"),
        ),
        events,
    ]


def event_table(plants: Sequence[Plant]) -> Any:
    rows = [
        [plant.name, dcc.Link("Choose an event", f"/plants/{plant.id}/history"), row(exports(plant, ""))]
        for plant in plants
    ]
    return (
        table(["Plant", "Report on one event", "Export all events"], rows)
        if rows
        else empty_state("No plants yet")
    )
