"""The Admin page's tokens for the API."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from plantwatch.components.shared.formats import moment
from plantwatch.components.shared.widgets import button, confirm, dialog, field, notice, panel, stack, table
from plantwatch.core.store.users import Token

NAME, ROLE, ADD, SECRET, REVOKE = (f"tokens-{x}" for x in ("name", "role", "add", "secret", "revoke"))
RIGHTS = {
    "viewer": "reads everything",
    "operator": "also acknowledges and adds notes",
    "expert": "also gives verdicts and pushes samples",
    "admin": "also sets plants up for pushing",
}


def layout(listed: Any, description_path: str) -> html.Section:
    roles: list[Any] = [{"label": f"{name}: {rights}", "value": name} for name, rights in RIGHTS.items()]
    add = dialog(
        button("Add a token", symbol="plus-lg"),
        "Add a token",
        field("Name", dbc.Input(id=NAME, autoComplete="off"), "Of the program. The audit log goes by it."),
        field("Role", dbc.Select(roles, "viewer", id=ROLE)),
        actions=button("Add", ADD, "primary"),
    )
    actions = [html.A("OpenAPI description", href=description_path), add]
    secret = html.Div(id=SECRET, className="pw-token-secret", role="status")
    return panel("API tokens", secret, listed, actions=actions, flush=True)


def listing(tokens: Sequence[Token]) -> html.Div:
    def line(token: Token) -> list[Any]:
        name = {"type": REVOKE, "token": token.name.encode().hex()}  # Dash cannot take every text as an id
        revoke = confirm("Revoke", name, f"Revoke {token.name}?", "Whatever uses it is refused at once.")
        return [
            token.name,
            token.role,
            RIGHTS[token.role],
            f"{moment(token.made_at)} by {token.made_by}",
            revoke,
        ]

    if not tokens:
        return html.Div(
            "No tokens. A program needs one for the JSON API once there are accounts.",
            className="review-note",
        )
    return table(["Name", "Role", "Rights", "Made", ""], map(line, tokens), numeric=(4,))


def secret(text: str) -> html.Div:
    return notice(stack("Copy the new token now. It cannot be shown again.", html.Code(text)), "done")
