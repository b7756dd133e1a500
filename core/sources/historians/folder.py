"""A folder into which a site drops exports, or in which one grows. An address is a tag's name in them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from math import inf, isnan
from os import stat_result
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats, TagInfo
from plantwatch.core.sources.feed import Probe, Signal, found
from plantwatch.core.sources.historians.base import CLOCK_AHEAD_S, Historian, Readings
from plantwatch.core.sources.historians.columns import moment
from plantwatch.core.sources.historians.repeated_hour import RepeatedHour
from plantwatch.core.sources.settings import Connection
from plantwatch.core.tables import limits
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.reading import inspect_table
from plantwatch.core.tables.table import Table

TEXTS, OTHERS = (".csv", ".tsv", ".txt", ".dat"), (".xlsx", ".xls", ".parquet")
WRITING_S = 60.0
"""A file that is younger may still be on its way."""
CLOCKS_DIFFER_S = 86_400.0
SEARCHED_FILES = 20


@dataclass(frozen=True)
class Version:
    path: Path
    size: int
    changed_at: float


@dataclass(frozen=True)
class Summary:
    """What is remembered of every file, so that only those in a range are read again."""

    version: Version
    tags: frozenset[str] = frozenset()
    start: float = inf
    end: float = -inf
    problem: str = ""


@dataclass(frozen=True)
class Export:
    tags: list[TagInfo]
    times: Floats
    columns: dict[str, Floats]
    is_long: bool

    def readings(self, addresses: Sequence[str], start: float, end: float) -> Iterator[Readings]:
        first, after = np.searchsorted(self.times, start), np.searchsorted(self.times, end, "right")
        for position, address in enumerate(addresses):
            if (values := self.columns.get(address)) is not None:
                # Until a long file first names a tag, the value from the file before it stands.
                own = slice(max(first, int(np.isnan(values).argmin()) if self.is_long else 0), after)
                yield Readings.of(position, self.times[own], values[own])


class Folder(Historian):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._summaries: dict[Path, Summary] = {}
        self._export = lru_cache(maxsize=8)(self._read)

    def search(self, text: str) -> Probe:
        signals: dict[str, Signal] = {}
        for summary, _ in zip(self._files(-inf), range(SEARCHED_FILES), strict=False):
            export = self._export(summary.version)
            for tag in export.tags:
                value = float(export.columns[tag.name][-1])
                signal = Signal(
                    tag.name, tag.name, tag.unit, tag.description, None if isnan(value) else value
                )
                signals.setdefault(tag.name, signal)
        if not signals:
            raise InputError(self.remark or f"{self.connection.url} holds no export yet.")
        probe = found(signals.values(), text)
        return replace(probe, message=f"{probe.message} {self.remark}".strip())

    def between(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        """Where files overlap, the one that was written last counts."""
        touching = [one for one in self._files(start) if one.start <= end and one.end >= start]
        exports = (self._export(one.version) for one in reversed(touching))
        return Readings.join([part for export in exports for part in export.readings(addresses, start, end)])

    def last(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        parts, latest = [], np.full(len(addresses), start)
        for one in self._files(start):
            if one.version.changed_at + CLOCKS_DIFFER_S < latest.min():
                break
            if one.start <= end and any(
                one.end >= at for tag, at in zip(addresses, latest, strict=True) if tag in one.tags
            ):
                for part in self._export(one.version).readings(addresses, start, end):
                    parts.append(final := part[np.arange(len(part))[-1:]])
                    latest[final.tags] = np.maximum(latest[final.tags], final.times)
        return Readings.join(parts[::-1])

    def close(self) -> None:
        self._export.cache_clear()

    def _files(self, start: float) -> Iterator[Summary]:
        """Those that can be read and may reach that time, the last written first."""
        try:
            stats = {path: stat for path in Path(self.connection.url).iterdir() if (stat := _stat(path))}
        except OSError as error:
            raise InputError(f"The folder {self.connection.url} cannot be read: {error.strerror}.") from None
        self._summaries = {path: one for path, one in self._summaries.items() if path in stats}
        versions = [Version(path, stat.st_size, stat.st_mtime) for path, stat in stats.items()]
        self.remark = ""
        for version in sorted(versions, key=lambda one: (one.changed_at, one.path), reverse=True):
            if version.changed_at + CLOCKS_DIFFER_S < start:
                return
            summary = self._summary(version)
            self.remark = self.remark or summary.problem
            if summary.tags:
                yield summary

    def _summary(self, version: Version) -> Summary:
        known = self._summaries.get(version.path)
        if known is None or known.version != version:
            try:
                export = self._export(version)
                known = Summary(version, frozenset(export.columns), export.times[0], export.times[-1])
            except (InputError, OSError) as error:
                if _is_young(version) and not isinstance(error, OptionNeeded):
                    return known or Summary(version)
                words = getattr(error, "problem", None) or str(error)
                known = Summary(version, problem=f"A file is left out. {words}")
                if isinstance(error, OSError):  # as when another program has locked it
                    return known
            self._summaries[version.path] = known
        return known

    def _read(self, version: Version) -> Export:
        limits.check(version.size, limits.MAX_BYTES, "bytes")
        with version.path.open("rb") as file:
            data = file.read(version.size)  # and not what has been added since
        if (
            version.path.suffix.lower() in TEXTS
            and _is_young(version)
            and not data.endswith((b"\n", b"\n\0"))
        ):
            raise InputError(f"{version.path.name} is still being written.")
        table = self._table(version, data, self.connection.time_zone or None)
        if not isinstance(table.frame.index, pd.DatetimeIndex) or not len(table.frame):
            raise InputError(f"{version.path.name} has no rows with times.")
        if table.zone is None:
            raise OptionNeeded(
                f"The times in {version.path.name} name no zone. Give the one that they are in."
            )
        columns = {name: table.frame[name].to_numpy() for name in table.frame}
        times = table.frame.index.as_unit("us").asi8 / 1e6
        times = times + self._second_pass_s(version, data, times)
        return Export(table.tags, times, columns, table.understood[0].layout == "long")

    def _second_pass_s(self, version: Version, data: bytes, times: Floats) -> float:
        """What to add to the times of a file that lies within a repeated hour. When it was written tells."""
        if not self.connection.time_zone:
            return 0
        zone = ZoneInfo(self.connection.time_zone)
        hour = RepeatedHour.showing(moment(times[0]).astimezone(zone).replace(tzinfo=None), zone)
        if hour is None or times[-1] >= hour.turn or self._table(version, data, None).zone:
            return 0
        length_s = hour.length.total_seconds()
        passes = (version.changed_at + CLOCK_AHEAD_S - times[-1]) // length_s
        if passes not in (0, 1):
            raise OptionNeeded(
                f"{version.path.name} lies within the hour that the clock showed twice, and neither its "
                "rows nor the time when it was written tell in which of the two."
            )
        return passes * length_s

    def _table(self, version: Version, data: bytes, zone: str | None) -> Table:
        def read(day_first: bool | None) -> Table:
            file = BytesIO(data)
            file.name = version.path.name
            return inspect_table(file, ReadOptions(zone=zone, day_first=day_first))

        try:
            return read(None)
        except OptionNeeded as error:
            if error.option != "day_first":
                raise
            # A day's file cannot show whether 01/02 is in January. When it was written can.
            for table in map(read, (True, False)):
                if abs(table.frame.index[-1].timestamp() - version.changed_at) < 7 * 86_400:
                    return table
            raise


def _stat(path: Path) -> stat_result | None:
    if path.suffix.lower() not in TEXTS + OTHERS or path.name.startswith((".", "~")):
        return None
    try:
        return path.stat() if path.is_file() else None
    except FileNotFoundError:  # it has just been moved away
        return None


def _is_young(version: Version) -> bool:
    return abs(time.time() - version.changed_at) < WRITING_S
