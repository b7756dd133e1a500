"""The Notifications page."""

from typing import Any

from dash import ALL, MATCH, Input, State

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.feedback import clicked, reload_page, toast
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.alarms import notifications as page
from plantwatch.core.service.alarms import notifications
from plantwatch.core.service.alarms.alarm_load import main_zone
from plantwatch.core.service.plants.plants import all_plants


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.page("/alarms/notifications", "Notifications", role="admin")
    def notifications_page() -> Any:
        plants = all_plants(workspace, with_tags=False)
        return page.layout(notifications.all_routes(workspace), plants, outbox.view())

    @site.poll("routes-outbox", role="admin")
    def outbox() -> Any:
        zone = main_zone(list(site.service.monitoring.plants.values()))
        messages = notifications.latest_messages(workspace, page.SHOWN_MESSAGES)
        return page.outbox(messages, notifications.count_waiting(workspace), zone)

    @site.callback(
        Input({"type": page.SAVE, "route": MATCH}, "n_clicks"),
        *(State({"type": kind, "route": MATCH}, "value") for kind in page.FIELDS),
        role="admin",
    )
    def save(
        _clicks: int,
        name: str,
        url: str | None,
        kinds: list[str],
        scope: str,
        plants: list[int],
        *also: bool,
    ) -> None:
        route_id = clicked()["route"]
        routing = notifications.Routing(
            name, url or "", kinds, None if scope == page.EVERY_PLANT else plants, *also
        )
        notifications.save_route(workspace, actor(), routing, None if route_id == page.NEW else route_id)
        toast("Saved. Send a test to see that it arrives.")
        reload_page()

    @site.callback(Input({"type": page.REMOVE, "route": ALL}, "n_clicks"), role="admin")
    def remove(_clicks: list[int]) -> None:
        notifications.remove_route(workspace, actor(), clicked()["route"])
        toast("The route has been removed.")
        reload_page()

    @site.callback(Input({"type": page.TEST, "route": ALL}, "n_clicks"), role="admin")
    def test(_clicks: list[int]) -> None:
        notifications.send_test(workspace, actor(), clicked()["route"])
        toast("The test is in the outbox, which shows how it fares.")
        outbox.refresh()

    @site.callback(Input({"type": page.AGAIN, "message": ALL}, "n_clicks"), role="admin")
    def again(_clicks: list[int]) -> None:
        notifications.send_again(workspace, actor(), clicked()["message"])
        outbox.refresh()
