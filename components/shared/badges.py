"""States, each with a colour, a shape and a word. Strong colour is kept for the abnormal."""

from typing import NamedTuple

from dash import html

from plantwatch.components.shared.widgets import icon


class Look(NamedTuple):
    colour: str
    """For figures: a middle tone that shows on light and dark. assets/common/theme.css has those for text."""
    symbol: str
    marker: str
    """Plotly's name for the shape."""


LOOKS = {
    "normal": Look("#8d99a5", "circle", "circle"),
    "fault": Look("#e08a00", "triangle-fill", "triangle-up"),
    "attack": Look("#e0434b", "diamond-fill", "diamond"),
    "unknown": Look("#9a66e4", "question-circle-fill", "x"),
    "shifted": Look("#1fa39a", "arrow-right", "triangle-right"),
    "recovering": Look("#5a9fc7", "arrow-down-right-circle", "circle-open"),
    "bad data": Look("#d052a8", "x-square-fill", "square"),
    "ignored": Look("#a39c8c", "dash-circle", "square-open"),
    "stopped": Look("#6f7882", "stop-circle", "square-open"),
    "waiting": Look("#6f7882", "hourglass-split", "circle-open"),
}
"""By kind: that of a class, a built-in label, or a plant that is stopped or has no model yet."""

MODES = {
    "live": "broadcast",
    "replay": "clock-history",
    "simulation": "cpu",
    "backtest": "clock-history",
}


def state_badge(kind: str, name: str | None = None) -> html.Span:
    """A state of one of the kinds in LOOKS, under its name or else its kind."""
    return html.Span(
        [icon(LOOKS[kind].symbol), html.Span(name or kind)],
        className=f"pw-badge pw-kind-{kind.replace(' ', '-')}",
        title=kind,
    )


def mode_badge(mode: str) -> html.Span:
    """Where data comes from: "live", "replay", "simulation" or "backtest"."""
    return html.Span([icon(MODES[mode]), mode.upper()], className=f"pw-mode pw-mode-{mode}")


def pill(text: str, strong: bool = False) -> html.Span:
    """A small neutral label, such as a count or a version."""
    return html.Span(text, className="pw-pill pw-pill-strong" if strong else "pw-pill")
