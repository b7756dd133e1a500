"""Keeps a few wild values from flattening a trend. They are marked at its edge instead."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from plantwatch.components.shared.badges import LOOKS
from plantwatch.components.shared.figures import Figure
from plantwatch.core.samples import Floats

BRIEF = 0.01
"""Of a line's points, or 3 of them. What lasts longer is no spike."""
FLATTENED = 4
"""Spikes are left in unless they make the scale this many times as long."""


def bounds(lines: Sequence[Floats]) -> list[float] | None:
    """The ends of a scale that shows the lines without their spikes. None if it can show them whole."""
    values = [pd.Series(line, dtype=float).dropna() for line in lines]
    if not (values := [each for each in values if len(each)]):
        return None
    # A reduced trend has a low and a high in turn, so each edge of its band is followed apart.
    edges = [edge for each in values for edge in (each.rolling(2, 1).min(), each.rolling(2, 1).max())]
    body = pd.concat(
        [edge.rolling(2 * max(int(BRIEF * len(edge)), 4) + 1, 1, center=True).median() for edge in edges]
    )
    low, high, whole = body.min(), body.max(), pd.concat(values)
    if not 0 < FLATTENED * (high - low) < whole.max() - whole.min():
        return None
    room = (high - low) / 2
    return [max(low - room, whole.min() - room / 5), min(high + room, whole.max() + room / 5)]


def keep_spikes_out(drawn: Figure) -> None:
    """Of a figure from `trends`."""
    by_axis: dict[str, list[Figure]] = {}
    for trace in drawn["data"]:
        if trace.get("mode") == "lines":
            by_axis.setdefault(trace["yaxis"], []).append(trace)
    for name, traces in by_axis.items():
        axis = drawn["layout"][name.replace("y", "yaxis")]
        if axis.get("type") != "log" and (limits := bounds([trace["y"] for trace in traces])):
            wanted = [*limits, *axis.get("autorangeoptions", {}).get("include", ())]  # the normal band
            axis["range"] = limits = [min(wanted), max(wanted)]
            drawn["data"] += [_marks(trace, *limits) for trace in traces]


def _marks(trace: Figure, low: float, high: float) -> Figure:
    values = np.array(trace["y"])
    beyond = np.flatnonzero((values < low) | (values > high))
    return {
        "type": "scatter",
        "mode": "markers",
        "yaxis": trace["yaxis"],
        "x": [trace["x"][at] for at in beyond],
        "y": np.clip(values[beyond], low, high).tolist(),
        "customdata": values[beyond].tolist(),
        "hovertemplate": "Off the scale: %{customdata:.5~g}<extra></extra>",
        "marker": {
            "symbol": ["triangle-up" if value > high else "triangle-down" for value in values[beyond]],
            "color": LOOKS["stopped"].colour,
            "size": 7,
        },
        "cliponaxis": False,
        "showlegend": False,
    }
