"""Cells of text as numbers, and what is left over as words."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plantwatch.core.samples import Floats
from plantwatch.core.tables.options import OptionNeeded
from plantwatch.core.tables.table import quoted
from plantwatch.core.tables.units import CURRENCIES, MULTIPLES, is_unit

_SIMPLE = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GRAMMAR = {
    mark: re.compile(
        rf"(?:[+-] *)?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+|[dD][+-]\d+)?"  # Fortran writes D
    )
    for mark, group in (".,", ",.")
}
_WITH_UNIT = re.compile(r"([+-]?[\d.,]*\d) ?([^\d\s.,].{0,11})")
_WITH_CURRENCY = re.compile(rf"([(+−-]?) ?([A-Z]{{0,3}}[{CURRENCIES}]) ?([(+−-]?[\d.,].*)")
_COMMA_TO_POINT = bytes.maketrans(b",.", b"._")
_TO_PYTHON = {mark: str.maketrans(f"{mark}dD", ".ee", f"{group} '’") for mark, group in (".,", ",.")}
_MAX_WORDS = 2**16 - 1


def readings(text: str) -> dict[str, float]:
    """The number that `text` is under each decimal mark that fits it."""
    if len(text) > 64:
        return {}
    text = unicodedata.normalize("NFKC", text).strip(" \t'=\"").replace("−", "-").replace("–", "-")
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text[:-1].removeprefix("(")
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, grammar in _GRAMMAR.items()
        if grammar.fullmatch(text)
    }


def split_unit(text: str) -> tuple[str, str]:
    """The number's text and its unit, of "81.1 °C" or "-$30". Any other text has no unit."""
    if match := _WITH_CURRENCY.fullmatch(text):
        return match[1] + match[3], match[2]
    match = _WITH_UNIT.fullmatch(text)
    return (match[1], match[2]) if match and (is_unit(match[2]) or match[2] in MULTIPLES) else (text, "")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells prove. 1,234 proves nothing."""
    found = (readings(split_unit(cell)[0]) for cell in cells if "," in cell or "." in cell)
    votes = Counter(islice((next(iter(marks)) for marks in found if len(marks) == 1), 9))
    return votes.most_common(1)[0][0] if votes else None


def _simple_numbers(text: pa.StringArray, comma: bool) -> Floats:
    """The cells that are plain numbers, and NaN for the rest. Works on the array's bytes, for speed."""
    _, offsets, data = text.buffers()
    if not data or not data.size:
        return np.full(len(text), np.nan)
    offsets = offsets.slice(4 * text.offset)
    if comma:
        data = pa.py_buffer(data.to_pybytes().translate(_COMMA_TO_POINT))

    def cast(wanted: NDArray[np.bool_]) -> Floats:
        valid = pa.py_buffer(np.packbits(wanted, bitorder="little"))
        cells = pa.Array.from_buffers(pa.string(), len(text), [valid, offsets, data])
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)

    bounds = np.frombuffer(offsets, np.int32, len(text) + 1)
    last = np.frombuffer(data, np.uint8)[bounds[1:] - 1]
    try:
        return cast((last - np.uint8(ord("0")) < 10) & (bounds[1:] > bounds[:-1]))
    except pa.ArrowInvalid:
        cells = pa.Array.from_buffers(pa.string(), len(text), [None, offsets, data])
        return cast(pc.match_substring_regex(cells, _SIMPLE).to_numpy(zero_copy_only=False))


@dataclass
class Cells:
    """A column. A cell is a number, a word or blank."""

    numbers: Floats
    """NaN for words and blanks."""
    codes: NDArray[np.integer[Any]] | None
    """Positions in `words`: of the word, or of the unit after a number. 0 for neither; None if all are 0."""
    words: list[str]

    def __getitem__(self, rows: Any) -> Cells:
        return Cells(self.numbers[rows], None if self.codes is None else self.codes[rows], self.words)

    def filled(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.numbers) if self.codes is None else ~np.isnan(self.numbers) | (self.codes > 0)

    def word_counts(self) -> dict[int, int]:
        if self.codes is None:
            return {}
        codes, counts = np.unique(self.codes[self.codes > 0], return_counts=True)
        return dict(zip(codes.tolist(), counts.tolist(), strict=True))


