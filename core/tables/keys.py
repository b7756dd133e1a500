"""Whether a table is long, and which columns then say whose value a row holds."""

import numpy as np
import pandas as pd

from plantwatch.core.tables import limits, words
from plantwatch.core.tables.columns import Column, filled_down, named, narrow
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.times import HOUR, NO_TIME, Ints
from plantwatch.core.tables.units import is_unit

_WEAK = words.Names("id key measurement")
_VAGUE = words.Names(
    "id key measurement name item path address field signal source unit line pump motor tank well room zone"
)
"""These may name a row's tag or machine, or else its product, operator or state."""
_CERTAIN_NUMBER = words.Names(r"\w*id (machine|device|asset|turbine|slave)(no|nr|number)?")
_SHORTEST_SHIFT = HOUR


def find_keys(columns: list[Column], times: Ints, options: ReadOptions) -> list[Column]:
    """The columns whose cells together name a row's tag; none for a wide table."""
    if any(column.written in words.VALUE for column in columns):
        for column in columns:
            if column.written in words.TAG and 2 * column.sample.count("") > len(column.sample):
                column.text = filled_down(column.strings)
    if options.layout not in (None, "long") and not options.tag_column:
        return []
    timed = np.arange(len(times), dtype=np.int32)[times != NO_TIME]
    numeric = [column for column in columns if column.kind in ("number", "state", "")]
    keys = [named(columns, options.tag_column, "tag_column")] if options.tag_column else []
    candidates = [c for c in columns if c not in keys and _can_name(c, len(numeric), timed, options)]
    candidates.sort(key=lambda c: (c.written not in words.TAG, c.written in _WEAK, c.kind != "word"))
    if candidates and not keys and (options.layout or _names_a_value(candidates[0], columns, options)):
        keys.append(candidates.pop(0))
    # Add columns for as long as they tell apart rows that share a time.
    while candidates and (shared := _shared(times, keys, timed)) > 0.2:
        left = [_shared(times, [*keys, column], timed) for column in candidates[:8]]
        best = next(i for i, share in enumerate(left) if share <= min(left) + 0.01)
        if left[best] > shared - 0.1:
            break
        keys.append(candidates.pop(best))
    asked = options.layout or options.tag_column
    is_a_guess = keys and not (asked or any(map(_is_called_so, keys)))
    if is_a_guess and _shared(times, keys, timed) > 0.2:
        keys = []
    for column in candidates[:8]:
        if _groups([*keys, column], timed).max(initial=0) > _groups(keys, timed).max(initial=0):
            measures = [c for c in numeric if c is not column and c not in keys and _may_measure(c)]
            if names_owners(column) or _takes_turns(column, keys, measures, timed, times):
                keys.append(column)
    if options.layout == "long" and not keys:
        raise OptionNeeded("No column seems to name the tags.", "tag_column", [c.name for c in columns])
    return sorted(
        keys, key=lambda key: (key.written in words.TAG and key.written not in _WEAK, columns.index(key))
    )


def lone_names(columns: list[Column], times: Ints) -> dict[Column, str]:
    """Columns that give all rows one name. Another file, or a later part of this one, may give another."""
    found, timed = {}, times != NO_TIME
    for column in columns:
        if _is_name_like(column) and (column.kind == "word" or _is_called_so(column)):
            which, texts = column.categories
            if len(used := np.flatnonzero(np.bincount(which[timed]))) == 1:
                found[column] = _name(column, texts[used[0]])
    return found


def names_owners(column: Column) -> bool:
    """Whether its name alone proves that a column says whose values a row holds."""
    name = column.written
    if column.kind == "number":
        return name in words.OWNER and name in _CERTAIN_NUMBER
    return column.kind == "word" and _is_called_so(column) and name not in _VAGUE


def _is_called_so(column: Column) -> bool:
    return column.written in words.TAG or column.written in words.OWNER


def _is_name_like(column: Column) -> bool:
    name = column.written
    if any(name in names for names in (words.VALUE, words.STATE, words.QUALITY, words.DESCRIPTION)):
        return False
    return bool(column.kind) and not (name in words.UNIT and any(map(is_unit, column.sample)))


def _may_measure(column: Column) -> bool:
    return column.written not in words.QUALITY and not counts_rows(column, slice(None))


def _can_name(column: Column, numeric: int, timed: Ints, options: ReadOptions) -> bool:
    name = column.written
    if not _is_name_like(column) or column.name in (*options.keep, options.value_column):
        return False
    if column.kind != "word" and name not in words.TAG:
        whole = all(cell.isdigit() for cell in column.sample if cell)
        fits = numeric == 2 or any(name in names for names in (words.OWNER, words.NUMBERED, _VAGUE))
        if column.kind != "number" or not whole or not fits:
            return False
    which, texts = column.categories
    counts = np.bincount(which[timed], minlength=len(texts))
    blanks = sum(count for count, text in zip(counts, texts, strict=True) if not text)
    is_surely_a_name = _is_called_so(column) and column.kind == "word" and name not in _WEAK
    most = len(timed) if is_surely_a_name else len(timed) / 2
    return bool((blanks <= len(timed) / 10 or names_owners(column)) and np.count_nonzero(counts) <= most)


