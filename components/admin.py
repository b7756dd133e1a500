"""The Admin page: accounts, tokens and the audit log."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.account import ROLE_RIGHTS, password_field
from plantwatch.components.shared.formats import moment
from plantwatch.components.shared.widgets import (
    button,
    dialog,
    empty_state,
    field,
    hint,
    link_button,
    page_header,
    panel,
    row,
    table,
)
from plantwatch.core.service.site.accounts import Person
from plantwatch.core.store.schema import AuditEntry

NAME, ROLE, PASSWORD, ADD, SEARCH = (f"admin-{x}" for x in ("name", "role", "password", "add", "search"))
NEW_ROLE, NEW_PASSWORD, SAVE, REMOVE = (f"admin-user-{x}" for x in ("role", "password", "save", "remove"))
SHOWN_ROLE = "admin-user-shown-role"
AUDIT_PATH = "/admin/audit.csv"
SHOWN_ENTRIES = 100


def layout(users: Sequence[Person], tokens: html.Section, audit: html.Div) -> list[Any]:
    search = field("Search the log", dbc.Input(id=SEARCH, type="search", debounce=300))
    export = link_button("Export all as CSV", AUDIT_PATH, symbol="download", download=True)
    return [
        page_header("Admin", "Who may do what, and who did what."),
        panel("Accounts", _accounts(users), actions=_add_form(first=not users), flush=True),
        tokens,
        panel("Audit log", html.Div(search, className="pw-audit-search"), audit, actions=export, flush=True),
    ]


def audit_table(entries: Sequence[tuple[AuditEntry, str]]) -> Any:
    if not entries:
        return empty_state("No entry matches", symbol="search")
    rows = [(moment(e.at, named=False), e.actor, e.action, plant, e.detail) for e, plant in entries]
    more = hint(f"The latest {SHOWN_ENTRIES}. Search or export for older ones.")
    listing = table(["When (UTC)", "Who", "What", "Plant", "Detail"], rows)
    return html.Div([listing, more if len(entries) == SHOWN_ENTRIES else None], className="pw-audit")


def _accounts(users: Sequence[Person]) -> html.Div:
    if not users:
        text = "Only this machine can connect, and without signing in. Add an account to share Plantwatch."
        return empty_state("No accounts", text, symbol="person")
    rows = [(user.name, user.role, ROLE_RIGHTS[user.role], _edit_form(user)) for user in users]
    return table(["Name", "Role", "Rights", ""], rows)


def _add_form(*, first: bool) -> html.Span:
    return dialog(
        button("Add an account", look="primary", symbol="plus-lg"),
        "Add an account",
        hint("The first account is an admin. From then on everybody must sign in.") if first else None,
        field("Name", dbc.Input(id=NAME, autoComplete="off")),
        _role_field(ROLE, "admin" if first else "viewer", disabled=first),
        password_field("Password", PASSWORD),
        actions=button("Add", ADD, "primary"),
    )


def _edit_form(user: Person) -> html.Div:
    def own(kind: str) -> dict[str, str]:
        return {"type": kind, "user": user.name.encode().hex()}  # Dash cannot take every text as an id

    edit = dialog(
        button("Edit", symbol="pencil"),
        f"Edit {user.name}",
        dcc.Store(own(SHOWN_ROLE), data=user.role),
        _role_field(own(NEW_ROLE), user.role),
        password_field("New password, if it is to change", own(NEW_PASSWORD)),
        actions=button("Save", own(SAVE), "primary"),
    )
    remove = dialog(
        button("Remove", symbol="trash"),
        f"Remove {user.name}?",
        html.Div("They are signed out at once. What they did stays in the audit log."),
        actions=button("Remove", own(REMOVE), "danger"),
    )
    return row(edit, remove)


def _role_field(id: Any, role: str, *, disabled: bool = False) -> html.Div:
    options = [{"label": f"{name}: {rights}", "value": name} for name, rights in ROLE_RIGHTS.items()]
    return field("Role", dbc.Select(options, role, id=id, disabled=disabled))
