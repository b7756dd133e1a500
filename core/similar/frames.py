"""`find_similar`, for a DataFrame."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.core.detection.inputs import as_frame, tag_values, whole_number
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats
from plantwatch.core.similar.pattern import USUAL_WINDOWS, Pattern
from plantwatch.core.similar.scan import scan
from plantwatch.core.similar.track import Track

MOST_MATCHES = 100_000
NEARBY_ROWS = 50
"""On each side of the range. With it they show the sample period."""


@dataclass(frozen=True)
class Recurrence:
    start: Any
    end: Any
    """The index values of its first and its last row."""
    score: float
    """Above 0, and 1 for a copy."""


def find_similar(
    frame: pd.DataFrame, start: Any, end: Any, tags: Sequence[str] | None = None, top: int = 10
) -> list[Recurrence]:
    """The stretches most like `frame.loc[start:end]`, best first. None overlaps it, or another.

    Tags count by how much more than usual they moved, in value or in roughness, and a match may have
    another level and strength. `tags` limits the search to some columns; by default it takes all numbers.

    >>> frame = pd.DataFrame({"flow": np.random.default_rng(0).normal(size=1000)})
    >>> frame.loc[100:119] += 8
    >>> frame.loc[700:719] += 15
    >>> [(match.start, match.end) for match in find_similar(frame, 100, 119, top=1)]
    [(700, 719)]
    """
    frame, top = as_frame(frame), whole_number("top", top, 1, MOST_MATCHES)
    columns, times = _columns(frame, tags), _times(frame.index)
    first, last = _rows(frame.index, start, end)
    nearby = np.diff(times[max(first - NEARBY_ROWS, 0) : last + NEARBY_ROWS])
    track = Track(times, columns, np.median(nearby[nearby > 0]) if nearby.any() else 1)
    framing = track.framing(first, last)
    pattern = Pattern(
        framing,
        track.read(track.steps[first] - framing.lead, framing.length),
        (track.read(step, framing.length) for step in track.spread(USUAL_WINDOWS, framing.length)),
    )
    hits = scan(pattern, track, top, (first, last))
    return [Recurrence(frame.index[hit.first], frame.index[hit.last], hit.score) for hit in hits]


def _columns(frame: pd.DataFrame, tags: Any) -> list[Floats]:
    if tags is None:
        tags = [name for name, column in frame.items() if column.infer_objects().dtype.kind in "fiub"]
    elif not pd.api.types.is_list_like(tags):
        tags = [tags]
    if not (names := list(dict.fromkeys(map(str, tags)))):
        raise InputError("There is no tag to compare: it takes at least one column of numbers.")
    tag_values(frame.iloc[:0], names)  # says which are missing
    # One by one they are views, where a table of them would be a copy.
    frame = frame.rename(columns=str).reset_index(drop=True)
    return [
        frame[name].to_numpy(float, na_value=np.nan)
        if frame[name].dtype.kind in "fiub"
        else tag_values(frame, [name])[:, 0]
        for name in names
    ]


def _times(index: pd.Index) -> np.ndarray:
    if index.hasnans or not index.is_monotonic_increasing:
        raise InputError(
            "The rows are not in the order of their index, or some lack a time. Sort them first."
        )
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
        return index.array.view("int64")
    return index.to_numpy(float) if index.dtype.kind in "fiu" else np.arange(len(index))


def _rows(index: pd.Index, start: Any, end: Any) -> tuple[int, int]:
    """The first and the last. A time without a zone is read in the index's."""
    ends = [start, end]
    try:
        if pd.isna(start) or pd.isna(end):
            raise ValueError
        if isinstance(index, pd.DatetimeIndex):
            ends = [_moment(each, index) for each in ends]
        elif index.dtype.kind in "fiu" and not all(isinstance(each, Number) for each in ends):
            raise TypeError
        first, after = index.slice_locs(*ends)
    except InputError:
        raise
    except (TypeError, ValueError, KeyError) as error:
        example = f", such as {index[0]}" if len(index) else ""
        raise InputError(
            f"The start and the end must be values of the index{example}, not {start!r} and {end!r}."
        ) from error
    if after <= first:
        covered = f" The data goes from {index[0]} to {index[-1]}." if len(index) else ""
        raise InputError(f"There are no rows from {start} to {end}.{covered}")
    return int(first), int(after) - 1


def _moment(given: Any, index: pd.DatetimeIndex) -> Any:
    if isinstance(given, Number):
        raise TypeError
    moment = pd.Timestamp(given)
    if moment.tz is not None:
        if index.tz is None:
            raise InputError(f"{given} has a time zone, but the data's times have none.")
        return moment.tz_convert(index.tz)
    if index.tz is not None and pd.isna(moment := moment.tz_localize(index.tz, "NaT", "NaT")):
        raise InputError(f"The clock in {index.tz} skips or repeats {given}. Give the time with its offset.")
    # As text, a date alone stands for the whole day.
    return given if isinstance(given, str) and ":" not in given else moment
