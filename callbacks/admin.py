"""The Admin page."""

from io import StringIO
from typing import Any

import pandas as pd
from dash import ALL, MATCH, Input, Output, State
from flask import Response

from plantwatch.callbacks.shared.access import API_PATH, actor
from plantwatch.callbacks.shared.feedback import clicked, reload_page, toast
from plantwatch.callbacks.shared.site import Site
from plantwatch.components import admin
from plantwatch.components import tokens as token_panel
from plantwatch.components.shared.formats import moment
from plantwatch.core.service.site import accounts, audit, tokens
from plantwatch.core.spreadsheets import write_csv


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.page("/admin", "Admin", role="admin", order=30)
    def page() -> Any:
        for_api = token_panel.layout(token_list.view(), f"{API_PATH}/openapi.json")
        return admin.layout(accounts.all_users(workspace), for_api, log.view(""))

    @site.poll("admin-tokens", role="admin", every_s=5)
    def token_list() -> Any:
        return token_panel.listing(tokens.all_tokens(workspace))

    @site.callback(
        Output(token_panel.SECRET, "children"),
        Output(token_panel.NAME, "value"),
        Input(token_panel.ADD, "n_clicks"),
        *(State(control, "value") for control in (token_panel.NAME, token_panel.ROLE)),
        role="admin",
    )
    def add_token(_clicks: int, name: str, role: str) -> tuple[Any, str]:
        secret = tokens.add_token(workspace, actor(), name, role)
        token_list.refresh()
        return token_panel.secret(secret), ""

    @site.callback(Input({"type": token_panel.REVOKE, "token": ALL}, "n_clicks"), role="admin")
    def revoke_token(_clicks: list[int]) -> None:
        tokens.revoke_token(workspace, actor(), bytes.fromhex(clicked()["token"]).decode())
        _done("The token has been revoked.")

    @site.poll("admin-audit", role="admin", every_s=5)
    def log(search: str) -> Any:
        return admin.audit_table(audit.entries(workspace, search, admin.SHOWN_ENTRIES))

    @site.callback(Input(admin.SEARCH, "value"), role="admin")
    def search(text: str | None) -> None:
        log.refresh(text or "")

    @site.download(admin.AUDIT_PATH, role="admin")
    def export() -> Response:
        rows = [(moment(e.at), e.actor, e.action, plant, e.detail) for e, plant in audit.entries(workspace)]
        file = StringIO()
        write_csv(pd.DataFrame(rows, columns=["when", "who", "what", "plant", "detail"]), file, index=False)
        attachment = {"Content-Disposition": "attachment; filename=audit.csv"}
        return Response(file.getvalue(), mimetype="text/csv", headers=attachment)

    @site.callback(
        Input(admin.ADD, "n_clicks"),
        *(State(control, "value") for control in (admin.NAME, admin.ROLE, admin.PASSWORD)),
        role="admin",
    )
    def add(_clicks: int, name: str, role: str, password: str) -> None:
        accounts.add_user(workspace, actor(), name, role, password)
        _done("The account has been added.")

    @site.callback(
        Input({"type": admin.SAVE, "user": MATCH}, "n_clicks"),
        *(State({"type": kind, "user": MATCH}, "value") for kind in (admin.NEW_ROLE, admin.NEW_PASSWORD)),
        State({"type": admin.SHOWN_ROLE, "user": MATCH}, "data"),
        role="admin",
    )
    def save(_clicks: int, role: str, password: str | None, shown_role: str) -> None:
        accounts.edit_user(workspace, actor(), accounts.Person(_clicked_user(), shown_role), role, password)
        _done("Saved.")

    @site.callback(Input({"type": admin.REMOVE, "user": ALL}, "n_clicks"), role="admin")
    def remove(_clicks: list[int]) -> None:
        accounts.remove_user(workspace, actor(), _clicked_user())
        _done("The account has been removed.")


def _clicked_user() -> str:
    return bytes.fromhex(clicked()["user"]).decode()


def _done(text: str) -> None:
    toast(text)
    reload_page()
