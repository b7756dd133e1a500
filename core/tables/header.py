"""Where the data begin, and which rows above them hold names, units and descriptions."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from plantwatch.core.errors import InputError
from plantwatch.core.tables import limits, words
from plantwatch.core.tables.dates import parse_stamp
from plantwatch.core.tables.numbers import readings, split_unit
from plantwatch.core.tables.options import OptionNeeded
from plantwatch.core.tables.sheets import Rows
from plantwatch.core.tables.table import counted
from plantwatch.core.tables.units import SECONDS, is_unit, unit_in

IS_RAW = "Is raw"
_FAST_LOAD = ("Tag", "Operation", "Date", "Time", IS_RAW, "Value", "Quality")
"""The columns of a Wonderware fast-load file, which opens with its encoding and has no names."""


@dataclass
class Header:
    row: int
    """From 1; 0 without names."""
    start: int
    """The position of the first row of data."""
    names: list[str]
    """As written: they may be blank or repeated."""
    units: list[str]
    descriptions: list[str]
    sample: list[list[str]]
    """For each column, its cells in some of the first rows."""
    unused: list[int] = field(default_factory=list)
    """Rows below the names that are neither units, descriptions nor data."""
    titles: set[str] = field(default_factory=set)
    """The words that begin the rows above the data. Such rows may return further down."""


@lru_cache(maxsize=2**14)
def kind(cell: str) -> str:
    """ "" for a blank, or "number", "stamp", "clock", "state" (a word in place of a value) or "word"."""
    if not cell:
        return ""
    if cell.replace(".", "", 1).isdecimal() or readings(split_unit(cell)[0]):
        return "number"
    if stamp := parse_stamp(cell):
        return "stamp" if stamp.date else "clock"
    known = not words.plain(cell) or words.plain(cell) in words.STATES or cell in words.BAD
    return "state" if known else "word"


def usual_kind(cells: list[str]) -> str:
    """What a column holds. A good share of numbers makes it numeric, whatever the rest are."""
    kinds = Counter(kind(cell) for cell in cells if cell)
    if kinds["number"] > kinds.total() / 3:
        return "number"
    return kinds.most_common(1)[0][0] if kinds.total() else ""


def find_header(head: Rows, header_row: int | None) -> Header:
    filled = [i for i, row in enumerate(head) if any(row)]
    if not filled:
        raise InputError("The file is empty.")
    limits.check(max(map(len, head)), limits.MAX_COLUMNS, "columns")
    if header_row and header_row - 1 not in filled:
        raise OptionNeeded(f"Row {header_row} is empty, or too far down to be the header.", "header_row")
    below = [i for i in filled if i >= (header_row or 0)]
    table = _first_table([head[i] for i in below])
    body = _spread(table[len(table) // 2 :], 30)
    width = max(Counter(map(len, body)).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    kinds = [usual_kind(column) for column in _columns(body, width)]
    start = _first_data(head, below, kinds)
    above = [i for i in filled if i < start]
    at = _names_row(head, above, kinds) if header_row is None else header_row - 1
    fast_load = header_row is None and is_fast_load(head) and width == len(_FAST_LOAD)
    at = -1 if fast_load else at
    width = max(width, len(head[at]) if at >= 0 else 0)
    names = list(_FAST_LOAD) if fast_load else [""] * width
    header = Header(at + 1, start, names, [""] * width, [""] * width, [])
    if kinds[0] != "word":
        header.titles = {head[i][0] for i in above if kind(head[i][0]) == "word"}
    data = [head[i] for i in filled if i >= start and head[i][0] not in header.titles]
    header.sample = _columns(_spread(data, 2 + 8_000 // width), width)
    if at >= 0:
        _describe(header, {i: _padded(head[i], width) for i in above if abs(i - at) <= 20}, kinds)
        written = len(head[at])
        if fuller := [head[i] for i in above if abs(i - at) < 5 and written < len(head[i]) == len(kinds)]:
            header.names[written:] = map(words.tidy, fuller[0][written:])  # the row of names was cut short
        else:
            _check_width(header, written, kinds, header_row is not None)
    return header


def is_fast_load(head: Rows) -> bool:
    return bool(head) and head[0][:1] in (["ASCII"], ["UNICODE"])


def is_names(row: list[str]) -> bool:
    kinds = Counter(kind(cell.strip()) for cell in row[:50])
    return kinds["word"] > 1 and not (kinds["number"] or kinds["stamp"] or kinds["clock"])


def _first_table(rows: Rows) -> Rows:
    """Of the stretches between rows of names, the one with most data, or an earlier one headed alike."""
    starts = [0, *(i for i, row in enumerate(rows) if i and is_names(row))]
    tables = [rows[start:end] for start, end in zip(starts, [*starts[1:], len(rows)], strict=True)]

    def data(table: Rows) -> list[int]:
        kinds = ([kind(cell) for cell in row[:20]] for row in table)
        return [i for i, own in enumerate(kinds) if "number" in own and (own[0] != "word" or "stamp" in own)]

    def heading(table: Rows) -> str:
        return "time" if table[0][0] in words.TIME else table[0][0]

    if len(tables) == 1 or len(data(largest := max(tables, key=lambda table: len(data(table))))) < 2:
        return rows
    first = next(table for table in tables if heading(table) == heading(largest) and len(data(table)) > 1)
    return first[is_names(first[0]) : data(first)[-1] + 1]


def stated_period_s(rows: Rows) -> float | None:
    """From a detail of the export such as "Sample interval, 100, ms"."""
    for row in rows:
        key, *cells = [
            part.strip() for cell in row[:4] for part in re.split("[:=]", cell) if part.strip()
        ] or [""]
        if cells and key in words.PERIOD and (found := readings(split_unit(cells[0])[0])):
            units = (split_unit(cells[0])[1], unit_in(key), *cells[1:2])
            seconds = min(found.values()) * next((SECONDS[unit] for unit in units if unit in SECONDS), 1)
            return seconds if 1e-6 <= seconds <= 1e9 else None
    return None


def _spread(rows: Rows, count: int) -> Rows:
    """About `count` rows, in short runs, so that no tag of a long file is stepped over."""
    every = max(len(rows) // max(count, 12), 1)
    return [row for i, row in enumerate(rows) if i // 6 % every == 0]


def _padded(row: list[str], width: int) -> list[str]:
    return row[:width] + [""] * (width - len(row))


def _columns(rows: Rows, width: int) -> Rows:
    return [[row[i] if i < len(row) else "" for row in rows] for i in range(width)]


def _first_data(head: Rows, rows: list[int], kinds: list[str]) -> int:
    timed = [i for i, usual in enumerate(kinds) if usual in ("stamp", "clock")]
    numeric = [i for i, usual in enumerate(kinds) if usual == "number"]
    if not timed and not numeric:
        if len(rows) > 1 and "state" in kinds:
            return rows[1]
        if len(rows) > 2:
            raise OptionNeeded("No column holds numbers or times. Are the cells split rightly?", "delimiter")
        raise InputError("The file has no rows of data.")

    def shape(at: int) -> str:
        cells = _padded(head[at], len(kinds))
        counting = [str(i) for i in range(len(cells))]
        if at == 0 and len(cells) > 2 and cells in (counting, ["", *counting[:-1]]):
            return "names"  # the numbers that pandas gives to unnamed columns
        found = Counter(kind(cells[i]) for i in numeric)
        if any(kind(cells[i]) in ("stamp", "clock") for i in timed):
            titled = kinds[0] in ("stamp", "number") and kind(cells[0]) == "word"
            return "data" if not titled and len(head[at]) > min(len(kinds) - 1, 1) else "other"
        leading = cells[: 1 if kind(cells[0]) == "word" else 2]
        has_damaged_stamp = any(re.search(r"\d\D\d+\D\d", leading[i]) for i in timed if i < len(leading))
        if has_damaged_stamp and found["number"]:
            return "data"  # the stamp is reported later
        keyed = kind(cells[0]) == "word" and (cells[0] in words.SUMMARY or not re.search(r"\d.?\d", cells[0]))
        titled = any(cell in words.TIME for cell in cells[:2]) or (kinds[0] in ("number", "") and keyed)
        is_mostly_numbers = found["number"] > found["word"] and 2 * len(head[at]) > len(kinds)
        if is_mostly_numbers and not (timed or titled):
            return "data"
        return "names" if 2 * sum(kind(cell) == "word" for cell in cells) > _filled(kinds) else "other"

    for n, at in enumerate(rows):
        if shape(at) == "data":
            # Details of the export can look like data, but then the names are still to come.
            named = any(shape(i) == "names" and _filled(head[i]) >= len(kinds) - 1 for i in rows[:n])
            if named or not any(shape(i) == "names" for i in rows[n + 1 : n + 4][: (len(rows) - n) // 2]):
                return at
    raise OptionNeeded("No rows of data were found below a header.", "header_row")


def _unit_share(row: list[str], kinds: list[str]) -> float:
    """Of a row's cells above numbers, the share that are units."""
    cells = [
        cell
        for cell, usual in zip(row, kinds, strict=False)
        if usual == "number" and words.plain(cell) + cell.strip("-")
    ]
    return sum(is_unit(cell) or (cell[0] in "[(" and cell[-1] in "])") for cell in cells) / max(len(cells), 1)


