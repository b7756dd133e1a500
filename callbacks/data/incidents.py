"""Importing a list of known incidents on the Data tab."""

import io
from base64 import b64decode
from typing import Any

from dash import Input, Output, State

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.confirming import attempt
from plantwatch.callbacks.shared.feedback import clicked, reload_page, toast
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.data import data, incidents
from plantwatch.components.shared.formats import count
from plantwatch.components.shared.widgets import notice
from plantwatch.core.errors import InputError
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.recordings import known_incidents, recordings
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.options import OptionNeeded

_WHERE = PLANT_ID, State(data.RECORDING, "data")


def register(site: Site) -> None:
    workspace = site.service.workspace

    def placed(upload: str, order: str | None, *where: int) -> list[known_incidents.PlacedIncident]:
        file = io.BytesIO(b64decode(upload.partition(",")[2]))
        return known_incidents.place(workspace, where[0], where[1], file, incidents.ORDERS.get(order or ""))

    @site.callback(
        Output(incidents.PREVIEW, "children"),
        Output(incidents.ORDERING, "hidden"),
        Output(incidents.IMPORT, "disabled"),
        Input(incidents.FILE, "contents"),
        Input(incidents.ORDER, "value"),
        *_WHERE,
        role="expert",
    )
    def preview(
        upload: str | None, order: str | None, plant_id: int, recording_id: int
    ) -> tuple[Any, Any, bool]:
        if not upload:
            return None, True, True
        try:
            found = placed(upload, order, plant_id, recording_id)
        except OptionNeeded as error:
            return notice(error.problem, "problem"), error.option != "day_first", True
        except InputError as error:
            return notice(str(error), "problem"), not order, True
        plant, recording = (
            workspace.store.get(Plant, plant_id),
            recordings.get(workspace, plant_id, recording_id),
        )
        listing = incidents.preview(plant, recording, catalogue(workspace, plant_id), found)
        return listing, not order, not any(incident.places for incident in found)

    @site.callback(
        Input(incidents.IMPORT, "n_clicks"),
        State(incidents.FILE, "filename"),
        State(incidents.FILE, "contents"),
        State(incidents.ORDER, "value"),
        *_WHERE,
        role="expert",
    )
    def label(_clicks: int, name: str, upload: str, order: str | None, *where: int) -> None:
        clicked()
        found = placed(upload, order, *where)

        def change(confirmed: Confirmed) -> None:
            known_incidents.label(workspace, actor(), where[0], name, found, confirmed)
            toast(f"{count(sum(bool(each.places) for each in found), 'incident')} labelled.")
            reload_page()

        attempt(change)
