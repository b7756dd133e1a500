"""The dialog in which an expert confirms a change that could hide known trouble."""

from collections.abc import Sequence

from dash import dcc, html

from plantwatch.components.shared.widgets import attributes, button, hint, notice, stack

DIALOG = "confirming"
WARNINGS = "confirming-warnings"
KEY = "confirming-key"
GO_ON = "confirming-go-on"


def layout() -> html.Dialog:
    title = "This could hide known trouble"
    actions = html.Div(
        [button("Cancel"), button("Do it anyway", GO_ON, "danger")], className="pw-dialog-actions"
    )
    return html.Dialog(
        [html.H2(title), html.Div(id=WARNINGS), actions, dcc.Store(KEY)],
        id=DIALOG,
        className="pw-dialog",
        **attributes(aria_label=title),
    )


def warnings(sentences: Sequence[str]) -> html.Div:
    note = hint("Nothing has been changed yet. If you go on, the audit log records that you confirmed this.")
    return stack([notice(sentence, "problem") for sentence in sentences], note)