def _is_units(row: list[str], kinds: list[str]) -> bool:
    return (row[0] in words.UNIT and kinds[0] != "word") or _unit_share(row, kinds) >= 0.5


class _Merit(NamedTuple):
    """What speaks for a row as the row of names. Each field outweighs all that follow it."""

    could_be_names: bool
    has_no_other_job: bool
    is_titled_as_names: bool
    is_no_units: bool
    is_mostly_words: bool
    thirds_named: int
    names_the_time: bool
    is_no_comment: bool
    follows_no_names: bool
    is_no_description: bool
    follows_no_units: bool
    position: int


def _names_row(head: Rows, above: list[int], kinds: list[str]) -> int:
    """The position of the row that names the columns best, or -1."""
    values = [i for i, usual in enumerate(kinds) if usual not in ("", "stamp", "clock")] or [0]

    def merit(at: int) -> _Merit:
        row = _padded(head[at], len(kinds))
        cells = [row[i] for i in values if _may_name(row[i])]
        named = len(set(cells)) / len(values)
        keys = [cell for cell, usual in zip(row[:3], kinds, strict=False) if usual in ("stamp", "clock")]
        other = any(key in names for key in keys for names in (words.DESCRIPTION, words.SUMMARY, words.UNIT))
        timely = any(cell in words.TIME for cell in row)
        units = _is_units(row, kinds)
        prose = sum(cell.count(" ") for cell in cells) >= len(cells)
        is_half_full = 2 * len(cells) >= len(values) or 2 * _filled(row) >= max(len(values), 4)
        before = head[at - 1] if at - 1 in above else []
        return _Merit(
            could_be_names=is_half_full and any(map(_may_name, row)),
            has_no_other_job=not other and not (units and at > above[0] and not timely),
            is_titled_as_names=named > 0.4 and any(key in words.NAME_ROW for key in keys),
            is_no_units=not units or (timely and not before),
            is_mostly_words=2 * sum(kind(cell) in ("number", "stamp") for cell in cells) <= len(cells),
            thirds_named=round(named * 3),
            names_the_time=timely,
            is_no_comment=not row[0].startswith("#"),
            follows_no_names=not (before and before[0] in words.TIME and _filled(before) == _filled(row)),
            is_no_description=not (before and prose and _filled(before) >= _filled(row)),
            follows_no_units=not (before and at - 2 in above and _is_units(before, kinds)),
            position=at,
        )

    best = max(above[-60:], key=merit, default=-1)
    return best if best >= 0 and merit(best).could_be_names else -1


