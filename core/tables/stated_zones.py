"""A zone that a file states apart from its stamps: in the time's name, in a column, or above the table."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from plantwatch.core.tables import words
from plantwatch.core.tables.columns import Column
from plantwatch.core.tables.dates import OFFSET_HOURS, parse_stamp
from plantwatch.core.tables.header import is_fast_load
from plantwatch.core.tables.pieces import Texts
from plantwatch.core.tables.sheets import Rows
from plantwatch.core.tables.times import Ints

_REGIONS = {
    "Europe/Berlin": "CET|CEST|MEZ|MESZ|(W\\. Europe|Central Europe(an)?|Romance) (Standard |Summer )?Time",
    "Europe/Athens": "EET|EEST",
    "Europe/Lisbon": "WET|WEST",
    "Europe/London": "BST|GMT Standard Time",
    "America/New_York": "EST|EDT|(?<!AUS )(?<!US )Eastern (Standard |Daylight )?Time",
    "America/Chicago": "(?<!AUS )(?<!Canada )Central (Standard |Daylight )?Time(?! \\(Mexico)",
    "America/Denver": "MST|MDT|(?<!US )Mountain (Standard |Daylight )?Time",
    "America/Los_Angeles": "PST|PDT|(?<!SA )(?<!West )(?<!Central )Pacific (Standard |Daylight )?Time",
    "Australia/Sydney": "AEST|AEDT|AUS Eastern Standard Time",
    "Asia/Tokyo": "JST|Tokyo Standard Time",
    "Asia/Shanghai": "China Standard Time",
    "Asia/Kolkata": "India Standard Time",
}
"""Said once of a whole file, a season's name mostly stands for its region's clock. Windows names zones so."""
_OFFSET = re.compile(
    r"(?:(?:utc|gmt) ?|^(?=[+-]\d\d?:?\d\d$))([+-]) ?(\d\d?)(?::?([0-5]\d)|(\.\d+))?(?!\d)", re.I
)
_UTC = re.compile(r"(?<![A-Z])(UTC|GMT)(?![a-z])|(?i:(?<![a-z])(utc|gmt|zulu)(?![a-z]))|Utc|^utc|^Z$")
_LETTERS = re.compile(r"\b[A-Z]{1,3}[SD]T\b")
_WINDOWS_CHOICE = re.compile(r"\((?:UTC|GMT)[^)]*\) +([A-Z].*)")
"""Such as "(UTC+01:00) Amsterdam, Berlin", whose offset holds in winter only."""
_SENTENCE = re.compile(r"\b(?:times|time ?stamps?)(?: are| is)?(?: \w+)? in (.{2,60})", re.I)
_LONGEST = 200
_MOST_HOURS = 14


@dataclass(frozen=True)
class StatedZone:
    text: str
    clock: tzinfo | None
    """None where the text names no one zone."""
    is_guess: bool = False
    """Whether the text leaves open if the clock follows summer time."""

    @property
    def name(self) -> str | None:
        """Among the world's zones, if it has one."""
        if not isinstance(self.clock, timezone):
            return str(self.clock) if self.clock else None
        hours, rest = divmod(self.clock.utcoffset(None), timedelta(hours=1))
        return None if rest or hours < -12 else f"Etc/GMT{-hours:+}" if hours else "UTC"

    def yields_to(self, zone: str) -> bool:
        """Whether a user's zone settles what the text leaves open."""
        if self.clock is None or not self.is_guess:
            return self.clock is None
        seasons = [datetime(2026, month, 15) for month in (1, 7)]
        return not set(map(self.clock.utcoffset, seasons)).isdisjoint(map(ZoneInfo(zone).utcoffset, seasons))


def of_time_column(column: Column) -> StatedZone | None:
    """From "Time (UTC)", "Date Time, GMT-05:00", or the like in the row of units."""
    for text in (column.written, column.unit):
        found = _zone_in(text)
        # In a pair, the time may bear its tag's name, such as WEST or TEST.
        name, _, remark = re.sub(r"[\[,]", "(", text).partition("(")
        is_set_apart = text is column.unit or _zone_in(remark) or name.rpartition(" ")[0] in words.TIME
        if found and ((found.clock and not found.is_guess) or is_set_apart):
            return found
    return None


def of_preamble(rows: Rows) -> StatedZone | None:
    """From "Time zone: Europe/Berlin" or "All times are in UTC"."""
    if is_fast_load(rows) and len(rows) > 2 and len(rows[2]) > 2:
        _, is_local, name, *_ = rows[2]
        return _zone_in("UTC" if is_local == "0" else name)
    found = {zone.text: zone for zone in _statements(rows)}.values()
    # An offset or a season's letters beside a zone's name only say how it stood at the export.
    named = [zone for zone in found if isinstance(zone.clock, ZoneInfo) and not zone.is_guess] or [*found]
    if len({zone.clock for zone in named}) > 1:
        return StatedZone(" or ".join(zone.text for zone in named), None)
    return next(iter(named), None)


