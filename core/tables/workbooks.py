"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from plantwatch.core.errors import InputError
from plantwatch.core.tables import limits
from plantwatch.core.tables.numbers import decimal_mark
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.sheets import HEAD_ROWS, Chunk, Request, Sheet
from plantwatch.core.tables.table import Understood, quoted

_FILLED_CELL = re.compile(rb"""r=["']([A-Za-z]+)(\d+)["'][^<>/]{0,150}>""")


def check_workbook(archive: zipfile.ZipFile) -> None:
    """Refuse an archive that unpacks to too much, or whose far-flung cells would make a huge sheet."""
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError(
            "This archive is neither an xlsx workbook nor one text file. Unpack it, or save it as xlsx."
        )
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check(unpacked, limits.MAX_WORKBOOK_BYTES, "bytes in the unpacked workbook")
    cells = 0
    for member in archive.infolist():
        rows = columns = 0
        with archive.open(member) as part:
            tail = b""
            while block := part.read(2**22):
                if found := _FILLED_CELL.findall(tail + block):
                    letters, numbers = zip(*found, strict=True)
                    rows = max(rows, *(int(number[:12]) for number in set(numbers)))
                    columns = max(columns, *map(_column_number, set(letters)))
                    limits.check(cells + rows * columns, limits.MAX_WORKBOOK_CELLS, "cells in the workbook")
                tail = block[-200:]
        cells += rows * columns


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
    return sorted(found, key=lambda sheet: -sheet.rows * len(sheet.head[0]))


def _sheet(understood: Understood, sheet: CalamineSheet, options: ReadOptions) -> Sheet:
    first = list(islice(sheet.iter_rows(), HEAD_ROWS))
    # Numbers are written with the mark that the sheet's text cells use, so that both read alike.
    typed = [cell for row in first[:100] for cell in row if isinstance(cell, str)]
    mark = understood.decimal = options.decimal or decimal_mark(typed) or "."

    def text(cell: Any) -> str:
        return repr(cell).removesuffix(".0").replace(".", mark) if isinstance(cell, float) else str(cell)

    def column(cells: tuple[Any, ...], numeric: bool) -> pa.ChunkedArray:
        if numeric and set(map(type, cells)) == {float}:
            return pa.chunked_array([cells], pa.float64())
        return pa.chunked_array([list(map(text, cells))], pa.string())

    def chunks(request: Request) -> Iterator[Chunk]:
        rows, numeric = islice(sheet.iter_rows(), request.start, None), set(request.numeric)
        while batch := list(islice(rows, 1 + 200_000 // request.width)):
            yield Chunk([column(cells, i in numeric) for i, cells in enumerate(zip(*batch, strict=True))])

    head = [[text(cell).strip() for cell in row] for row in first]
    return Sheet(understood, head, chunks, sheet.total_height + 1)
