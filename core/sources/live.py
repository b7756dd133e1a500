"""The one door to live data. Everything behind it only reads from a plant."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import ModuleType
from typing import Any

from plantwatch.core.errors import InputError
from plantwatch.core.sources.base import Source
from plantwatch.core.sources.feed import TIMEOUT_S, Feed, Probe, Signal, explain
from plantwatch.core.sources.grid import Grid
from plantwatch.core.sources.settings import KINDS, Connection, connection

__all__ = ["KINDS", "Probe", "Signal", "check_settings", "check_source", "open_source", "probe"]

MIN_PERIOD_S = 0.01
MAX_PERIOD_S = 86_400


def check_settings(
    settings: Mapping[str, Any], secrets: Mapping[str, Any], tags: Sequence[str] | None = None
) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings and secrets to store. With `tags`, they are complete enough for `open_source`.

    A password in the URL moves to the secrets. OPC UA gets a client certificate and key if it has none.
    """
    return connection(settings, secrets, tags).split()


def open_source(
    settings: Mapping[str, Any], secrets: Mapping[str, Any], tags: Sequence[str], period_s: float
) -> Source:
    """Return at once. The source connects in the background, and again whenever the link is lost."""
    if not MIN_PERIOD_S <= period_s <= MAX_PERIOD_S:
        raise InputError(f"The period of a live source must be between {MIN_PERIOD_S} s and a day.")
    checked = connection(settings, secrets, tags)
    grid = Grid(tags, period_s, heartbeat=checked.kind == "opcua", hold_s=checked.hold_s)
    return Feed(checked, grid, _session)


def probe(settings: Mapping[str, Any], secrets: Mapping[str, Any], under: str = "") -> Probe:
    """Test a connection and list what it offers, within a few seconds.

    `under` is the address of an OPC UA folder, or an MQTT topic filter.
    """
    checked = connection(settings, secrets)
    return _asked(checked, lambda: _protocol(checked).probe(checked, under))


def check_source(settings: Mapping[str, Any], secrets: Mapping[str, Any], tags: Sequence[str]) -> Probe:
    """Test a connection with its addresses, within a few seconds."""
    checked = connection(settings, secrets, tags)
    return _asked(checked, lambda: _protocol(checked).check(checked))


def _asked(checked: Connection, question: Callable[[], Probe]) -> Probe:
    _protocol(checked)  # its import is not the other side's time
    # In a thread, since a name look-up has no timeout, and the caller may be inside an event loop.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(question).result(timeout=2.5 * TIMEOUT_S)
    except Exception as error:
        raise InputError(explain(error, checked)) from None
    finally:
        pool.shutdown(wait=False)


def _session(checked: Connection, grid: Grid, closed: threading.Event) -> None:
    _protocol(checked).session(checked, grid, closed)


def _protocol(checked: Connection) -> ModuleType:
    """opcua.py or mqtt.py. asyncua takes a second to import, which only its users should wait for."""
    return import_module(f"{__package__}.{checked.kind}")
