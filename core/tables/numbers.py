"""Cells of text as numbers, and what is left over as words."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plantwatch.core.samples import Floats
from plantwatch.core.tables.options import OptionNeeded
from plantwatch.core.tables.table import quoted
from plantwatch.core.tables.words import is_unit

_SIMPLE = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GRAMMAR = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_WITH_UNIT = re.compile(r"([+-]?[\d.,]*\d) ?([^\d\s.,].{0,11})")
_MAX_WORDS = 2**16 - 1


def readings(text: str) -> dict[str, float]:
    """The number that `text` is under each decimal mark that fits it."""
    if len(text) > 64:
        return {}
    text = unicodedata.normalize("NFKC", text).strip().lstrip("'").replace("−", "-").replace("–", "-")
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text[:-1].removeprefix("(")
    return {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
        for mark, grammar in _GRAMMAR.items()
        if grammar.fullmatch(text)
    }


def unit_after(text: str) -> str:
    """The unit in "81.1 °C"."""
    match = _WITH_UNIT.fullmatch(text)
    return match[2] if match and is_unit(match[2]) else ""


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells prove. 1,234 proves nothing."""
    found = (readings(cell.removesuffix(unit_after(cell))) for cell in cells if "," in cell or "." in cell)
    votes = Counter(next(iter(marks)) for marks in found if len(marks) == 1)
    return votes.most_common(1)[0][0] if votes else None


@dataclass
class Cells:
    """A column. A cell is a number, a word or blank."""

    numbers: Floats
    """NaN for words and blanks."""
    codes: NDArray[np.uint16] | None
    """Positions in `words`, with 0 for numbers and blanks. None if the column has no word."""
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
        self.name, self.mark, self.unit = name, mark, unit
        self._words = {"": 0}
        self._numbers: list[Floats] = []
        self._codes: dict[int, NDArray[np.uint16]] = {}

    def add(self, cells: pa.ChunkedArray, first_row: int) -> None:
        if pa.types.is_string(cells.type):
            self._numbers.append(self._parse(cells, first_row))
        else:
            self._numbers.append(pc.cast(cells, pa.float64(), safe=False).to_numpy())

    def finish(self) -> Cells:
        chunks, self._numbers = self._numbers, []
        codes = None
        if self._codes:
            codes = np.concatenate(
                [self._codes.pop(i, np.zeros(len(c), np.uint16)) for i, c in enumerate(chunks)]
            )
        return Cells(np.concatenate(chunks), codes, list(self._words))

    def _parse(self, cells: pa.ChunkedArray, first_row: int) -> Floats:
        text = pc.ascii_trim_whitespace(cells.fill_null("") if cells.null_count else cells)
        simple = pc.utf8_rtrim(pc.replace_substring(text, self.unit, ""), " ") if self.unit else text
        if self.mark == ",":
            simple = pc.replace_substring(pc.replace_substring(simple, ".", "_"), ",", ".")
        odd = pc.is_in(text, pa.array(list(self._words)[:100]))
        try:
            # A failing cast is slow, so a few cells go first.
            pc.cast(pc.if_else(odd[:20], None, simple[:20]), pa.float64())
            numbers = pc.cast(pc.if_else(odd, None, simple), pa.float64())
        except pa.ArrowInvalid:
            odd = pc.invert(pc.match_substring_regex(simple, _SIMPLE))
            numbers = pc.cast(pc.if_else(odd, None, simple), pa.float64())
        values = numbers.to_numpy()
        rows = np.flatnonzero(~np.isfinite(values))
        if len(rows):
            rest = text.take(rows).combine_chunks().dictionary_encode()
            which = rest.indices.to_numpy()
            firsts = first_row + rows[np.unique(which, return_index=True)[1]]
            read = np.array(
                [self._cell(*cell) for cell in zip(rest.dictionary.to_pylist(), firsts, strict=True)]
            )
            values = values.copy()
            values[rows] = read[which, 0]
            if read[:, 1].any():
                codes = self._codes[len(self._numbers)] = np.zeros(len(values), np.uint16)
                codes[rows] = read[which, 1]
        return values

    def _cell(self, text: str, row: int) -> tuple[float, int]:
        """The number and the word code of one cell."""
        if text not in self._words and (found := readings(text.removesuffix(self.unit))):
            if self.mark is None and len(set(found.values())) > 1:
                raise OptionNeeded(
                    f"Row {row}: {quoted(text)} under {quoted(self.name)} can be {found[',']:g} or "
                    f"{found['.']:g}, depending on the decimal mark.",
                    "decimal",
                )
            return found.get(self.mark or ".", next(iter(found.values()))), 0
        if text not in self._words and len(self._words) >= _MAX_WORDS:
            text = "other text"
        return np.nan, self._words.setdefault(text.strip(), len(self._words))
