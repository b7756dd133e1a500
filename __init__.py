"""Plantwatch: watch a plant's signals, name known faults and attacks, and learn new ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plantwatch.core.errors import InputError, NeedsConfirmation

if TYPE_CHECKING:
    from plantwatch.core.detection.monitor import Monitor, UpsetWarning
    from plantwatch.core.loops.assessment import assess_loop
    from plantwatch.core.similar.frames import find_similar
    from plantwatch.core.simulators.runs import simulate
    from plantwatch.core.tables.reading import read_table

__all__ = [
    "InputError",
    "Monitor",
    "NeedsConfirmation",
    "UpsetWarning",
    "assess_loop",
    "find_similar",
    "read_table",
    "simulate",
]

# Loaded on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Monitor": "detection.monitor",
    "UpsetWarning": "detection.monitor",
    "assess_loop": "loops.assessment",
    "find_similar": "similar.frames",
    "read_table": "tables.reading",
    "simulate": "simulators.runs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plantwatch' has no attribute {name!r}")
    return getattr(import_module(f"plantwatch.core.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
