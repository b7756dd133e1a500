"""Measures an Excel 97-2003 workbook (xls) before it is loaded. The records are those of [MS-XLS]."""

import struct
from collections.abc import Iterator
from itertools import takewhile
from typing import IO

import olefile

from plantwatch.core.errors import InputError
from plantwatch.core.tables import limits

_END, _PASSWORD, _SHEET, _SHARED_STRINGS, _CONTINUE = 0x0A, 0x2F, 0x85, 0xFC, 0x3C
_SHARED_CELL, _RUN_OF_NUMBERS = 0xFD, 0xBD
_CELLS = {0x06, 0x203, 0x204, 0x205, 0x27E, 0xD6, _SHARED_CELL, _RUN_OF_NUMBERS}
"""Each begins with its row and its column."""


def check_old_workbook(stream: IO[bytes]) -> None:
    """Refuse one whose far cells or shared texts would grow huge. All its sheets are loaded at once."""
    limits.check(stream.seek(0, 2), limits.MAX_WORKBOOK_BYTES, "bytes in the workbook")
    stream.seek(0)
    try:
        with olefile.OleFileIO(stream) as container:
            for name in filter(container.exists, ("Workbook", "Book")):
                limits.check(container.get_size(name), limits.MAX_WORKBOOK_BYTES, "bytes in the workbook")
                _check(memoryview(container.openstream(name).read()))
    except InputError:
        raise
    except (struct.error, IndexError, ValueError, OSError, RecursionError) as error:
        raise InputError("The file is damaged or protected: its records do not fit together.") from error


def _check(book: memoryview) -> None:
    records = list(_records(book, 0))
    if any(kind == _PASSWORD for kind, _, _ in records):
        raise InputError("The workbook is protected with a password. Save it without one.")
    lengths: list[int] = []
    for place, (kind, data, _) in enumerate(records):
        if kind == _SHARED_STRINGS:
            continued = takewhile(
                lambda record: record[0] == _CONTINUE,
                map(records.__getitem__, range(place + 1, len(records))),
            )
            lengths = list(_lengths([data[8:], *(record[1] for record in continued)]))
    cells = repeated = read_to = 0
    for start in sorted(struct.unpack_from("<I", data)[0] for kind, data, _ in records if kind == _SHEET):
        if start < read_to:
            raise ValueError("Two sheets share their cells.")
        rows = columns = 0
        for kind, data, read_to in _records(book, start):  # noqa: B007 (the next sheet needs it)
            if kind in _CELLS:
                row, column = struct.unpack_from("<HH", data)
                more = (len(data) - 6) // 6 if kind == _RUN_OF_NUMBERS else 1
                rows, columns = max(rows, row + 1), max(columns, column + more)
            if kind == _SHARED_CELL and (number := struct.unpack_from("<I", data, 6)[0]) < len(lengths):
                repeated += lengths[number] if lengths[number] > limits.LONGEST_NAME else 0
        cells += rows * columns
        limits.check(cells, limits.MAX_WORKBOOK_CELLS, "cells in the workbook")
        limits.check(repeated, limits.MAX_LONG_TEXT, "characters of long texts")


def _records(book: memoryview, at: int) -> Iterator[tuple[int, memoryview, int]]:
    """Of the workbook's head or of a sheet: the kind, the data, and where the next begins."""
    while at + 4 <= len(book):
        kind, size = struct.unpack_from("<HH", book, at)
        at += 4 + size
        yield kind, book[at - size : at], at
        if kind == _END:
            return


def _lengths(parts: list[memoryview]) -> Iterator[int]:
    """Of the shared strings. One that runs on into the next part says again how wide its characters are."""
    parts.reverse()
    data = parts.pop()
    while data or parts:
        if not data:
            data = parts.pop()
            continue
        length, flags = struct.unpack_from("<HB", data)
        yield length
        data, extra = data[3:], 0
        for flag, size, bytes_each in ((8, 2, 4), (4, 4, 1)):  # its formats, and its phonetics
            if flags & flag:
                data, extra = data[size:], extra + bytes_each * int.from_bytes(data[:size], "little")
        while (held := len(data) >> (flags & 1)) < length:
            length, flags, data = length - held, parts[-1][0], parts.pop()[1:]
        data = data[length << (flags & 1) :]
        while len(data) < extra:
            extra, data = extra - len(data), parts.pop()
        data = data[extra:]
