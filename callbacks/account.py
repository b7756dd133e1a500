"""The signed-in user's own page."""

from typing import Any

from dash import Input, State
from flask import request
from flask_login import current_user, logout_user

from plantwatch.callbacks.shared.access import actor, current_role
from plantwatch.callbacks.shared.feedback import reload_page
from plantwatch.callbacks.shared.site import Site
from plantwatch.components import account
from plantwatch.core.errors import InputError
from plantwatch.core.service.site import accounts
from plantwatch.core.service.site.throttle import Throttle


def register(site: Site) -> None:
    workspace, throttle = site.service.workspace, Throttle()

    @site.everywhere("bar", role="viewer", order=90)
    def link() -> Any:
        return account.bar_link(actor()) if current_user.id else None

    @site.page("/account", "Your account", role="viewer")
    def page() -> Any:
        if not current_user.id:
            raise InputError("There are no accounts, so nobody signs in. Admin has a form to add the first.")
        return account.layout(actor(), current_role())

    @site.callback(Input(account.SIGN_OUT, "n_clicks"), role="viewer")
    def sign_out(_clicks: int) -> None:
        accounts.sign_out(workspace, actor(), current_user.id)
        logout_user()
        reload_page()

    @site.callback(
        Input(account.CHANGE, "n_clicks"),
        State(account.OLD_PASSWORD, "value"),
        State(account.NEW_PASSWORD, "value"),
        State(account.REPEATED, "value"),
        role="viewer",
    )
    def change_password(_clicks: int, old: str | None, new: str | None, repeated: str | None) -> None:
        if (new or "") != (repeated or ""):
            raise InputError("The new password and its repeat differ. Type both again.")
        with throttle.attempt(actor(), request.remote_addr or ""):
            accounts.authenticate(workspace, actor(), old or "")
        accounts.set_password(workspace, actor(), actor(), new or "")
        reload_page()
