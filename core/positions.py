"""A place in a recording as people type it: a time, or a row's number."""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from plantwatch.core.errors import InputError


def read_range(
    start: str | None, end: str | None, zone: str | None, rows: int, time_of_row: Callable[[int], float]
) -> tuple[float, float]:
    """Two places in seconds since 1970. Rows are typed from 1, and `time_of_row` counts them from 0.

    A date alone stands for the whole day. A time without an offset is in `zone`, or else in UTC.
    """

    def read(text: str, of_day: time) -> float:
        if re.fullmatch(r"\d{1,12}|\d{1,3}(,\d{3}){1,3}", text):
            if not 1 <= (row := int(text.replace(",", ""))) <= rows:
                raise InputError(f"There is no row {row:,}: the rows go from 1 to {rows:,}.")
            return time_of_row(row - 1)
        try:
            whole_day = len(text) <= len("2026-03-14")
            at = (
                datetime.combine(date.fromisoformat(text), of_day)
                if whole_day
                else datetime.fromisoformat(text)
            )
        except ValueError:
            raise InputError(
                f'"{text[:40]}" is neither a time such as 2026-03-14 08:30 nor a row number.'
            ) from None
        return (at if at.tzinfo else at.replace(tzinfo=ZoneInfo(zone or "UTC"))).timestamp()

    start, end = str(start or "").strip(), str(end or "").strip()
    if not (start and end):
        raise InputError("Say where the range starts and ends: two times, or two row numbers.")
    first, last = read(start, time.min), read(end, time.max)
    if last < first:
        raise InputError("The range must start before it ends.")
    return first, last
