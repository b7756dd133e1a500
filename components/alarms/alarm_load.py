"""The alarm rate, the most frequent alarms, and the journal of past ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dash import html

from plantwatch.components.alarms.alarms import alarm_badge, priority_mark, silence_buttons
from plantwatch.components.shared.badges import mode_badge
from plantwatch.components.shared.event import event_link
from plantwatch.components.shared.formats import count, duration, moment
from plantwatch.components.shared.widgets import attributes, empty_state, grid, hint, panel, row, stat, table
from plantwatch.core.service.alarms.alarm_load import FLOOD, GUIDE, WINDOW_S, Load
from plantwatch.core.store.alarms import Alarm, Annunciation

SHOWN_ANNUNCIATIONS = 100


def load_panels(day: Load, week: Load, stale: int, mode: str, *, may_act: bool) -> html.Div:
    figures = grid(
        stat("Last 10 minutes", day.latest, "A flood" if day.latest > FLOOD else f"Over {FLOOD} is a flood"),
        stat(
            "Per 10 minutes",
            f"{day.rate:.2f}",
            f"{'Above' if day.rate > GUIDE else 'Within'} the guide of {GUIDE}",
        ),
        stat("Floods", day.floods, "In these 24 hours"),
        stat("Stale", stale, "Active for over a day"),
        least_rem=7,
    )
    rows = [
        [
            [alarm_badge(tally.alarm), hint(tally.plant)],
            tally.announced,
            tally.repeats,
            row(silence_buttons(tally.alarm, tally.plant) if may_act and not tally.alarm.silenced else None),
        ]
        for tally in week.frequent
    ]
    frequent = (
        table(["Alarm", "Raised", "Came back", ""], rows, numeric=(1, 2))
        if rows
        else empty_state("None in 7 days")
    )
    return grid(
        panel("Alarm rate, last 24 hours", figures, _bars(day), actions=mode_badge(mode), name="alarms-rate"),
        panel(
            "Most frequent, last 7 days", frequent, actions=mode_badge(mode), flush=True, name="alarms-list"
        ),
        least_rem=30,
    )


def journal(entries: Sequence[tuple[Annunciation, Alarm, str]], zone: str) -> Any:
    def line(raised: Annunciation, alarm: Alarm, plant: str) -> list[Any]:
        return [
            moment(raised.raised_at, zone, named=False),
            priority_mark(alarm.priority),
            alarm_badge(alarm),
            plant,
            mode_badge(alarm.mode),
            lasted(raised),
            acknowledged(raised),
            raised.event_id and event_link(raised.event_id),
        ]

    if not entries:
        return empty_state("No alarm has been raised yet", symbol="bell")
    columns = [f"Raised ({zone})", "Priority", "Alarm", "Plant", "Data", "Lasted", "Acknowledged", "Event"]
    return table(columns, (line(*entry) for entry in entries))


def lasted(raised: Annunciation) -> str:
    length = (
        "still active" if raised.cleared_at is None else duration(abs(raised.cleared_at - raised.raised_at))
    )
    return length + (f", came back {count(raised.repeats, 'time')}" if raised.repeats else "")


def acknowledged(raised: Annunciation) -> str:
    if raised.acknowledged_at is None:
        return "not yet"
    return f"{raised.acknowledged_by}, after {duration(abs(raised.acknowledged_at - raised.raised_at))}"


def _bars(day: Load) -> html.Div:
    """An hour to a bar, under a line at the guide."""
    hourly = np.histogram(day.times, 24, (day.start, day.end))[0].tolist()
    guide = GUIDE * 3600 // WINDOW_S
    top = max(*hourly, guide) * 1.25
    bars = [
        html.Div(
            title=count(amount, "alarm"),
            className="alarms-bar alarms-over" if amount > guide else "alarms-bar",
            style={"--height": f"{amount / top:.1%}"},
        )
        for amount in hourly
    ]
    line = html.Div(
        f"Guide: {guide} an hour", className="alarms-guide", style={"bottom": f"{guide / top:.1%}"}
    )
    label = f"Alarms in each of the last 24 hours. The busiest had {max(hourly)}."
    chart = html.Div([*bars, line], className="alarms-bars", role="img", **attributes(aria_label=label))
    axis = html.Div(
        [hint("24 hours ago"), hint(f"Busiest hour: {max(hourly)}"), hint("Now")], className="alarms-axis"
    )
    return html.Div([chart, axis])