def _names_a_value(column: Column, columns: list[Column], options: ReadOptions) -> bool:
    """Whether a column is called like the names of a table's only values, even if it holds just one."""
    has_value = bool(options.value_column) or any(other.written in words.VALUE for other in columns)
    if column.written not in words.TAG:
        lone = sum(other.kind in ("number", "state") for other in columns if other is not column) <= 1
        return names_owners(column) and (
            has_value or (lone and any(c.written in words.STATE for c in columns))
        )
    others = [c for c in columns if c is not column and c.kind in ("number", "state", "")]
    lone = sum(other.written not in words.QUALITY for other in others) == 1
    return has_value or (lone and column.written not in _WEAK)


def _takes_turns(
    column: Column, keys: list[Column], measures: list[Column], timed: Ints, times: Ints
) -> bool:
    """Whether, within each tag that `keys` give, a column's names behave like senders.

    Time starts again with each name, or they alternate, each by its own clock or at its own level.
    A batch, a mode or a shift does none of that.
    """
    called = _is_called_so(column) or column.written in _VAGUE
    if column.kind != "word" and not (called or column.written in words.NUMBERED):
        return False
    rows = timed[np.argsort(_groups(keys, timed), kind="stable")]
    own, steps = _groups([*keys, column], rows), np.diff(times[rows])
    changes = (np.diff(own) != 0) & (np.diff(_groups(keys, rows)) == 0)
    if np.mean(steps[changes] * np.sign(np.median(steps)) < 0) > 0.5:
        return True
    before = pd.Series(np.arange(len(rows))).groupby(own).shift(fill_value=-1).to_numpy()
    returns = np.flatnonzero(np.r_[False, changes] & (before >= 0))
    if len(returns) < 2:
        return False
    since = pd.Series(np.abs(times[rows] - times[rows[before]])).where(before >= 0)
    usual = since.groupby(own).transform("median")
    own_clocks = ((since - usual).abs() <= usual / 4)[returns].mean() > 0.8
    step = np.median(steps)
    shifts = abs(step) >= _SHORTEST_SHIFT and np.mean(np.abs(steps - step) <= abs(step) / 10) > 0.8
    often = changes.mean() > 0.3
    looks_like_names = called or (column.kind == "word" and not shifts)
    words_take_turns = column.kind == "word" and changes.mean() > 0.5
    if own_clocks and looks_like_names:
        return True
    if words_take_turns and (called or len(measures) == 1):
        return True

    def has_own_level(measure: Column) -> bool:
        values = measure.cells.numbers[rows]
        like, other = (np.abs(values[returns] - values[at]) for at in (before[returns], returns - 1))
        return bool(np.mean(3 * like < other) > 0.6)

    own_levels = 2 * sum(map(has_own_level, measures)) >= max(len(measures), 1)
    return bool(own_levels and (often or own_clocks))


def _shared(times: Ints, keys: list[Column], timed: Ints) -> float:
    """The share of rows whose time and keys an earlier row has too."""
    rows = timed[:: 1 + len(timed) // 200_000]
    if len(rows) < len(timed):  # all rows of some of the times
        rows = np.flatnonzero(pd.Index(times, copy=False).isin(times[rows[:: 1 + len(rows) // 200]]))
    return float(pd.DataFrame({"time": times[rows], "tag": _groups(keys, rows)}).duplicated().mean())


def _groups(keys: list[Column], rows: Ints) -> Ints:
    """For each row, a number for its cells under the keys. They count from 0, in order of appearance."""
    which: Ints = np.zeros(len(rows), np.int8)
    for key in keys:
        codes, texts = key.categories
        which = narrow(pd.factorize(which.astype(np.int64) * len(texts) + codes[rows])[0])
    return which


def rows_by_name(keys: list[Column], rows: Ints) -> dict[str, Ints]:
    """The positions among `rows` of each tag, in order of first appearance."""
    which = _groups(keys, rows)
    counts = np.bincount(which)
    limits.check(len(counts), limits.MAX_COLUMNS, "names")
    found: dict[str, Ints] = {}
    for group in np.split(rows[np.argsort(which, kind="stable")], np.cumsum(counts)[:-1]):
        cells = (_name(key, key.categories[1][key.categories[0][group[0]]]) for key in keys)
        name = ".".join(filter(None, cells))
        found[name] = np.union1d(found[name], group) if name in found else group
    return found


def _name(key: Column, cell: str) -> str:
    return words.tidy(cell).removesuffix(".0" if key.kind == "number" else "")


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
