"""A file's cells, whatever its format."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import pyarrow as pa

from plantwatch.core.tables.limits import MAX_ROWS
from plantwatch.core.tables.table import Understood

HEAD_ROWS = 1_000
"""That are not blank."""

Rows = list[list[str]]


@dataclass(frozen=True)
class Request:
    """Which cells are wanted."""

    start: int
    """The position of the first row of data."""
    width: int
    numeric: Sequence[int] = ()
    """Columns that may come as numbers instead of text."""
    decimal: str = "."
    rows: int = MAX_ROWS
    """A chunk should have no more than about so many."""


@dataclass(frozen=True)
class SheetChunk:
    columns: list[pa.ChunkedArray]
    overlong: Mapping[int, list[str]] = field(default_factory=dict)
    """Rows with more cells than the table has columns, by their position. In `columns` they are blank."""


@dataclass(frozen=True)
class Sheet:
    understood: Understood
    head: Rows
    """The first rows as stripped text, blank ones too."""
    chunks: Callable[[Request], Iterator[SheetChunk]]
    rows: int
    """About how many there are."""


def head_of(rows: Iterable[Iterable[str]]) -> Rows:
    head: Rows = []
    filled, blank = 0, list[str]()
    for row in rows:
        cells = [cell.strip() for cell in row]
        head.append(cells if any(cells) else blank)
        if (filled := filled + any(cells)) == HEAD_ROWS:
            break
    return head


def chunk_of(rows: Rows, width: int) -> SheetChunk:
    overlong = {i: row for i, row in enumerate(rows) if len(row) > width and "".join(row[width:]).strip()}
    cut = [row[:width] for row in rows]
    for i in overlong:
        cut[i] = []
    columns = zip_longest([""] * width, *cut, fillvalue="")
    return SheetChunk([pa.chunked_array([column[1:]], pa.string()) for column in columns], overlong)


def sheet_of(understood: Understood, rows: Rows) -> Sheet:
    def chunks(request: Request) -> Iterator[SheetChunk]:
        yield chunk_of(rows[request.start :], request.width)

    return Sheet(understood, head_of(rows), chunks, len(rows))
