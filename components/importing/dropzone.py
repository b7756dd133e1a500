"""Where files are dropped. assets/js/upload.js sends them to callbacks/importing/uploads.py."""

from typing import Any

from dash import dcc, html

from plantwatch.components.shared.widgets import attributes, button, hint, icon


def dropzone(store: str, title: str, text: Any, *, multiple: bool = True) -> html.Div:
    """When the files have arrived, the `dcc.Store` of that id gets the upload's key."""
    choose = html.Span(
        button("Choose files" if multiple else "Choose a file", look="primary"), className="drop-choose"
    )
    sending = html.Div(
        [
            html.Progress(max="1", className="pw-progress", **attributes(aria_label="Upload")),
            html.Span(button("Cancel", look="quiet"), className="drop-cancel"),
        ],
        className="drop-sending",
    )
    status = html.Div(className="drop-status", role="status")
    return html.Div(
        [icon("upload"), html.Strong(title), hint(text), choose, sending, status, dcc.Store(store)],
        className="drop",
        **attributes(data_store=store, data_multiple="" if multiple else None),
    )