class NumberReader:
    """Gathers one column, a chunk at a time. Only cells that Arrow cannot read are looked at in Python."""

    def __init__(self, name: str, mark: str | None, unit: str = "") -> None:
        """`unit` is the one that most numbers are expected to have after them."""
        self.name, self.mark, self.unit = name, mark, unit
        self._start()

    def _start(self) -> None:
        self._words = {"": 0}
        self._numbers: Floats = np.empty(0)
        self._count = 0
        self._word_cells: list[tuple[NDArray[Any], Any]] = []

    def add(self, cells: pa.ChunkedArray, first_row: int, expected: int = 0) -> None:
        """`expected` is a guess at the column's length, which saves copying."""
        if (needed := self._count + len(cells)) > len(self._numbers):
            old, self._numbers = self._numbers, np.empty(max(needed, expected, len(self._numbers) * 3 // 2))
            self._numbers[: self._count] = old[: self._count]
        for chunk in filter(len, cells.chunks):
            target = self._numbers[self._count : self._count + len(chunk)]
            if pa.types.is_string(chunk.type):
                self._parse(chunk, target, first_row)
            else:
                target[:] = chunk.to_numpy(zero_copy_only=False)
            self._count += len(chunk)
            first_row += len(chunk)

    def finish(self) -> Cells:
        """The cells so far. Those that are added later begin another column."""
        codes = None
        if self._word_cells:
            codes = np.zeros(self._count, np.uint16)
            for rows, found in self._word_cells:
                codes[rows] = found
        cells = Cells(self._numbers[: self._count], codes, list(self._words))
        self._start()
        return cells

    def _parse(self, text: pa.StringArray, target: Floats, first_row: int) -> None:
        if any(cell != cell.strip() for cell in text[:8].to_pylist()):
            text = pc.ascii_trim_whitespace(text)
        if self.unit:
            bare = pc.utf8_rtrim(pc.utf8_slice_codeunits(text, 0, -len(self.unit)), " ")
            bare = pc.if_else(pc.ends_with(text, self.unit), bare, "")
            if _WITH_CURRENCY.fullmatch(f"{self.unit}1"):
                after_sign = pc.utf8_slice_codeunits(text, len(self.unit))
                bare = pc.if_else(pc.starts_with(text, self.unit), after_sign, bare)
            target[:] = _simple_numbers(bare, self.mark == ",")
            self._word_cells.append(
                (self._count + np.flatnonzero(np.isfinite(target)).astype(np.int32), self._code(self.unit))
            )
        else:
            target[:] = _simple_numbers(text, self.mark == ",")
        rows = np.flatnonzero(~np.isfinite(target))
        if len(rows):
            rest = text.take(rows).dictionary_encode()
            which = rest.indices.to_numpy()
            firsts = first_row + rows[np.unique(which, return_index=True)[1]]
            read = np.array(list(map(self._cell, rest.dictionary.to_pylist(), firsts)))
            target[rows] = read[which, 0]
            if read[:, 1].any():
                self._word_cells.append(
                    ((rows + self._count).astype(np.int32), read[which, 1].astype(np.uint16))
                )

    def _cell(self, text: str, row: int) -> tuple[float, int]:
        """The number and the word code of one cell."""
        text = text.strip()
        bare, unit = split_unit(text)
        if found := readings(bare):
            if self.mark is None and len(set(found.values())) > 1:
                raise OptionNeeded(
                    f"Row {row}: {quoted(text)} under {quoted(self.name)} can be {found[',']:g} or "
                    f"{found['.']:g}, depending on the decimal mark.",
                    "decimal",
                )
            return found.get(self.mark or ".", next(iter(found.values()))), self._code(unit)
        return np.nan, self._code(text)

    def _code(self, word: str) -> int:
        if word not in self._words and len(self._words) >= _MAX_WORDS:
            word = "other text"
        return self._words.setdefault(word, len(self._words))
