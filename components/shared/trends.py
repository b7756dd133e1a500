"""Tags stacked over one time axis, each against its normal band, under a band of states."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.components.shared.badges import LOOKS
from plantwatch.components.shared.figures import SERIES, Figure, figure, plain, tint
from plantwatch.components.shared.formats import zone_name
from plantwatch.core.samples import Floats
from plantwatch.core.states import NORMAL, RECOVERING

NORMAL_BAND = tint(LOOKS["normal"].colour, 0.2)


@dataclass(frozen=True)
class Trend:
    name: str
    unit: str
    values: Floats
    """(rows,) NaN leaves a gap."""
    normal: tuple[float, float] | None = None
    others: Sequence[tuple[str, Floats, Floats]] = ()
    """Dotted lines to compare with: a name, times and values."""


@dataclass(frozen=True)
class StateSpan:
    start: float
    end: float
    kind: str
    """One of `badges.LOOKS`."""
    name: str = ""


def trends(
    times: Floats,
    rows: Sequence[Trend],
    zone: str | None,
    *,
    states: Sequence[StateSpan] | None = None,
    shaded: Sequence[StateSpan] = (),
    strip: float | None = None,
) -> Figure:
    """`states` fill a strip on top, and `shaded` ranges lie behind all rows.

    Show it `trends_height` high, or else say which share of the height the `strip` needs.
    """
    x = plot_times(times, zone)
    top = 1.0 if states is None else 1 - (strip or 0.3 / (len(rows) + 0.3))
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"shapes": [_shade(span, zone) for span in shaded], "annotations": []}
    compared = list(dict.fromkeys(name for row in rows for name, _, _ in row.others))
    for place, row in enumerate(rows):
        suffix = str(place + 1) if place else ""
        axis, high, share = f"y{suffix}", top * (1 - place / len(rows)), top / len(rows)
        layout[f"yaxis{suffix}"] = {
            "domain": [max(high - share, 0), high - 0.24 * share],
            "nticks": 4 if len(rows) <= 4 else 3,
            "fixedrange": True,
        }
        layout["annotations"].append(_title(row, axis))
        traces.append(_line(row.name, x, row.values, axis, color=SERIES[0]) | {"showlegend": False})
        for name, other_times, values in row.others:
            colour = SERIES[1 + compared.index(name) % (len(SERIES) - 1)]
            first = all(trace.get("legendgroup") != plain(name) for trace in traces)
            line = _line(name, plot_times(other_times, zone), values, axis, color=colour, dash="dot")
            traces.append(line | {"legendgroup": plain(name), "showlegend": first})
        if row.normal is not None:
            margin = (row.normal[1] - row.normal[0]) / 4
            shown = {"include": [row.normal[0] - margin, row.normal[1] + margin]}
            layout[f"yaxis{suffix}"]["autorangeoptions"] = shown
            layout["shapes"].append(_box(0, 1, *row.normal, NORMAL_BAND, xref="paper", yref=axis))
    if states is not None:
        layout[f"yaxis{len(rows) + 1}"] = {
            "domain": [top, 1],
            "visible": False,
            "range": [0, 1],
            "fixedrange": True,
        }
        traces.append(_strip(states, zone, f"y{len(rows) + 1}"))
    layout["xaxis"] = {
        "type": "date",
        "anchor": f"y{len(rows)}" if len(rows) > 1 else "y",
        "title": {"text": f"Time ({zone_name(zone)})"},
    }
    return figure(
        traces,
        **layout,
        showlegend=bool(compared),
        hovermode="x",
        uniformtext={"mode": "hide", "minsize": 10},
    )


def trends_height(rows: int) -> int:
    return 70 + 84 * rows


def band_colour(kind: str) -> str:
    """Of a state, in a strip of states."""
    return tint(LOOKS[kind].colour, 0.25 if kind in (NORMAL, RECOVERING) else 0.6)


def plot_times(times: Floats | Sequence[float], zone: str | None) -> list[str]:
    """Seconds since 1970 as the plant's wall clock. Plotly would shift numbers by the browser's zone."""
    instants = pd.to_datetime(np.round(np.asarray(times, float) * 1000).astype("int64"), unit="ms", utc=True)
    wall = instants.tz_convert(zone or "UTC").tz_localize(None).to_numpy("datetime64[ms]")
    return [text.removesuffix(".000") for text in np.datetime_as_string(wall).tolist()]


def plot_seconds(text: str, zone: str | None) -> float:
    """A time on a figure's axis, in seconds since 1970. A repeated hour counts as its first."""
    return (
        pd.Timestamp(text).tz_localize(zone or "UTC", ambiguous=True, nonexistent="shift_forward").timestamp()
    )


def _line(name: str, x: list[str], values: Floats, axis: str, **line: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": plain(name),
        "x": x,
        "y": np.asarray(values, float).tolist(),
        "yaxis": axis,
        "yhoverformat": ".5~g",
        "line": {"width": 1.5, **line},
    }


def _title(row: Trend, axis: str) -> dict[str, Any]:
    place = {
        "xref": "paper",
        "x": 0,
        "xanchor": "left",
        "yref": f"{axis} domain",
        "y": 1,
        "yanchor": "bottom",
    }
    return {
        "text": f"<b>{plain(row.name)}</b>  {plain(row.unit)}",
        "showarrow": False,
        "borderpad": 0,
        **place,
    }


def _box(x0: Any, x1: Any, y0: float, y1: float, colour: str, **more: Any) -> dict[str, Any]:
    corners = {"x0": x0, "x1": x1, "y0": y0, "y1": y1}
    return {"type": "rect", **corners, "fillcolor": colour, "line": {"width": 0}, "layer": "below", **more}


def _shade(span: StateSpan, zone: str | None) -> dict[str, Any]:
    start, end = plot_times([span.start, span.end], zone)
    label = {"text": plain(span.name), "textposition": "bottom right", "font": {"size": 10}}
    return _box(start, end, 0, 1, tint(LOOKS[span.kind].colour, 0.16), xref="x", yref="paper", label=label)


def _strip(states: Sequence[StateSpan], zone: str | None, axis: str) -> dict[str, Any]:
    return {
        "type": "bar",
        "orientation": "h",
        "yaxis": axis,
        "base": plot_times([span.start for span in states], zone),
        "x": [(span.end - span.start) * 1000 for span in states],
        "y": [0.5] * len(states),
        "width": 1,
        "text": [plain(span.name or span.kind) for span in states],
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "marker": {"color": [band_colour(span.kind) for span in states], "line": {"width": 0}},
        "hoverinfo": "text",
        "showlegend": False,
    }
