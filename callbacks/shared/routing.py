"""Finds the page for an address, and puts the frame around it."""

from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from dash import Input, Output, State, html
from flask import g
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map, MapAdapter, Rule

from plantwatch.callbacks.shared.access import allowed, refusal
from plantwatch.callbacks.shared.feedback import explain
from plantwatch.callbacks.shared.site import PLANT_PATH, Page, Site, Slot
from plantwatch.components.shared import frame
from plantwatch.components.shared.frame import NavLink
from plantwatch.core.store.schema import Plant

PLANT_ID = State(frame.PLANT, "data")
"""For callbacks: the id of the plant whose tab is open."""


def query() -> dict[str, str]:
    """For layouts: the values after the "?" in the page's address."""
    return g.page_query


def register(site: Site) -> None:
    @cache  # on first use, when every module has added its pages
    def addresses() -> MapAdapter:
        return Map([Rule(page.path, endpoint=page) for page in site.pages]).bind("")

    site.app.layout = lambda: frame.layout(*(_extras(site, slot) for slot in ("bar", "banner", "end")))

    @site.callback(
        Output(frame.PAGE, "children"),
        Output(frame.NAVIGATION, "children"),
        Output(frame.TITLE, "data"),
        Input(frame.LOCATION, "pathname"),
        Input(frame.LOCATION, "search"),
        Input(frame.RELOAD, "data"),
        role="public",
    )
    def show(path: str, search: str | None, _reload: str | None) -> tuple[Any, Any, str]:
        g.page_query = dict(parse_qsl((search or "").removeprefix("?")))
        path = path.rstrip("/") or "/"
        try:
            content, title = _open(site, *addresses().match(path))
        except HTTPException:
            content, title = frame.dead_end("There is no such page", "Check the address."), "Not found"
        except Exception as error:
            content, title = frame.dead_end("This page cannot be shown", explain(error)), "Not available"
        links = [NavLink(page.title, page.path) for page in _listed(site, of_plant=False)]
        return frame.fresh(content), frame.navigation(links, path), title

    site.clientside("shell.title", Input(frame.TITLE, "data"))
    site.on_show("shell.redirect", frame.REDIRECT)
    site.on_show("shell.reload", frame.OUTDATED)
    site.clientside("dialogs.answered", Input(frame.ANSWER, "data"))
    site.clientside("shell.toast", Input(frame.TOAST, "data"))


def in_plant(site: Site, plant: Plant, content: Any, current: Page | None = None) -> html.Div:
    """Content under a plant's name and tabs. Tabs get this by themselves; a page such as an event's asks."""
    tabs = [page for page in _listed(site, of_plant=True) if page.shown is None or page.shown(plant)]
    links = [NavLink(page.title, page.path.replace(PLANT_PATH, f"/plants/{plant.id}")) for page in tabs]
    return frame.plant_page(plant, links, links[tabs.index(current)] if current in tabs else None, content)


def _open(site: Site, page: Page, values: Any) -> tuple[Any, str]:
    if not allowed(page.role):
        return frame.dead_end("This page is closed to you", refusal(page.role)), page.title
    if not page.of_plant:
        return page.layout(**values), page.title
    plant = site.service.workspace.store.get(Plant, values["plant_id"])
    return in_plant(site, plant, page.layout(plant), page), f"{page.title} · {plant.name}"


def _listed(site: Site, *, of_plant: bool) -> list[Page]:
    pages = [p for p in site.pages if p.of_plant == of_plant and p.order is not None and allowed(p.role)]
    return sorted(pages, key=lambda page: page.order or 0)


def _extras(site: Site, slot: Slot) -> list[Any]:
    extras = sorted(site.extras, key=lambda extra: extra.order)
    return [extra.layout() for extra in extras if extra.slot == slot and allowed(extra.role)]
