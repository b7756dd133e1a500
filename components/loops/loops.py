"""Users' own control loops: describing them, their ranking, and the evidence on one."""

from collections.abc import Callable, Sequence
from typing import Any

import dash_bootstrap_components as dbc
import numpy as np
from dash import dcc, html

from plantwatch.components.data.sweep import over, place
from plantwatch.components.shared.badges import state_badge
from plantwatch.components.shared.figures import chart, graph
from plantwatch.components.shared.formats import duration, number, percent, zone_name
from plantwatch.components.shared.trends import StateSpan, Trend, trends
from plantwatch.components.shared.widgets import (
    button,
    dialog,
    empty_state,
    facts,
    field,
    grid,
    hint,
    notice,
    panel,
    row,
    stack,
    table,
)
from plantwatch.core.samples import Block, Floats
from plantwatch.core.service.loops.loops import Ranked, Ranking
from plantwatch.core.service.plants.described_loops import Loop
from plantwatch.core.service.recordings.recordings import is_dated
from plantwatch.core.store.schema import Plant, Recording

NAME, PV, OP, SP, ADD, REMOVE = (f"loops-{part}" for part in ("name", "pv", "op", "sp", "add", "remove"))
RECORDING, SPAN, ASSESS = (f"loops-{part}" for part in ("recording", "span", "assess"))

SPANS = {"All of it": 0, "The last hour": 3600, "The last day": 86_400, "The last week": 604_800}
KINDS = {"healthy": "normal", "too little evidence": "waiting", "manual": "stopped"}
INDICES: dict[str, tuple[str, Callable[[float], str]]] = {
    "harris": ("Harris index (100% is the steadiest possible)", percent),
    "period_s": ("Period of the oscillation", duration),
    "regularity": ("Its regularity (above 1 is regular)", number),
    "stiction": ("Evidence of a sticking valve (above 1 counts)", number),
    "error_std": ("Standard deviation of the error", number),
    "at_low_limit": ("Time at the lowest output", percent),
    "at_high_limit": ("Time at the highest output", percent),
    "off": ("Time switched off or starting up", percent),
    "held": ("Time with the output held", percent),
}


def layout(
    plant: Plant, loops: Sequence[Loop], recordings: Sequence[Recording], ranking: Any, *, may_edit: bool
) -> html.Section:
    actions = [_manage(plant, loops) if loops else None, _add_form(plant)] if may_edit else None
    if not loops:
        text = "An expert says which tags are a loop's measurement and output. No labels or model are needed."
        return panel("PID loops", empty_state("No loops yet", text, symbol="sliders"), actions=actions)
    if not recordings:
        return panel("PID loops", empty_state("No samples yet", symbol="hourglass-split"), actions=actions)
    offered = [{"label": recording.name, "value": recording.id} for recording in recordings]
    spans = [{"label": label, "value": seconds} for label, seconds in SPANS.items()]
    choice = html.Div(
        [
            field("Recording", dbc.Select(offered, recordings[0].id, id=RECORDING)),
            field("Time", dbc.Select(spans, "0", id=SPAN)),
            button("Assess", ASSESS, "primary", "search", disabled=not may_edit),
        ],
        className="pw-row pw-loop-choice",
    )
    return panel("PID loops", stack(choice, ranking), actions=actions)


def ranking(plant: Plant, found: Ranking | None) -> Any:
    if found is None:
        return empty_state(
            "Not assessed yet", "An expert chooses a recording and presses Assess.", symbol="search"
        )
    rows = [
        (
            dcc.Link(each.loop.name, f"/plants/{plant.id}/loops?loop={each.place}"),
            _badge(each.verdict),
            each.why,
        )
        for each in found.loops
    ]
    first, last = (place(time, plant, found.recording) for time in (found.start, found.end))
    zone = f" ({zone_name(plant.zone)})" if is_dated(found.recording) else ""
    about = f"Worst first, in {found.recording.name}, from {first} to {last}{zone}."
    return stack(table(["Loop", "Verdict", "Why"], rows), hint(about))


def evidence(plant: Plant, recording: Recording, found: Ranked, block: Block) -> html.Section:
    """`block` has the loop's measurement, output and any set point."""
    tags = {tag.id: tag for tag in plant.tags}
    pv, op, times, output = tags[found.loop.pv], tags[found.loop.op], block.times, block.values[:, 1]
    set_point = [("set point", times, block.values[:, 2])] if found.loop.sp else []
    stuck = [StateSpan(found.stuck[0], found.stuck[1], "fault", "stuck")] if found.stuck else []
    measured = _without_dropouts(block.values[:, 0])
    rows = [Trend(pv.name, pv.unit, measured, others=set_point), Trend(op.name, op.unit, output)]
    in_time = over(trends(times, rows, plant.zone, shaded=stuck), plant, recording, *found.shown)
    pv_op = chart(
        "line",
        [{"name": "", "x": output, "y": measured}],
        f"Output {op.name}",
        f"Measurement {pv.name}",
    )
    figures = [
        (name, show(found.indices[key])) for key, (name, show) in INDICES.items() if key in found.indices
    ]
    words = stack(
        html.Ul([html.Li(sentence) for sentence in (found.why, *found.remarks)], className="pw-prose"),
        notice(found.advice or "Assess again to get the advice."),
    )
    plots = grid(
        graph(in_time, "The measurement and the output in time", 320),
        graph(pv_op, "The measurement against the output", 320),
    )
    return panel(
        found.loop.name,
        stack(grid(words, facts(figures)), plots if len(times) else None),
        actions=_badge(found.verdict),
    )


def _without_dropouts(values: Any) -> Floats:
    """A few values far from all the others would flatten the plots."""
    values = np.array(values, float)
    if np.isfinite(values).any():
        low, high = np.nanquantile(values, [0.01, 0.99])
        if high > low:
            values[np.abs(values - (low + high) / 2) > 5 * (high - low)] = np.nan
    return values


def _badge(verdict: str) -> html.Span:
    return state_badge(KINDS.get(verdict, "fault"), verdict)


def _add_form(plant: Plant) -> html.Span:
    tags = [{"label": tag.name, "value": tag.id} for tag in plant.tags]
    return dialog(
        button("Add a loop", symbol="plus-lg"),
        "Add a loop",
        field("Measurement (PV)", dbc.Select(tags, id=PV)),
        field("Controller output (OP)", dbc.Select(tags, id=OP)),
        field("Set point (SP)", dbc.Select([{"label": "None", "value": "0"}, *tags], "0", id=SP)),
        field("Name", dbc.Input(id=NAME), "If left empty, that of the measurement."),
        actions=button("Add", ADD, "primary"),
    )


def _manage(plant: Plant, loops: Sequence[Loop]) -> html.Span:
    names: dict[int | None, str] = {tag.id: tag.name for tag in plant.tags}
    rows = [
        (
            loop.name,
            *(names.get(tag_id, "") for tag_id in (loop.pv, loop.op, loop.sp)),
            row(button("Remove", {"type": REMOVE, "loop": loop.name.encode().hex()}, "quiet")),
        )
        for loop in loops
    ]
    listing = table(["Loop", "Measurement (PV)", "Output (OP)", "Set point (SP)", ""], rows)
    return dialog(button(f"Loops ({len(loops)})", symbol="sliders"), "This plant's loops", listing)
