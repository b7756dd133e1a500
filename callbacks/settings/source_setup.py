"""Setting up a live source, for a new plant or an existing one.

What is chosen so far lives in the browser. A password only ever travels from its field to the server.
"""

import ssl
from dataclasses import replace
from typing import Any

from dash import ALL, Input, Output, State, ctx, no_update, set_props
from flask import Response

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.confirming import attempt
from plantwatch.callbacks.shared.feedback import clicked, go_to, toast
from plantwatch.callbacks.shared.routing import in_plant
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.settings import historian_form
from plantwatch.components.settings import signal_picker as picker
from plantwatch.components.settings import source_form as form
from plantwatch.components.shared.widgets import notice, page_header
from plantwatch.core.errors import InputError
from plantwatch.core.service.configuring import connections
from plantwatch.core.service.configuring.connections import Access
from plantwatch.core.service.configuring.wiring import Wire, pick, suggest, wires_of
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.sources.live import Probe, Signal, has_history
from plantwatch.core.sources.settings import BROKERS
from plantwatch.core.store.schema import Plant

SETTINGS = {
    "kind": State(form.KIND, "value"),
    "url": State(form.URL, "value"),
    "username": State(form.USER, "value"),
    "password": State(form.PASSWORD, "value"),
    "pinned": State(form.PINNED, "data"),
    "authority": State(form.CA, "value"),
    "allow_unencrypted": State(form.UNENCRYPTED, "value"),
    "hold_s": State(form.HOLD, "value"),
    "time_field": State(form.TIME_FIELD, "value"),
    "good_quality": State(form.GOOD_QUALITY, "value"),
    "rebirth": State(form.REBIRTH, "value"),
    "history": State(form.HISTORY, "value"),
    "wait_s": State(form.WAIT, "value"),
    **{setting: State(historian_form.choice_id(setting), "value") for setting in historian_form.CHOICES},
}
OWN_SETTINGS = {
    "opcua": ["history"],
    "mqtt": ["time_field", "good_quality"],
    "sparkplug": ["rebirth"],
    "sql": ["good_quality", *historian_form.CHOICES],
    "folder": ["time_zone"],
}
"""Those that only some kinds have. The form's other fields are hidden, and may still hold something."""
CHOSEN = {historian_form.choice_id(setting): setting for setting in historian_form.CHOICES}
WIRES = {
    "stored": State(picker.WIRES, "data"),
    **{
        field: [State({"type": kind, "wire": ALL}, part) for part in ("id", "value")]
        for field, kind in (("name", picker.NAME), ("address", picker.ADDRESS))
    },
}
TARGET = State(form.TARGET, "data")


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.page("/plants/new/live", "Connect a live plant", role="admin")
    def new_plant() -> Any:
        text = "It is recorded from now on, and monitored once you have said that a stretch was normal."
        content = form.layout(None, {}, picker.signals_panel(), picker.wires_panel([]))
        return [page_header("Connect a live plant", text), content]

    @site.page("/plants/<int:plant_id>/source", "Live source", role="admin")
    def existing_plant(plant_id: int) -> Any:
        plant = workspace.store.get(Plant, plant_id)
        with workspace.store.read() as db:
            saved = connections.saved_settings(db, plant) or {}
        content = form.layout(plant, saved, picker.signals_panel(), picker.wires_panel(wires_of(plant)))
        tab = next((page for page in site.pages if page.of_plant and page.path.endswith("/settings")), None)
        return in_plant(site, plant, content, tab)

    @site.route(form.CERTIFICATE_PATH, role="admin")
    def client_certificate(encoding: str) -> Response:
        pem, _key = connections.client_identity(workspace)
        response = Response(
            pem if encoding == "pem" else ssl.PEM_cert_to_DER_cert(pem), mimetype="application/pkix-cert"
        )
        response.headers.set("Content-Disposition", "attachment", filename=f"plantwatch.{encoding}")
        return response

    @site.callback(
        Output(form.FORM, "className"), Input(form.KIND, "value"), Input(form.HISTORY, "value"), role="admin"
    )
    def choose_kind(kind: str, history: bool) -> str:
        settings = {"kind": kind, "history": history}
        set_props(form.RESULT, {"children": None})
        set_props(picker.FOUND, {"data": None})
        set_props(form.PERIOD, {"value": "" if has_history(settings) else 1})
        return form.form_class(settings)

    @site.callback(
        role="admin",
        output=[
            Output(form.RESULT, "children"),
            Output(picker.FOUND, "data"),
            Output(picker.TRAIL, "data"),
            [Output(id, "value") for id in CHOSEN],
        ],
        inputs={
            "_clicks": [
                Input(form.TEST, "n_clicks"),
                Input(form.FIND, "n_submit"),
                *(Input(id, "value") for id in CHOSEN),
                Input({"type": form.PIN, "pin": ALL}, "n_clicks"),
                Input({"type": picker.OPEN, "up": ALL, "signal": ALL}, "n_clicks"),
            ],
            "given": SETTINGS,
            "offered": State(form.OFFERED, "data"),
            "filters": [State(form.FILTER, "value"), State(form.FIND, "value")],
            "found": State(picker.FOUND, "data"),
            "trail": State(picker.TRAIL, "data"),
            "plant_id": TARGET,
        },
        running=[(Output(form.TESTING, "hidden"), False, True)],
    )
    def test(
        _clicks: Any, given: Any, offered: str, filters: Any, found: Any, trail: Any, plant_id: int | None
    ) -> list[Any]:
        cause = ctx.triggered_id if ctx.triggered_id in (*CHOSEN, form.FIND) else clicked()
        asked = cause if isinstance(cause, dict) else {}
        if cause == historian_form.choice_id("table"):
            given = {**given, **dict.fromkeys(historian_form.COLUMNS, "")}
        trail = trail[: asked.get("up", 0)]
        if asked.get("signal", -1) >= 0:
            trail.append([found[asked["signal"]][part] for part in ("address", "name")])
        if "pin" in asked:
            given = {**given, "pinned": offered if asked["pin"] else ""}
            set_props(form.PINNED, {"data": given["pinned"]})
            set_props(form.PIN_VIEW, {"children": form.pin_view(given["pinned"])})
        under = (filters[given["kind"] not in BROKERS] or "").strip()
        if given["kind"] == "opcua":
            under = trail[-1][0] if trail else ""
        try:
            probe = connections.try_source(workspace, _access(given), plant_id, under)
        except InputError as error:
            return [notice(str(error), "problem"), None, [], _offer(given, Probe(""))]
        set_props(form.OFFERED, {"data": probe.certificate and probe.certificate.pem})
        return [
            form.result(probe),
            [vars(signal) for signal in probe.signals] if probe.connected else None,
            trail,
            _offer(given, probe),
        ]

    @site.callback(
        role="admin",
        output=[
            Output(picker.WIRES, "data"),
            Output(picker.PAGES, "data"),
            Output(picker.SIGNALS, "children"),
            Output(picker.LISTED, "children"),
            Output(picker.CHOICES, "children"),
        ],
        inputs={
            "found": Input(picker.FOUND, "data"),
            "search": Input(picker.SEARCH, "value"),
            "only_unmatched": Input(picker.UNMATCHED, "value"),
            "_clicks": [
                Input(picker.BY_HAND, "n_clicks"),
                Input({"type": picker.TAKE, "signal": ALL}, "n_clicks"),
                Input({"type": picker.UNWIRE, "wire": ALL}, "n_clicks"),
                *(
                    Input({"type": kind, "page": ALL}, "n_clicks")
                    for kind in (picker.SIGNAL_PAGE, picker.WIRE_PAGE)
                ),
            ],
            "typed": WIRES,
            "trail": State(picker.TRAIL, "data"),
            "pages": State(picker.PAGES, "data"),
        },
    )
    def choose(
        found: Any, search: str, only_unmatched: bool, _clicks: Any, typed: Any, trail: Any, pages: Any
    ) -> list[Any]:
        wires, signals = _wires(typed), [Signal(**fields) for fields in found or ()]
        shown = picker.matching(signals, search)
        cause = picker.FOUND if picker.FOUND in ctx.triggered_prop_ids.values() else ctx.triggered_id
        if cause in (picker.FOUND, picker.SEARCH):
            wires = suggest(wires, signals) if cause == picker.FOUND else wires
            pages[picker.SIGNAL_PAGE] = 0
        elif cause == picker.BY_HAND:
            wires, pages[picker.WIRE_PAGE] = [*wires, Wire("")], len(wires)
        elif cause != picker.UNMATCHED:
            wires = _act(clicked(), wires, [signals[at] for at in shown], signals, pages)
        return [
            [vars(wire) for wire in wires],
            pages,
            picker.signal_list(
                None if found is None else signals, shown, trail, wires, pages[picker.SIGNAL_PAGE]
            ),
            picker.wire_list(wires, only_unmatched, pages[picker.WIRE_PAGE]),
            picker.choices(signals) if cause == picker.FOUND else no_update,
        ]

    @site.callback(
        role="admin",
        inputs={
            "_clicks": Input(form.CONNECT, "n_clicks"),
            "given": SETTINGS,
            "typed": WIRES,
            "new": [State(field, "value") for field in (form.NAME, form.PERIOD, form.ZONE, form.DAYS)],
            "drop_others": State(form.DROP_OTHERS, "value"),
            "plant_id": TARGET,
        },
        running=[
            (Output(form.CONNECT, "disabled"), True, False),
            (Output(form.CONNECTING, "hidden"), False, True),
        ],
    )
    def connect(
        _clicks: int, given: Any, typed: Any, new: Any, drop_others: bool, plant_id: int | None
    ) -> None:
        access, wires = _access(given), [wire for wire in _wires(typed) if wire.name or wire.address]

        def change(confirmed: Confirmed) -> None:
            doubts: list[str] = []
            if (connected_id := plant_id) is None:
                name, period_s, zone, days = (None if entry == "" else entry for entry in new)
                connected_id = connections.add_live_plant(
                    workspace,
                    actor(),
                    name or "",
                    access,
                    wires,
                    period_s,
                    zone or "UTC",
                    history_days=days,
                    warn=doubts.append,
                )
            else:
                connections.connect(
                    workspace,
                    actor(),
                    connected_id,
                    access,
                    wires,
                    drop_others=bool(drop_others),
                    warn=doubts.append,
                    confirmed=confirmed,
                )
            toast(" ".join(doubts) or "The source is connected.", "problem" if doubts else "done")
            go_to(f"/plants/{connected_id}/settings")

        attempt(change)


