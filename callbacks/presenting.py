"""Presentation mode, the guided tour, and the reset of the demo plants."""

from typing import Any

from dash import Input, Output

from plantwatch.callbacks.shared.access import AccountRole, actor
from plantwatch.callbacks.shared.feedback import clicked, reload_page, toast
from plantwatch.callbacks.shared.site import Site
from plantwatch.components import presenting

ROLE: AccountRole = "admin"
"""A reset erases labels for good, as removing a plant does."""


def register(site: Site) -> None:
    site.everywhere("bar", role="public", order=90)(presenting.mode_switch)
    site.everywhere("end", role=ROLE)(presenting.caption_bar)
    site.on_show("tour.follow", presenting.SETUP, Input(presenting.KEY, "data"))

    resetting = [(Output(presenting.RESETTING, "hidden"), False, True)]

    @site.callback(
        Output(presenting.KEY, "data"), Input(presenting.START, "n_clicks"), role=ROLE, running=resetting
    )
    def start(_clicks: int) -> str:
        clicked()
        return site.service.guide.start(actor())

    @site.callback(Input(presenting.RESET, "n_clicks"), role=ROLE, running=resetting)
    def reset(_clicks: int) -> None:
        clicked()
        site.service.guide.reset(actor())
        toast("The demo plants are as they were at the first start.")
        reload_page()

    @site.route(f"{presenting.SOURCE}/<key>", role=ROLE)
    def watch(key: str) -> dict[str, Any]:
        return {"tour": site.service.guide.watch(key)}

    @site.route(f"{presenting.SOURCE}/<key>/<name>", role=ROLE, methods=("POST",))
    def command(key: str, name: str) -> dict[str, Any]:
        site.service.guide.command(key, name)
        return watch(key)
