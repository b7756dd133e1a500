"""The alarm banner, and the lists of alarms."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.shared.badges import mode_badge, pill, state_badge
from plantwatch.components.shared.event import event_link, harmless_button
from plantwatch.components.shared.formats import count, moment
from plantwatch.components.shared.widgets import (
    attributes,
    button,
    dialog,
    empty_state,
    field,
    hint,
    icon,
    panel,
    row,
    slot,
    table,
)
from plantwatch.core.service.alarms.alarms import Board
from plantwatch.core.service.alarms.conditions import LOST_DATA, SHIFT
from plantwatch.core.states import BAD_DATA, SHIFTED
from plantwatch.core.store.alarms import Alarm, AlarmChange, AlarmState

BANNER = "alarms-banner"
ACKNOWLEDGE, ACKNOWLEDGE_ALL, RESTORE = "alarms-acknowledge", "alarms-acknowledge-all", "alarms-restore"
CHOSEN, SHELVE, SHELF_TIME, SHELF_REASON = (f"alarms-{x}" for x in ("chosen", "shelve", "time", "note"))
TAKE_OUT, OUT_REASON = "alarms-take-out", "alarms-reason"
ANSWER, COMMENT = "alarms-answer", "alarms-comment"
SHOWN_ALARMS = 50

SHELF_TIMES = {900: "15 minutes", 3600: "1 hour", 14_400: "4 hours", 28_800: "8 hours", 86_400: "24 hours"}
_IDENTITY = ("Priority", "Alarm")
STATES = {
    "unacknowledged": ("bell-fill", "Unacknowledged"),
    "returned": ("bell", "Returned, unacknowledged"),
    "acknowledged": ("check-lg", "Active, acknowledged"),
    "shelved": ("bell-slash", "Shelved"),
    "out of service": ("dash-circle", "Out of service"),
}


def look(alarm: Alarm) -> str:
    """Its kind as one of `badges.LOOKS`."""
    return BAD_DATA if alarm.kind == LOST_DATA else SHIFTED if alarm.what == SHIFT else alarm.kind


def alarm_badge(alarm: Alarm) -> html.Span:
    return state_badge(look(alarm), alarm.name)


def priority_mark(priority: str) -> html.Span:
    return html.Span(priority, className=f"alarms-priority alarms-{priority}")


def banner_frame(content: Any) -> html.Div:
    """Always there and always one line high, so that an alarm moves nothing on the page."""
    sound = html.Button(
        [icon("volume-mute"), icon("volume-up"), slot("sound")],
        className="alarms-sound",
        title="Sound for alarms, in this browser",
        **attributes(aria_label="Alarm sound", aria_pressed="false"),
    )
    return html.Div(
        [content, sound], className="alarms-banner", role="region", **attributes(aria_label="Alarms")
    )


def banner(board: Board, notices: Sequence[str], *, may_act: bool) -> html.Div:
    """The most pressing live alarm. A rehearsed one gets its place only while there is none."""
    alarms = board.live or board.rehearsed
    first = alarms[0] if alarms else None
    waiting = _waiting(alarms)
    said: list[Any] = [
        icon("bell"),
        html.Span("No live alarms" if first else "No alarms", className="alarms-quiet"),
    ]
    if first:
        words = [priority_mark(first.priority), alarm_badge(first), html.Strong(first.plant)]
        named = [
            mode_badge(first.mode),
            *words,
            _state(first),
            html.Span(first.response, className="alarms-rest"),
        ]
        said = named if board.live else [*said, *named]
    modes = Counter(alarm.mode for alarm in board.rehearsed)
    totals = [
        len(board.live) > 1 and f"{len(board.live)} live, {len(waiting)} unacknowledged",
        *(f"{amount} in {mode}" for mode, amount in modes.items() if len(board.live + board.rehearsed) > 1),
        board.silenced and f"{len(board.silenced)} silenced",
    ]
    trouble = " ".join(notices)
    warning = [icon("exclamation-triangle"), html.Span(trouble)]
    parts = [
        dcc.Link(html.Span(said, className="alarms-said", role="status"), "/alarms"),
        dcc.Link(warning, "/alarms", title=trouble, className="alarms-notice") if notices else None,
        html.Span(" · ".join(text for text in totals if text), className="alarms-totals"),
        _acknowledge(waiting[0], "banner") if waiting and may_act else None,
    ]
    calling = f"alarms-calling pw-kind-{look(waiting[0]).replace(' ', '-')}" if waiting and board.live else ""
    sound = waiting and f"{'live' if board.live else 'rehearsed'} {_newest(waiting)}"
    return html.Div(
        parts,
        className=f"alarms-line {calling}",
        **attributes(data_sound=sound or None),
    )


def lists(
    board: Board, zone: str, stale: frozenset[int], *, may_act: bool, may_judge: bool
) -> list[html.Section]:
    def standing(alarm: Alarm) -> list[Any]:
        response = alarm.response or "No response has been written for this class."
        notes = [
            f"Raised {moment(alarm.raised_at, zone)}",
            alarm.answered_by and f"Acknowledged by {alarm.answered_by}",
            alarm.change == AlarmChange.ACKNOWLEDGED and alarm.reason and f"“{alarm.reason}”",
            alarm.repeats and f"Came back {count(alarm.repeats, 'time')}",
        ]
        actions = [
            alarm.waiting and _acknowledge(alarm, "list"),
            alarm.waiting and _opener("With a comment", ANSWER, alarm.call, alarm),
            may_judge
            and alarm.event_id
            and harmless_button(alarm.event_id, f"alarm {alarm.alarm_id}", is_shift=alarm.what == SHIFT),
            *silence_buttons(alarm),
        ]
        return [
            *_identity(alarm),
            [
                _state(alarm),
                *([pill("stale", True)] if alarm.alarm_id in stale else []),
                *(hint(n) for n in notes if n),
            ],
            [html.Div(response, title=response, className="alarms-response"), hint(alarm.detail)],
            row(actions if may_act else None),
        ]

    def silenced(alarm: Alarm) -> list[Any]:
        until = alarm.shelved_until and f"until {moment(alarm.shelved_until, zone)}, "
        label = "Return to service" if alarm.state == AlarmState.OUT_OF_SERVICE else "Unshelve"
        return [
            *_identity(alarm),
            [_state(alarm), hint(f"{until or ''}by {alarm.answered_by}")],
            [
                html.Div(alarm.silenced_for),
                hint("Its cause is still there." if alarm.active else "Its cause has gone."),
            ],
            row(may_act and button(label, {"type": RESTORE, "alarm": alarm.alarm_id})),
        ]

    def listed(title: str, alarms: list[Alarm], mode: str) -> html.Section:
        waiting, everything = _waiting(alarms), None
        if waiting and may_act:
            key = {"type": ACKNOWLEDGE_ALL, "mode": mode, "newest": _newest(waiting)}
            everything = button(
                f"Acknowledge all ({len(waiting)})", key, symbol="check-lg", **attributes(data_answers="all")
            )
        content = (
            _most_pressing(alarms, standing) if alarms else [empty_state("No live alarms", symbol="bell")]
        )
        return panel(title, *content, actions=everything, flush=True, name="alarms-list alarms-standing")

    panels = [listed("Live", board.live, "live")]
    if board.rehearsed:
        panels.append(listed("Simulations and replays", board.rehearsed, "rehearsed"))
    if board.silenced:
        listing = table([*_IDENTITY, "State", "Reason", ""], map(silenced, board.silenced))
        panels.append(
            panel("Shelved and out of service", listing, flush=True, name="alarms-list alarms-standing")
        )
    return panels


def silence_buttons(alarm: Alarm) -> list[html.Button]:
    """They open the dialogs of `forms`, which stand outside the lists so that an update leaves them open."""
    forms = (("Shelve", SHELVE), ("Out of service", TAKE_OUT))
    return [_opener(label, form, alarm.alarm_id, alarm) for label, form in forms]


def _opener(label: str, form: str, chosen: int, alarm: Alarm) -> html.Button:
    return button(
        label, look="quiet", **attributes(data_opens=form, data_alarm=chosen, data_name=alarm.title)
    )


def forms() -> html.Div:
    times: list[Any] = [{"value": str(seconds), "label": label} for seconds, label in SHELF_TIMES.items()]
    shelve = dialog(
        button("", hidden=True),
        "Shelve this alarm",
        html.Strong(slot("alarm")),
        field(
            "For",
            dbc.Select(times, "3600", id=SHELF_TIME),
            "It comes back by itself, and sounds again if it is active.",
        ),
        field("Reason (optional)", dbc.Input(id=SHELF_REASON, maxLength=200)),
        actions=button("Shelve", SHELVE, "primary"),
    )
    take_out = dialog(
        button("", hidden=True),
        "Take this alarm out of service",
        html.Strong(slot("alarm")),
        field(
            "Reason",
            dbc.Input(id=OUT_REASON, maxLength=200),
            "It stays silent until somebody returns it to service.",
        ),
        actions=button("Take out of service", TAKE_OUT, "danger"),
    )
    answer = dialog(
        button("", hidden=True),
        "Acknowledge this alarm",
        html.Strong(slot("alarm")),
        field(
            "Comment", dbc.Input(id=COMMENT, maxLength=200), "It goes into the journal and the shift report."
        ),
        actions=button("Acknowledge", ANSWER, "primary"),
    )
    return html.Div([dcc.Store(CHOSEN), answer, shelve, take_out], className="alarms-forms")


def _most_pressing(alarms: list[Alarm], line: Any) -> list[Any]:
    more = len(alarms) - SHOWN_ALARMS
    listing = table([*_IDENTITY, "State", "What to do", ""], map(line, alarms[:SHOWN_ALARMS]))
    return [listing, hint(f"And {more:,} more, none of them more pressing.")] if more > 0 else [listing]


def _identity(alarm: Alarm) -> list[Any]:
    monitor = f"/plants/{alarm.plant_id}" + ("?feed=replay" if alarm.mode == "replay" else "")
    links = row(
        None if alarm.mode == "live" else mode_badge(alarm.mode),
        dcc.Link(alarm.plant, monitor),
        event_link(alarm.event_id, is_shift=alarm.what == SHIFT) if alarm.event_id else None,
    )
    return [priority_mark(alarm.priority), [alarm_badge(alarm), hint(links)]]


def _state(alarm: Alarm) -> html.Span:
    symbol, words = STATES[alarm.state]
    return html.Span([icon(symbol), words], className=f"alarms-state alarms-{alarm.state.replace(' ', '-')}")


def _acknowledge(alarm: Alarm, place: str) -> html.Button:
    return button(
        "Acknowledge",
        {"type": ACKNOWLEDGE, "call": alarm.call, "place": place},
        **attributes(data_answers=place),
    )


def _waiting(alarms: Sequence[Alarm]) -> list[Alarm]:
    return [alarm for alarm in alarms if alarm.waiting]


def _newest(alarms: Sequence[Alarm]) -> int:
    return max(alarm.call for alarm in alarms)