def zone_column(columns: Iterable[Column]) -> Column | None:
    """The one that gives each row's zone or offset."""

    def holds_zones(column: Column) -> bool:
        cells = [cell for cell in column.sample if cell and cell != column.written]
        if column.written in words.ZONE:
            return bool(cells) and (column.kind == "word" or all(map(_in_cell, cells)))
        is_vague = column.kind == "word" and (not column.written or column.written in words.MAYBE_ZONE)
        # A part of a building may be called WEST or WET.
        zones = (cell.upper() not in ("WEST", "WET") and _in_cell(cell) for cell in cells)
        return is_vague and bool(cells) and all(zone and zone.clock for zone in zones)

    return next(filter(holds_zones, columns), None)


class RowZones:
    """What a column says of each row, in two bytes a row."""

    def __init__(self, column: Column) -> None:
        self.column, self._texts, self._first_row = column, Texts(), 0
        self._batches: list[Ints] = []

    def read(self, rows: Ints) -> None:
        """Take in the batch that the column now holds."""
        self._first_row = self._first_row or int(rows[0])
        codes = self._texts.coded(*self.column.categories)
        self._batches.append(codes.astype(np.min_scalar_type(codes.max())))

    def settle(self) -> list[StatedZone]:
        """The zones that the column names. A row that names none has that of the row before."""
        texts = list(self._texts.numbers)
        zones = [_in_cell(text) for text in texts]
        self.zones = [zone for zone in zones if zone]
        if not self.zones:
            return [StatedZone(texts[-1], None)]
        codes = np.concatenate(self._batches)
        named = np.array([zone is not None for zone in zones])
        self._which = (np.cumsum(named) - 1).astype(codes.dtype)[codes]
        if not (own := named[codes]).all():
            self._which = pd.Series(self._which).where(own).ffill().bfill().to_numpy(codes.dtype)
        return self.zones

    def of(self, rows: Ints) -> Iterator[tuple[tzinfo, Ints]]:
        """Each clock, with its positions among `rows`."""
        which = self._which[rows - self._first_row]
        for code in np.unique(which):
            if clock := self.zones[code].clock:
                yield clock, np.flatnonzero(which == code)


def _statements(rows: Rows) -> Iterator[StatedZone]:
    for row, below in pairwise([*rows, []]):
        cells = [cell[:_LONGEST] for cell in row[:50]]
        for i, cell in enumerate(cells):
            key, *value = re.split(r"[:=]", cell, maxsplit=1)
            if key in words.ZONE or words.plain(key) == "tz":
                beside = ", ".join(filter(None, [*map(str.strip, value), *cells[i + 1 : i + 2]]))
                places = [*value, *cells[i + 1 : i + 2], *below[i : i + 1]]
                found = next(filter(None, (_as_number(text) or _zone_in(text) for text in places)), None)
                if found or (beside and "local" not in beside.lower()):
                    yield found or StatedZone(beside, None)
            elif (said := _SENTENCE.search(cell)) and (found := _zone_in(said[1])):
                yield found


def _in_cell(text: str) -> StatedZone | None:
    """Beside each stamp, a season's letters mean just that season."""
    if (hours := OFFSET_HOURS.get(text.lower())) is not None:
        return StatedZone(text, timezone(timedelta(hours=hours)))
    return _as_number(text) or _zone_in(text)


def _as_number(text: str) -> StatedZone | None:
    """An offset in hours, minutes or seconds: no zone has the same number in two of these."""
    if not re.fullmatch(r"[+-]?(0|[1-9]\d{0,4}|0\d)([.,]\d+)?", text := text.strip()):
        return None
    number = float(text.replace(",", "."))
    fitting = (number / unit for unit in (1, 60, 3600) if abs(number / unit) <= _MOST_HOURS)
    return _fixed(text, next(fitting, np.inf))


def _fixed(text: str, hours: float) -> StatedZone | None:
    is_possible = abs(hours) <= _MOST_HOURS and not hours % 0.25
    return StatedZone(text, timezone(timedelta(hours=hours))) if is_possible else None


def _zone_in(text: str) -> StatedZone | None:
    text = text[:_LONGEST].strip()
    if (stamp := parse_stamp(text)) and stamp.date:
        return None  # the moment of the export
    if name := next((name for name in re.findall(r"[A-Z]\w+/[\w/+-]+", text) if name in _world()), None):
        return StatedZone(name, ZoneInfo(name))
    if choice := _WINDOWS_CHOICE.search(text):
        cities = {name.rpartition("/")[2].replace("_", " "): name for name in sorted(_world(), reverse=True)}
        if name := next(filter(None, map(cities.get, choice[1].split(", "))), None):
            return StatedZone(text, ZoneInfo(name))
    offset = _OFFSET.search(text)
    for name, spellings in _REGIONS.items() if choice or not offset else ():
        if re.search(rf"\b({spellings})\b", text):
            return StatedZone(text, ZoneInfo(name), is_guess=not choice)
    if choice and "Universal" not in text:
        return StatedZone(text, None)
    if offset:
        sign, hours, minutes, fraction = offset.groups()
        return _fixed(text, int(f"{sign}1") * (int(hours) + int(minutes or 0) / 60 + float(fraction or 0)))
    if _UTC.search(text):
        return _fixed(text, 0)
    return StatedZone(text, None) if _LETTERS.search(text) or "Standard Time" in text else None


@cache
def _world() -> set[str]:
    return available_timezones()
