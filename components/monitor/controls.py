"""The Monitor page's controls: pace, replay, injections, and the window."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.shared.badges import LOOKS, mode_badge
from plantwatch.components.shared.formats import count, duration, moment, rate
from plantwatch.components.shared.widgets import (
    attributes,
    button,
    dialog,
    field,
    hint,
    icon,
    link_button,
    panel,
    row,
    slot,
    stack,
)
from plantwatch.core.detection.fitting.trial import LOOSEST
from plantwatch.core.detection.rules import WEEK_S
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.simulators.base import Scenario
from plantwatch.core.sources.pace import FASTEST
from plantwatch.core.sources.simulation import OUTLIER_SPAN
from plantwatch.core.states import NORMAL
from plantwatch.core.store.schema import Event, Plant, Recording

PACE = "monitor-pace"
SPEED = "monitor-speed"
SEEK = "monitor-seek"
END_REPLAY = "monitor-end-replay"
INJECT = "monitor-inject"
SIZE = "monitor-size"
SCATTER = "monitor-scatter"
K, LI, SET_WINDOW = "monitor-k", "monitor-li", "monitor-set-window"
BUDGET, BUDGET_COST, SET_BUDGET = "monitor-budget", "monitor-budget-cost", "monitor-set-budget"

USUAL = "usual"
FORWARD_ROWS = 300
ROWS_PER_S = (1, 3, 10, 30, 100)
SCATTERED_OUTLIERS = 40


def toolbar(snapshot: Snapshot, chooser: Any, *, other: str | None, may_drive: bool) -> html.Div:
    """`other` is the mode of the plant's stream that is not shown, if it has one."""
    replaying, address = snapshot.mode == "replay", f"/plants/{snapshot.plant.id}"
    source = [
        mode_badge(snapshot.mode),
        html.Span(snapshot.recording.name, className="monitor-recording") if replaying else None,
    ]
    seek = html.Div([dcc.Store(SEEK), html.Div(**attributes(data_seek=""))], className="monitor-seek")
    clock = html.Div(
        [html.Strong(slot("clock")), html.Span(slot("age"), className="monitor-age")],
        className="monitor-clock",
    )
    switch = None
    if other:
        switch = link_button(f"Show {other}", address if replaying else f"{address}?feed=replay", "quiet")
    ending = button("End replay", END_REPLAY) if replaying and may_drive else None
    return html.Div(
        [
            row(source),
            *_pace(snapshot, not may_drive),
            seek if replaying else None,
            clock,
            row(switch, chooser, ending),
        ],
        className="monitor-toolbar",
    )


def replay_chooser(
    plant: Plant, known: Catalogue, recordings: Sequence[Recording], events: Sequence[Event]
) -> html.Div:
    """Links that start a replay."""

    def link(query: str, name: str, start: float | None, end: float | None) -> dcc.Link:
        when = hint(f"{moment(start, plant.zone)} · {duration((end or 0) - (start or 0) + plant.period_s)}")
        return dcc.Link([icon("play-fill"), html.Span(name), when], f"/plants/{plant.id}?{query}")

    groups = {
        "Events": [
            link(f"event={e.id}", known.name(e.named_id) if e.named_id else known.kind_of(e), e.start, e.end)
            for e in events
        ],
        "Recordings": [link(f"replay={r.id}", r.name, r.start, r.end) for r in recordings],
    }
    lists = [
        stack(html.H3(title), html.Div(links, className="monitor-replays"))
        for title, links in groups.items()
        if links
    ]
    return stack(lists or hint("Nothing is stored yet."))


def injections(scenarios: dict[str, Scenario], renamed: dict[str, str], disabled: bool) -> html.Section:
    """`renamed` has the present name of each scenario's class."""
    outliers = row(
        html.Span("Outliers", className="pw-label"),
        button("One spike", {"type": SCATTER, "count": 1}, disabled=disabled),
        button(
            f"{SCATTERED_OUTLIERS} in {OUTLIER_SPAN}",
            {"type": SCATTER, "count": SCATTERED_OUTLIERS},
            disabled=disabled,
        ),
    )
    listed = html.Div(
        [
            _scenario(name, renamed.get(name, name), scenario, disabled)
            for name, scenario in scenarios.items()
        ],
        className="monitor-scenarios",
    )
    repair = button("Back to normal", {"type": INJECT, "name": NORMAL}, "quiet", disabled=disabled)
    return panel("Inject", listed, outliers, actions=repair, flush=True, name="monitor-side")