def _access(given: Any) -> Access:
    shared = ["kind", "url", "username", "allow_unencrypted", "hold_s", "wait_s"]
    settings = {name: given[name] for name in shared + OWN_SETTINGS.get(given["kind"], [])}
    settings["certificate"] = (given["pinned" if given["kind"] == "opcua" else "authority"] or "").strip()
    return Access(settings, given["password"] or "")


def _offer(given: Any, probe: Probe) -> list[str]:
    """Fill the lists of tables and columns, and give what is chosen in each."""
    for setting, names in probe.choices.items():
        set_props(historian_form.choice_id(setting), {"options": historian_form.options(setting, names)})
    return [probe.guessed.get(setting, given[setting]) or "" for setting in CHOSEN.values()]


def _wires(typed: Any) -> list[Wire]:
    """The stored wires, with what has been typed into the rows on show."""
    wires = [Wire(**fields) for fields in typed["stored"]]
    for field in ("name", "address"):
        for id, text in zip(*typed[field], strict=True):
            wires[id["wire"]] = replace(wires[id["wire"]], **{field: (text or "").strip()})
    return wires


def _act(asked: Any, wires: list[Wire], shown: list[Signal], signals: list[Signal], pages: Any) -> list[Wire]:
    """The wires after a click in one of the two lists."""
    if asked["type"] == picker.TAKE:
        return pick(wires, shown if asked["signal"] == picker.ALL_SHOWN else [signals[asked["signal"]]])
    if asked["type"] == picker.UNWIRE:
        at = asked["wire"]
        return [
            *wires[:at],
            *([replace(wires[at], address="")] if wires[at].tag_id else []),
            *wires[at + 1 :],
        ]
    pages[asked["type"]] = asked["page"]
    return wires
