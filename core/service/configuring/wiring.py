"""Which signal of a live source feeds which tag, while a user is still choosing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from plantwatch.core.service.configuring.tags import LONGEST_DESCRIPTION, LONGEST_UNIT
from plantwatch.core.sources.live import Signal
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.limits import LONGEST_NAME

_FILLERS = ("v", "value")
_MOST_STEPS = 6


@dataclass(frozen=True)
class Wire:
    name: str
    address: str = ""
    unit: str = ""
    description: str = ""
    tag_id: int | None = None
    """None for a tag that the plant does not have yet."""


def wires_of(plant: Plant) -> list[Wire]:
    return [Wire(tag.name, tag.address or "", tag.unit, tag_id=tag.id) for tag in plant.tags]


def suggest(wires: Sequence[Wire], signals: Iterable[Signal]) -> list[Wire]:
    """Give each wire without an address the one free signal that has its name, or an address that ends in it.

    Case and punctuation do not count. Where several signals fit, the choice is left to the user.
    """
    taken, fitting = {wire.address for wire in wires}, defaultdict(set)
    for signal in signals:
        if signal.readable:
            for key in _keys(signal):
                fitting[key].add(signal.address)
    suggested = []
    for wire in wires:
        found = fitting.get("".join(_words(wire.name)), set())
        if not wire.address and len(found) == 1 and not found <= taken:
            wire = replace(wire, address=min(found))
            taken |= found
        suggested.append(wire)
    return suggested


def pick(wires: Sequence[Wire], signals: Sequence[Signal]) -> list[Wire]:
    """Take signals in: for the tags that they fit, or else as new tags."""
    wires = suggest(wires, signals)
    names, addresses = {wire.name for wire in wires}, {wire.address for wire in wires}
    for signal in signals:
        if signal.readable and signal.address not in addresses:
            names.add(name := _unused_name(signal, names))
            unit, description = signal.unit[:LONGEST_UNIT], signal.description[:LONGEST_DESCRIPTION]
            is_node = re.match(
                r"(nsu?|[isgb])=|\\\\", signal.address
            )  # or a PI point. A topic has only a remark.
            wires.append(
                Wire(name, signal.address, unit, description if is_node and description != name else "")
            )
    return wires


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _path(signal: Signal) -> str:
    """An address without an OPC UA namespace and kind of identifier."""
    return re.sub("^(nsu?=[^;]*;)?[isgb]=", "", signal.address)


def _keys(signal: Signal) -> set[str]:
    steps = ["".join(_words(step)) for step in re.split("[/#.:]", _path(signal))]
    if steps[-1] in _FILLERS:
        steps.pop()
    tails = ("".join(steps[-length:]) for length in range(1, _MOST_STEPS + 1))
    return {"".join(_words(signal.name)), *tails} - {""}


def _unused_name(signal: Signal, names: set[str]) -> str:
    name, path = (text[-LONGEST_NAME + 10 :] for text in (signal.name, _path(signal)))
    choices = chain([name] if path.isdecimal() else [name, path], (f"{name} {n}" for n in count(2)))
    return next(choice for choice in choices if choice not in names)
