"""A sheet's columns in memory, each as numbers or as text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress
from plantwatch.core.tables import limits, words
from plantwatch.core.tables.dates import parse_stamp
from plantwatch.core.tables.header import Header, find_header, is_names, kind, usual_kind
from plantwatch.core.tables.numbers import Cells, NumberReader, decimal_mark, readings, split_unit
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.sheets import Request, Sheet, SheetChunk, sheet_of
from plantwatch.core.tables.table import Finding, counted, quoted
from plantwatch.core.tables.text import CODE_PAGES
from plantwatch.core.tables.times import Ints, encoded
from plantwatch.core.tables.units import units_in

_MAX_TRANSPOSED_CELLS = 5_000_000


@dataclass(eq=False)
class Column:
    name: str
    """Unique in its sheet."""
    written: str
    kind: str
    """What its first rows hold: see `header.kind`."""
    sample: list[str]
    unit: str = ""
    description: str = ""
    text: pa.ChunkedArray | None = None
    """Kept for times, names and identifiers; dictionary-encoded where cells repeat."""

    @property
    def strings(self) -> pa.ChunkedArray:
        return pc.cast(self.text, pa.string())

    def cell(self, at: int) -> str:
        if self.text is not None:
            return self.text[at].as_py()
        number, codes = self.cells.numbers[at], self.cells.codes
        return self.cells.words[0 if codes is None else codes[at]] if np.isnan(number) else f"{number:.15g}"

    @cached_property
    def cells(self) -> Cells:
        """Set on reading, unless the column was kept as text."""
        reader = NumberReader(self.name, decimal_mark(self.sample) or ".")
        reader.add(self.strings, 0)
        return reader.finish()

    @cached_property
    def categories(self) -> tuple[Ints, list[str]]:
        """Each cell's position among the distinct cells, and those as text."""
        if self.text is not None:
            which, distinct = encoded(self.text)
            return narrow(which), distinct.to_pylist()
        which, numbers = pd.factorize(self.cells.numbers, use_na_sentinel=False)
        names = ["" if np.isnan(number) else f"{number:.15g}" for number in numbers]
        if self.cells.codes is not None:
            worded = (self.cells.codes > 0) & np.isnan(self.cells.numbers)
            which = np.where(worded, self.cells.codes.astype(np.int64) + len(names), which)
        return narrow(which), names + self.cells.words


def narrow(positions: Ints) -> Ints:
    """In the smallest signed type. A long table has millions of them, and short ones sort in linear time."""
    return positions.astype(np.min_scalar_type(-1 - int(positions.max(initial=0))))