def window_dialog(snapshot: Snapshot, cost: str) -> html.Span:
    """The alert budget, which sets the thresholds, and k and Li."""
    budget = dbc.Input(id=BUDGET, type="number", value=snapshot.plant.false_events_per_week, step="any")
    k = dbc.Input(id=K, type="number", value=snapshot.k, step="any")
    li = dbc.Input(id=LI, type="number", value=snapshot.li and round(snapshot.li, 1), step="any")
    return dialog(
        button(
            "Set", look="quiet", symbol="sliders", **attributes(aria_label="Set the alert budget, k and Li")
        ),
        "When an event opens",
        html.Div(
            "A sudden change opens an event within a few samples. "
            "A faint one does when Li percent of the last k samples are abnormal."
        ),
        html.H3("How large a change must be"),
        row(field("False events a week", budget), button("Use this budget", SET_BUDGET, "primary")),
        html.Div(cost, id=BUDGET_COST, className="pw-hint", role="status"),
        html.H3("How long a faint one must last"),
        html.Div(
            [field("k, samples", k), field("Li, %", li), button("Use these", SET_WINDOW)],
            className="monitor-window",
        ),
    )


def budget_cost(snapshot: Snapshot, false_events_per_week: float) -> str:
    if snapshot.model is None:
        return "The thresholds will follow from it once there is a model."
    monitor = snapshot.model.monitor
    if monitor.report.get("upgraded"):
        return "This model is of an earlier release. Retrain it for the budget to set its thresholds."
    budget = monitor.budget(false_events_per_week, snapshot.plant.period_s)
    if budget.measured_per_week is None:
        return "The normal history was too short for a trial, so nothing promises this rate."
    if false_events_per_week > LOOSEST * monitor.false_events_per_week:
        return "The model's trial did not cover so large a budget. Retrain or backtest to measure it."
    events = count(round(budget.measured_per_week * budget.history_s / WEEK_S), "false event")
    measured = f"In a trial on the last {duration(budget.history_s)} of normal history, it comes to {events}"
    if budget.promised:
        verdict = ", which keeps it."
    elif budget.measured_per_week > false_events_per_week:
        verdict = f": {rate(budget.measured_per_week)} a week, which is more than the budget."
    else:
        verdict = ". That is too short a time to promise this rate."
    check = "The trial helps to set the thresholds, so check the rate, and what is caught, with a backtest."
    return f"{measured}{verdict} {check}"


def _pace(snapshot: Snapshot, disabled: bool) -> list[html.Div]:
    if snapshot.speed is None:
        return []
    period_s = snapshot.plant.period_s

    def action(name: str, label: str, symbol: str, text: str | None = None) -> html.Button:
        marks = attributes(aria_label=label, data_pace=name)
        return button(
            text, {"type": PACE, "do": name}, symbol=symbol, title=label, disabled=disabled, **marks
        )

    def speed(times: float) -> html.Button:
        # A dot in an id would confuse Dash's parsing of it.
        name = {"type": SPEED, "thousandths": round(times * 1000)}
        return button(f"{times:,.5g}×", name, disabled=disabled, **attributes(data_speed=times))

    forward = duration(FORWARD_ROWS * period_s)
    actions = [
        action("play", "Play", "play-fill"),
        action("pause", "Pause", "pause-fill"),
        action("step", "Step one sample", "skip-end-fill"),
        action("forward", f"Fast-forward {forward}", "fast-forward-fill", forward),
    ]
    speeds = sorted({1.0, *(min(round(rows * period_s, 3), FASTEST) for rows in ROWS_PER_S)})
    groups = {"Pace": actions, "Speed": [speed(times) for times in speeds if times >= 1]}
    return [
        html.Div(buttons, className="btn-group", role="group", **attributes(aria_label=name))
        for name, buttons in groups.items()
    ]


def _scenario(name: str, shown: str, scenario: Scenario, disabled: bool) -> html.Div:
    words = [
        icon(LOOKS[scenario.kind].symbol),
        html.Strong(shown),
        html.Span(scenario.title),
        html.Small("new"),
    ]
    inject = html.Button(
        words,
        id={"type": INJECT, "name": name},
        title=f"{scenario.title} ({scenario.kind})",
        disabled=disabled,
        className=f"pw-kind-{scenario.kind}",
        **attributes(data_truth=name, data_scenario=name),
    )
    if not scenario.sizes:
        return html.Div(inject)
    sizes = [
        {"label": USUAL, "value": USUAL},
        *({"label": f"{size:g}", "value": str(size)} for size in scenario.sizes),
    ]
    select = dbc.Select(sizes, USUAL, id={"type": SIZE, "name": name}, size="sm", disabled=disabled)
    label = html.Span(f"{shown}: {scenario.size_title}", className="visually-hidden")
    return html.Div([inject, html.Label([label, select], title=scenario.size_title)])
