"""What the columns of a stored table mean: times, numbers and qualities."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.core.samples import Floats, Marks
from plantwatch.core.sources.feed import as_number
from plantwatch.core.tables import words

EPOCH = datetime.fromtimestamp(0, UTC)


def moment(time: float) -> datetime:
    return EPOCH + timedelta(microseconds=round(time * 1e6))


@dataclass(frozen=True)
class StoredTime:
    """How a column holds its times: as a count since 1970, as the clock times of a zone, or with offsets."""

    per_second: int | None = None
    is_whole: bool = False
    zone: tzinfo | None = None

    @classmethod
    def counting(cls, example: float, *, is_whole: bool) -> "StoredTime":
        """Seconds, ms, µs or ns. Only one of them puts a count between 1973 and 5138."""
        return cls(next((unit for unit in (1, 10**3, 10**6) if example < 1e11 * unit), 10**9), is_whole)

    def bounds(self, start: float, end: float) -> tuple[Any, Any]:
        """For a query. They may take in a little more than the range."""
        if self.per_second:
            first, last = (round(time * 1e6) * self.per_second for time in (start, end))
            return first // 10**6, last // 10**6 if self.is_whole else last / 10**6
        if not self.zone:
            return moment(start), moment(end)
        first_local, last_local = (moment(time).astimezone(self.zone) for time in (start, end))
        return first_local.replace(tzinfo=None), last_local.replace(tzinfo=None)

    def seconds(self, column: pd.Series) -> Floats:
        """NaN for a clock time that the zone has twice or not at all."""
        if self.per_second:
            return column.to_numpy(float) / self.per_second
        times = pd.DatetimeIndex(pd.to_datetime(column, utc=not self.zone))
        if self.zone:
            times = times.tz_localize(self.zone, ambiguous="NaT", nonexistent="NaT")
        return np.where(times.isna(), np.nan, times.as_unit("us").asi8 / 1e6)


def numbers(column: pd.Series) -> Floats:
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    codes, distinct = pd.factorize(column)
    return np.array([*map(as_number, distinct.tolist()), np.nan])[codes]


def are_good(qualities: pd.Series, good_quality: str) -> Marks:
    """A blank is good. With `good_quality`, nothing else is but that."""

    def is_good(text: str) -> bool:
        code = words.quality_code(text)
        if good_quality:
            return (
                text.lower() == good_quality.lower() or code == words.quality_code(good_quality) is not None
            )
        return text in words.GOOD if code is None else code in (1, 100) or words.is_classic_good(code)

    codes, distinct = pd.factorize(qualities)
    texts = [str(quality).strip() for quality in distinct.tolist()]
    return np.array([*(not text or is_good(text) for text in texts), True])[codes]