def filled_down(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A report gives a date or a name on its first row only."""
    return pc.fill_null_forward(pc.if_else(pc.equal(text, ""), None, text)).fill_null("")


def named(columns: list[Column], name: str, option: str) -> Column:
    """The column that an option names."""
    for column in columns:
        if column.name == name.strip():
            return column
    raise OptionNeeded(f"There is no column {quoted(name)}.", option, [column.name for column in columns])


class ColumnReader:
    """Finds a sheet's columns, and fills them with its rows."""

    def __init__(self, sheet: Sheet, options: ReadOptions, findings: list[Finding]) -> None:
        understood = sheet.understood
        if options.layout == "transposed" or (options.layout is None and _times_run_across(sheet)):
            sheet, understood.layout = _transposed(sheet), "transposed"
        self.sheet, self.options, self.findings = sheet, options, findings
        if understood.encoding in CODE_PAGES and not options.encoding:
            message = f"The text's encoding is {understood.encoding}."
            findings.append(Finding("assumed", message, option="encoding"))
        self.header = header = find_header(sheet.head, understood.header_row or options.header_row)
        if unused := header.unused:
            message = f"{counted(len(unused), 'row')} between the names and the data, first row {unused[0]}."
            findings.append(Finding("left out", message, count=len(unused), option="header_row"))
        if understood.format == "parquet":
            header.start = 1
        self.columns = _described(header)
        understood.header_row, understood.columns = header.row, [column.name for column in self.columns]
        chosen = (options.time_column, options.tag_column)
        texts = [column for column in self.columns if _is_text(column) or column.name in chosen]
        self._readers = _readers(self.columns, texts, sheet, options, findings)

    def batches(self, size: int, progress: Progress) -> Iterator[Ints]:
        """Fills the columns with the next `size` rows or so, and gives those rows' numbers in the file."""
        sheet, columns, readers, start = self.sheet, self.columns, self._readers, self.header.start
        texts: dict[int, list[pa.Array]] = {i: [] for i in range(len(columns)) if i not in readers}
        repetitive = {i for i in texts if len(set(columns[i].sample)) < 0.9 * len(columns[i].sample)}
        mark = sheet.understood.decimal or "."
        plain = [i for i, reader in readers.items() if (reader.mark or ".") == mark]
        expected = min(sheet.rows * 21 // 20, limits.MAX_CELLS // len(columns), 2 * size)
        first = row = start + 1
        overlong: list[int] = []

        def filled() -> Ints:
            for i, column in enumerate(columns):
                column.text = None if i in readers else pa.chunked_array(texts[i])
                texts.get(i, []).clear()
                for cached in ("cells", "categories"):
                    vars(column).pop(cached, None)
                if i in readers:
                    column.cells = readers[i].finish()
            pa.default_memory_pool().release_unused()
            return np.arange(first, row, dtype=np.int32)

        for chunk in sheet.chunks(Request(start, len(columns), plain, mark, size)):
            if row - first >= size:
                yield filled()
                first = row
            for at, cells in chunk.overlong.items():
                self._check_overlong(row + at, cells)
                overlong.append(row + at)
            limits.check_shape(row + len(chunk.columns[0]) - start - 1, len(columns))
            for i, reader in readers.items():
                reader.add(chunk.columns[i], row, expected)
            for i, parts in texts.items():
                text = pc.utf8_trim_whitespace(chunk.columns[i])
                parts += (text.dictionary_encode() if i in repetitive else text).chunks
            row += len(chunk.columns[0])
            progress(min(row / sheet.rows, 1.0), f"Reading {sheet.understood.file}")
        if row == start + 1:
            raise InputError("The file has no rows of data.")
        if overlong:
            message = f"{counted(len(overlong), 'row')} with too many cells, first row {overlong[0]}."
            self.findings.append(Finding("left out", message, count=len(overlong), option="skip_bad_rows"))
        chunk = SheetChunk([])  # not to be held while the table is made
        yield filled()

    def _check_overlong(self, row: int, cells: list[str]) -> None:
        first = words.tidy(cells[0])
        if is_names(cells) and (first == self.columns[0].written or first in words.TIME):
            raise second_table(row)
        if not self.options.skip_bad_rows:
            problem = f"Row {row} has more cells than the table's {len(self.columns)} columns."
            raise OptionNeeded(problem, "skip_bad_rows", [True])


def second_table(row: int) -> InputError:
    return InputError(f"Row {row} starts a second table. Put each in a file of its own.")


def _described(header: Header) -> list[Column]:
    columns: list[Column] = []
    taken, named_units = Counter[str](), units_in(header.names)
    for i, (written, sample) in enumerate(zip(header.names, header.sample, strict=True)):
        name = base = written or f"column {i + 1}"
        while taken[name]:
            taken[base] += 1
            name = f"{base} ({taken[base]})"
        taken[name] += 1
        holds = usual_kind(sample)
        may_be_the_time = written in words.TIME or i == 0
        if holds == "number" and may_be_the_time and _is_bare_date(written, sample):
            holds = "stamp"
        if columns and _is_bare_clock(written, sample, columns[-1]):
            holds = "clock"
        unit = header.units[i] or named_units[i]
        columns.append(Column(name, written, holds, sample, unit, header.descriptions[i]))
    return columns


def _is_bare_clock(name: str, sample: list[str], before: Column) -> bool:
    """Whether a column after a date holds the time of day without colons: 23.40.00, 234000, or an hour."""
    day = name in words.TIME and (before.written in words.DAY_OF_YEAR or before.written in words.CALENDAR[2])
    follows_a_date = (day or before.kind == "stamp") and not any(":" in cell for cell in before.sample)
    if not (follows_a_date and any(sample)):
        return False
    pattern = r"\d\d?" if name in words.CALENDAR[3] else r"\d\d?(\.\d\d){1,2}|\d{1,6}"
    named = name in words.TIME or name in words.CALENDAR[3]
    return named and all(re.fullmatch(pattern, cell) for cell in sample[:-1] if cell)


def _is_bare_date(name: str, sample: list[str]) -> bool:
    """Whether numbers are dates without separators: 20260312234000, 20260312, or 260312 under "Date"."""
    cells = list(filter(None, sample))
    if all(re.fullmatch(r"(?!7[2-5])\d{6}", cell) for cell in cells):  # from 720000, MATLAB's days
        return name in words.TIME and "dat" in name.lower()
    return (name in words.TIME or len(max(cells)) > 8) and all(
        stamp
        and stamp.date
        and stamp.order != "digits"
        and 1 <= stamp.date[1] <= 12
        and 1 <= stamp.date[2] <= 31
        for stamp in map(parse_stamp, cells)
    )


def _is_text(column: Column) -> bool:
    if column.kind == "word":
        return column.written not in words.VALUE
    return column.kind in ("stamp", "clock") or column.written in words.TAG or column.written in words.ZONE


def _readers(
    columns: list[Column], texts: list[Column], sheet: Sheet, options: ReadOptions, findings: list[Finding]
) -> dict[int, NumberReader]:
    """A reader for each numeric column, with the decimal mark that its cells prove, or else the sheet's."""
    understood, as_text = sheet.understood, set(texts)
    numeric = {i: column for i, column in enumerate(columns) if column not in as_text}
    fixed = options.decimal or understood.decimal
    marks = {i: fixed or decimal_mark(column.sample) for i, column in numeric.items()}
    proven = Counter(filter(None, marks.values()))
    usual = proven.most_common(1)[0][0] if proven else None
    commas = ("," in cell and readings(cell) for column in numeric.values() for cell in column.sample)
    if usual is None and understood.delimiter == ";" and any(commas):
        usual = ","
        message = "The comma is the decimal mark, as is usual between semicolons."
        findings.append(Finding("assumed", message, option="decimal"))
    understood.decimal = usual or "."
    readers = {}
    for i, column in numeric.items():
        takes_the_comma = marks[i] is None and usual == ","
        if takes_the_comma and (point := next((c for c in column.sample if "." in c), None)):
            grouped = any("." in cell and "," in cell for other in numeric.values() for cell in other.sample)
            if readings(point) and not grouped:
                problem = (
                    f"{quoted(point)} under {quoted(column.name)} has a point, where others have commas."
                )
                raise OptionNeeded(problem, "decimal")
        if usual is None and understood.delimiter == ";" and (cell := _grouped_thousands(column.sample)):
            problem = f"{quoted(cell)} under {quoted(column.name)} may have a point between its thousands."
            raise OptionNeeded(problem, "decimal")
        suffixes = Counter(split_unit(cell)[1] for cell in column.sample[-40:] if kind(cell) == "number")
        suffix = suffixes.most_common(1)[0][0] if suffixes else ""
        column.unit = column.unit or (suffix if column.written in words.TIME else "")
        readers[i] = NumberReader(column.name, marks[i] or usual, suffix)
    return readers


def _grouped_thousands(sample: list[str]) -> str | None:
    """A cell such as 1.400, if the column also has whole hundreds such as 900."""
    hundreds = any(re.fullmatch(r"\d{3}", cell) for cell in sample)
    return next((cell for cell in sample if hundreds and re.fullmatch(r"\d\d?\.\d{3}", cell)), None)


def _times_run_across(sheet: Sheet) -> bool:
    """Whether an early row is all times, and no row after it has any."""
    for i, row in enumerate(sheet.head[:10]):
        if len(row) > 4 and all(kind(cell) == "stamp" for cell in row[2:12] if cell) and all(row[2:5]):
            return not any(
                kind(cell) == "stamp" for later in sheet.head[i + 1 : i + 4] for cell in later[:12]
            )
    return False


def _transposed(sheet: Sheet) -> Sheet:
    width = max(map(len, sheet.head), default=1)
    limits.check(width, limits.MAX_COLUMNS, "columns")
    start = next((i for i, row in enumerate(sheet.head) if 2 * sum(map(bool, row)) > width), 0)
    rows: list[list[str]] = [[] for _ in range(width)]
    for chunk in sheet.chunks(Request(start, width)):
        limits.check(
            width * (len(rows[0]) + len(chunk.columns[0])), _MAX_TRANSPOSED_CELLS, "cells to transpose"
        )
        for row, column in zip(rows, chunk.columns, strict=True):
            row += column.to_pylist()
    return sheet_of(sheet.understood, rows)
