"""What the Monitor page's controls do."""

from typing import Any

from dash import ALL, Input, Output, State, ctx

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.feedback import clicked, go_to, reload_page, toast
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.monitor import controls, monitor
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.plants import plants

SHOWN = State(monitor.SETUP, "data")
Setup = dict[str, Any]


def register(site: Site) -> None:
    workspace, monitoring = site.service.workspace, site.service.monitoring

    @site.callback(Input({"type": controls.PACE, "do": ALL}, "n_clicks"), SHOWN, role="operator")
    def drive(_clicks: list[int | None], setup: Setup) -> None:
        action, stream = clicked()["do"], monitoring.stream(setup["plant"], setup["replay"])
        commands = {
            "play": stream.play,
            "pause": lambda: stream.set_paused(True),
            "step": stream.step,
            "forward": lambda: stream.skip(controls.FORWARD_ROWS),
        }
        commands[action]()

    @site.callback(Input({"type": controls.SPEED, "thousandths": ALL}, "n_clicks"), SHOWN, role="operator")
    def set_speed(_clicks: list[int | None], setup: Setup) -> None:
        speed = clicked()["thousandths"] / 1000
        monitoring.stream(setup["plant"], setup["replay"]).set_speed(speed)

    @site.callback(Input(controls.SEEK, "data"), SHOWN, role="operator")
    def seek(wanted: dict[str, float], setup: Setup) -> None:
        clicked()
        monitoring.stream(setup["plant"], setup["replay"]).seek(float(wanted["time"]))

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
        stream = monitoring.stream(setup["plant"], setup["replay"])
        stream.inject(name, None if size == controls.USUAL else float(size))
        _say_if_paused(stream.snapshot)

    @site.callback(Input({"type": controls.SCATTER, "count": ALL}, "n_clicks"), SHOWN, role="operator")
    def scatter(_clicks: list[int | None], setup: Setup) -> None:
        outliers, stream = clicked()["count"], monitoring.stream(setup["plant"], setup["replay"])
        stream.scatter(outliers)
        _say_if_paused(stream.snapshot)

    @site.callback(
        Output(controls.BUDGET_COST, "children"), Input(controls.BUDGET, "value"), SHOWN, role="expert"
    )
    def price_budget(budget: float | None, setup: Setup) -> str:
        if not (budget and budget > 0):
            return "Enter a number above 0."
        return controls.budget_cost(monitoring.stream(setup["plant"], setup["replay"]).snapshot, budget)

    @site.callback(
        Input(controls.SET_BUDGET, "n_clicks"), State(controls.BUDGET, "value"), SHOWN, role="expert"
    )
    def set_budget(_clicks: int, budget: float, setup: Setup) -> None:
        clicked()
        plants.set_budget(workspace, actor(), setup["plant"], budget)
        show_window("The thresholds now follow from this alert budget.")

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


def _say_if_paused(snapshot: Snapshot) -> None:
    if snapshot.paused:
        toast("The simulation is paused. The injection begins with the next sample.")
