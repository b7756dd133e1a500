"""A table of plants, as people keep one in a spreadsheet: a row a plant, and a column a tag of its type."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from plantwatch.core.errors import InputError
from plantwatch.core.samples import MOST_TAGS
from plantwatch.core.tables.files import File, opened
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.sheets import Request, Sheet
from plantwatch.core.tables.table import listed, quoted

MOST_PLANTS = 5000
OWN_COLUMNS = ("plant", "type", "area", "file", "source")
REMARKS = re.compile("(remark|note|comment|description)s?", re.IGNORECASE)
"""The titles of columns that are for people."""


class NotARoster(InputError):
    """No row of the file names the columns of one."""


@dataclass(frozen=True)
class ListedPlant:
    row: int
    """In the file, from 1."""
    plant: str
    type: str
    area: str
    file: str
    source: str
    tags: dict[str, str]
    """By the type's name for each: what this plant calls it."""
    problem: str = ""
    """Why the row cannot be followed. It stops no other."""


def read_roster(file: File) -> list[ListedPlant]:
    # An OPC UA address has a semicolon in it, so the header decides on the delimiter, not the rows.
    for delimiter in (None, ",", ";", "\t"):
        with opened(file, ReadOptions(delimiter=delimiter)) as sheets:
            for sheet in sheets:
                if headers := [at for at, row in enumerate(sheet.head) if _is_header(row)]:
                    return _plants(sheet, headers[0])
    raise NotARoster(
        'No row names the columns. The table needs "plant", and "type", "area", "file" or "source".'
    )


def _plants(sheet: Sheet, header: int) -> list[ListedPlant]:
    titles = _titles(sheet.head[header])
    plants = [_listed(number, titles, cells) for number, cells in _body(sheet, header)]
    if not plants:
        raise InputError("The table lists no plant below the names of its columns.")
    twice = {_key(name) for name in _repeated([each.plant for each in plants if each.plant])}
    return [
        replace(each, problem=f"The table lists {quoted(each.plant)} more than once.")
        if _key(each.plant) in twice
        else each
        for each in plants
    ]


def _is_header(row: list[str]) -> bool:
    own = {cell.casefold() for cell in row} & set(OWN_COLUMNS)
    return "plant" in own and len(own) > 1


def _titles(row: list[str]) -> list[str]:
    titles = [cell.casefold() if cell.casefold() in OWN_COLUMNS else " ".join(cell.split()) for cell in row]
    if twice := _repeated([title for title in titles if title]):
        raise InputError(f"The table has two columns named {listed(twice)}.")
    if len(titles) > MOST_TAGS + len(OWN_COLUMNS):
        raise InputError(f"The table has {len(titles):,} columns, and a plant at most {MOST_TAGS:,} tags.")
    return titles


def _body(sheet: Sheet, header: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their numbers."""
    number, plants, titles = header + 1, 0, sheet.head[header]
    for chunk in sheet.chunks(Request(header + 1, len(titles), rows=MOST_PLANTS)):
        for at, row in enumerate(zip(*(column.to_pylist() for column in chunk.columns), strict=True)):
            number, cells = number + 1, [(cell or "").strip() for cell in chunk.overlong.get(at, row)]
            if any(cells) and cells != titles:
                if (plants := plants + 1) > MOST_PLANTS:
                    raise InputError(f"A table lists at most {MOST_PLANTS:,} plants.")
                yield number, cells


def _listed(number: int, titles: list[str], cells: list[str]) -> ListedPlant:
    given = {
        title: cell
        for title, cell in zip(titles, cells, strict=False)
        if cell and not REMARKS.fullmatch(title)
    }
    own = {title: given.pop(title, "") for title in OWN_COLUMNS}
    problem = ""
    if len(cells) > len(titles):
        problem = "It has more cells than the table has columns."
    elif "" in given:
        problem = f"It has {quoted(given[''])} in a column without a name."
    elif not own["plant"]:
        problem = "It names no plant."
    elif twice := [cell for cell, count in Counter(given.values()).items() if count > 1]:
        problem = f"It gives {listed(twice)} for two tags."
    return ListedPlant(number, **own, tags=given, problem=problem)


def _key(name: str) -> str:
    return " ".join(name.split()).casefold()


def _repeated(names: list[str]) -> list[str]:
    keys = [_key(name) for name in names]
    counts = Counter(keys)
    return list({key: name for key, name in zip(keys, names, strict=True) if counts[key] > 1}.values())
