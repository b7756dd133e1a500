"""Importing a list of known incidents: choose a file, see where they lie, and label them."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.data.sweep import place
from plantwatch.components.shared.badges import state_badge
from plantwatch.components.shared.formats import count, duration, zone_name
from plantwatch.components.shared.widgets import button, dialog, field, hint, icon, notice, table
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.truth import kind_in_file
from plantwatch.core.service.recordings.known_incidents import PlacedIncident
from plantwatch.core.store.schema import Plant, Recording

FILE = "incidents-file"
ORDER, ORDERING = "incidents-order", "incidents-ordering"
PREVIEW = "incidents-preview"
IMPORT = "incidents-import"
ORDERS = {"day": True, "month": False}


def importer(plant: Plant) -> html.Span:
    orders: Any = [{"value": key, "label": f"{key.capitalize()} first"} for key in ORDERS]
    chooser = dcc.Upload(
        [icon("upload"), " Choose a CSV or Excel file, or drop it here"], id=FILE, className="data-upload"
    )
    return dialog(
        button("Import incidents…", symbol="upload"),
        "Import known incidents",
        hint(f"A row for each, in the columns start, end and name. Times are in {zone_name(plant.zone)}."),
        chooser,
        html.Div(
            field("Order of dates", dbc.Select(orders, id=ORDER, placeholder="Choose…")),
            id=ORDERING,
            hidden=True,
        ),
        html.Div(id=PREVIEW, className="pw-stack data-incidents"),
        actions=button("Label them", IMPORT, "primary", disabled=True),
    )


def preview(
    plant: Plant, recording: Recording, catalogue: Catalogue, incidents: Sequence[PlacedIncident]
) -> list[Any]:
    def line(incident: PlacedIncident) -> list[Any]:
        began = place(incident.start, plant, recording)
        length = duration(incident.end - incident.start)
        badge = state_badge(kind_in_file(catalogue, incident.name), incident.name)
        return [began, length if incident.places else html.Em(incident.left_out), badge]

    usable = sum(bool(incident.places) for incident in incidents)
    words = f"{usable:,} of {count(len(incidents), 'incident')} will be labelled."
    return [
        notice(words, "done" if usable else "problem"),
        table(["Began", "Lasted", "Name"], map(line, incidents)),
    ]
