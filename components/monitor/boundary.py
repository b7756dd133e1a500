"""The novelty gate, seen in two dimensions."""

from typing import Any

import numpy as np
from dash import html

from plantwatch.components.shared.badges import LOOKS
from plantwatch.components.shared.figures import SERIES, Figure, figure, plain, tint
from plantwatch.components.shared.widgets import attributes
from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.detection.view import Boundary
from plantwatch.core.states import NORMAL, RECOVERING

GLYPHS = {"normal": "●", "recovering": "○", "shifted": "▶", "fault": "▲", "attack": "◆", "unknown": "✖"}
"""The kinds of arriving samples, each with a character like its marker."""
LETTER_ROOM = (0.02, 0.06)
"""What a letter of a class's name takes of the width and the height."""
MOST_LETTERS = 18
_LIMIT = {
    "type": "line",
    "xref": "paper",
    "x0": 0,
    "x1": 1,
    "y0": 0.5,
    "y1": 0.5,
    "line": {"color": LOOKS["unknown"].colour, "width": 1, "dash": "dash"},
}


def caption(monitor: Monitor) -> str:
    if monitor.model.view.whole:
        return "The model's own tags. Samples outside the dotted line are unknown."
    return "Up is novelty: above the dashed line, a sample is outside what was taught."


def boundary_figure(monitor: Monitor, present_names: tuple[tuple[str, str], ...] = ()) -> Figure:
    """The known region and its classes. The browser fills each trace whose `meta` names a kind."""
    view, grey = monitor.boundary(), LOOKS["normal"].colour
    region = {
        "type": "contour",
        "x": _rounded(view.x),
        "y": _rounded(view.y),
        "z": _rounded(np.log(np.clip(view.novelty, 0.1, 10))),
        "contours": {"type": "constraint", "operation": ">", "value": 0},  # Plotly shades where it fails
        "fillcolor": tint(grey, 0.14),
        "line": {"color": grey, "width": 1.2, "dash": "dot"},
        "hoverinfo": "skip",
    }
    taught = {
        "type": "scatter",
        "mode": "markers",
        "x": _rounded(view.points[:, 0]),
        "y": _rounded(view.points[:, 1]),
        "marker": {"size": 2.5, "color": tint(grey, 0.55)},
        "hoverinfo": "skip",
    }
    return figure(
        [region, taught, *map(_arriving, GLYPHS)],
        xaxis=_axis(view.axis_titles[0], view.x),
        yaxis=_axis(view.axis_titles[1], view.y),
        annotations=_names(view, dict(present_names)),
        shapes=[] if monitor.model.view.whole else [_LIMIT],
        showlegend=False,
    )


def boundary_legend() -> html.Div:
    keys = [
        html.Span(
            [html.Span(glyph, style={"color": _colour(kind)}, **attributes(aria_hidden="true")), f" {kind}"]
        )
        for kind, glyph in GLYPHS.items()
    ]
    return html.Div(keys, className="monitor-legend")


def _colour(kind: str) -> str:
    """Arriving normal samples must stand out from the grey ones that were taught."""
    return SERIES[0] if kind == NORMAL else LOOKS[kind].colour


def _arriving(kind: str) -> dict[str, Any]:
    shape = LOOKS[kind].marker
    marker = {"symbol": shape, "color": _colour(kind), "line": {"width": int(shape.endswith("-open"))}}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": kind,
        "meta": kind,
        "marker": marker,
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def _names(view: Boundary, present: dict[str, str]) -> list[dict[str, Any]]:
    """Each class at its middle, normal first, unless that would cover another name."""
    labels = np.array([present.get(name, name) for name in view.point_labels])
    letter = np.multiply(LETTER_ROOM, [np.ptp(view.x), np.ptp(view.y)])
    placed: list[tuple[str, Any, Any]] = []
    for name in sorted(set(labels.tolist()) - {RECOVERING}, key=lambda name: (name != NORMAL, name)):
        text = name if len(name) <= MOST_LETTERS else name[: MOST_LETTERS - 1].rstrip() + "…"
        middle, half = np.median(view.points[labels == name], axis=0), letter * (len(text) + 2, 1) / 2
        if not any((abs(middle - other) < half + its_half).all() for _, other, its_half in placed):
            placed.append((text, middle, half))
    style = {"showarrow": False, "yshift": 18, "font": {"size": 10}}
    return [{"x": float(x), "y": float(y), "text": plain(text), **style} for text, (x, y), _ in placed]


def _axis(title: str, grid: Any) -> dict[str, Any]:
    return {
        "title": {"text": plain(title), "font": {"size": 11}},
        "range": [float(grid[0]), float(grid[-1])],
        "fixedrange": True,
        "showticklabels": False,
        "showgrid": False,
        "ticks": "",
    }


def _rounded(values: Any) -> list[Any]:
    return np.round(np.asarray(values, float), 3).tolist()
