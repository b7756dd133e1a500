"""What the Monitor page's controls do."""

from typing import Any

from dash import ALL, Input, Output, State, ctx

from plantwatch.callbacks.access import actor
from plantwatch.callbacks.feedback import clicked, go_to, reload_page, toast
from plantwatch.callbacks.monitor_feed import shown_feed
from plantwatch.callbacks.site import Site
from plantwatch.components import monitor
from plantwatch.components import monitor_controls as controls
from plantwatch.core.errors import InputError
from plantwatch.core.service.knowledge import plants
from plantwatch.core.service.running.feed import Feed
from plantwatch.core.sources.pace import Pace
from plantwatch.core.sources.replay import Replay

SHOWN = State(monitor.SETUP, "data")
Setup = dict[str, Any]


def register(site: Site) -> None:
    workspace, monitoring = site.service.workspace, site.service.monitoring

    def feed_of(setup: Setup) -> Feed:
        feed = shown_feed(monitoring, setup["plant"], setup["replay"])
        if feed is None or (feed.mode == "replay") != setup["replay"]:
            raise InputError("That is no longer running.")
        return feed

    @site.callback(Input({"type": controls.PACE, "do": ALL}, "n_clicks"), SHOWN, role="operator")
    def drive(_clicks: list[int | None], setup: Setup) -> None:
        action, feed = clicked()["do"], feed_of(setup)
        with feed.lock:
            pace = _pace(feed)
            if action == "play" and isinstance(feed.source, Replay) and feed.source.ended:
                feed.seek(feed.source.start)
            if action != "forward":
                pace.playing = action == "play"
            if action != "pause":  # play too begins with a sample, so that the data is fresh at once
                pace.skip(controls.FORWARD_ROWS if action == "forward" else 1)

    @site.callback(Input({"type": controls.SPEED, "thousandths": ALL}, "n_clicks"), SHOWN, role="operator")
    def set_speed(_clicks: list[int | None], setup: Setup) -> None:
        speed, feed = clicked()["thousandths"] / 1000, feed_of(setup)
        with feed.lock:
            _pace(feed).set_speed(speed)

    @site.callback(Input(controls.SEEK, "data"), SHOWN, role="operator")
    def seek(wanted: dict[str, float], setup: Setup) -> None:
        clicked()
        feed_of(setup).seek(float(wanted["time"]))

    @site.callback(Input(controls.END_REPLAY, "n_clicks"), SHOWN, role="operator")
    def end_replay(_clicks: int, setup: Setup) -> None:
        clicked()
        monitoring.stop_replay(setup["plant"])
        go_to(f"/plants/{setup['plant']}")

    @site.callback(
        Input({"type": controls.INJECT, "name": ALL}, "n_clicks"),
        State({"type": controls.SIZE, "name": ALL}, "value"),
        SHOWN,
        role="operator",
    )
    def inject(_clicks: list[int | None], _sizes: list[str], setup: Setup) -> None:
        name = clicked()["name"]
        sizes = {select["id"]["name"]: select["value"] for select in ctx.states_list[0]}
        size = sizes.get(name, controls.USUAL)
        feed = feed_of(setup)
        feed.inject(name, None if size == controls.USUAL else float(size))
        _say_if_paused(feed)

    @site.callback(Input({"type": controls.SCATTER, "count": ALL}, "n_clicks"), SHOWN, role="operator")
    def scatter(_clicks: list[int | None], setup: Setup) -> None:
        outliers, feed = clicked()["count"], feed_of(setup)
        feed.scatter(outliers)
        _say_if_paused(feed)

    @site.callback(
        Output(controls.BUDGET_COST, "children"), Input(controls.BUDGET, "value"), SHOWN, role="expert"
    )
    def price_budget(budget: float | None, setup: Setup) -> str:
        return (
            controls.budget_cost(feed_of(setup), budget)
            if budget and budget > 0
            else "Enter a number above 0."
        )

    @site.callback(
        Input(controls.SET_BUDGET, "n_clicks"), State(controls.BUDGET, "value"), SHOWN, role="expert"
    )
    def set_budget(_clicks: int, budget: float, setup: Setup) -> None:
        clicked()
        plants.set_budget(workspace, actor(), setup["plant"], budget)
        show_window("k and Li now follow from the alert budget.")

    @site.callback(
        Input(controls.SET_WINDOW, "n_clicks"),
        State(controls.K, "value"),
        State(controls.LI, "value"),
        SHOWN,
        role="expert",
    )
    def set_window(_clicks: int, k: int, li: float, setup: Setup) -> None:
        clicked()
        plants.set_window(workspace, actor(), setup["plant"], k, li)
        show_window(f"Events now open at {li:g}% of {k:g} samples.")

    def show_window(message: str) -> None:
        monitoring.refresh()
        toast(message)
        reload_page()


def _pace(feed: Feed) -> Pace:
    if feed.pace is None:
        raise InputError("Live data cannot be paused or sped up.")
    return feed.pace


def _say_if_paused(feed: Feed) -> None:
    if not _pace(feed).playing:
        toast("The simulation is paused. The injection begins with the next sample.")
