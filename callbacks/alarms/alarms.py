"""The banner on every page, and the Alarms page."""

import json
from functools import lru_cache
from typing import Any

from dash import ALL, Input, Output, State
from plotly.io.json import to_json_plotly

from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked, toast
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.alarms import alarm_load as figures
from plantwatch.components.alarms import alarms as page
from plantwatch.components.shared.badges import MODES
from plantwatch.components.shared.widgets import link_button, notice, page_header, panel
from plantwatch.core.service.alarms import alarm_load, journal
from plantwatch.core.service.alarms.alarms import Board
from plantwatch.core.service.site.upkeep import DAY_S


def register(site: Site) -> None:
    service, workspace = site.service, site.service.workspace

    def zone() -> str:
        return alarm_load.main_zone(list(service.monitoring.plants.values()))

    def stale(board: Board) -> frozenset[int]:
        now = workspace.clock()
        return frozenset(a.alarm_id for a in (*board.live, *board.rehearsed) if alarm_load.is_stale(a, now))

    @site.everywhere("banner", role="viewer")
    def banner_frame() -> Any:
        return page.banner_frame(banner.view())

    @site.poll(page.BANNER, role="viewer")
    def banner() -> Any:
        return page.banner(service.alarms.board, service.notices, may_act=allowed("operator"))

    @site.page("/alarms", "Alarms", role="viewer", order=10)
    def alarms_page() -> Any:
        links = [
            link_button("Journal", "/alarms/journal", symbol="clock-history"),
            allowed("admin") and link_button("Notifications", "/alarms/notifications", symbol="send"),
        ]
        return [
            page_header("Alarms", "What needs a response now, the most pressing first.", links),
            lists.view(),
            load.view(),
            page.forms() if allowed("operator") else None,
        ]

    @site.poll("alarms-lists", role="viewer")
    def lists() -> Any:
        board = service.alarms.board
        notices = [notice(text, "problem") for text in service.notices]
        return [*notices, *drawn_lists(board, zone(), stale(board), allowed("operator"), allowed("expert"))]

    @lru_cache(4)
    def drawn_lists(board: Board, zone: str, stale: frozenset[int], may_act: bool, may_judge: bool) -> Any:
        return _for_all_browsers(page.lists(board, zone, stale, may_act=may_act, may_judge=may_judge))

    @site.poll("alarms-load", role="viewer", every_s=5)
    def load() -> Any:
        return drawn_load(service.alarms.board, workspace.clock() // 30, allowed("operator"))

    @lru_cache(4)
    def drawn_load(board: Board, _half_minute: float, may_act: bool) -> Any:
        now, mode = workspace.clock(), alarm_load.main_mode(list(service.monitoring.plants.values()))
        with workspace.store.read() as db:
            day, week = (alarm_load.load(db, mode, now - days * DAY_S, now) for days in (1, 7))
        old = stale(board) & {alarm.alarm_id for alarm in board.standing if alarm.mode == mode}
        silenced = {alarm.cause for alarm in board.silenced}
        return _for_all_browsers(figures.load_panels(day, week, len(old), mode, silenced, may_act=may_act))

    @site.page("/alarms/journal", "Alarm journal", role="viewer")
    def journal_page() -> Any:
        text = f"The latest {figures.SHOWN_CHANGES} changes of each list. A report covers any period."
        panels = []
        with workspace.store.read() as db:
            for title, modes in (
                ("Live", ["live"]),
                ("Simulations and replays", list(MODES.keys() - {"live"})),
            ):
                changes = journal.latest(db, modes, figures.SHOWN_CHANGES)
                listing = figures.journal(changes, journal.stored_events(db, changes), zone())
                panels.append(panel(title, listing, flush=True, name="alarms-journal"))
        return [page_header("Alarm journal", text, link_button("Back to the alarms", "/alarms")), *panels]

    @site.callback(Input({"type": page.ACKNOWLEDGE, "call": ALL, "place": ALL}, "n_clicks"), role="operator")
    def acknowledge(_clicks: list[int]) -> None:
        button = clicked()
        service.alarms.acknowledge(actor(), button["call"])
        show_change()

    @site.callback(
        Output(page.COMMENT, "value"),
        Input(page.ANSWER, "n_clicks"),
        State(page.CHOSEN, "data"),
        State(page.COMMENT, "value"),
        role="operator",
    )
    def acknowledge_with_comment(_clicks: int, call: int, comment: str | None) -> str:
        service.alarms.acknowledge(actor(), call, comment or "")
        show_change()
        return ""

    @site.callback(
        Input({"type": page.ACKNOWLEDGE_ALL, "mode": ALL, "newest": ALL}, "n_clicks"), role="operator"
    )
    def acknowledge_all(_clicks: list[int]) -> None:
        button = clicked()
        service.alarms.acknowledge_all(actor(), button["newest"], live=button["mode"] == "live")
        show_change()

    @site.callback(
        Output(page.SHELF_REASON, "value"),
        Input(page.SHELVE, "n_clicks"),
        State(page.CHOSEN, "data"),
        State(page.SHELF_TIME, "value"),
        State(page.SHELF_REASON, "value"),
        role="operator",
    )
    def shelve(_clicks: int, alarm_id: int, seconds: str, reason: str | None) -> str:
        service.alarms.shelve(actor(), alarm_id, int(seconds), reason or "")
        show_change("The alarm is shelved.")
        return ""

    @site.callback(
        Output(page.OUT_REASON, "value"),
        Input(page.TAKE_OUT, "n_clicks"),
        State(page.CHOSEN, "data"),
        State(page.OUT_REASON, "value"),
        role="operator",
    )
    def take_out(_clicks: int, alarm_id: int, reason: str | None) -> str:
        service.alarms.take_out_of_service(actor(), alarm_id, reason or "")
        show_change("The alarm is out of service.")
        return ""

    @site.callback(Input({"type": page.RESTORE, "alarm": ALL}, "n_clicks"), role="operator")
    def restore(_clicks: list[int]) -> None:
        service.alarms.restore(actor(), clicked()["alarm"])
        show_change("The alarm is back in service.")

    def show_change(text: str = "") -> None:
        banner.refresh()
        lists.refresh()
        load.refresh()
        if text:
            toast(text)


def _for_all_browsers(layout: Any) -> Any:
    """As plain JSON, which costs next to nothing to compare and send again."""
    return json.loads(to_json_plotly(layout))
