"""Finds control loops among tags, by the endings that control systems give them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

# The likelier ending comes first. Beside a PV, both MV and CV name the controller's output.
_ENDINGS = {
    "pv": ("PV", "MEAS"),
    "op": ("OP", "OUT", "OUTPUT", "CO", "MV", "CV"),
    "sp": ("SP", "SV", "SPT", "SETPOINT"),
}
# A name, a separator, the ending, and perhaps a value field or a unit: FIC101/PID1/OUT.CV, TIC7.PV (°C)
_TAG = re.compile(
    rf"(?:(?P<loop>.*?)[._:/\\ -])?(?P<ending>{'|'.join(sum(_ENDINGS.values(), ()))})"
    r"(?:\.(?:CV|F_CV|VALUE))?(?: ?[(\[][^(\[]*[)\]])?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LoopTags:
    name: str
    pv: str
    op: str
    sp: str | None = None


def find_loops(tags: Iterable[str]) -> list[LoopTags]:
    """The groups of tags that share a name and have a measurement and an output, in the tags' order."""
    groups: dict[str, dict[str, str]] = {}
    for tag in tags:
        if match := _TAG.fullmatch(tag):
            groups.setdefault(match["loop"] or "", {}).setdefault(match["ending"].upper(), tag)
    loops = []
    for name, group in groups.items():
        pv, op, sp = (next((group[end] for end in ends if end in group), None) for ends in _ENDINGS.values())
        if pv and op:
            loops.append(LoopTags(name or pv, pv, op, sp))
    return loops
