"""Checks what callers hand to a monitor, and turns it into arrays."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import MOST_TAGS, Floats, Marks, stretches_of
from plantwatch.core.states import BAD_DATA, NORMAL, RECOVERING, RESERVED, SHIFTED, UNKNOWN

LABEL = "label"  # the column in which `simulate` gives the truth; never a tag
UNTAUGHT = -1
LARGEST = 1e30  # anything beyond is a logger's mark for a bad value
MOST_CLASSES = 200
MOST_K = 100_000
MOST_FALSE_EVENTS = 1e6


@dataclass(frozen=True)
class Lessons:
    """Everything that a monitor is taught."""

    tags: list[str]
    classes: list[str]
    """The first is the baseline: "normal" or, without it, the class with the most rows."""
    runs: list[Floats]
    """Each (rows, tags), NaN where bad."""
    codes: list[Ints]
    """Each (rows,): a position in `classes`, or UNTAUGHT."""
    confirmed: list[Marks]
    """Each (rows,): normal rows that an expert has vouched for, however odd they look."""
    period_s: float | None
    resuming: Collection[int] = ()
    """The runs whose first normal stretch goes on from the run before, after rows that were skipped."""

    def normal(self, per_run: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The parts of the runs, or of any arrays that go with them, that are taught as the baseline."""
        return [
            rows[start:end]
            for rows, codes in zip(per_run, self.codes, strict=True)
            for start, end in stretches_of(codes == 0)
        ]

    def rows(self) -> Ints:
        """(classes,) how many are taught as each."""
        return np.bincount(np.concatenate(self.codes) - UNTAUGHT)[1:]


def read_lessons(runs: Any, labels: Any, confirmed: Any = None) -> Lessons:
    if isinstance(runs, pd.DataFrame | np.ndarray):
        is_listed = isinstance(labels, list | tuple) and len(labels) == 1
        runs, labels = [runs], labels if labels is None or is_listed else [labels]
        confirmed = [confirmed] if np.ndim(confirmed) == 1 and len(confirmed) > 1 else confirmed
    if not isinstance(runs, Sequence) or isinstance(runs, str) or not runs:
        raise InputError("Training needs a DataFrame, or a list of them with one for each run.")
    if labels is None or isinstance(labels, str):
        labels = [NORMAL if labels is None else labels] * len(runs)
    if not isinstance(labels, Collection) or isinstance(labels, Mapping):
        raise InputError(f"The labels must be a list with an entry for each run, not {labels!r}.")
    if len(labels) != len(runs):
        raise InputError(f"There are {len(runs)} runs but {len(labels)} labels: give one for each run.")

    frames = [as_frame(run) for run in runs]
    tags = _tags(frames[0])
    for frame in frames:
        if extra := [tag for tag in _tags(frame) if tag not in tags]:
            raise InputError(f"The runs differ in their tags: the first lacks {_listed(extra)}.")
    tables = [tag_values(frame, tags) for frame in frames]
    names = [_names(given, frame) for given, frame in zip(labels, frames, strict=True)]
    taught = pd.Series(np.concatenate(names))
    classes = _classes(taught.dropna())
    has_value = np.concatenate([(np.abs(table) < LARGEST).any(axis=1) for table in tables])
    codes = np.where(has_value, pd.Index(classes).get_indexer(pd.Index(taught)), UNTAUGHT)
    if empty := [name for code, name in enumerate(classes) if code not in codes]:
        raise InputError(
            f"There are no rows of {empty[0]!r} to learn from: all its values are missing or bad."
        )
    ends = np.cumsum([len(table) for table in tables])
    vouched = _confirmed(confirmed, frames)
    return Lessons(tags, classes, tables, np.split(codes, ends[:-1]), vouched, _period_s(frames))


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return pd.DataFrame(data, copy=False)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"Expected a DataFrame with a column per tag, not a {type(data).__name__}.")
    return data


def tag_values(data: Any, tags: Sequence[str]) -> Floats:
    """The tags' columns (rows, tags), in the order given. Other columns are ignored."""
    if isinstance(data, np.ndarray) and data.shape[1:] == (len(tags),):
        data = pd.DataFrame(data, columns=tags, copy=False)
    frame = as_frame(data).rename(columns=str)
    if missing := [tag for tag in tags if tag not in frame.columns]:
        raise InputError(f"The data lacks the tags {_listed(missing)}.")
    if isinstance(frame.index, pd.DatetimeIndex) and not frame.index.is_monotonic_increasing:
        raise InputError("The rows are not in time order. Sort them, or give each stretch as its own run.")
    frame = frame[list(tags)]
    if frame.columns.has_duplicates:
        raise InputError(
            f"There are several columns named {_listed(frame.columns[frame.columns.duplicated()])}."
        )
    for tag, kind in frame.dtypes.items():
        if kind.kind not in "fiub" and not _holds_numbers(frame[tag]):
            raise InputError(f"The tag {tag!r} holds values that are not numbers.")
    return frame.astype(float).to_numpy()


