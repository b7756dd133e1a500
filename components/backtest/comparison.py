"""Backtests beside each other: at other budgets, and earlier runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from dash import html

from plantwatch.components.shared.badges import pill
from plantwatch.components.shared.figures import SERIES, Figure, chart, graph
from plantwatch.components.shared.formats import MISSING, duration, moment, percent, rate
from plantwatch.components.shared.widgets import attributes, button, grid, hint, panel, stack, table
from plantwatch.core.store.schema import Job, Plant

COMPARE, USE_BUDGET = "backtest-compare", "backtest-use-budget"

Result = Mapping[str, Any]
FIGURES = ("Caught", "Median delay", "False a week", "In alarm", "Shifts a week")


def figures(point: Result, result: Result) -> list[str]:
    """As `FIGURES` names them. `point` is the result itself, or one of its curve."""
    delay_s, incidents = point["median_delay_s"], len(result["incidents"])
    return [
        f"{point['caught']:,} of {incidents:,}" if incidents else MISSING,
        duration(delay_s) if delay_s is None or delay_s >= 0 else f"{duration(-delay_s)} early",
        rate(point["false_events_per_week"]),
        percent(point["alarmed"], 1) if result["quiet_s"] else MISSING,
        rate(point["shifts_per_week"]),
    ]


def budgets(plant: Plant, result: Result, *, may_set: bool) -> html.Section:
    title, curve = "Alert budget", result["curve"]
    if len(curve) < 2:
        words = "A larger budget catches more, and raises more false events. Compare budgets to choose one."
        return panel(title, hint(words), actions=button("Compare budgets", COMPARE) if may_set else None)

    def line(point: Result) -> list[Any]:
        budget = point["budget"]
        # A dot in an id would confuse Dash's parsing of it.
        name = {"type": USE_BUDGET, "millionths": round(budget * 1e6)}
        use = button("Use", name, "quiet", **attributes(aria_label=f"Use a budget of {budget:g}"))
        action = pill("in use") if budget == plant.false_events_per_week else use if may_set else None
        return [f"{budget:g} a week", *figures(point, result)[:4], action]

    caveat = "A budget that is chosen here fits this recording. Confirm it on newer data."
    listed = stack(table(["Budget", *FIGURES[:4], ""], map(line, curve), range(1, 6)), hint(caveat))
    if not (result["incidents"] and result["quiet_s"]):
        return panel(title, listed)
    drawn = graph(_curve(plant, result), "Caught against false events, at each budget", 260, tools=False)
    return panel(title, grid(drawn, listed, least_rem=32))


def _curve(plant: Plant, result: Result) -> Figure:
    points, incidents = result["curve"], len(result["incidents"])
    rates = [point["false_events_per_week"] for point in points]
    line = {"name": "Budgets", "x": rates, "y": [point["caught"] for point in points]}
    drawn = chart("line", [line], "False events a week, as measured", f"Caught, of {incidents:,}")
    in_use = [point["budget"] == plant.false_events_per_week for point in points]
    drawn["data"][0] |= {
        "mode": "lines+markers",
        "marker": {"size": [16 if own else 8 for own in in_use], "color": [SERIES[own] for own in in_use]},
        "text": [f"Budget {p['budget']:g}: {p['caught']:,} caught" for p in points],
        "hoverinfo": "text",
        "cliponaxis": False,
    }
    drawn["layout"]["xaxis"]["range"] = [0, 1.08 * (max(rates) or 1)]
    drawn["layout"]["yaxis"] |= {"range": [0, 1.08 * incidents], **({"dtick": 1} if incidents < 8 else {})}
    return drawn


def earlier_runs(plant: Plant, runs: Sequence[Job]) -> html.Section | None:
    """`runs` come newest first."""

    def line(job: Job) -> list[str]:
        result = job.result
        model = f"Model {result['version']}" if result["version"] else "Trained for the test"
        return [
            moment(job.finished_at, plant.zone or "UTC"),
            "Taught the first cases" if result["teach_first"] else model,
            f"{result['budget']:g} a week",
            duration(result["horizon_s"]) if result["horizon_s"] else "None",
            duration(result["quiet_s"]),
            *figures(result, result),
        ]

    if len(runs) < 2:
        return None
    columns = ["Run", "Model", "Budget", "Horizon", "Normal time", *FIGURES]
    return panel("This run and earlier ones", table(columns, map(line, runs), range(2, 10)), flush=True)
