"""The novelty gate, seen in two dimensions."""

from typing import Any

import numpy as np

from plantwatch.components.badges import LOOKS
from plantwatch.components.figures import Figure, figure, plain, tint
from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.states import RECOVERING

ARRIVING_KINDS = ("normal", "recovering", "fault", "attack", "unknown")


def boundary_figure(monitor: Monitor) -> Figure:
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
        "name": "known",
        "hoverinfo": "skip",
    }
    taught = {
        "type": "scatter",
        "mode": "markers",
        "x": _rounded(view.points[:, 0]),
        "y": _rounded(view.points[:, 1]),
        "marker": {"size": 2.5, "color": tint(grey, 0.55)},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    labels = np.array(view.point_labels)
    names = [
        _name(name, view.points[labels == name])
        for name in dict.fromkeys(view.point_labels)
        if name != RECOVERING
    ]
    return figure(
        [region, taught, *map(_arriving, ARRIVING_KINDS)],
        xaxis=_axis(view.axis_titles[0], view.x),
        yaxis=_axis(view.axis_titles[1], view.y),
        annotations=names,
        legend={"itemsizing": "constant", "itemclick": False, "itemdoubleclick": False, "font": {"size": 10}},
    )


def _arriving(kind: str) -> dict[str, Any]:
    look = LOOKS[kind]
    marker = {"symbol": look.marker, "color": "#5b7f99" if kind == "normal" else look.colour}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": kind,
        "meta": kind,
        "marker": marker,
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def _name(name: str, points: Any) -> dict[str, Any]:
    x, y = np.median(points, axis=0).tolist()
    return {"x": x, "y": y, "text": plain(name), "showarrow": False, "yshift": 18, "font": {"size": 10}}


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
