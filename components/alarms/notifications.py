"""The Notifications page: routes and the outbox."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from plantwatch.components.shared.badges import pill
from plantwatch.components.shared.formats import count, moment
from plantwatch.components.shared.widgets import (
    button,
    confirm,
    dialog,
    empty_state,
    facts,
    field,
    hint,
    icon,
    link_button,
    page_header,
    panel,
    row,
    table,
)
from plantwatch.core.service.alarms.conditions import KINDS
from plantwatch.core.store.alarms import Message, Route
from plantwatch.core.store.schema import Plant

FIELDS = tuple(
    f"routes-{name}" for name in ("name", "url", "kinds", "scope", "plants", "rehearsals", "returns", "audit")
)
NAME, URL, ROUTED_KINDS, SCOPE, PLANTS, REHEARSALS, RETURNS, AUDIT = FIELDS
SAVE, TEST, REMOVE, AGAIN = (f"routes-{name}" for name in ("save", "test", "remove", "again"))
EVERY_PLANT, CHOSEN_PLANTS = "every", "chosen"
NEW = 0
"""In place of a route's id, in the form that adds one."""
SHOWN_MESSAGES = 50

EXAMPLES = {
    "Mail": "mailtos://user:password@example.com?smtp=mail.example.com&to=shift@example.com",
    "Webhook": "jsons://hooks.example.com/path for https, or json://… for http",
    "Chat": "The webhook address that Slack, Teams, Discord or Google Chat gives you",
    "Syslog": "rsyslog://logs.example.com:514. Add ?mode=tcp or ?mode=tls, and cef=yes for CEF",
}


def layout(routes: Sequence[Route], plants: Sequence[Plant], outbox: html.Div) -> list[Any]:
    def line(route: Route) -> list[Any]:
        chosen = [plant.name for plant in plants if plant.id in (route.plant_ids or ())]
        removal = "It gets no more alarms, and what waits for it is dropped."
        actions = row(
            button("Send a test", {"type": TEST, "route": route.id}, symbol="send"),
            _form(button("Edit", symbol="pencil"), f"Edit {route.name}", route, plants),
            confirm(
                "Remove",
                {"type": REMOVE, "route": route.id},
                f"Remove {route.name}?",
                removal,
                symbol="trash",
            ),
        )
        return [
            html.Strong(route.name),
            html.Code(route.receiver),
            ", ".join(
                [
                    *route.kinds,
                    *["returns to normal"] * route.returns,
                    *["audit log"] * (route.audited_to is not None),
                ]
            ),
            "Every plant" if route.plant_ids is None else ", ".join(chosen) or "None: they have been removed",
            "Also simulations and replays" if route.rehearsals else "Live only",
            actions,
        ]

    listing = table(["Route", "Receiver", "Kinds", "Plants", "Data", ""], map(line, routes))
    nobody = empty_state(
        "Nobody is notified",
        "Add a route to send attacks to security and faults to maintenance.",
        symbol="send",
    )
    add = _form(button("Add a route", look="primary", symbol="plus-lg"), "Add a route", None, plants)
    back = link_button("Back to the alarms", "/alarms")
    return [
        page_header("Notifications", "Who is told of which alarms, by mail, webhook, chat or syslog.", back),
        panel("Routes", listing if routes else nobody, actions=add, flush=True, name="alarms-list"),
        outbox,
    ]


def outbox(messages: Sequence[tuple[Message, str]], waiting: int, zone: str) -> html.Section:
    def line(message: Message, route: str) -> list[Any]:
        symbol, state = {
            "sent": ("check-lg", "Sent"),
            "failed": ("exclamation-triangle", "Failed"),
            "waiting": ("hourglass-split", "Waiting" if message.attempts else "Sending"),
        }[message.state]
        retrying = message.state == "waiting" and message.attempts > 0
        tried = f"{count(message.attempts, 'attempt')}, the next at {moment(message.due_at, zone)}"
        again = button("Try again now", {"type": AGAIN, "message": message.id}, "quiet")
        return [
            moment(message.written_at, zone, named=False),
            route,
            message.title,
            html.Span([icon(symbol), state], className=f"alarms-state alarms-{message.state}"),
            [html.Div(message.error), hint(tried if retrying else None)],
            row((retrying or message.state == "failed") and again),
        ]

    columns = [f"Written ({zone})", "Route", "Message", "State", "Problem", ""]
    listing = table(columns, (line(*entry) for entry in messages))
    content = listing if messages else empty_state("Nothing has been sent yet")
    return panel("Outbox", content, actions=pill(f"{waiting:,} waiting"), flush=True, name="alarms-outbox")


def _form(opener: html.Button, title: str, route: Route | None, plants: Sequence[Plant]) -> html.Span:
    def own(kind: str) -> dict[str, Any]:
        return {"type": kind, "route": route.id if route else NEW}

    def choices(legend: str, *controls: Any) -> html.Fieldset:
        return html.Fieldset(
            [html.Legend(legend, className="pw-label"), *controls], className="alarms-choices"
        )

    kinds: list[Any] = [{"label": kind.capitalize(), "value": kind} for kind in KINDS]
    names: list[Any] = [{"label": plant.name, "value": plant.id} for plant in plants]
    chosen = [plant.id for plant in plants if route and plant.id in (route.plant_ids or ())]
    scopes: list[Any] = [
        {"label": "Every plant, also those added later", "value": EVERY_PLANT},
        {"label": "Only these", "value": CHOSEN_PLANTS},
    ]
    scope = CHOSEN_PLANTS if route and route.plant_ids is not None else EVERY_PLANT
    kept = f"Leave empty to keep {route.receiver}" if route else None
    examples = html.Details([html.Summary("Examples"), facts(EXAMPLES.items())])
    return dialog(
        opener,
        title,
        field("Name", dbc.Input(id=own(NAME), value=route.name if route else "", placeholder="Security")),
        field(
            "Apprise URL",
            dbc.Input(id=own(URL), autoComplete="off", placeholder=kept),
            ["It is never shown again.", examples],
        ),
        choices(
            "Kinds",
            dbc.Checklist(kinds, route.kinds if route else list(KINDS), id=own(ROUTED_KINDS), inline=True),
        ),
        choices(
            "Plants",
            dbc.RadioItems(scopes, scope, id=own(SCOPE), inline=True, class_name="alarms-scope"),
            dbc.Checklist(names, chosen, id=own(PLANTS), inline=True),
        ),
        dbc.Checkbox(
            id=own(REHEARSALS),
            label="Also notify for simulations and replays",
            value=bool(route and route.rehearsals),
        ),
        dbc.Checkbox(
            id=own(RETURNS), label="Also notify of a return to normal", value=bool(route and route.returns)
        ),
        dbc.Checkbox(
            id=own(AUDIT),
            label="Also send the audit log (syslog only)",
            value=bool(route and route.audited_to is not None),
        ),
        actions=button("Save", own(SAVE), "primary"),
    )