def _may_name(cell: str) -> bool:
    return bool(words.plain(cell)) and "=" not in cell


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _describe(header: Header, above: dict[int, list[str]], kinds: list[str]) -> None:
    """Take names, units and descriptions from the rows above the data."""
    at = header.row - 1
    names = header.names = [words.tidy(name) for name in above.pop(at)]
    names[0] = names[0].lstrip("#; ")

    def is_suffix_row(row: list[str]) -> bool:
        return any(cell in words.VALUE for cell in row) and not any(
            words.split_suffix(cell)[0] for cell in row
        )

    def full(row: list[str]) -> bool:
        return _filled(row) >= max(len(names) - 1, 2)

    repeated = len(set(names) - {""}) < _filled(names)
    if lower := next((i for i in above if i > at and is_suffix_row(above[i])), None):
        header.names = _under(names, above.pop(lower))
    elif repeated and at - 1 in above and _filled(above[at - 1]) > 1:
        header.names = _under(above.pop(at - 1), names)

    def units_merit(i: int) -> tuple[bool, float, int]:
        """A row that is titled so, or has most known units, or else short words right below the names."""
        row, share = above[i], _unit_share(above[i], kinds)
        titled = row[0] in words.UNIT and kinds[0] != "word"
        is_plainly_units = (titled and (share or full(row))) or (share >= 0.5 and full(row) and not row[0])
        if i < at and not is_plainly_units:
            return False, 0, 0
        short = all(len(cell) <= 10 and kind(cell) != "number" for cell in row)
        may_be_units = i == at + 1 and short and (not row[0] or row[0] in words.TIME)
        guess = 0.01 if may_be_units else 0
        return titled, share if share >= 0.5 or (share and i == at + 1) else guess, -i

    best = max((i for i in above if above[i][0] not in words.DESCRIPTION), key=units_merit, default=None)
    if best is not None and any(units_merit(best)[:2]):
        header.units = [re.sub(r"^\[(.*)\]$|^\((.*)\)$|^-+$", r"\1\2", unit) for unit in above.pop(best)]
    for i, row in above.items():
        is_untitled_text = not row[0] and all(kind(cell) != "number" for cell in row)
        if row[0] in words.DESCRIPTION and (i > at or full(row)):
            header.descriptions = ["", *row[1:]]
        elif i > at and is_untitled_text and not any(header.descriptions):
            header.descriptions = row
        elif i > at:
            header.unused.append(i + 1)


