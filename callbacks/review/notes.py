"""The follow-up of the event that is shown."""

from collections.abc import Callable
from typing import Any

from dash import Input, Output, State

from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import toast
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.review import notes as page
from plantwatch.core.service.review import notes
from plantwatch.core.store.schema import Event, Plant


def install(site: Site, chooser: str) -> Callable[[int], Any]:
    """Gives the panel for an event's id. It goes along with `chooser`, which picks among a card's events."""
    workspace = site.service.workspace

    @site.poll("notes-list", role="viewer", every_s=5)
    def listed(event_id: int) -> Any:
        event = workspace.store.get(Event, event_id)
        follow_up, plant = (
            notes.of_events(workspace, [event_id])[event_id],
            workspace.store.get(Plant, event.plant_id),
        )
        return page.listing(event_id, follow_up, notes.comments(workspace, event), plant.zone)

    @site.callback(Input(chooser, "value"), role="viewer")
    def follow(event_id: str) -> None:
        listed.refresh(int(event_id))

    site.clientside(
        "notes.fill",
        Output(page.SHOWN, "data"),
        *(Output(control, "value") for control in page.FIELDS.values()),
        Input(page.OPEN, "n_clicks"),
        State(page.CURRENT, "data", allow_optional=True),
    )

    @site.callback(
        output=Output(page.TEXT, "value"),
        inputs={
            "_clicks": Input(page.SAVE, "n_clicks"),
            "text": State(page.TEXT, "value"),
            "typed": {name: State(control, "value") for name, control in page.FIELDS.items()},
            "shown": State(page.SHOWN, "data"),
        },
        role="operator",
    )
    def save(_clicks: int, text: str | None, typed: dict[str, str], shown: dict[str, Any]) -> str:
        # What was left alone is not sent, since somebody else may have changed it meanwhile.
        changed = {name: value or "" for name, value in typed.items() if (value or "") != shown[name]}
        notes.add_note(workspace, actor(), shown["event_id"], text, **changed)
        toast("Saved.")
        listed.refresh()
        return ""

    return lambda event_id: page.layout(listed.view(event_id), may_write=allowed("operator"))
