"""Columns of time stamps as microseconds since 1970."""

import re
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats
from plantwatch.core.tables.dates import AFTER_YEAR, ZONE_NAME, Stamp, parse_stamp
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.table import listed, quoted

Ints = NDArray[np.integer[Any]]
NO_TIME = np.iinfo(np.int64).min
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

_AFTER_HOUR = (
    r"^(?P<minute>[0-5]?\d)(?::(?P<second>[0-5]?\d|60)(?:[.,:;](?P<part>\d+))?)?(?P<rest>$|[^\d:].*)$"
)
_RESPELLINGS = {
    AFTER_YEAR: r"\1 \2",
    r"^(\d{8})[ T_-]?(\d\d)(\d\d)(\d\d)\b": r"\1 \2:\3:\4",
    r"^(\d+\D\w+\D\d+)[ T_](\d\d?)[.-](\d\d)[.-](\d\d)": r"\1 \2:\3:\4",
}
"""Clocks get their colons, so that they can be split."""
_ZONE_LETTERS = re.compile(r":\d\d(?: ?[AP]M)? \(?([A-Z]{2,4}T)\)?(?: \d{4})?$")
_ORDERS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
_COUNTS = {
    "spreadsheet days": (1 / 86_400, 25_569, 20_000, 80_000),
    "MATLAB days": (1 / 86_400, 719_529, 720_000, 760_000),
    ".NET ticks": (1e7, 621_355_968e9, 6.3e17, 6.5e17),
    "Windows file times": (1e7, 116_444_736e9, 1.2e17, 1.5e17),
} | {
    f"{unit}seconds since 1970": (scale, 0, 3e8 * scale, 4e9 * scale)
    for unit, scale in {"": 1.0, "milli": 1e3, "micro": 1e6, "nano": 1e9}.items()
}
"""Times as numbers: the count per second, the count in 1970, and the range that gives the form away."""


@dataclass
class Times:
    values: Ints
    """NO_TIME where a cell holds none."""
    format: str
    kind: str = "local"
    """"local" clock time; "utc" by a stated offset; "epoch", also UTC; or "elapsed" from an unknown start."""
    day_first: bool | None = None
    assumed: str = ""
    """Why the order of day and month was taken, if the other order is valid too."""
    zone: str | None = None
    """Of local times that end in a name such as Europe/Berlin."""
    unclear_zones: list[str] = field(default_factory=list)
    """Letters after the times, such as CST, that do not name one zone."""


