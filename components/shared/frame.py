"""What surrounds every page: the top bar, banners, a plant's tabs, and the place for messages."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import uuid4

from dash import dcc, html

from plantwatch.components.shared.widgets import attributes, empty_state, icon, link_button
from plantwatch.core.store.schema import Plant

ANSWER = "frame-answer"
LOCATION = "frame-location"
NAVIGATION = "frame-navigation"
PAGE = "frame-page"
PLANT = "frame-plant"
REDIRECT = "frame-redirect"
RELOAD = "frame-reload"
OUTDATED = "frame-outdated"
TITLE = "frame-title"
TOAST = "frame-toast"

INDEX = """<!DOCTYPE html>
<html lang="en">
<head>
{%metas%}
<title>{%title%}</title>
<link rel="icon" href="/assets/favicon.svg">
<script src="/assets/theme.js"></script>
{%css%}
</head>
<body>
{%app_entry%}
<div id="frame-toasts" class="pw-toasts" popover="manual" role="status" aria-live="polite"></div>
{%config%}{%scripts%}{%renderer%}
</body>
</html>"""


class NavLink(NamedTuple):
    title: str
    path: str


def layout(bar: Sequence[Any], banners: Sequence[Any], end: Sequence[Any]) -> html.Div:
    brand = dcc.Link([html.Img(src="/assets/favicon.svg", alt=""), "Plantwatch"], "/", className="pw-brand")
    theme = html.Button(
        icon("circle-half"),
        className="pw-bar-button",
        title="Switch between light and dark",
        **attributes(aria_label="Switch between light and dark", data_theme_toggle=""),
    )
    offline = html.Div(
        [icon("wifi-off"), "No connection to the server. What you see is out of date. Trying again…"],
        className="pw-offline",
        role="alert",
    )
    top = html.Div(
        [
            brand,
            html.Nav(id=NAVIGATION, **attributes(aria_label="Main")),
            html.Div([*bar, theme], className="pw-tools"),
        ],
        className="pw-bar",
    )
    return html.Div(
        [
            dcc.Location(LOCATION, refresh="callback-nav"),
            *(dcc.Store(store) for store in (ANSWER, RELOAD, TITLE, TOAST)),
            html.Header([top, offline, *banners], className="pw-top"),
            html.Main(id=PAGE, className="pw-main"),
            *end,
        ],
        className="pw-app",
    )


def navigation(links: Sequence[NavLink], path: str) -> html.Ul:
    """The top links. The one that `path` lies under is marked. Plants and events lie under the overview."""
    section = path.split("/")[1]
    top = "/" if section in ("plants", "events") else f"/{section}"
    return _links(links, next((link for link in links if link.path == top), None))


def fresh(content: Any) -> html.Div:
    """A page under a new id, so that React keeps nothing of the one before."""
    return html.Div(content, id=f"page-{uuid4().hex}", className="pw-page")


def plant_page(plant: Plant, tabs: Sequence[NavLink], current: NavLink | None, content: Any) -> html.Div:
    head = [
        html.H1(plant.name, title=plant.name),
        html.Nav(_links(tabs, current), **attributes(aria_label="Plant")),
    ]
    return html.Div(
        [
            dcc.Store(PLANT, data=plant.id),
            html.Div(head, className="pw-plant-bar"),
            html.Div(content, className="pw-tab"),
        ],
        className="pw-contents",
    )


def redirect(path: str) -> dcc.Store:
    """As a page's layout: puts another address in its place, so that Back and Reload skip this one."""
    return dcc.Store(REDIRECT, data=path)


def outdated() -> dcc.Store:
    """Has the page built afresh. Unlike a callback's late answer, it cannot hit the page that follows."""
    return dcc.Store(OUTDATED, data=RELOAD)


def dead_end(title: str, text: str) -> html.Div:
    return empty_state(title, text, link_button("Go to the overview", "/"), symbol="exclamation-triangle")


def _links(links: Sequence[NavLink], current: NavLink | None) -> html.Ul:
    return html.Ul(
        [
            html.Li(
                dcc.Link(link.title, link.path),
                **attributes(aria_current="page" if link == current else None),
            )
            for link in links
        ],
        className="pw-links",
    )
