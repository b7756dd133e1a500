"""The one door to live data. Everything behind it only reads from a plant."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import ModuleType
from typing import Any

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Block
from plantwatch.core.sources.base import Source
from plantwatch.core.sources.feed import TIMEOUT_S, Feed, Probe, Signal, explain
from plantwatch.core.sources.grid import Grid
from plantwatch.core.sources.historians import asking
from plantwatch.core.sources.historians.base import ANSWER_S, historian_class
from plantwatch.core.sources.historians.polling import Polled
from plantwatch.core.sources.settings import KINDS, Connection, connection, has_history

__all__ = [
    "KINDS",
    "Probe",
    "Signal",
    "check_settings",
    "check_source",
    "has_history",
    "open_source",
    "past_rows",
    "probe",
]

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
    settings: Mapping[str, Any],
    secrets: Mapping[str, Any],
    tags: Sequence[str],
    period_s: float,
    since: float | None = None,
) -> Source:
    """Return at once. The source connects in the background, and again whenever the link is lost.

    A historian begins with the rows after `since`.
    """
    if not MIN_PERIOD_S <= period_s <= MAX_PERIOD_S:
        raise InputError(f"The period of a live source must be between {MIN_PERIOD_S} s and a day.")
    checked = connection(settings, secrets, tags)
    if has_history(settings):
        return Polled(checked, tags, period_s, since).start()
    grid = Grid(tags, period_s, heartbeat=checked.kind != "mqtt", hold_s=checked.hold_s)
    return Feed(checked, grid, _session)


def past_rows(
    settings: Mapping[str, Any],
    secrets: Mapping[str, Any],
    tags: Sequence[str],
    period_s: float,
    start: float,
    end: float,
    progress: Progress = silent,
    warn: Callable[[str], object] | None = None,
) -> Iterator[Block]:
    """A historian's rows from `start` to `end`, a block at a time. `warn` hears of what is left out."""
    return asking.past_rows(connection(settings, secrets, tags), period_s, start, end, progress, warn)


def probe(settings: Mapping[str, Any], secrets: Mapping[str, Any], under: str = "") -> Probe:
    """Test a connection and list what it offers, within a few seconds.

    `under` is the address of an OPC UA folder, an MQTT topic filter, or text to search a historian for.
    """
    checked = connection(settings, secrets)
    return _asked(checked, lambda: _protocol(checked).probe(checked, under))


def check_source(settings: Mapping[str, Any], secrets: Mapping[str, Any], tags: Sequence[str]) -> Probe:
    """Test a connection with its addresses, within a few seconds."""
    checked = connection(settings, secrets, tags)
    return _asked(checked, lambda: _protocol(checked).check(checked))


def _asked(checked: Connection, question: Callable[[], Probe]) -> Probe:
    _protocol(checked)  # its import is not the other side's time
    patience_s = ANSWER_S if has_history(vars(checked)) else 2.5 * TIMEOUT_S
    # In a thread, since a name look-up has no timeout, and the caller may be inside an event loop.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(question).result(timeout=patience_s)
    except Exception as error:
        raise InputError(explain(error, checked)) from None
    finally:
        pool.shutdown(wait=False)


def _session(checked: Connection, grid: Grid, closed: threading.Event) -> None:
    _protocol(checked).session(checked, grid, closed)


def _protocol(checked: Connection) -> ModuleType:
    """It has `probe` and `check`. asyncua takes a second to import, which only its users should wait for."""
    if has_history(vars(checked)):
        historian_class(checked)
        return asking
    return import_module(f"{__package__}.{checked.kind}")
