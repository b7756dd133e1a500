"""A list of incidents, as people keep one in a spreadsheet: a start, an end and a name on each row."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from plantwatch.core.errors import InputError
from plantwatch.core.tables.dates import parse_stamp
from plantwatch.core.tables.files import File, opened
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.sheets import HEAD_ROWS, Rows
from plantwatch.core.tables.table import quoted
from plantwatch.core.tables.times import (
    DAY,
    NO_TIME,
    SECOND,
    Ints,
    Stamps,
    decoded,
    number_format,
    read_numbers,
)
from plantwatch.core.tables.words import Names, tidy

MOST_INCIDENTS = HEAD_ROWS - 100
"""They are all within a sheet's head, with room for titles."""

_ABOUT = "(incident|event|fault|failure|date|time|datetime|timestamp|row|of|at|on|utc|local|zeit|datum)*"
_START = Names(f"{_ABOUT}(start|started|begin|beginn|began|from|onset|first|von|anfang|debut|inicio){_ABOUT}")
_END = Names(f"{_ABOUT}(end|ended|ende|stop|stopped|finish|finished|to|until|last|bis|fin){_ABOUT}")
_DAY = Names("date day datum fecha")
_NAMES = [
    Names("(incident|event|fault|failure|attack)?(name|label|class) bezeichnung nom nombre"),
    Names("(incident|event|fault|failure|attack)(type)? type category cause reason what storung ereignis"),
    Names("title description comments? beschreibung"),
]
"""The likeliest first."""


@dataclass(frozen=True)
class ListedIncident:
    row: int
    """In the file, from 1."""
    start: float
    end: float
    """Seconds since 1970, or with `by_rows` a recording's row numbers."""
    name: str
    by_rows: bool = False


def read_incidents(file: File, zone: str | None, day_first: bool | None = None) -> list[ListedIncident]:
    """Times that state no offset are in `zone`. Without one, they are kept as they are written."""
    with opened(file, ReadOptions()) as sheets:
        head, header = next(((s.head, at) for s in sheets if (at := _header(s.head)) is not None), ([], 0))
    if not head:
        raise InputError('No row names the columns. The list needs three, such as "start", "end" and "name".')
    titles = head[header]
    body = {at + 1: row for at, row in enumerate(head) if at > header and row and row != titles}
    if not 0 < len(body) <= MOST_INCIDENTS:
        raise InputError(f"A list holds 1 to {MOST_INCIDENTS} incidents, below the names of its columns.")

    def cells(names: Names) -> list[list[str]]:
        columns = [at for at, title in enumerate(titles) if title in names]
        return [[tidy(row[at]) for at in columns if at < len(row) and row[at]] for row in body.values()]

    rows, naming = list(body), next(names for names in _NAMES if any(title in names for title in titles))
    # A date and its time may stand in two columns, and one date may serve both ends.
    starts, ends = (
        [_stamp(own, day) for own, day in zip(cells(names), cells(_DAY), strict=True)]
        for names in (_START, _END)
    )
    names = [own[0] if own else "" for own in cells(naming)]
    for what, column in (("start", starts), ("end", ends), ("name", names)):
        if "" in column:
            raise InputError(f"Row {rows[column.index('')]} has no {what}.")
    times, by_rows = _times(starts + ends, np.array(rows * 2), zone, day_first)
    listed = zip(rows, times[: len(rows)].tolist(), times[len(rows) :].tolist(), names, strict=True)
    incidents = [ListedIncident(*each, by_rows) for each in listed]
    if backwards := [each.row for each in incidents if each.end < each.start]:
        raise InputError(f"Row {backwards[0]}: the incident ends before it starts.")
    return incidents


def _header(head: Rows) -> int | None:
    for at, row in enumerate(head):
        has = [any(title in names for title in row) for names in (_START, _END, *_NAMES)]
        if all(has[:2]) and any(has[2:]):
            return at
    return None


def _stamp(parts: list[str], day: list[str]) -> str:
    def is_clock(part: str) -> bool:
        return bool((stamp := parse_stamp(part)) and not stamp.date)

    clocks, others = (
        [part for part in parts if is_clock(part)],
        [part for part in parts if not is_clock(part)],
    )
    return " ".join((others or (day if clocks else []))[:1] + clocks[:1])


def _times(texts: list[str], rows: Ints, zone: str | None, day_first: bool | None) -> tuple[np.ndarray, bool]:
    """The starts and then the ends, and whether they are row numbers."""
    if all(re.fullmatch(r"\d+([.,]\d+)?", text) and not parse_stamp(text) for text in texts):
        numbers = np.array([float(text.replace(",", ".")) for text in texts])
        # A whole number of that size is likelier a row than a day.
        if form := number_format(float(np.median(numbers)), days=bool((numbers % 1).any())):
            read = read_numbers(numbers, form)
            return _seconds(read.values, read.kind, texts, rows, zone), False
        if (parts := [at for at, text in enumerate(texts) if not text.isdecimal()]) != []:
            raise InputError(f"Row {rows[parts[0]]}: {quoted(texts[parts[0]])} is no time and no row number.")
        return numbers, True
    micros, kind, own_zone = _dates(texts, rows, day_first)
    is_day = np.array([bool((stamp := parse_stamp(text)) and stamp.seconds is None) for text in texts])
    whole_days = np.r_[np.zeros(len(texts) // 2, bool), np.logical_and(*np.split(is_day, 2))]
    micros = np.where(whole_days & (micros != NO_TIME), micros + DAY - 1000, micros)
    return _seconds(micros, kind, texts, rows, own_zone or zone), False


def _dates(texts: list[str], rows: Ints, day_first: bool | None) -> tuple[Ints, str, str | None]:
    """Incidents come at any time, so their steps say nothing of whether the day or the month is first."""
    stamps = Stamps()
    codes = stamps.coded(pa.chunked_array([texts]), rows)
    settled = [stamps.settled(ReadOptions(day_first=first)) for first in (True, False)]
    by_day, by_month = (decoded(codes, times.values) for times in settled)
    if day_first is None:
        unread = [int((times == NO_TIME).sum()) for times in (by_day, by_month)]
        differing = [at for at in np.flatnonzero(by_day != by_month) if not re.match(r"\d+\.", texts[at])]
        if unread[0] == unread[1] and differing:
            where = f"Row {rows[differing[0]]}: the date {quoted(texts[differing[0]])}"
            raise OptionNeeded(f"{where} can be read with the day first or the month first.", "day_first")
        day_first = unread[0] <= unread[1]
    return by_day if day_first else by_month, settled[0].kind, settled[0].zone


def _seconds(micros: Ints, kind: str, texts: list[str], rows: Ints, zone: str | None) -> np.ndarray:
    def refuse(bad: np.ndarray, why: str) -> None:
        if bad.any():
            raise InputError(f"Row {rows[bad.argmax()]}: {quoted(texts[bad.argmax()])} {why}.")

    refuse(
        (micros == NO_TIME) | (kind == "elapsed"),
        "is not a date and time like the others, such as 2026-03-14 08:30",
    )
    if kind == "local" and zone:
        micros = pd.DatetimeIndex(micros.view("datetime64[us]")).tz_localize(zone, "NaT", "NaT").asi8
        refuse(
            micros == NO_TIME, f"is skipped or repeated by the clock in {zone}. Give the times with offsets"
        )
    refuse(
        np.full(len(texts), kind == "utc" and not zone),
        "states an offset, but the plant's own times have no zone",
    )
    return micros / SECOND