def sample_values(sample: Any, tags: Sequence[str]) -> Floats:
    """One sample as (1, tags), from a mapping or from values in tag order."""
    if not isinstance(sample, np.ndarray) and isinstance(sample, Mapping | pd.Series):
        named = {str(tag): value for tag, value in sample.items()}
        if missing := [tag for tag in tags if tag not in named]:
            raise InputError(f"The sample lacks the tags {_listed(missing)}. Give NaN for a missing value.")
        sample = [named[tag] for tag in tags]
    try:
        values = np.asarray(sample, float).reshape(1, -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"The sample holds values that are not numbers: {error}.") from error
    if values.size != len(tags):
        raise InputError(f"The sample has {values.size} values, but the monitor watches {len(tags)} tags.")
    return values


def read_roles(roles: Any) -> dict[str, str]:
    if roles is not None and not isinstance(roles, Mapping):
        raise InputError(f'The roles are a mapping such as {{"T_outside": "context"}}, not {roles!r}.')
    for tag, role in (roles or {}).items():
        if role not in list(Role):
            raise InputError(f"There is no role {role!r} for {tag!r}. Choose from {', '.join(Role)}.")
    return {str(tag): str(role) for tag, role in (roles or {}).items()}


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, Real) or not low <= float(value) <= high or not _is_whole(value):
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(float(value))


def positive_number(name: str, value: Any, high: float) -> float:
    if not isinstance(value, Real) or not 0 < float(value) <= high:
        raise InputError(f"{name} must be a number above 0 and at most {high:,.0f}, not {value!r}.")
    return float(value)


def _is_whole(value: Real) -> bool:
    return isinstance(value, Integral) or float(value).is_integer()


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype == object and all(value is None or isinstance(value, Real) for value in column)


def _tags(frame: pd.DataFrame) -> list[str]:
    tags = [str(name) for name, kind in frame.dtypes.items() if name != LABEL or kind.kind in "fiub"]
    if not 1 <= len(tags) <= MOST_TAGS:
        raise InputError(f"A monitor watches 1 to {MOST_TAGS:,} tags, and the data has {len(tags):,}.")
    return list(dict.fromkeys(tags))


def _names(given: Any, frame: pd.DataFrame) -> np.ndarray:
    """A name, or None, for each row of a run."""
    if given is None or isinstance(given, str):
        return np.full(len(frame), given, object)
    if np.ndim(given) != 1:
        raise InputError(f"A run's label is a name, or a Series with a name for each row, not {given!r}.")
    if len(given) != len(frame):
        raise InputError(f"A run has {len(frame):,} rows but {len(given):,} labels.")
    return np.asarray(given, object)


def _confirmed(given: Any, frames: Sequence[pd.DataFrame]) -> list[Marks]:
    try:
        each = [bool(given)] * len(frames) if given is None or isinstance(given, bool) else given
        pairs = zip(each, frames, strict=True)
        return [np.broadcast_to(np.asarray(marks, bool), len(frame)) for marks, frame in pairs]
    except (TypeError, ValueError) as error:
        raise InputError(
            "`confirmed` needs an entry for each run: True, False or a mark for each row."
        ) from error


def _classes(names: pd.Series) -> list[str]:
    counts = names.value_counts(sort=False)
    if counts.empty:
        raise InputError("There are no rows to learn from: none has a label.")
    for name in counts.index:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A class name must be text that is not empty, not {name!r}.")
        if name.strip().lower() in RESERVED and name not in (NORMAL, RECOVERING):
            advice = " Label such rows None." if name in (UNKNOWN, SHIFTED, BAD_DATA) else ""
            raise InputError(f"The label {name!r} is reserved and cannot name a class.{advice}")
    if len(counts) > MOST_CLASSES:
        raise InputError(f"There are {len(counts):,} classes, and a monitor learns at most {MOST_CLASSES}.")
    baseline = NORMAL if NORMAL in counts else counts.idxmax()
    return sorted(counts.index, key=lambda name: (name != baseline, name == RECOVERING))


def _period_s(frames: Sequence[pd.DataFrame]) -> float | None:
    timed = [frame.index for frame in frames if isinstance(frame.index, pd.DatetimeIndex) and len(frame) > 1]
    if not timed:
        return None
    return float(np.median(np.concatenate([(at[1:] - at[:-1]).total_seconds() for at in timed]))) or None


def _listed(tags: Any) -> str:
    return ", ".join(map(repr, tags[:8])) + (f" and {len(tags) - 8} more" if len(tags) > 8 else "")
