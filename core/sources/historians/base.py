"""What a historian must be able to answer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import inf, isnan
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.samples import Floats
from plantwatch.core.sources.feed import Probe, Signal
from plantwatch.core.sources.settings import Connection

ANSWER_S = 30.0
"""How long one request may take."""
MOST_READINGS = 1_000_000
"""In one answer."""
LOOK_BACK_ANSWER_S = 8.0
"""Live rows wait while the past is searched."""
CLOCK_AHEAD_S = 60.0
"""How far a logger's clock may be ahead when the time of day has to tell a repeated hour's passes apart."""
SHOWN_VALUES = 100
LOOK_BACK_S = (600.0, 86_400.0, 30 * 86_400.0, inf)

_CLASSES = {
    "sql": "sql:SqlTable",
    "ignition": "ignition:Ignition",
    "influx": "influx:Influx",
    "pi": "pi:PiWebApi",
    "folder": "folder:Folder",
    "opcua": "opcua_history:OpcUaHistory",
}


class TooManyReadings(Exception):
    """The range must be asked for in parts."""


@dataclass(frozen=True)
class Readings:
    """As they were stored, in any order."""

    tags: NDArray[np.intp]
    """Positions among the addresses that were asked for."""
    times: Floats
    values: Floats
    """NaN where one is no number or of bad quality."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: NDArray[Any]) -> "Readings":
        return Readings(self.tags[which], self.times[which], self.values[which])

    @classmethod
    def of(cls, tag: int, times: Any, values: Any) -> "Readings":
        return cls(np.full(len(times), tag), np.asarray(times, float), np.asarray(values, float))

    @classmethod
    def join(cls, parts: Sequence["Readings"]) -> "Readings":
        columns = zip(*(vars(part).values() for part in (cls.of(0, [], []), *parts)), strict=True)
        return cls(*map(np.concatenate, columns))

    def in_order(self) -> "Readings":
        return self[np.argsort(self.times, kind="stable")]

    def newest(self, tags: int) -> Floats:
        """(tags, 2) the value and time of each tag's last one. NaN and -inf for a tag without any."""
        newest, ordered = np.tile([np.nan, -inf], (tags, 1)), self.in_order()
        found, from_end = np.unique(ordered.tags[::-1], return_index=True)
        newest[found] = np.column_stack([ordered.values, ordered.times])[::-1][from_end]
        return newest


class Historian(ABC):
    """It gives what was stored, and never interpolates, since that would draw on a later value.

    A range includes both of its ends, which are in seconds since 1970. A failure raises InputError,
    LoginError, TimeoutError or another OSError. An address that gives nothing is no failure.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.problems: dict[str, str] = {}
        """Why an address gives nothing, where that is known."""
        self.remark = ""
        """What else an operator should know."""
        self.guessed: dict[str, str] = {}
        """Settings that were left empty, as it has worked them out."""

    @abstractmethod
    def search(self, text: str) -> Probe:
        """The signals whose names hold the text, in any case."""

    @abstractmethod
    def between(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        """All of them, or else TooManyReadings."""

    @abstractmethod
    def last(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        """At least the last one of each address."""

    @abstractmethod
    def close(self) -> None: ...

    def note(self, asked: Sequence[str], problems: Mapping[str, str]) -> None:
        """These are now all the problems of the addresses that were asked for."""
        for address in asked:
            self.problems.pop(address, None)
        self.problems |= problems

    def with_values(self, signals: Sequence[Signal]) -> list[Signal]:
        """The first of them get their values of the last day."""
        first = signals[:SHOWN_VALUES]
        values = self.newest([signal.address for signal in first], time.time(), 86_400)[:, 0].tolist()
        shown = (replace(one, value=None if isnan(v) else v) for one, v in zip(first, values, strict=True))
        return [*shown, *signals[SHOWN_VALUES:]]

    def newest(self, addresses: Sequence[str], end: float, within_s: float = inf) -> Floats:
        """As `Readings.newest`. The far past is dear, so it is searched only for the tags that need it."""
        newest = Readings.join([]).newest(len(addresses))
        for back_s in sorted({min(back_s, within_s) for back_s in LOOK_BACK_S}):
            if not len(missing := np.flatnonzero(newest[:, 1] == -inf)):
                break
            try:
                found = self.last([addresses[tag] for tag in missing.tolist()], max(end - back_s, 0.0), end)
            except TimeoutError:
                if back_s <= LOOK_BACK_S[0]:
                    raise
                self.remark = "Values that have not changed for long take too long to find."
                break
            newest[missing] = found[found.times <= end + 1e-6].newest(len(missing))
        return newest


def historian_class(connection: Connection) -> type[Historian]:
    """Imported only now, as some of their libraries are slow to load."""
    return resolve_name(f"{__package__}.{_CLASSES[connection.kind]}")


def opened(connection: Connection) -> closing[Historian]:
    return closing(historian_class(connection)(connection))
