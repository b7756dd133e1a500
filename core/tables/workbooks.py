"""Excel workbooks."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from plantwatch.core.errors import InputError
from plantwatch.core.tables import limits
from plantwatch.core.tables.numbers import decimal_mark
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.sheets import Request, Sheet, SheetChunk, head_of
from plantwatch.core.tables.table import Understood, quoted

_FILLED_CELL = re.compile(rb"""r=["']([A-Za-z]+)(\d+)["'][^<>/]{0,150}>""")
_SHARED_CELL = re.compile(rb"""\st\s*=\s*["']s["'](?:[^<>]{0,150}><(?:\w+:)?v>(\d{1,9})<)?""")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")


def check_workbook(archive: zipfile.ZipFile) -> None:
    """Refuse an archive that unpacks to too much, or whose far cells or shared texts would grow huge."""
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError(
            "This archive is neither an xlsx workbook nor one text file. Unpack it, or save it as xlsx."
        )
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check(unpacked, limits.MAX_WORKBOOK_BYTES, "bytes in the unpacked workbook")
    cells = 0
    for member in archive.infolist():
        rows = columns = 0
        for block in _blocks(archive, member):
            if found := _FILLED_CELL.findall(block):
                letters, numbers = zip(*found, strict=True)
                rows = max(rows, *(int(number[:12]) for number in set(numbers)))
                columns = max(columns, *map(_column_number, set(letters)))
                limits.check(cells + rows * columns, limits.MAX_WORKBOOK_CELLS, "cells in the workbook")
        cells += rows * columns
    if lengths := _long_shared_strings(archive):
        repeated = 0
        for member in archive.infolist():
            for block in _blocks(archive, member):
                # A reference that is not plainly a number may be to the longest.
                uses = Counter(_SHARED_CELL.findall(block))
                repeated += sum(
                    n * (lengths.get(int(at), 0) if at else max(lengths.values())) for at, n in uses.items()
                )
                limits.check(repeated, limits.MAX_LONG_TEXT, "characters of long texts")


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Its XML, never cut inside a tag."""
    with archive.open(member) as part:
        rest = b""
        while more := part.read(2**22):
            block = rest + more
            end = at if (at := block.rfind(b"<", -1000)) >= 0 else len(block)
            end = at if (at := block.rfind(b"<c ", -1000)) >= 0 else end
            rest = block[end:]
            yield block[:end]
        yield rest


def _long_shared_strings(archive: zipfile.ZipFile) -> dict[int, int]:
    """Their lengths, by their number. A workbook stores each once, and reading copies it to every cell."""
    lengths, number, length = {}, -1, 0
    for member in archive.infolist():
        for block in _blocks(archive, member) if "sharedstrings" in member.filename.lower() else ():
            for place, piece in enumerate(_SHARED_STRING.split(block)):
                number, length = (number + 1, len(piece)) if place else (number, length + len(piece))
                if length > limits.LONGEST_NAME and number >= 0:
                    lengths[number] = length
    return lengths


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))


def workbook_sheets(name: str, stream: IO[bytes], options: ReadOptions) -> list[Sheet]:
    """The chosen sheet, or all visible ones with the largest first."""
    stream.seek(0)
    book = CalamineWorkbook.from_filelike(stream)
    tables = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in tables]
    if options.sheet is not None and options.sheet not in names:
        raise OptionNeeded(f"There is no sheet {quoted(options.sheet)}.", "sheet", names)
    visible = [sheet.name for sheet in tables if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [
        book.get_sheet_by_name(title, load_merged_cells=False)
        for title in ([options.sheet] if options.sheet else visible)
    ]
    found = [
        _sheet(Understood(name, "workbook", sheet.name, names), sheet, options)
        for sheet in sheets
        if sheet.end
    ]
    if not found:
        raise InputError("The workbook is empty.")
    return sorted(found, key=lambda sheet: -sheet.rows * max(map(len, sheet.head), default=0))


def _sheet(understood: Understood, sheet: CalamineSheet, options: ReadOptions) -> Sheet:
    first = islice((row for row in sheet.iter_rows() if any(row)), 100)
    # Numbers are written with the mark that the sheet's text cells use, so that both read alike.
    typed = [cell for row in first for cell in row if isinstance(cell, str)]
    mark = understood.decimal = options.decimal or decimal_mark(typed) or "."

    def text(cell: Any) -> str:
        return repr(cell).removesuffix(".0").replace(".", mark) if isinstance(cell, float) else str(cell)

    def column(cells: tuple[Any, ...], numeric: bool) -> pa.ChunkedArray:
        if numeric and set(map(type, cells)) == {float}:
            return pa.chunked_array([cells], pa.float64())
        return pa.chunked_array([list(map(text, cells))], pa.string())

    def chunks(request: Request) -> Iterator[SheetChunk]:
        rows, numeric = islice(sheet.iter_rows(), request.start, None), set(request.numeric)
        while batch := list(islice(rows, 1 + 200_000 // request.width)):
            yield SheetChunk(
                [column(cells, i in numeric) for i, cells in enumerate(zip(*batch, strict=True))]
            )

    head = head_of(map(text, row) for row in sheet.iter_rows())
    return Sheet(understood, head, chunks, sheet.total_height + 1)
