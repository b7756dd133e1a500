"""Where the data begin, and which rows above them hold names, units and descriptions."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from plantwatch.core.errors import InputError
from plantwatch.core.tables import limits, words
from plantwatch.core.tables.dates import parse_stamp
from plantwatch.core.tables.numbers import readings, unit_after
from plantwatch.core.tables.options import OptionNeeded
from plantwatch.core.tables.sheets import Rows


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


@lru_cache(maxsize=2**14)
def kind(cell: str) -> str:
    """ "" for a blank, or "number", "stamp", "clock", "state" (a word in place of a value) or "word"."""
    if not cell:
        return ""
    if cell.replace(".", "", 1).isdecimal() or readings(cell.removesuffix(unit_after(cell))):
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
    body = _spread([head[i] for i in below[len(below) // 2 :]], 30)
    width = max(Counter(map(len, body)).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    kinds = [usual_kind(column) for column in _columns(body, width)]
    start = _first_data(head, below, kinds)
    above = [i for i in filled if i < start]
    at = _names_row(head, above, kinds) if header_row is None else header_row - 1
    width = max(width, len(head[at]) if at >= 0 else 0)
    header = Header(at + 1, start, [""] * width, [""] * width, [""] * width, [])
    header.sample = _columns(_spread([head[i] for i in filled if i >= start], 2 + 8_000 // width), width)
    if at >= 0:
        _describe(header, {i: _padded(head[i], width) for i in above if abs(i - at) <= 20}, kinds)
        _check_width(header, head, kinds)
    return header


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
        raise InputError("The file has no rows of data: no column holds numbers or times.")

    def shape(at: int) -> str:
        cells = _padded(head[at], len(kinds))
        found = Counter(kind(cells[i]) for i in numeric)
        if any(kind(cells[i]) in ("stamp", "clock") for i in timed):
            titled = kinds[0] in ("stamp", "number") and kind(cells[0]) == "word"
            return "data" if not titled and len(head[at]) > min(len(kinds) - 1, 1) else "other"
        if timed and found["number"] and any(re.match(r"\d+\D\d+\D\d", cells[i]) for i in timed):
            return "data"  # with a damaged stamp, which is reported later
        titled = any(cell in words.TIME for cell in cells[:2]) or (
            kinds[0] == "number" and kind(cells[0]) == "word"
        )
        if not timed and not titled and found["number"] > found["word"] and 2 * len(head[at]) > len(kinds):
            return "data"
        return "names" if 2 * sum(kind(cell) == "word" for cell in cells) > sum(map(bool, kinds)) else "other"

    for n, at in enumerate(rows):
        if shape(at) == "data":
            # Details of the export can look like data, but then the names are still to come.
            named = any(shape(i) == "names" and sum(map(bool, head[i])) >= len(kinds) - 1 for i in rows[:n])
            if named or not any(shape(i) == "names" for i in rows[n + 1 : n + 4][: (len(rows) - n) // 2]):
                return at
    raise OptionNeeded("No rows of data were found below a header.", "header_row")


def _is_units(row: list[str], kinds: list[str]) -> bool:
    cells = [
        cell
        for cell, usual in zip(row, kinds, strict=False)
        if usual == "number" and words.plain(cell) + cell.strip("-")
    ]
    bracketed = [cell for cell in cells if cell[0] in "[(" and cell[-1] in "])"]
    keyed = row[0] in words.UNIT and kinds[0] != "word"
    return keyed or (bool(cells) and 2 * max(sum(map(words.is_unit, cells)), len(bracketed)) >= len(cells))


def _names_row(head: Rows, above: list[int], kinds: list[str]) -> int:
    """The position of the row that names the columns best, or -1."""
    values = [i for i, usual in enumerate(kinds) if usual not in ("", "stamp", "clock")] or [0]

    def merit(at: int) -> tuple[float, ...]:
        row = _padded(head[at], len(kinds))
        cells = [row[i] for i in values if words.plain(row[i]) and "=" not in row[i]]
        named = len(set(cells)) / len(values)
        keys = [cell for cell, usual in zip(row[:3], kinds, strict=False) if usual in ("stamp", "clock")]
        other = any(key in words.DESCRIPTION or key in words.SUMMARY or key in words.UNIT for key in keys)
        return (
            len(cells) >= len(values) / 2 or sum(map(bool, row)) >= max(len(values) / 2, 2),
            not other and not (at > above[0] and _is_units(row, kinds) and row[0] not in words.TIME),
            named > 0.4 and any(key in words.NAME_ROW for key in keys),
            not _is_units(row, kinds),
            sum(kind(cell) in ("number", "stamp") for cell in cells) <= len(cells) / 2,
            round(named * 3),
            any(cell in words.TIME for cell in row),
            not row[0].startswith("#"),
            at - 1 not in above
            or sum(cell.count(" ") for cell in cells) <= len(cells)
            or not _full(head[at - 1], row),
            at,
        )

    best = max(above[-60:], key=merit, default=-1)
    return best if best >= 0 and merit(best)[0] else -1


def _full(row: list[str], like: list[str]) -> bool:
    return sum(map(bool, row)) >= sum(map(bool, like))


def _describe(header: Header, above: dict[int, list[str]], kinds: list[str]) -> None:
    """Take names, units and descriptions from the rows above the data."""
    at = header.row - 1
    names = header.names = [" ".join(name.split()) for name in above.pop(at)]
    names[0] = names[0].lstrip("#; ")

    def roles(row: list[str]) -> bool:
        return any(cell in words.VALUE for cell in row) and not any(words.split_role(cell)[0] for cell in row)

    def full(row: list[str]) -> bool:
        return sum(map(bool, row)) >= max(len(names) - 1, 2)

    repeated = len(set(names) - {""}) < sum(map(bool, names))
    if lower := next((i for i in above if i > at and roles(above[i])), None):
        header.names = _under(names, above.pop(lower))
    elif repeated and at - 1 in above and sum(map(bool, above[at - 1])) > 1:
        header.names = _under(above.pop(at - 1), names)
    for i, row in above.items():
        if row[0] in words.DESCRIPTION and (i > at or full(row)):
            header.descriptions = ["", *row[1:]]
        elif _is_units(row, kinds) and not any(header.units) and (i > at or full(row)):
            header.units = [re.sub(r"^\[(.*)\]$|^\((.*)\)$|^-+$", r"\1\2", unit) for unit in row]
    after = above.get(at + 1)
    if after and not any(header.units) and not after[0] and all(len(cell) <= 10 for cell in after):
        header.units = ["" if kind(cell) != "word" else cell for cell in after]


def _under(groups: list[str], names: list[str]) -> list[str]:
    """Names joined to the tag or group that stands above them, or above their left neighbour."""
    joined, group = [], ""
    for i, (top, name) in enumerate(zip(groups, names, strict=True)):
        ahead = groups[i + 1] if i + 1 < len(groups) and name in words.TIME else ""
        group = top or ahead or group
        joined.append(name if group in words.TIME or (not i and not top) else f"{group} {name}".strip())
    return joined


def _check_width(header: Header, head: Rows, kinds: list[str]) -> None:
    """Rows with more cells than there are names would put values under the wrong tags."""
    written = len(head[header.row - 1])
    extra = [i for i in range(written, len(kinds)) if kinds[i]]
    if not extra or written < len(kinds) / 2 or "stamp" in kinds[2:]:
        return
    if extra == [written] and (
        kinds[:2] == ["stamp", "clock"] or (kinds[0] == "stamp" and header.names[0] not in words.TIME)
    ):
        # One name for date and time, or none for the time.
        at = int(header.names[0] in words.TIME)
        for row in (header.names, header.units, header.descriptions):
            row.insert(at, row.pop())
    elif "number" in kinds[written:] and header.names[-len(extra) - 1] not in words.VALUE:
        raise OptionNeeded(
            f"Row {header.start + 1} has {len(kinds)} cells, but row {header.row} has {written} names. "
            "Is the delimiter also the decimal mark?",
            "header_row",
        )
