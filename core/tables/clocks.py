"""Which columns hold the time."""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantwatch.core.errors import InputError
from plantwatch.core.tables import words
from plantwatch.core.tables.columns import Column, filled_down, named
from plantwatch.core.tables.dates import parse_stamp
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.stated_zones import StatedZone
from plantwatch.core.tables.table import quoted
from plantwatch.core.tables.times import (
    DAY,
    NO_TIME,
    SECOND,
    Ints,
    Stamps,
    Times,
    decoded,
    from_calendar,
    number_format,
    read_numbers,
    whole,
)
from plantwatch.core.tables.units import SECONDS

_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+(09|1\d)", re.IGNORECASE)
_MM_AFTER = {"yy": "month", "yyyy": "month", "dd": "month", "hh": "minute"}


@dataclass(eq=False)
class Clock:
    """Columns that together give a time."""

    columns: list[Column]
    form: str
    """"text", "calendar", "elapsed", "count" (elapsed, without a unit), "rounded", or a `number_format`."""
    milliseconds: Column | None = None
    zone: StatedZone | Column | None = None
    """What the file says of it apart from the stamps."""

    @property
    def name(self) -> str:
        return self.columns[0].name

    @property
    def dated(self) -> bool:
        return self.form not in ("elapsed", "count") and self.columns[0].kind != "clock"

    @property
    def used(self) -> list[Column]:
        return self.columns + ([self.milliseconds] if self.milliseconds else [])

    @property
    def stands_alone(self) -> bool:
        """Whether each row's time can be read without the rows before it."""
        plain = self.form != "text" or len(self.columns) == 1 or ":" in self.columns[1].sample[0]
        return self.dated and plain and all(all(column.sample) for column in self.columns)

    def cell(self, at: int) -> str:
        return " ".join(column.cell(at) for column in self.columns).strip()

    def read(self, rows: Ints, options: ReadOptions, stamps: Stamps) -> Times:
        """Times in text come as the codes of `stamps`."""
        first = self.columns[0]
        if self.form == "rounded":
            raise InputError(
                f"The times under {quoted(self.name)} are rounded to {quoted(max(first.sample))}, as a "
                "spreadsheet saves long numbers. Use the original export, or format the column as a number."
            )
        if self.form == "text":
            times = Times(stamps.coded(self._text(), rows), self.form)
        elif self.form == "calendar":
            times = Times(self._from_parts(rows, options), "calendar")
        elif self.dated:
            times = read_numbers(np.sum([column.cells.numbers for column in self.columns], axis=0), self.form)
        else:
            times = Times(
                whole(first.cells.numbers * (_seconds_in(first) or 1) * SECOND), self.form, "elapsed"
            )
        if self.milliseconds:
            extra = whole(np.nan_to_num(self.milliseconds.cells.numbers) * 1000)
            times.values = np.where(times.values % SECOND == 0, times.values + extra, times.values)
        return times

    def _from_parts(self, rows: Ints, options: ReadOptions) -> Ints:
        year, *parts = (column.cells.numbers for column in self.columns if column.kind == "number")
        if self.columns[1].written in words.DAY_OF_YEAR:
            day, *clock = parts
            days = from_calendar(year, np.ones(1), np.ones(1))
            seconds = np.where((day >= 1) & (day < 367), np.rint((day - 1) * DAY / SECOND), np.nan)
        else:
            month, day, *clock = parts
            days, seconds = from_calendar(year, month, day), day * 0
        if (last := self.columns[-1]).kind == "clock":
            stamps = Stamps()
            since = decoded(stamps.coded(_with_colons(last), rows), stamps.settled(options).values)
            seconds += np.where(since == NO_TIME, np.nan, since / SECOND)
        since = whole(sum((part * 60.0 ** (2 - i) for i, part in enumerate(clock)), seconds) * SECOND)
        return np.where((days == NO_TIME) | (since == NO_TIME), NO_TIME, days + since)

    def _text(self) -> pa.ChunkedArray:
        if len(self.columns) == 1:
            return self.columns[0].text
        date = filled_down(self.columns[0].strings)
        clock = [_with_colons(self.columns[1]), *(column.strings for column in self.columns[2:])]
        if any(":" in cell for cell in self.columns[0].sample):  # a spreadsheet adds midnight to a date
            date = pc.replace_substring_regex(date, r"[ T](0?0|12):00(:00)?(\.0+)?( AM)?$", "")
        joined = pc.binary_join_element_wise(date, *clock, " ")
        return pc.if_else(pc.match_substring(clock[0], ":"), joined, clock[0])


