"""Delimited text, read a block at a time."""

from __future__ import annotations

import codecs
import csv
import io
import os
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import IO

import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from plantwatch.core.errors import InputError
from plantwatch.core.tables import limits
from plantwatch.core.tables.numbers import readings
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.sheets import HEAD_ROWS, Request, Rows, Sheet, SheetChunk, chunk_of, head_of
from plantwatch.core.tables.table import Understood

BLOCK_BYTES = 2**23
_HEAD_BYTES = 2**22
_HEAD_LINES = 5 * HEAD_ROWS
_BLANK = re.compile(r'[\s;,|"]*')
_DELIMITERS = "\t;,|"
# A table of numbers has too few letters to tell more code pages apart; others are named with the option.
CODE_PAGES = ["cp1252", "gb18030", "cp932", "cp949", "cp1251"]
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", *CODE_PAGES]
_MASKED = re.compile(r""""[^"]*"|'|(?<=,\d\d:\d\d:\d\d);(?=\d{3},)""")
"""No delimiters: quoted text, and the semicolon that Logix trends write before the milliseconds."""
_ONE_CELL = re.compile(r'(?<![^\r\n])"((?:[^"\r\n]|"")*)"(?![^\r\n])')
"""A row that is quoted as a whole."""


def text_sheet(name: str, stream: IO[bytes], size: int, options: ReadOptions) -> Sheet:
    """`size` is the length of the text in bytes, as far as it is known."""
    sample = stream.read(_HEAD_BYTES)
    cut = len(sample) == _HEAD_BYTES
    encoding = options.encoding or _encoding(sample, cut)
    written = _first_lines(sample, encoding)
    limits.check(max(map(len, written), default=0), limits.MAX_ROW_BYTES, "characters in one row")
    if re.match(
        r'\s*(<(\?xml|!doctype|html|table)|[\s\[]*\{\s*")', "".join(written[:3])[:200], re.IGNORECASE
    ):
        raise InputError("This is HTML, XML or JSON. Save the table as CSV or xlsx.")
    whole = not cut and sum(not _BLANK.fullmatch(line) for line in written) < _HEAD_LINES
    wrapped = _is_wrapped(_filled(written))
    lines = list(map(_unwrapped, written)) if wrapped else written
    delimiter = options.delimiter or _delimiter(_filled(lines))
    ends = [0]  # lines taken by the rows so far: a quoted cell can span several

    def first_rows() -> Iterator[list[str]]:
        for row, end in _rows(lines if whole else lines[:-1], delimiter, 0):
            ends.append(end)
            yield row

    head = head_of(first_rows())
    if delimiter == " " and any(head):
        _rejoin_names(head, [lines[end - 1] for end in ends[1:]])
    row_bytes = max(len(sample) / max(sample.count(b"\n"), sample.count(b"\r"), 1), 1)
    rows = max(len(lines), round(max(size, len(sample)) / row_bytes))
    if cut and head:
        # With a margin, since later rows may be longer. The exact count is checked while reading.
        limits.check_shape(0.8 * rows, len(head[-1]))

    def chunks(request: Request) -> Iterator[SheetChunk]:
        stream.seek(0)
        skip, row = len("".join(written[: ends[request.start]]).encode()), request.start
        blocks = _blocks(stream, encoding, skip, min(BLOCK_BYTES, 4 + int(row_bytes * request.rows / 4)))
        if wrapped:
            blocks = (_unwrapped(block.decode()).encode() for block in blocks)
        try:
            for block, columns in _parsed_ahead(blocks, _BlockParser(request, delimiter)):
                if columns is None:
                    chunk = chunk_of(_ragged(block, delimiter, row, request.width), request.width)
                else:
                    chunk = SheetChunk(columns)
                row += len(chunk.columns[0])
                yield chunk
        except UnicodeError:
            raise OptionNeeded(f"The text after row {row} is not all {encoding}.", "encoding") from None

    return Sheet(Understood(name, encoding=encoding, delimiter=delimiter), head, chunks, rows)


def _first_lines(sample: bytes, encoding: str) -> list[str]:
    lines, filled = list[str](), 0
    for line in io.TextIOWrapper(io.BytesIO(sample), encoding, "replace", newline=""):
        lines.append(line if lines else line.lstrip("\ufeff"))
        if (filled := filled + (not _BLANK.fullmatch(line))) == _HEAD_LINES:
            break
    return lines


def _filled(lines: list[str]) -> list[str]:
    return [line for line in lines if not _BLANK.fullmatch(line)][:HEAD_ROWS]