def _under(groups: list[str], names: list[str]) -> list[str]:
    """Names joined to the tag or group that stands above them, or above their left neighbour."""
    joined, group = [], ""
    for i, (top, name) in enumerate(zip(groups, names, strict=True)):
        ahead = groups[i + 1] if i + 1 < len(groups) and name in words.TIME else ""
        group = top or ahead or group
        stands_alone = not top and (i == 0 or not name)
        if stands_alone or group in words.TIME:
            joined.append(name)
        else:
            joined.append(group if group and name in words.VALUE else f"{group} {name}".strip())
    return joined


def _check_width(header: Header, written: int, kinds: list[str], trusted: bool) -> None:
    """Rows with more cells than there are names would put values under the wrong tags."""
    extra = [i for i in range(written, len(kinds)) if kinds[i]]
    if not extra or written < len(kinds) / 2 or "stamp" in kinds[2:]:
        return
    first = header.names[0]
    # A title of the row, such as "Tag", stands above the times as well as their own name would.
    timely = first in words.TIME or first in words.NAME_ROW or bool(re.search(r"(?i)\b(time|date)\b", first))
    numbered = header.sample[0][:4] in (list("0123"), list("1234"))
    date_and_time_share_a_name = kinds[:2] == ["stamp", "clock"]
    first_has_no_name = numbered or (kinds[0] == "stamp" and not timely)
    if extra == [written] and (date_and_time_share_a_name or first_has_no_name):
        for row in (header.names, header.units, header.descriptions):
            row.insert(int(timely and not numbered), row.pop())
    elif first in words.NAME_ROW and kinds[:2] == ["stamp", "number"] and extra == [written]:
        return  # a recorder names its channels, and not the column of messages after them
    elif "number" in kinds[written:] and header.names[written - 1] not in words.VALUE and not trusted:
        raise OptionNeeded(
            f"Row {header.start + 1} has {len(kinds)} cells, but row {header.row} has "
            f"{counted(written, 'name')}. Is the delimiter also the decimal mark?",
            "header_row" if written > 1 else "delimiter",
        )
