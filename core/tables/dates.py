"""The spelling of one time stamp."""

import re
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from plantwatch.core.tables.words import plain

_MONTHS = (
    "jan ene gen",
    "feb fev",
    "mar mrz mrt maa",
    "apr avr abr",
    "may mai mei mag",
    "jun juin giu",
    "jul juil lug",
    "aug aou ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez dic",
)
# CST and IST each name several zones, so they are read as local time.
OFFSET_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1}
OFFSET_HOURS |= {"mesz": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11, "est": -5, "edt": -4}
OFFSET_HOURS |= {"mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_IDLE = re.compile(
    r"(mon|tue|wed|thu|fri|sat|sun)\w*|t|st|nd|rd|th|de|at|uhr|h|dt|[a-z]{1,3}[sd]?t|[年月日년월일г]"
)

AFTER_YEAR = r"([a-zA-Z]\d\d(?:\d\d)?):(\d\d:\d\d:\d\d)"
"""The colon after the date in 12MAR2026:23:40:00."""
_CLOCK = re.compile(r"(?<!\d)(\d\d?):(\d\d?)(?::(\d\d?)(?:[.,:;](\d+))?)?(?!\d)")
_OTHER_CLOCK = re.compile(r"(?<=\d[ t_-])(\d\d?)[.h_-](\d\d)(?:[._-](\d\d)(?:[.,](\d+))?)?(?=$|[ z+])")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[ t_-]?(\d\d)(\d\d)(\d\d(?:\.\d+)?)?)?(z|[ t].*:.*)?")
_SIX_DIGITS = re.compile(r"(\d\d)(\d\d)(\d\d)( .*:.*)?")
_DAY_OF_YEAR = re.compile(r"((?:19|20)\d\d)[-/ ]([0-3]\d\d)([ t]\d\d?:.*)")
ZONE_NAME = re.compile(r" ((?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US)/[\w/-]+)$")
_OFFSET = re.compile(r"\s*(?:utc|gmt)?\s*([+-])(\d\d?):?(\d\d)?(?:\s*[(\[].*| [a-z]{3,4})?$")
_HALF_DAY = re.compile(r"(?<![a-z])([ap])\.? ?m\b\.?|(上午|午前|오전)|(下午|午後|오후)")


class Stamp(NamedTuple):
    date: tuple[int, int, int] | None
    """The three numbers as written; None for a time of day alone."""
    order: str
    """"ymd", "dmy" or "mdy" where the spelling tells, "dots" for 04.03.26, "digits" for 040326, or ""."""
    seconds: float | None
    """Since midnight; None for a date alone."""
    offset_s: int | None


@lru_cache(maxsize=2**14)
def parse_stamp(text: str) -> Stamp | None:
    if not 4 <= len(text) <= 80:
        return None
    text = ZONE_NAME.sub("", text.strip().strip("'#=\"")).lower()
    if six := _SIX_DIGITS.fullmatch(text):
        stamp = parse_stamp(six.expand(r"\1-\2-\3\4"))
        return stamp and stamp._replace(order="digits")
    if ordinal := _DAY_OF_YEAR.fullmatch(text):
        when = date(int(ordinal[1]), 1, 1) + timedelta(int(ordinal[2]) - 1)
        text = f"{when}{ordinal[3]}" if when.year == int(ordinal[1]) else ""
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second, rest = compact.groups()
        text = f"{year}-{month}-{day}" + (f" {hour}:{minute}:{second or 0}" if hour else "") + (rest or "")
    text = re.sub(AFTER_YEAR, r"\1 \2", text)
    half = _HALF_DAY.search(text)
    text = _HALF_DAY.sub(" ", text).strip()
    seconds = offset = None
    if clock := _CLOCK.search(text) or _OTHER_CLOCK.search(text, 8):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        if minute > 59 or second > 60:
            return None
        seconds = hour * 3600 + minute * 60 + second + float(f"0.{clock[4] or 0}")
        after = text[clock.end() :]
        if zone := _OFFSET.match(after):
            offset, after = int(f"{zone[1]}1") * (int(zone[2]) * 3600 + int(zone[3] or 0) * 60), ""
        text = f"{text[: clock.start()]} {after}".strip()
    elif hourly := re.fullmatch(r"(\d+[/.-]\w+[/.-]\d+)[ t]+(\d\d?)h?", text):
        text, seconds = hourly[1], int(hourly[2]) * 3600.0
    if seconds is not None and half and seconds < 13 * 3600:
        seconds = seconds % 43200 + (43200 if half[1] == "p" or half[3] else 0)
    if seconds is not None and not text:
        return Stamp(None, "", seconds, offset)
    if seconds is not None and seconds >= 25 * 3600:
        return None
    return _with_date(text, seconds, offset)


def _with_date(text: str, seconds: float | None, offset: int | None) -> Stamp | None:
    numbers, month = re.findall(r"[0-9]+", text), 0
    if not 2 <= len(numbers) <= 3 or any(len(number) not in (1, 2, 4) for number in numbers):
        return None
    for word in map(plain, re.findall(r"[^\W\d_]+", text)):
        if word in OFFSET_HOURS:
            offset = OFFSET_HOURS[word] * 3600
        elif found := [i for i, starts in enumerate(_MONTHS, 1) if word.startswith(tuple(starts.split()))]:
            month = found[0]
        elif seconds is None and word not in "年月日년월일" and len(word) < 6 and len(numbers) == 3:
            return None  # a tag such as 10-FT-20-01
        elif not _IDLE.fullmatch(word):
            return None
    if len(numbers) != (2 if month else 3):
        return None
    first, last = int(numbers[0]), int(numbers[-1])
    year_first = len(numbers[0]) == 4
    if month:
        return Stamp((first, month, last), "ymd" if year_first else "dmy", seconds, offset)
    if len(numbers[1]) > 2 or len(numbers[0 if year_first else 2]) == 1 or re.search(r"\d,\d", text):
        return None
    order = "ymd" if year_first else "dots" if re.match(r"\D*\d+\.", text) else ""
    return Stamp((first, int(numbers[1]), last), order, seconds, offset)