def _encoding(sample: bytes, cut: bool) -> str:
    if cut:  # not in the middle of a character
        sample = sample[: (sample.rfind(b"\n") // 4 * 4 if b"\0" in sample else sample.rfind(b"\n"))]
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0)
    if not matches:
        raise OptionNeeded(
            "This is neither a workbook, nor Parquet, nor text in a known encoding.", "encoding"
        )
    # Symbols such as − and ℃ count against a match, but valid UTF-8 is no accident.
    return min(
        (name != "utf_8" or b"\0" in sample[:8], match.chaos, _ENCODINGS.index(name), name)
        for match in matches
        for name in match.could_be_from_charset
    )[-1]


def _is_wrapped(lines: list[str]) -> bool:
    """Whether a spreadsheet has taken each row for one cell, and saved it in quotes."""
    rows = [_ONE_CELL.fullmatch(line.strip()) for line in lines[len(lines) // 3 :]]
    split = (row and not readings(row[1]) and set(row[1]) & set(_DELIMITERS) for row in rows)
    return 2 * sum(map(bool, split)) > len(rows)


def _unwrapped(text: str) -> str:
    return _ONE_CELL.sub(lambda row: row[1].replace('""', '"'), text)


def _delimiter(lines: list[str]) -> str:
    """Sniffed from rows of the commonest shape, which leaves out titles and footers."""
    lines = [line.strip("\r\n")[:2000] for line in lines[len(lines) // 3 :]]
    shapes = [sum(map(line.count, _DELIMITERS)) for line in lines]
    usual = max(Counter(shapes).items(), key=lambda shape: shape[::-1], default=(0, 0))[0]
    typical = [line for line, shape in zip(lines, shapes, strict=True) if shape == usual][:10]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff("\n".join(_MASKED.sub("x", line) for line in typical), _DELIMITERS).delimiter
    except csv.Error:
        return " "


def _rows(lines: list[str], delimiter: str, before: int) -> Iterator[tuple[list[str], int]]:
    """Each row, with the number of lines read so far."""
    if delimiter == " ":
        lines = [re.sub(r"^# +", "#", line.replace("\t", " ").strip()) + "\n" for line in lines]
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for row in reader:
            if reader.line_num - start > 1 and any(_swallowed(cell, delimiter, len(row)) for cell in row):
                raise csv.Error("a quote is never closed")
            start = reader.line_num
            yield row, start
    except csv.Error as error:
        raise InputError(f"Row {before + start + 1} cannot be read: {error}.") from None


def _rejoin_names(head: Rows, lines: list[str]) -> None:
    """In aligned columns, a single space is part of a name, if that gives each column one."""
    width = Counter(len(row) for row in head if row).most_common(1)[0][0]
    for i, line in enumerate(lines):
        names = re.split(r"\s{2,}", line.strip())
        if len(head[i]) > width >= len(names) >= width - 1:
            head[i] = names


def _swallowed(cell: str, delimiter: str, width: int) -> bool:
    """Whether a quoted cell of several lines holds what looks like rows of data."""
    return any(
        line[:1].isdigit() and line.count(delimiter) >= max(width - 1, 1) for line in cell.splitlines()[1:]
    )


def _blocks(stream: IO[bytes], encoding: str, skip: int, size: int) -> Iterator[bytes]:
    """Whole rows in UTF-8, after the first `skip` bytes."""
    raw: Iterator[bytes] = iter(lambda: stream.read(size), b"")
    if codecs.lookup(encoding).name != "utf-8":
        raw = (text.encode() for text in codecs.iterdecode(raw, encoding))
    rest, total = b"", 0
    for piece in raw:
        block = rest + (piece if total else piece.removeprefix(codecs.BOM_UTF8))
        block, skip = block[skip:], max(skip - len(block), 0)
        total += len(piece)
        limits.check(total, limits.MAX_BYTES, "bytes")
        end = (block.rfind(b"\n") if b"\n" in block else block.rfind(b"\r", 0, -1)) + 1
        if b'"' in block and block.count(b'"', 0, end) % 2:  # inside a quoted cell
            opening = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
            end = opening if end - opening < limits.MAX_ROW_BYTES / 2 else end
        rest = block[end:]
        limits.check(len(rest), limits.MAX_ROW_BYTES, "bytes in one row")
        if end:
            yield block[:end]
    if rest := rest.rstrip(b"\0\x1a"):  # left by a power cut, or by DOS
        yield rest


def _parsed_ahead(
    blocks: Iterator[bytes], parser: _BlockParser
) -> Iterator[tuple[bytes, list[pa.ChunkedArray] | None]]:
    """Each block with its columns, while threads work on the next few."""
    threads = min(os.cpu_count() or 1, 4)
    with ThreadPoolExecutor(threads) as pool:
        jobs = ((block, pool.submit(parser.parse, block)) for block in blocks)
        ahead = deque(islice(jobs, threads))
        while ahead:
            ahead.extend(islice(jobs, 1))
            block, job = ahead.popleft()
            yield block, job.result()


def _ragged(block: bytes, delimiter: str, before: int, width: int) -> Rows:
    lines = io.StringIO(block.decode(), newline="").readlines()
    limits.check_shape(before + len(lines), width)
    return [row for row, _ in _rows(lines, delimiter, before)]


class _BlockParser:
    """Reads regular blocks with Arrow: as numbers, until a block has words among them."""

    def __init__(self, request: Request, delimiter: str) -> None:
        self.request, self.delimiter = request, delimiter
        self.numeric = set(request.numeric)

    def parse(self, block: bytes) -> list[pa.ChunkedArray] | None:
        """None for rows of uneven length, and for quoting that the csv module must judge."""
        quotes = b'"' in block
        if quotes and (self.delimiter == " " or f'{self.delimiter} "'.encode() in block):
            return None
        if self.delimiter == " ":
            block = b"\n".join(b" ".join(line.split()) for line in block.splitlines()) + b"\n"
        for numeric in (self.numeric, set()) if self.numeric else (set(),):
            try:
                table = self._arrow(block, numeric, quotes)
            except pa.ArrowInvalid:
                continue
            self.numeric = numeric
            return None if quotes and table.num_rows < block.count(b"\n") else table.columns
        return None

    def _arrow(self, block: bytes, numeric: set[int], quotes: bool) -> pa.Table:
        types = {str(i): pa.float64() if i in numeric else pa.string() for i in range(self.request.width)}
        return arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(column_names=list(types), block_size=len(block) + 1, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter, newlines_in_values=quotes, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=types, null_values=[""], decimal_point=self.request.decimal
            ),
        )