def encoded(text: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Each cell's position among the distinct cells, and those in order of appearance."""
    coded = text.dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    return coded.indices.to_numpy(), coded.dictionary


class Stamps:
    """Times from text, a batch at a time. Only when all dates are known can their order be settled.

    Until then a time is a code: the number of its hour among those seen, and the time within that hour.
    """

    def __init__(self) -> None:
        self._hours: dict[str, int] = {}
        self._example = ""

    def coded(self, text: pa.ChunkedArray, rows: Ints) -> Ints:
        """`rows` are the cells' row numbers, for messages."""
        if pa.types.is_dictionary(text.type):
            which, distinct = encoded(text)
            firsts = np.searchsorted(np.maximum.accumulate(which), np.arange(len(distinct)))
            return self.coded(pa.chunked_array([distinct]), rows[firsts])[which]
        which, hours, within = _by_hour(text)
        stamps = [parse_stamp(hour) for hour in hours]
        if not self._example and (dated := [i for i, stamp in enumerate(stamps) if stamp and stamp.date]):
            at = int(np.argmax(which == dated[0]))
            self._example = f"Row {rows[at]}: the date {quoted(text[at].as_py())}"
        numbers = np.array(
            [
                self._hours.setdefault(hour, len(self._hours)) if stamp else -1
                for hour, stamp in zip(hours, stamps, strict=True)
            ]
        )[which]
        return np.where(numbers < 0, NO_TIME, numbers * HOUR + np.minimum(within, HOUR - 1))

    def settled(self, options: ReadOptions) -> Times:
        """With the start of each hour as its values, for `decoded`."""
        hours, dated = list(self._hours), bool(self._example)
        usable = [stamp if stamp and bool(stamp.date) == dated else None for stamp in map(parse_stamp, hours)]
        times = Times(np.empty(0, np.int64), "time of day", "elapsed")
        starts: Ints = np.array(
            [round((s.seconds or 0) * SECOND) if s else NO_TIME for s in usable], np.int64
        )
        if dated:
            starts, times = _dated(usable, starts, options, self._example)
            times.zone = _named_zone(hours)
            offsets = [stamp.offset_s for stamp in usable if stamp]
            if any(offset is not None for offset in offsets):
                # Among stamps that state their offset, one that does not is unreadable.
                known = np.array([bool(stamp and stamp.offset_s is not None) for stamp in usable])
                shifts = np.array([(stamp and stamp.offset_s) or 0 for stamp in usable]) * SECOND
                starts, times.kind = np.where(known & (starts != NO_TIME), starts - shifts, NO_TIME), "utc"
            else:
                times.unclear_zones = sorted(
                    {found[1] for found in map(_ZONE_LETTERS.search, hours) if found}
                )
        times.values = starts
        return times


def decoded(codes: Ints, starts: Ints) -> Ints:
    times = np.r_[starts, NO_TIME][np.where(codes == NO_TIME, -1, codes // HOUR)]
    return np.where(times == NO_TIME, NO_TIME, times + codes % HOUR)


def _named_zone(stamps: list[str]) -> str | None:
    names = {found[1] for found in map(ZONE_NAME.search, stamps) if found}
    if len(names) > 1 or (names and not names <= available_timezones()):
        raise InputError(f"The times must name one known zone, not {listed(sorted(names))}.")
    return next(iter(names), None)


def _by_hour(text: pa.ChunkedArray) -> tuple[Ints, list[str], Ints]:
    """Split stamps into the full hour and the microseconds since, so that few are left to parse in Python."""
    for pattern, usual in _RESPELLINGS.items():
        if any(re.search(pattern, cell) for cell in text[:20].to_pylist()):
            text = pc.replace_substring_regex(text, pattern, usual)
    halves = pc.split_pattern(pc.binary_join_element_wise(text, ":", ""), ":", max_splits=1)
    left, lefts = encoded(pc.list_element(halves, 0))
    right, rights = encoded(pc.list_element(halves, 1))
    rights = pc.utf8_rtrim(rights, ":")
    parts = pc.extract_regex(rights, _AFTER_HOUR)

    def number(name: str, prefix: str) -> Floats:
        digits = pc.binary_join_element_wise(prefix, pc.struct_field(parts, name).fill_null(""), "")
        return pc.cast(digits, pa.float64()).to_numpy()

    within = np.rint((number("minute", "0") * 60 + number("second", "0") + number("part", "0.")) * SECOND)
    on_the_hour = pc.binary_join_element_wise("00:00", pc.struct_field(parts, "rest"), "")
    rest, rests = encoded(pc.coalesce(on_the_hour, rights))
    which, pairs = pd.factorize(left.astype(np.int64) * len(rests) + rest[right])
    before, after = lefts.take(pairs // len(rests)).to_pylist(), rests.take(pairs % len(rests)).to_pylist()
    hours = [f"{a}:{b}" if b else a for a, b in zip(before, after, strict=True)]
    return which, hours, within.astype(np.int64)[right]


def _dated(stamps: list[Stamp | None], clock: Ints, options: ReadOptions, where: str) -> tuple[Ints, Times]:
    """Add the dates to the times of day, in the one order of day, month and year that fits."""
    written = np.array([stamp.date if stamp and stamp.date else (0, 0, 0) for stamp in stamps])
    spelled = np.array([stamp.order if stamp else "ymd" for stamp in stamps])
    unsettled = np.isin(spelled, ("", "dots", "digits"))

    def reading(order: str, written: Ints = written) -> Ints:
        orders = np.where(unsettled, order, spelled)
        year, month, day = (
            np.select(
                [orders == name for name in _ORDERS], [written[:, name.index(part)] for name in _ORDERS]
            )
            for part in "ymd"
        )
        days = from_calendar(year, month, day)
        return np.where(days == NO_TIME, NO_TIME, days + clock)

    assumed = ""
    if not unsettled.any():
        order = next(stamp.order for stamp in stamps if stamp)
        return reading(order), Times(clock, _ORDERS[order])
    if options.year_first or options.day_first is not None:
        order = "ymd" if options.year_first else "dmy" if options.day_first else "mdy"
    else:
        order, assumed = _choose({order: reading(order) for order in _ORDERS}, set(spelled), where)
    # Opening a text file, a spreadsheet takes the dates that fit its own order, and leaves the rest as text.
    times = reading(order)
    swapped = reading(order, np.where((spelled == "ymd")[:, None], written[:, [0, 2, 1]], written))
    if np.array_equal(swapped == NO_TIME, times == NO_TIME) and 2 * _path(swapped) < _path(times):
        times, assumed = swapped, "a spreadsheet has swapped day and month in some, which is undone"
    settled = order != "ymd" and not np.array_equal(reading("dmy"), reading("mdy"))
    return times, Times(clock, _ORDERS[order], "local", order == "dmy" if settled else None, assumed)


def _path(times: Ints) -> float:
    """How far the times travel, back and forth."""
    return float(np.abs(np.diff(times[times != NO_TIME])).sum(dtype=float))


def _choose(readings: dict[str, Ints], spelled: set[str], where: str) -> tuple[str, str]:
    valid = {order: np.unique(times[times != NO_TIME]) for order, times in readings.items()}
    most = max(map(len, valid.values()))
    orders = [order for order, times in valid.items() if len(times) == most]
    if len(orders) == 1 or not most:
        return orders[0], ""
    steps = {order: np.diff(valid[order]) if most > 1 else np.array([HOUR]) for order in orders}
    even = [order for order in orders if steps[order].max() <= 1.15 * steps[order].min()]
    best, second = sorted(orders, key=lambda order: steps[order].max())[:2]
    longest = steps[best].max()
    monthly = longest >= DAY and second in even and most > 2 and second != "ymd"
    other_order_jumps = 5 * longest < steps[second].max()
    advances_evenly = longest <= 4 * DAY or best in even
    if other_order_jumps and advances_evenly and not monthly:
        return best, "only then do the times advance evenly"
    if "digits" in spelled and "ymd" in orders:
        problem = f"{where} is ambiguous: the year can be first, or last (then set day_first)."
        raise OptionNeeded(problem, "year_first", [True])
    year_last = [order for order in orders if order != "ymd"]
    if len(year_last) == 1:
        return year_last[0], "a short year is usually written last"
    if np.array_equal(readings["dmy"], readings["mdy"]):
        return "dmy", ""
    if "dots" in spelled:
        return "dmy", "dates with dots are written that way"
    raise OptionNeeded(
        f"{where} is ambiguous: it can be read with the day first or the month first.", "day_first"
    )


def from_calendar(year: NDArray[Any], month: NDArray[Any], day: NDArray[Any]) -> Ints:
    """Midnight of each date; NO_TIME where there is no such date."""
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    valid = (year >= 1900) & (year <= 2200) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + np.where(valid, day - 1, 0).astype(np.int64)
    return np.where(valid & (days.astype("datetime64[M]") == months), days.astype(np.int64) * DAY, NO_TIME)


def number_format(typical: float, days: bool) -> str | None:
    """What kind of time a number of this size is, if any. `days` admits numbers of days."""
    forms = (
        form
        for form, (scale, _, low, high) in _COUNTS.items()
        if low < typical < high and (days or scale >= 1)
    )
    return next(forms, None)


def read_numbers(numbers: Floats, form: str) -> Times:
    """Times from numbers in a form that `number_format` gave."""
    scale, origin, _, _ = _COUNTS[form]
    if origin:
        seconds = (numbers - origin) / scale
        # Such numbers are rounded when they are written or read, mostly to less than a second.
        steps = np.abs(np.diff(seconds))
        fine = np.count_nonzero((steps > 0) & (steps < 0.8)) > len(steps) / 10
        micros, kind = np.round(seconds, 3 if fine else 0) * SECOND, "local"
    else:
        micros, kind = numbers * (SECOND / scale), "epoch"
    return Times(whole(np.where((micros > 0) & (micros < 7e15), micros, np.nan)), form, kind)


def whole(micros: Floats) -> Ints:
    known = np.abs(micros) < 2.0**62
    return np.where(known, np.rint(np.where(known, micros, 0)).astype(np.int64), NO_TIME)


def shown(time: int, zone: str | None = None) -> str:
    stamp = pd.Timestamp(int(time), unit="us")
    return str(stamp.tz_localize("UTC").tz_convert(zone) if zone else stamp)


def typical_step(times: Ints) -> float | None:
    """The median of the steps between rising times."""
    steps = np.diff(times)
    steps = steps[steps > 0]
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else None
