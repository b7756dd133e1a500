"""Editing and merging classes, on a class's page under History."""

from dash import ALL, Input, State

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.confirming import attempt
from plantwatch.callbacks.shared.feedback import clicked, reload_page, toast
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.history import classes as page
from plantwatch.core.errors import InputError
from plantwatch.core.service.plants import classes
from plantwatch.core.service.review import class_editing
from plantwatch.core.service.review.teaching import Confirmed

CLASS_ID = State(page.CLASS_ID, "data")


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.callback(
        inputs={
            "_clicks": Input(page.SAVE, "n_clicks"),
            "said": {key: State(f"{page.EDITOR}-{key}", "value") for key in ("kind", *page.DESCRIBED)},
            "class_id": CLASS_ID,
            "plant_id": PLANT_ID,
        },
        role="expert",
    )
    def save(_clicks: int, said: dict[str, str], class_id: int, plant_id: int) -> None:

        def change(confirmed: Confirmed) -> None:
            class_editing.edit_class(
                workspace, actor(), plant_id, class_id, classes.Description(**said), confirmed
            )
            toast("The class is saved.")
            reload_page()

        attempt(change)

    @site.callback(
        Input(page.MERGE, "n_clicks"), State(page.INTO, "value"), CLASS_ID, PLANT_ID, role="expert"
    )
    def merge(_clicks: int, into: str | None, class_id: int, plant_id: int) -> None:
        if not into:
            raise InputError("Choose the class to merge into.")

        def change(confirmed: Confirmed) -> None:
            class_editing.merge_classes(workspace, actor(), plant_id, class_id, int(into), confirmed)
            toast("The classes are merged.")
            reload_page()

        attempt(change)

    @site.callback(Input({"type": page.SPLIT, "class": ALL}, "n_clicks"), PLANT_ID, role="expert")
    def split(_clicks: list[int], plant_id: int) -> None:
        class_id = clicked()["class"]

        def change(confirmed: Confirmed) -> None:
            class_editing.split_merged(workspace, actor(), plant_id, class_id, confirmed)
            toast("The merge is taken back.")
            reload_page()

        attempt(change)
