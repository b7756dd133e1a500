"""Two periods of a plant: laid over each other, and as one tag against another."""

from collections.abc import Sequence

import numpy as np

from plantwatch.components.data.sweep import blank, over, place, unit_of
from plantwatch.components.shared.figures import SERIES, Figure, figure, plain
from plantwatch.components.shared.formats import duration, number
from plantwatch.components.shared.spikes import bounds, keep_spikes_out
from plantwatch.components.shared.trends import Trend, trends
from plantwatch.core.samples import Block
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings.relevance import Contrast, TagDifference
from plantwatch.core.store.schema import Plant, Recording, Tag

LEGEND = {"x": 1, "xanchor": "right", "itemsizing": "constant"}


def in_words(plant: Plant, recording: Recording, period: TimeRange) -> str:
    return (
        f"{duration(period.end - period.start + plant.period_s)} from {place(period.start, plant, recording)}"
    )


def overlaid(
    plant: Plant,
    recording: Recording,
    differences: Sequence[TagDifference],
    periods: Sequence[TimeRange],
    lines: Sequence[Block],
    names: Sequence[str],
) -> Figure:
    """The selected period and the other one, which is moved in time to begin with it."""
    (own, other), moved = lines, lines[1].times + periods[0].start - periods[1].start
    rows = [
        Trend(
            each.tag.name, _summary(each), own.values[:, at], others=[(names[1], moved, other.values[:, at])]
        )
        for at, each in enumerate(differences)
    ]
    drawn = trends(own.times, rows, plant.zone)
    for trace in drawn["data"]:
        trace["line"] |= {"dash": "solid", "width": 1.2}
    keep_spikes_out(drawn)
    drawn["data"][0] |= {"name": plain(names[0]), "showlegend": True}
    drawn["data"].reverse()  # the selected period in front
    drawn["layout"] |= {"legend": LEGEND | {"traceorder": "reversed"}, "margin": {"t": 22}}
    return over(drawn, plant, recording, periods[0].start, max(periods[0].end, moved[-1]))


def _summary(difference: TagDifference) -> str:
    unit = unit_of(difference.tag)
    if np.isnan(difference.size):
        return f"{unit}  has no values in one of the periods"
    means = f"mean {number(difference.mean)} against {number(difference.other_mean, unit)}"
    return f"differs by {difference.size:.1f} σ · {means}"


def scatter(plant: Plant, contrast: Contrast, across: Tag, up: Tag, names: Sequence[str]) -> Figure:
    columns = [plant.tag_ids.index(tag.id) for tag in (across, up)]
    pairs = [rows.values[:, columns] for rows in (contrast.rows, contrast.other_rows)]
    if not any(np.isfinite(pair).all(axis=1).any() for pair in pairs):
        return blank("In these periods, the two tags never have a value at the same time.")
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": plain(name),
            "x": pair[:, 0].tolist(),
            "y": pair[:, 1].tolist(),
            "marker": {
                "color": colour,
                "symbol": symbol,
                "size": 5 if len(pair) > 200 else 8,
                "opacity": 0.55,
            },
        }
        for name, pair, colour, symbol in zip(names, pairs, SERIES, ("circle", "diamond"), strict=False)
    ]
    axes = {}
    for at, (axis, tag) in enumerate((("xaxis", across), ("yaxis", up))):
        limits = bounds([pair[:, at] for pair in pairs])
        title = f"{tag.name} {unit_of(tag)}".strip() + (" (spikes are off the scale)" if limits else "")
        axes[axis] = {"title": {"text": plain(title)}, "range": limits, "autorange": not limits}
    return figure(
        traces[::-1], **axes, showlegend=True, legend=LEGEND | {"traceorder": "reversed"}, hovermode="closest"
    )
