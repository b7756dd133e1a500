"""The stretches that the live model left out, for any page that wants to show them."""

from typing import Any

from dash import ALL, Input

from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.confirming import attempt
from plantwatch.callbacks.shared.feedback import clicked, toast
from plantwatch.callbacks.shared.polling import Poll
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.shared import upsets as view
from plantwatch.core.service.plants import plants
from plantwatch.core.service.review import upsets
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.store.schema import Plant


def listing(site: Site, name: str) -> Poll:
    """A polled part under that name, whose view takes a plant's id."""
    workspace = site.service.workspace

    @site.poll(name, role="viewer", every_s=1)
    def shown(plant_id: int) -> Any:
        plant = workspace.store.get(Plant, plant_id)
        found = upsets.unanswered(workspace, plant_id, plant.model_id)
        recordings = {each.id: each for each in plants.recordings(workspace, plant_id)} if found else {}
        return view.listing(plant, found, recordings, may_edit=allowed("expert"))

    return shown


def register(site: Site) -> None:
    @site.callback(
        Input({"type": view.NORMAL, "model": ALL, "number": ALL}, "n_clicks"), PLANT_ID, role="expert"
    )
    def call_normal(_clicks: list[int], plant_id: int) -> None:
        asked = clicked()

        def change(confirmed: Confirmed) -> None:
            which = plant_id, asked["model"], asked["number"]
            upsets.call_normal(site.service.workspace, actor(), *which, confirmed)
            toast("It is taught as normal. The model is being retrained.")

        attempt(change)
