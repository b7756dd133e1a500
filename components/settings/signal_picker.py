"""What a live source offers, and the tags that are fed from it. Both lists are shown a page at a time."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.settings.settings import page_within, pager, search_box
from plantwatch.components.shared.formats import count, number
from plantwatch.components.shared.widgets import attributes, button, empty_state, hint, panel, table
from plantwatch.core.service.configuring.wiring import Wire
from plantwatch.core.sources.live import Signal

FOUND, TRAIL, OPEN, SEARCH, SIGNALS, SIGNAL_PAGE, TAKE = (
    f"picker-{x}" for x in ("found", "trail", "open", "search", "signals", "signal-page", "take")
)
WIRES, LISTED, WIRE_PAGE, PAGES, NAME, ADDRESS, UNWIRE, BY_HAND, UNMATCHED, CHOICES = (
    f"picker-{x}"
    for x in (
        "wires",
        "listed",
        "wire-page",
        "pages",
        "name",
        "address",
        "unwire",
        "by-hand",
        "unmatched",
        "choices",
    )
)
ALL_SHOWN = -1
PAGE_SIZE = 10


def signals_panel() -> html.Section:
    return panel(
        "2. Signals",
        html.Div(signal_list(None, [], [], [], 0), id=SIGNALS, className="pw-contents"),
        dcc.Store(FOUND),
        dcc.Store(TRAIL, data=[]),
        html.Datalist(id=CHOICES),
        actions=search_box("Search the signals", SEARCH),
        flush=True,
    )


def wires_panel(wires: Sequence[Wire]) -> html.Section:
    is_new = not wires
    only = dbc.Checkbox(UNMATCHED, label="Only those without a signal", value=False)
    return panel(
        "3. Tags",
        html.Div(wire_list(wires, False, 0), id=LISTED),
        dcc.Store(WIRES, data=[vars(wire) for wire in wires]),
        dcc.Store(PAGES, data={SIGNAL_PAGE: 0, WIRE_PAGE: 0}),
        actions=[
            html.Div(only, hidden=is_new),
            button("Add a tag by its address", BY_HAND, "quiet", "plus-lg"),
        ],
        flush=True,
    )


def matching(signals: Sequence[Signal], search: str | None) -> list[int]:
    """The positions of the signals that a search finds."""
    wanted = (search or "").strip().casefold()
    return [
        at for at, s in enumerate(signals) if wanted in f"{s.name}\n{s.address}\n{s.description}".casefold()
    ]


def signal_list(
    signals: Sequence[Signal] | None,
    shown: Sequence[int],
    trail: Sequence[Sequence[str]],
    wires: Sequence[Wire],
    page: int,
) -> Any:
    """`trail` has the address and name of each folder that was opened on the way here."""
    if signals is None:
        return empty_state(
            "Not connected yet", "Test the connection to see what the source offers.", symbol="wifi-off"
        )
    fed, page = {wire.address: wire.name for wire in wires}, page_within(page, shown, PAGE_SIZE)
    free = sum(signals[at].readable and signals[at].address not in fed for at in shown)
    steps = [
        button(name, {"type": OPEN, "up": depth, "signal": -1}, "quiet", disabled=depth == len(trail))
        for depth, name in enumerate(["Top", *(name for _, name in trail)])
    ]
    take_all = (
        button(f"Add all {free:,}", {"type": TAKE, "signal": ALL_SHOWN}, symbol="plus-lg")
        if free > 1
        else None
    )
    head = (
        html.Div(
            [html.Div(steps if trail else None, className="picker-trail"), take_all], className="picker-head"
        )
        if trail or take_all
        else None
    )
    if not shown:
        advice = "Try another folder, filter or search. A slow topic can be added below by its address."
        return [head, empty_state("Nothing here", advice, symbol="search")]
    rows = [_signal_row(at, signals[at], fed, len(trail)) for at in shown[page * PAGE_SIZE :][:PAGE_SIZE]]
    listing = table(["Name", "Address", "Value", ""], rows, numeric=(2, 3))
    return [head, listing, pager(SIGNAL_PAGE, page, len(shown), PAGE_SIZE, "item")]


def choices(signals: Sequence[Signal]) -> list[html.Option]:
    return [html.Option(signal.name, value=signal.address) for signal in signals if signal.readable]


def wire_list(wires: Sequence[Wire], only_unmatched: bool, page: int) -> Any:
    if not wires:
        return empty_state("No tags yet", "Add signals from the list above. Each becomes a tag of the plant.")
    shown = [at for at, wire in enumerate(wires) if not (only_unmatched and wire.address)]
    page, unmatched = page_within(page, shown, PAGE_SIZE), sum(not wire.address for wire in wires)
    rows = [_wire_row(at, wires[at]) for at in shown[page * PAGE_SIZE :][:PAGE_SIZE]]
    state = f"{count(unmatched, 'tag')} without a signal." if unmatched else "Every tag has a signal."
    if any(wire.tag_id for wire in wires):
        state += " Signals are matched by name as you browse. Check them, and type or choose the others."
    return [
        html.Div(hint(state), className="picker-head"),
        table(["Tag", "Unit", "Signal", ""], rows, numeric=[3]),
        pager(WIRE_PAGE, page, len(shown), PAGE_SIZE, "tag"),
    ]


def _signal_row(at: int, signal: Signal, fed: dict[str, str], depth: int) -> list[Any]:
    name: Any = signal.name
    if signal.folder:
        name = button(signal.name, {"type": OPEN, "up": depth, "signal": at}, "quiet", "folder")
    action: Any = None if signal.folder else hint("not a number")
    if signal.address in fed:
        action = hint(f"feeds {fed[signal.address]}")
    elif signal.readable:
        action = button(
            "Add", {"type": TAKE, "signal": at}, "quiet", **attributes(aria_label=f"Add {signal.name}")
        )
    value = number(signal.value, signal.unit) if signal.readable else ""
    return [
        [name, hint(signal.description)] if signal.description not in ("", signal.name) else name,
        html.Code(signal.address),
        value,
        action,
    ]


def _wire_row(at: int, wire: Wire) -> list[Any]:
    def entry(kind: str, label: str, value: str, **options: Any) -> html.Label:
        control = dbc.Input({"type": kind, "wire": at}, value=value, size="sm", autoComplete="off", **options)
        return html.Label([html.Span(label, className="visually-hidden"), control], className="picker-entry")

    called, is_new = wire.name or "the new tag", wire.tag_id is None
    word = "Remove" if is_new else "Clear"
    unwire = button(word, {"type": UNWIRE, "wire": at}, "quiet", **attributes(aria_label=f"{word} {called}"))
    return [
        entry(NAME, f"Name of {called}", wire.name) if is_new else wire.name,
        wire.unit,
        entry(ADDRESS, f"Signal of {called}", wire.address, list=CHOICES, placeholder="No signal"),
        unwire,
    ]
