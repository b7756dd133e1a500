"""An event's follow-up, its notes, and the form for another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.shared.badges import pill
from plantwatch.components.shared.formats import moment
from plantwatch.components.shared.widgets import button, dialog, field, grid, hint, panel, row
from plantwatch.core.service.review import notes
from plantwatch.core.service.review.notes import CLOSED, LONGEST_FIELD, LONGEST_TEXT, STATUSES, FollowUp
from plantwatch.core.store.alarms import Alarm

OPEN, SAVE, TEXT = "notes-open", "notes-save", "notes-text"
FIELDS = {name: f"notes-{name}" for name in notes.FIELDS}
CURRENT, SHOWN = "notes-current", "notes-shown"
"""The event's id and fields: as they are, and as they were when the form was opened."""


class Remark(NamedTuple):
    at: float
    actor: str
    did: str
    text: str


def remarks(follow_up: FollowUp, comments: Sequence[Alarm]) -> list[Remark]:
    """Oldest first."""
    written = [Remark(n.at, n.actor, notes.changes_in_words(n), n.text) for n in follow_up.notes]
    answered = [Remark(c.at, c.actor, "Acknowledged the alarm.", c.reason) for c in comments]
    return sorted([*written, *answered], key=lambda remark: remark.at)


def layout(listed: Any, *, may_write: bool) -> html.Section:
    return panel("Follow-up", listed, actions=_form() if may_write else None, flush=True, name="notes")


def listing(event_id: int, follow_up: FollowUp, comments: Sequence[Alarm], zone: str | None) -> list[Any]:
    def entry(remark: Remark) -> html.Li:
        heading = f"{remark.actor}, {moment(remark.at, zone or 'UTC')}" + (remark.did and f" · {remark.did}")
        return html.Li([hint(heading), html.Div(remark.text, className="notes-text")])

    said = remarks(follow_up, comments)[::-1]
    return [
        dcc.Store(CURRENT, data={"event_id": event_id} | {name: getattr(follow_up, name) for name in FIELDS}),
        html.Div(_summary(follow_up), className="notes-summary") if follow_up.status else None,
        html.Ul([entry(remark) for remark in said], className="notes-list", tabIndex=0)
        if said
        else html.Div("No notes. What is written here goes into the shift report.", className="review-note"),
    ]


def _summary(follow_up: FollowUp) -> html.Div:
    order = follow_up.work_order and f"Work order {follow_up.work_order}"
    return row(
        _status(follow_up),
        " · ".join(filter(None, [follow_up.owner, order])),
    )


def cell(follow_up: FollowUp) -> Any:
    """For a list of events."""
    if follow_up.status:
        return [_status(follow_up), hint(" · ".join(filter(None, [follow_up.owner, follow_up.work_order])))]
    return hint("Has notes") if follow_up.notes else None


def _status(follow_up: FollowUp) -> html.Span:
    return pill(follow_up.status, strong=follow_up.status != CLOSED)


def _form() -> html.Span:
    def line(name: str) -> html.Div:
        control = dbc.Input(id=FIELDS[name], maxLength=LONGEST_FIELD, autoComplete="off")
        return field(notes.FIELDS[name], control)

    statuses: list[Any] = [{"value": status, "label": status.capitalize()} for status in STATUSES]
    return dialog(
        button("Add a note", OPEN, symbol="pencil"),
        "Add a note",
        dcc.Store(SHOWN),
        field(
            "Note",
            dbc.Textarea(id=TEXT, rows=4, maxLength=LONGEST_TEXT),
            "A note stays as it was written. To correct one, add another.",
        ),
        grid(
            field("Status", dbc.Select(statuses, id=FIELDS["status"], placeholder="None")),
            line("owner"),
            line("work_order"),
            least_rem=8,
        ),
        hint("With a status, an owner or a work order, every shift report lists it until it is closed."),
        actions=button("Save", SAVE, "primary"),
    )
