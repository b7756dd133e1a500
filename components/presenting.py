"""For presenters: the switch for large type, the tour's entry and caption bar, and the demos' reset."""

from dash import dcc, html

from plantwatch.components.review import verdict
from plantwatch.components.shared.widgets import (
    Look,
    attributes,
    button,
    confirm,
    dialog,
    hint,
    icon,
    row,
    slot,
)

KEY = "tour-key"
SETUP = "tour-setup"
START = "tour-start"
RESET = "tour-reset"
RESETTING = "tour-resetting"
SOURCE = "/tour"

LOSS = (
    "The demo plants lose their events, labels, added files, later models and settings for good, "
    "and a demo plant that was removed comes back. No other plant is touched."
)


def mode_switch() -> html.Button:
    """assets/theme.js answers it."""
    return html.Button(
        icon("easel2"),
        className="pw-bar-button",
        title="Presentation mode: large type",
        **attributes(aria_label="Presentation mode", data_presenting_toggle=""),
    )


def entries() -> list[html.Span]:
    about = (
        "In about three minutes, the tour runs the demo plants through the whole story. It resets them first."
    )
    working = [
        html.Progress(className="pw-progress", **attributes(aria_label="Resetting")),
        hint("Resetting…"),
    ]
    return [
        html.Span(row(*working), id=RESETTING, hidden=True, role="status"),
        confirm("Reset demo plants", RESET, "Reset the demo plants?", LOSS, symbol="arrow-counterclockwise"),
        dialog(
            button("Take the tour", look="primary", symbol="signpost-split"),
            "Take the tour?",
            html.Div(about),
            html.Div(LOSS),
            actions=button("Reset and start", START, "primary"),
        ),
    ]


def caption_bar() -> html.Section:
    """assets/js/tour.js shows and fills it."""

    def control(name: str, keys: str, look: Look = "plain") -> html.Button:
        return button(slot(name), look=look, title=keys, **attributes(data_tour=name))

    form = {name: f"{verdict.FORM}-{name}" for name in ("name", "priority", "technique", "advice")}
    heading = html.Div([html.Span(slot("count"), className="pw-label"), html.Strong(slot("title"))])
    return html.Section(
        [
            dcc.Store(KEY),
            dcc.Store(SETUP, data={"source": SOURCE, "form": {"kind": verdict.CHOICE, **form}}),
            html.Div([heading, html.P(slot("caption"))], className="tour-words", role="status"),
            row(
                control("pause", "Page Up, ← or B"),
                control("next", "Page Down or →", "primary"),
                control("stop", "Escape"),
            ),
        ],
        className="tour",
        **attributes(aria_label="Guided tour"),
    )
