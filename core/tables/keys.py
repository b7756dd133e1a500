"""Whether a table is long, and which columns then name its tags."""

import numpy as np
import pandas as pd

from plantwatch.core.tables import limits, words
from plantwatch.core.tables.columns import Column, filled_down, named, narrow
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.times import NO_TIME, Ints

_MACHINE = words.Names(
    r"\w*(id|key) (machine|device|unit|asset|turbine|station|line|node|slave)(no|nr|number)?"
)
_WEAK = words.Names("id key measurement")


def find_keys(columns: list[Column], times: Ints, options: ReadOptions) -> list[Column]:
    """The columns whose cells together name a row's tag; none for a wide table."""
    if any(column.written in words.VALUE for column in columns):
        for column in columns:
            if column.written in words.TAG and 2 * column.sample.count("") > len(column.sample):
                column.text = filled_down(column.strings)
    if options.tag_column:
        return [named(columns, options.tag_column, "tag_column")]
    if options.layout not in (None, "long"):
        return []
    timed = np.arange(len(times), dtype=np.int32)[times != NO_TIME]
    numeric = [column for column in columns if column.kind in ("number", "state", "")]
    candidates = [column for column in columns if _can_name(column, len(numeric), timed)]
    candidates.sort(key=lambda c: (c.written not in words.TAG, c.written in _WEAK, c.kind != "word"))
    keys = []
    if candidates:
        first = candidates[0]
        has_value = options.value_column or any(column.written in words.VALUE for column in columns)
        lone_value = (
            sum(column is not first and column.written not in words.QUALITY for column in numeric) == 1
        )
        by_name = first.written in words.TAG and (has_value or (lone_value and first.written not in _WEAK))
        if by_name or options.layout == "long" or (lone_value and _takes_turns(first, timed, times)):
            keys.append(candidates.pop(0))
    # Add columns for as long as they tell apart rows that share a time.
    while candidates and (shared := _shared(times, keys, timed)) > 0.2:
        left = [_shared(times, [*keys, column], timed) for column in candidates[:8]]
        best = next(i for i, share in enumerate(left) if share <= min(left) + 0.01)
        if left[best] > shared - 0.1:
            break
        keys.append(candidates.pop(best))
    if keys and all(key.written not in words.TAG for key in keys) and _shared(times, keys, timed) > 0.2:
        keys = keys if options.layout == "long" else []
    if options.layout == "long" and not keys:
        raise OptionNeeded("No column seems to name the tags.", "tag_column", [c.name for c in columns])
    return sorted(
        keys, key=lambda key: (key.written in words.TAG and key.written not in _WEAK, columns.index(key))
    )


def _can_name(column: Column, numeric: int, timed: Ints) -> bool:
    name = column.written
    if any(name in names for names in (words.VALUE, words.QUALITY, words.DESCRIPTION)) or not column.kind:
        return False
    if name in words.UNIT and any(map(words.is_unit, column.sample)):
        return False
    if column.kind != "word" and name not in words.TAG:
        whole = all(cell.isdigit() for cell in column.sample if cell)
        if column.kind != "number" or not whole or not (name in _MACHINE or numeric == 2):
            return False
    which, texts = column.categories
    counts = np.bincount(which[timed], minlength=len(texts))
    blanks = sum(count for count, text in zip(counts, texts, strict=True) if not text)
    most = len(timed) if name in words.TAG and column.kind == "word" and name not in _WEAK else len(timed) / 2
    return bool(blanks <= len(timed) / 10 and np.count_nonzero(counts) <= most)


def _takes_turns(column: Column, timed: Ints, times: Ints) -> bool:
    """Whether names alternate, or time starts again with each name. A batch or a mode does neither."""
    changes = np.diff(column.categories[0][timed]) != 0
    if column.kind != "word" or not changes.any():
        return False
    steps = np.diff(times[timed])
    return changes.mean() > 0.5 or np.mean(steps[changes] * np.median(steps) < 0) > 0.5


def _shared(times: Ints, keys: list[Column], timed: Ints) -> float:
    """The share of rows whose time and keys an earlier row has too."""
    rows = timed[:: 1 + len(timed) // 200_000]
    if len(rows) < len(timed):  # all rows of some of the times
        rows = np.flatnonzero(pd.Index(times, copy=False).isin(times[rows[:: 1 + len(rows) // 200]]))
    table = pd.DataFrame(dict(enumerate([times[rows], *(key.categories[0][rows] for key in keys)])))
    return float(table.duplicated().mean())


def rows_by_name(keys: list[Column], rows: Ints) -> dict[str, Ints]:
    """The positions among `rows` of each tag, in order of first appearance."""
    which = keys[0].categories[0][rows]
    for key in keys[1:]:
        codes, texts = key.categories
        which = narrow(pd.factorize(which.astype(np.int64) * len(texts) + codes[rows])[0])
    counts = np.bincount(which)
    limits.check(int(np.count_nonzero(counts)), limits.MAX_COLUMNS, "names")
    groups = np.split(rows[np.argsort(which, kind="stable")], np.cumsum(counts[counts > 0])[:-1])
    found: dict[str, Ints] = {}
    for group in sorted(groups, key=lambda group: group[0]):
        name = ".".join(filter(None, (_name(key, group[0]) for key in keys)))
        found[name] = np.union1d(found[name], group) if name in found else group
    return found


def _name(key: Column, at: int) -> str:
    name = words.tidy(key.cell(at))
    return name.removesuffix(".0") if key.kind == "number" else name


def counts_rows(column: Column, at: Ints | slice) -> bool:
    """Whether a column numbers the rows, by its name and its values."""
    if column.kind != "number" or column.written not in words.ROW_NUMBER:
        return False
    numbers = column.cells.numbers[at]
    steps = np.diff(numbers)
    if not len(steps) or (numbers % 1 > 0).any():
        return False
    return np.mean(np.abs(steps) == 1) >= 0.9 or (
        len(steps) >= 10 and len(column.written) > 1 and abs(np.sign(steps).sum()) == len(steps)
    )
