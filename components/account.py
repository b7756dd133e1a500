"""The sign-in form, and the user's own account."""

import dash_bootstrap_components as dbc
from dash import dcc, html
from flask import render_template_string

from plantwatch.components.shared.widgets import Id, button, field, icon, page_header, panel, row, stack
from plantwatch.core.service.site.accounts import SHORTEST_PASSWORD

OLD_PASSWORD, NEW_PASSWORD, CHANGE, SIGN_OUT = (f"account-{x}" for x in ("old", "new", "change", "sign-out"))
REPEATED = "account-repeated"

ROLE_RIGHTS = {
    "viewer": "sees everything",
    "operator": "also acknowledges alarms, adds notes and runs replays",
    "expert": "also labels and retrains",
    "admin": "also manages plants, sources and accounts",
}

LOGIN = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · Plantwatch</title>
<link rel="icon" href="/assets/favicon.svg">
<script src="/assets/theme.js"></script>
<link rel="stylesheet" href="/assets/bootstrap/bootstrap.min.css">
{% for sheet in ("common/theme", "common/frame", "common/controls", "common/widgets", "css/account") %}
<link rel="stylesheet" href="/assets/{{ sheet }}.css">
{% endfor %}
</head>
<body>
<main class="pw-login pw-panel">
<form method="post" class="pw-stack">
<h1><img src="/assets/favicon.svg" alt="">Plantwatch</h1>
{% if problem %}<div class="pw-notice pw-notice-problem" role="alert">{{ problem }}</div>{% endif %}
<label><span class="pw-label">Name</span>
<input class="form-control" name="name" value="{{ name }}" autocomplete="username" required autofocus></label>
<label><span class="pw-label">Password</span>
<input class="form-control" name="password" type="password" autocomplete="current-password" required></label>
<button class="btn pw-primary">Sign in</button>
<div class="pw-hint">An admin can add an account for you, or reset your password.</div>
</form>
</main>
</body>
</html>"""


def login_page(name: str = "", problem: str = "") -> str:
    return render_template_string(LOGIN, name=name, problem=problem)


def bar_link(name: str) -> dcc.Link:
    return dcc.Link([icon("person"), name], "/account", className="pw-bar-button", title="Your account")


def password_field(label: str, id: Id, *, new: bool = True) -> html.Div:
    kind = "new-password" if new else "current-password"
    control = dbc.Input(id=id, type="password", autoComplete=kind)
    return field(label, control, f"At least {SHORTEST_PASSWORD} characters." if new else None)


def layout(name: str, role: str) -> list[html.Div | html.Section]:
    form = stack(
        password_field("Current password", OLD_PASSWORD, new=False),
        password_field("New password", NEW_PASSWORD),
        field("The new one again", dbc.Input(id=REPEATED, type="password", autoComplete="new-password")),
        row(button("Change password and sign out", CHANGE, "primary")),
    )
    return [
        page_header(name, f"Signed in as {role}.", button("Sign out", SIGN_OUT)),
        panel("Password", form, name="pw-account"),
    ]
