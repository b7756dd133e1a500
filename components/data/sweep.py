"""The figure in which a recording is browsed: trends under its events, with its labels behind them."""

from collections.abc import Sequence

import numpy as np

from plantwatch.components.shared.figures import SERIES, Figure, tint
from plantwatch.components.shared.formats import local_time, moment
from plantwatch.components.shared.marks import file_marks, named_where_free, visible
from plantwatch.components.shared.trends import StateSpan, Trend, plot_times, trends
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.recordings.recordings import Sweep, is_dated
from plantwatch.core.states import UNKNOWN
from plantwatch.core.store.schema import Plant, Recording, Tag


def sweep_figure(
    plant: Plant,
    recording: Recording,
    catalogue: Catalogue,
    tags: Sequence[Tag],
    sweep: Sweep,
    selected: tuple[float, float] | None,
) -> Figure:
    def mark(start: float, end: float, class_id: int | None) -> StateSpan:
        kind = UNKNOWN if class_id is None else catalogue[class_id].kind
        return visible(StateSpan(start, end, kind, catalogue.name(class_id)), sweep.start, sweep.end)

    stops = [
        visible(StateSpan(s.start, s.end, "stopped", "stopped"), sweep.start, sweep.end) for s in sweep.stops
    ]
    shaded = [*(mark(span.start, span.end, span.class_id) for span in sweep.labels), *stops]
    shaded += [
        visible(StateSpan(s.start, s.end, UNKNOWN, s.name), sweep.start, sweep.end) for s in sweep.upsets
    ]
    named = [span for span in sweep.labels if catalogue[span.class_id].kind in TROUBLE]
    untaken = [p for p in sweep.incidents if not any(s.start <= p.start and p.end <= s.end for s in named)]
    drawn = trends(
        sweep.times,
        [Trend(tag.name, unit_of(tag), sweep.values[:, column]) for column, tag in enumerate(tags)],
        plant.zone,
        states=[mark(event.start, event.end, event.named_id) for event in sweep.events],
        shaded=named_where_free(
            [*shaded, *file_marks(catalogue, untaken, sweep.start, sweep.end)], sweep.end - sweep.start
        ),
    )
    layout = drawn["layout"]
    for shape in layout["shapes"]:
        shape["label"] |= {"textposition": "top center", "yanchor": "bottom"}
    if selected:
        x0, x1 = plot_times(np.clip(selected, sweep.start, sweep.end), plant.zone)
        outline = {"line": {"color": SERIES[0], "width": 1}, "fillcolor": tint(SERIES[0], 0.14)}
        layout["shapes"].append({"x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1, **outline})
    layout["xaxis"]["fixedrange"] = True  # a new view has to be read from the store
    layout |= {"dragmode": "select", "selectdirection": "h", "selections": [], "margin": {"t": 18}}
    return over(drawn, plant, recording, sweep.start, sweep.end)


def over(drawn: Figure, plant: Plant, recording: Recording, start: float, end: float) -> Figure:
    """Sets a figure's time axis to a range. A recording without times gets row numbers on it."""
    axis = drawn["layout"]["xaxis"]
    axis["range"] = plot_times([start, max(end, start + plant.period_s)], plant.zone)
    if not is_dated(recording):
        first, last = start / plant.period_s + 1, end / plant.period_s + 1
        rough = max((last - first) / 8, 1)
        step = next(s for s in np.array([1, 2, 5, 10]) * 10 ** int(np.log10(rough)) if s >= rough)
        rows = np.arange(np.ceil(first / step) * step, last + 1, step)
        axis |= {
            "title": {"text": "Row"},
            "tickvals": plot_times((rows - 1) * plant.period_s, plant.zone),
            "ticktext": [f"{row:,.0f}" for row in rows],
            "hoverformat": " ",
        }
    return drawn


def unit_of(tag: Tag) -> str:
    """Its unit, unless its name says it already."""
    return "" if tag.name.endswith((f"[{tag.unit}]", f"({tag.unit})")) else tag.unit


def place(seconds: float, plant: Plant, recording: Recording) -> str:
    """A moment for a table: its time, or its row."""
    if is_dated(recording):
        return moment(seconds, plant.zone, named=False)
    return f"row {round(seconds / plant.period_s) + 1:,}"


def typed(seconds: float, plant: Plant, recording: Recording) -> str:
    """A moment as a user would type it. An hour that the clock repeats gets its offset."""
    if not is_dated(recording):
        return str(round(seconds / plant.period_s) + 1)
    at = local_time(seconds, plant.zone)
    return (at if at.fold else at.replace(tzinfo=None)).isoformat(
        " ", "milliseconds" if seconds % 1 else "seconds"
    )
