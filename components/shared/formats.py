"""Times, durations and numbers as text. A `zone` is a plant's; None is a file's own clock, stored as UTC."""

import math
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from plantwatch.core.durations import in_words

MISSING = "–"


def zone_name(zone: str | None) -> str:
    return zone or "file time"


def local_time(seconds: float, zone: str | None) -> datetime:
    instant = datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)  # Windows has none before 1970
    return instant.astimezone(ZoneInfo(zone or "UTC"))


def moment(seconds: float | None, zone: str | None = "UTC", *, named: bool = True) -> str:
    """Such as "2027-01-02 08:15:00 CET". Leave the zone out only where a heading names it."""
    if seconds is None:
        return MISSING
    return local_time(seconds, zone).strftime(
        "%Y-%m-%d %H:%M:%S %Z" if named and zone else "%Y-%m-%d %H:%M:%S"
    )


def duration(seconds: float | None) -> str:
    return MISSING if seconds is None else in_words(seconds)


def number(value: float | None, unit: str = "") -> str:
    """Four significant digits, or all of a whole part that is longer."""
    if value is None or not math.isfinite(value):
        return MISSING
    text = f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return f"{text} {unit}".strip()


def percent(share: float | None, digits: int = 0) -> str:
    """`share` is 0 to 1."""
    return MISSING if share is None or math.isnan(share) else f"{share:.{digits}%}"


def rate(per_week: float | None) -> str:
    """Such as "0.25", "1.52" and "140"."""
    return MISSING if per_week is None else f"{per_week:,.{2 if per_week < 10 else 0}f}"


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"
