"""The alarm rate, the most frequent alarms, and the journal."""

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
from plantwatch.core.service.alarms.journal import Call, Silence
from plantwatch.core.store.alarms import Alarm, AlarmChange, Cause

SHOWN_CHANGES = 200


def load_panels(
    day: Load, week: Load, stale: int, mode: str, silenced: set[Cause], *, may_act: bool
) -> html.Div:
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
            [alarm_badge(tally.alarm), hint(tally.alarm.plant)],
            tally.announced,
            tally.repeats,
            row(silence_buttons(tally.alarm) if may_act and tally.alarm.cause not in silenced else None),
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


def journal(changes: Sequence[Alarm], event_ids: set[int], zone: str) -> Any:
    """`event_ids` are those that still exist."""

    def line(alarm: Alarm) -> list[Any]:
        return [
            moment(alarm.at, zone, named=False),
            priority_mark(alarm.priority),
            alarm_badge(alarm),
            row(alarm.plant, None if alarm.mode == "live" else mode_badge(alarm.mode)),
            html.Strong("Raised")
            if alarm.change == AlarmChange.RAISED
            else what_happened(alarm).capitalize(),
            alarm.actor,
            alarm.reason,
            event_link(alarm.event_id) if alarm.event_id and alarm.event_id in event_ids else None,
        ]

    if not changes:
        return empty_state("No alarm has been raised yet", symbol="bell")
    columns = [f"Time ({zone})", "Priority", "Alarm", "Plant", "Change", "By", "Why, or comment", "Event"]
    return table(columns, map(line, changes))


def what_happened(alarm: Alarm) -> str:
    if alarm.change == AlarmChange.SHELVED and alarm.shelved_until:
        return f"shelved for {duration(alarm.shelved_until - alarm.at)}"
    return "back in service" if alarm.change == AlarmChange.RESTORED else alarm.change


def lasted(call: Call) -> str:
    length = duration(call.active_s)
    if call.last.active and call.last.change != AlarmChange.RESTORED:
        length += ", still active"
    return length + (f", came back {count(call.last.repeats, 'time')}" if call.last.repeats else "")


def answer(call: Call) -> str:
    if call.answer is None:
        return "none"
    after = duration(abs(call.answer.at - call.raised.at))
    comment = call.answer.reason if call.answer.change == AlarmChange.ACKNOWLEDGED else ""
    return f"{what_happened(call.answer)} by {call.answer.actor}, after {after}" + (
        comment and f": “{comment}”"
    )


def ending(silence: Silence, zone: str) -> str:
    began, ended = silence.began, silence.ended
    if ended is None:
        return "not within this period"
    after = duration(abs(ended.at - began.at))
    return f"{moment(ended.at, zone, named=False)}, after {after}: {what_happened(ended)} by {ended.actor}"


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
