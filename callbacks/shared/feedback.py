"""What a callback can do besides filling its outputs: tell the user something, or move them on."""

import logging
from typing import Any, Literal
from uuid import uuid4

from dash import ctx, set_props
from dash.exceptions import PreventUpdate

from plantwatch.components.shared import frame
from plantwatch.core.errors import InputError, StorageError

log = logging.getLogger(__name__)


def toast(text: str, kind: Literal["done", "problem"] = "done") -> None:
    """Show a short message in the corner. It outlives a change of page."""
    set_props(frame.TOAST, {"data": {"text": text, "kind": kind, "key": uuid4().hex}})


def go_to(path: str) -> None:
    """Open another page of the dashboard."""
    set_props(frame.LOCATION, {"href": path})


def reload_page() -> None:
    """Build the current page afresh."""
    set_props(frame.RELOAD, {"data": uuid4().hex})


def clicked() -> Any:
    """The id of the button behind this callback. Ends the callback if buttons have only appeared."""
    if not any(trigger["value"] for trigger in ctx.triggered):
        raise PreventUpdate
    return ctx.triggered_id


def answer_click(*, taken: bool) -> None:
    """Tell the dialog of the button behind this callback, if there is one, whether its input was taken."""
    for trigger in ctx.triggered:
        button, _, prop = trigger["prop_id"].rpartition(".")
        if prop == "n_clicks" and trigger["value"]:
            set_props(frame.ANSWER, {"data": {"button": button, "taken": taken, "key": uuid4().hex}})


def explain(error: Exception) -> str:
    """An error in words for the user. One that is not theirs goes to the log."""
    if isinstance(error, InputError | StorageError):
        return str(error)
    log.error("A request failed", exc_info=error)
    return "Something went wrong on the server. Its log has the details."
