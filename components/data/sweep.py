"""The figure in which a recording is browsed: trends under its events, with its labels behind them."""

from collections.abc import Sequence

import numpy as np

from plantwatch.components.shared.badges import LOOKS
from plantwatch.components.shared.figures import SERIES, Figure, figure, plain, tint
from plantwatch.components.shared.formats import local_time, moment
from plantwatch.components.shared.marks import file_marks, named_where_free, visible
from plantwatch.components.shared.spikes import keep_spikes_out
from plantwatch.components.shared.trends import StateSpan, Trend, plot_times, trends
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.recordings.novelty import NoveltyTrend
from plantwatch.core.service.recordings.recordings import MOST_MARKS, Sweep, is_dated
from plantwatch.core.states import SHIFTED, UNKNOWN
from plantwatch.core.store.schema import Plant, Recording, Tag

NOVELTY_SCALE = 0.2, 100
TALL_ROWS = 6
"""With more, the foot of the figure may be out of sight, so the time is also written above it."""


def sweep_figure(
    plant: Plant,
    recording: Recording,
    catalogue: Catalogue,
    tags: Sequence[Tag],
    sweep: Sweep,
    selected: tuple[float, float] | None,
    novelty: NoveltyTrend | None,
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
    rows = [Trend(tag.name, unit_of(tag), sweep.values[:, column]) for column, tag in enumerate(tags)]
    if novelty:  # its row is filled below, since it has times of its own
        words = f"by model {novelty.version} · above 1 is unlike all that it was taught"
        rows.insert(0, Trend("Novelty", words, np.empty(0)))
    drawn = trends(
        sweep.times,
        rows,
        plant.zone,
        states=[visible(span, sweep.start, sweep.end) for span in _raised(catalogue, sweep, novelty)],
        shaded=named_where_free(
            [*shaded, *file_marks(catalogue, untaken, sweep.start, sweep.end)], sweep.end - sweep.start
        ),
    )
    if novelty:
        _draw_novelty(drawn, novelty, plant.zone)
    keep_spikes_out(drawn)
    layout = drawn["layout"]
    for shape in (shape for shape in layout["shapes"] if "label" in shape):
        shape["label"] |= {"textposition": "top center", "yanchor": "bottom"}
    if selected:
        x0, x1 = plot_times(np.clip(selected, sweep.start, sweep.end), plant.zone)
        outline = {"line": {"color": SERIES[0], "width": 1}, "fillcolor": tint(SERIES[0], 0.14)}
        layout["shapes"].append({"x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1, **outline})
    layout["xaxis"]["fixedrange"] = True  # a new view has to be read from the store
    layout |= {"dragmode": "select", "selectdirection": "h", "selections": [], "margin": {"t": 18}}
    over(drawn, plant, recording, sweep.start, sweep.end)
    if len(rows) > TALL_ROWS:
        strip = f"y{len(rows) + 1}"
        above = {
            "overlaying": "x",
            "anchor": strip,
            "side": "top",
            "ticklabelstandoff": 16,
            "showgrid": False,
        }
        # By default Plotly would give it ticks "in sync" with the other axis, and round their dates down.
        above["tickmode"] = "auto" if is_dated(recording) else "array"
        layout["xaxis2"] = layout["xaxis"] | above | {"title": None}
        layout["margin"] = {"t": 50}
        drawn["data"].append({"type": "scatter", "x": [], "y": [], "xaxis": "x2", "yaxis": strip})
    return drawn


def _raised(catalogue: Catalogue, sweep: Sweep, novelty: NoveltyTrend | None) -> list[StateSpan]:
    """Stored events and shifts, and elsewhere those that the live model would raise. Shifts lie behind."""
    spans = [
        StateSpan(
            event.start,
            event.end,
            catalogue.kind_of(event),
            catalogue.name(event.named_id) if event.named_id else "",
        )
        for event in sweep.events
    ]
    unstored = [
        StateSpan(each.start, each.end, SHIFTED, SHIFTED) for each in (novelty.shifts if novelty else ())
    ]
    for start, end, class_id in novelty.events if novelty else ():
        kind = catalogue[class_id].kind if class_id else UNKNOWN
        unstored.append(StateSpan(start, end, kind, catalogue.name(class_id)))
    new = [
        span
        for span in sorted(unstored, key=lambda span: span.start - span.end)[:MOST_MARKS]
        if not any(
            (other.kind == SHIFTED) == (span.kind == SHIFTED)
            and other.start <= span.end
            and span.start <= other.end
            for other in spans
        )
    ]
    return sorted([*spans, *new], key=lambda span: span.kind != SHIFTED)


def _draw_novelty(drawn: Figure, novelty: NoveltyTrend, zone: str | None) -> None:
    """In the first row, on a scale that a gross fault does not flatten."""
    colour, scores = LOOKS[UNKNOWN].colour, np.clip(novelty.points.values, *NOVELTY_SCALE)
    line = drawn["data"][0] | {"x": plot_times(novelty.points.times, zone)}
    line |= {"hovertemplate": "%{customdata:.3~g}"}
    medians, peaks = novelty.points.values.T.tolist()
    drawn["data"][:1] = [
        line
        | {
            "name": "Novelty, peak",
            "y": scores[:, 1].tolist(),
            "customdata": peaks,
            "line": {"width": 1, "color": tint(colour, 0.4)},
        },
        line
        | {
            "name": "Novelty, median",
            "y": scores[:, 0].tolist(),
            "customdata": medians,
            "line": {"width": 1.3, "color": colour},
        },
    ]
    highest = np.fmax.reduce(scores[:, 1], initial=3)
    ticks = [1, 10 ** (2 if highest == NOVELTY_SCALE[1] else 1)]
    scale = np.log10([0.9 * NOVELTY_SCALE[0], 1.2 * highest]).tolist()
    drawn["layout"]["yaxis"] |= {"type": "log", "range": scale, "tickvals": ticks}
    limit = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": "y", "y0": 1, "y1": 1}
    drawn["layout"]["shapes"].append(limit | {"line": {"width": 1, "dash": "dot", "color": SERIES[5]}})


def blank(text: str = "") -> Figure:
    """Without words it stands for a figure that is on its way: see .data-loading."""
    words = [{"text": plain(text), "showarrow": False, "xref": "paper", "yref": "paper"}] if text else []
    return figure([], xaxis={"visible": False}, yaxis={"visible": False}, annotations=words)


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