def _with_colons(column: Column) -> pa.ChunkedArray:
    """Times of day from 23.40.00, 234000, 2340 or 23."""
    text = column.strings
    if any(":" in cell for cell in column.sample):
        return text
    if any("." in cell for cell in column.sample):
        return pc.replace_substring(text, ".", ":")
    digits = (pc.max(pc.utf8_length(text)).as_py() + 1) // 2 * 2
    padded = pc.if_else(pc.equal(text, ""), text, pc.utf8_rpad(pc.utf8_lpad(text, digits, "0"), 6, "0"))
    return pc.replace_substring_regex(padded, r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")


def find_clocks(columns: list[Column], options: ReadOptions) -> list[Clock]:
    """Every time that the columns hold, from left to right."""
    if options.time_column == "":
        return []
    chosen = named(columns, options.time_column, "time_column") if options.time_column else None
    clocks: list[Clock] = []
    taken: set[Column] = set()
    for i in sorted(range(len(columns)), key=lambda i: columns[i].kind == "clock"):
        if columns[i] not in taken and columns[i].name not in options.keep:
            clock = _clock_at(columns, i, taken, columns[i] is chosen)
            if clock:
                clocks.append(clock)
                taken.update(clock.used)
    if chosen:
        clocks = [clock for clock in clocks if chosen in clock.columns]
        if not clocks:
            example = quoted(next(filter(None, chosen.sample), ""))
            raise OptionNeeded(f"{example} under {quoted(chosen.name)} is not a time.", "time_column")
    dated = [clock for clock in clocks if clock.dated] or ([] if chosen else _calendar(columns))
    taken = {column for clock in dated for column in clock.used}
    # Beside another time, only its name proves that a rising column is one too.
    proven = {c for c in columns if c.kind == "number" and len(c.written) > 2} - taken
    found = dated or clocks[:1]
    found += [clock for clock in clocks if clock not in found and clock.columns[0] in proven]
    return sorted(found, key=lambda clock: columns.index(clock.columns[0]))


def _clock_at(columns: list[Column], i: int, taken: set[Column], chosen: bool) -> Clock | None:
    if columns[i].kind in ("stamp", "clock"):
        return _clock_in_text(columns, i, taken, chosen)
    return _clock_in_numbers(columns, i, chosen) if columns[i].kind == "number" else None


def _clock_in_text(columns: list[Column], i: int, taken: set[Column], chosen: bool) -> Clock | None:
    column = columns[i]
    clock = Clock([column], "text")
    stamps = [stamp for stamp in map(parse_stamp, column.sample) if stamp]
    if column.kind == "stamp" and not any(stamp.seconds for stamp in stamps):
        near = columns[i + 1 : i + 2] + columns[max(i - 1, 0) : i] + columns[i + 2 : i + 4]
        clock.columns += [other for other in near if other.kind == "clock" and other not in taken][:1]
        lost = any(other.kind == "word" and other.written in words.TIME for other in near)
        has_only_shared_days = len(clock.columns) == 1 and len(set(stamps)) < len(stamps) / 2
        if lost and has_only_shared_days and not chosen:
            return None  # the days alone cannot order rows whose clock a spreadsheet has cut to 59:58.0
    for other in columns[columns.index(clock.columns[-1]) + 1 :][:1]:
        if other.written in words.MILLISECONDS and other.kind == "number":
            clock.milliseconds = other
        elif other.text is not None and {cell.upper() for cell in other.sample} <= {"AM", "PM"}:
            clock.columns.append(other)
    return clock


def _clock_in_numbers(columns: list[Column], i: int, chosen: bool) -> Clock | None:
    column = columns[i]
    timely = chosen or column.written in words.TIME
    said = timely or words.split_suffix(column.written)[1] == "time"
    if i and not said:
        return None
    numbers = column.cells.numbers[:1000]
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    steps = np.diff(numbers)
    ordered = max(np.sum(steps >= 0), np.sum(steps <= 0)) >= 0.8 * len(steps)
    if said and 2 * sum(bool(_ROUNDED.fullmatch(cell)) for cell in column.sample) > len(column.sample):
        return Clock([column], "rounded")
    fractions = bool((numbers % 1).any()) and np.median(np.abs(steps) if len(steps) else 0) < 0.1
    days = said and not _seconds_in(column) and (fractions or "dat" in column.written.lower())
    form = number_format(float(np.median(numbers)), bool(days))
    runs_like_time = ordered and steps.any() and (said or not column.written)
    if form and (timely or runs_like_time):
        clock = Clock([column], form)
        if form == "spreadsheet days" and not (numbers % 1).any():
            clock.columns += [
                c for c in columns[i + 1 : i + 2] if c.written in words.TIME and c.kind == "number"
            ]
        return clock
    rising = np.sum(steps >= 0) >= 0.95 * len(steps) and steps.any()
    may_be_a_tag = i > 0 and len(column.written) <= 2  # T may be a temperature
    if chosen or (timely and rising and not may_be_a_tag):
        return Clock([column], "elapsed" if _seconds_in(column) else "count")
    return None


def _seconds_in(column: Column) -> float | None:
    return SECONDS.get(
        words.plain(column.unit) or re.split(r"[\W_]+", column.written.lower().strip(")]"))[-1]
    )


def _calendar(columns: list[Column]) -> list[Clock]:
    """A time that is spread over columns for the year, the month, the day and so on."""
    called = {column: column.written for column in columns if column.kind == "number"}
    for before, column in pairwise(called):
        if column.written.lower() == "mm":
            called[column] = _MM_AFTER.get(before.written.lower(), "")
    for date in (words.CALENDAR[:3], [words.CALENDAR[0], words.DAY_OF_YEAR]):
        found = (next((c for c in called if called[c] in names), None) for names in date + words.CALENDAR[3:])
        parts = list(filter(None, takewhile(bool, found)))
        if len(parts) == len(date):
            parts += [column for column in columns if column.kind == "clock"][:1]
        if len(parts) >= len(date):
            return [Clock(parts, "calendar")]
    return []
