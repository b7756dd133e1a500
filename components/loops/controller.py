"""A running controller: the cascade as a decision path, its signals, and the classic indices."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from dash import html

from plantwatch.components.shared.badges import state_badge
from plantwatch.components.shared.figures import graph
from plantwatch.components.shared.formats import MISSING, duration, number, percent
from plantwatch.components.shared.trends import Trend, trends
from plantwatch.components.shared.widgets import button, hint, panel, progress_bar, row, stack, table
from plantwatch.core.loops.reactor_diagnosis import Diagnosis, Step
from plantwatch.core.service.loops.controller_checks import (
    INDEX_ROWS,
    SPREAD_ROWS,
    ControllerChecks,
    ControlSignal,
    Statistic,
)
from plantwatch.core.simulators.base import Scenario
from plantwatch.core.states import NORMAL, RECOVERING
from plantwatch.core.store.schema import Plant

INJECT = "controller-inject"
FORWARD = "controller-forward"

Naming = Callable[[str], tuple[str, str]]
"""From a model's label to its kind and its current name."""


def injections(scenarios: Mapping[str, Scenario], forward_s: float, *, may_inject: bool) -> html.Div:
    def offer(name: str, label: str, title: str) -> html.Button:
        return button(label, {"type": INJECT, "scenario": name}, title=title, disabled=not may_inject)

    faults = [offer(name, name, scenario.title) for name, scenario in scenarios.items()]
    forward = button(
        f"Fast-forward {duration(forward_s)}", FORWARD, "quiet", "fast-forward-fill", disabled=not may_inject
    )
    return row(hint("Inject"), faults, offer(NORMAL, "Back to normal", "Repair the plant"), forward)


def layout(plant: Plant, checks: ControllerChecks, naming: Naming, source: Any) -> html.Div:
    """`source` says where the data comes from, and how recent it is."""
    indices = stack(
        _indices(plant, checks.signals) if checks.signals else None,
        _pca(checks.statistics) if checks.statistics else None,
    )
    path = _path(checks.diagnosis, naming, source) if checks.diagnosis else None
    panels = [path, _signals(plant, checks) if checks.signals else None, indices]
    return stack(None if path else source, html.Div(panels, className="pw-controller"))


def _path(diagnosis: Diagnosis, naming: Naming, source: Any) -> html.Section:
    kind, name = naming(diagnosis.label)
    confidence = hint(f"{percent(diagnosis.confidence)} probability") if diagnosis.confidence else None
    verdict = html.Div(
        [
            row(state_badge(kind, name), confidence),
            html.Strong(diagnosis.verdict),
            html.Div(diagnosis.action),
        ],
        className="pw-path-verdict",
    )
    # A question between normal and recovering lies off the way to any fault, and the verdict has its answer.
    shown = [step for step in diagnosis.steps if {*step.yes, *step.no} != {NORMAL, RECOVERING}]
    steps = html.Ol([_step(step, diagnosis.label, naming) for step in shown], className="pw-path")
    return panel("Decision path", verdict, steps, actions=source)


def _step(step: Step, verdict: str, naming: Naming) -> html.Li:
    def branch(answer: bool, classes: list[str]) -> html.Div:
        kinds = [naming(name) for name in sorted(classes, key=lambda name: name != verdict)]
        ends = len(kinds) == 1 or all(kind in (NORMAL, RECOVERING) for kind, _ in kinds)
        target = state_badge(*kinds[0]) if ends else html.Span("next question ↓")
        style = "pw-branch pw-taken" if step.answer is answer else "pw-branch"
        return html.Div([html.Span("yes →" if answer else "no →"), target], className=style)

    chance = "skipped" if step.skipped else f"{percent(step.probability)} yes"
    question = html.Div(
        [html.Strong(step.question), progress_bar(step.probability or 0, step.question), hint(chance)],
        className="pw-question",
    )
    branches = html.Div([branch(True, step.yes), branch(False, step.no)])
    return html.Li([question, branches], className="" if step.answer is None else "pw-reached")


def _signals(plant: Plant, checks: ControllerChecks) -> html.Section:
    ends = checks.times[[0, -1]]

    def trend(signal: ControlSignal) -> Trend:
        lines = [("set point", signal.set_point)] if signal.set_point is not None else []
        lines += [("limit", limit) for limit in signal.limits or ()]
        others = [(name, ends, np.full(2, value)) for name, value in lines]
        return Trend(
            signal.tag.name, f"{signal.tag.unit} · {signal.tag.description}", signal.values, others=others
        )

    drawn = trends(checks.times, [trend(signal) for signal in checks.signals], plant.zone)
    label = "Controlled variables against set points, moves against limits, and prediction errors"
    return panel("Signals", graph(drawn, label, "max(28rem, 100vh - 17rem)", tools=False), flush=True)


def _indices(plant: Plant, signals: list[ControlSignal]) -> html.Section:
    def cells(signal: ControlSignal) -> list[str]:
        swing = signal.oscillation
        cycle = swing and f"{duration(swing.period * plant.period_s)}, regularity {swing.regularity:.1f}"
        harris = MISSING if signal.harris is None else percent(signal.harris)
        spread = number(round(signal.spread, 12))  # a signal that stands still leaves rounding errors
        return [signal.tag.name, harris, cycle or "none", spread, percent(signal.at_limit)]

    rows = [cells(signal) for signal in signals if signal.set_point is not None or signal.limits]
    about = (
        f"Over {INDEX_ROWS} samples; the moving standard deviation (σ) over {SPREAD_ROWS}. "
        "A Harris index of 100% means that no controller could hold the tag steadier."
    )
    listing = table(["Tag", "Harris", "Oscillation", "Spread (σ)", "At limit"], rows, numeric=(1, 3, 4))
    return panel("Classic indices", listing, html.Div(hint(about), className="pw-footnote"), flush=True)


def _pca(statistics: Mapping[str, Statistic]) -> html.Section:
    def column(name: str, statistic: Statistic) -> html.Div:
        over = statistic.value > statistic.limit
        head: list[Any] = [
            html.Strong(f"{name} {statistic.value:,.1f}"),
            hint(f"limit {statistic.limit:,.1f}"),
        ]
        shares = [
            html.Div(
                [html.Span(tag, title=tag), progress_bar(share, f"Contribution of {tag}"), percent(share)]
            )
            for tag, share in statistic.shares[:3]
        ]
        return html.Div(
            [row(head, state_badge("fault", "over") if over else None), *shares], className="pw-shares"
        )

    about = hint("T² runs along the tags' usual relations, SPE away from them. Bars show what adds most.")
    return panel("Distance from normal (PCA)", stack([column(*named) for named in statistics.items()], about))
