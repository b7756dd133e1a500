"""Columns that say what state the plant was in. They are kept apart from the tags."""

import re
import unicodedata

import numpy as np

from plantwatch.core.samples import Floats
from plantwatch.core.states import NORMAL
from plantwatch.core.tables import words
from plantwatch.core.tables.columns import Column, named
from plantwatch.core.tables.options import ReadOptions

_NORMAL = words.Names("0 00 false no none normal ok healthy benign natural no(fault|failure|attack|events?)")
_SECONDARY = words.Names(r"changepoint scenario simulationrun attackp\d")
_GENERIC = words.Names("(true|y)?(label|class)s? target truth groundtruth")
_CONDITION = words.Names("status state condition marker event")


def label_columns(columns: list[Column], options: ReadOptions) -> list[Column]:
    """Every column that holds truth, with the one that gives the labels first."""
    if options.label_column == "":
        return []
    found = [column for column in columns if column.name not in options.keep and _holds_labels(column)]
    found.sort(key=lambda column: column.written in _SECONDARY)
    if options.label_column:
        chosen = named(columns, options.label_column, "label_column")
        return [chosen, *(column for column in found if column is not chosen)]
    return found


def _holds_labels(column: Column) -> bool:
    if column.written in words.EVENT and column.kind and _is_binary(column.categories[1]):
        return True
    if column.written in _CONDITION:
        said = any(words.plain(cell) in (NORMAL, "attack", "natural") for cell in column.sample)
        return said and not any(text in words.BAD for text in column.categories[1][:100])
    if column.written not in words.LABEL:
        return False
    if column.kind != "number":
        return True
    numbers = np.unique(column.cells.numbers[np.isfinite(column.cells.numbers)])
    # A target of 80 is a set point.
    most = 1 if words.plain(column.written) == "target" else 1000
    return len(numbers) <= 100 and not (numbers % 1).any() and numbers.max(initial=0) <= most


def _is_binary(texts: list[str]) -> bool:
    return {text.lower() for text in texts} <= {"0", "1", "-999", "", "true", "false", "yes", "no"}


def label_codes(column: Column, names: list[str]) -> Floats:
    """Each row's position in `names`, which grows as needed; NaN for a row without a label."""
    which, texts = column.categories
    texts = [re.sub(r"^(-?\d+)[.,]0*$", r"\1", unicodedata.normalize("NFC", text)) for text in texts]
    title = re.sub(r"(?i)^is[ _]|[ _]?(lab(el|le)|flag|number)\b|\s*\(.*", "", column.name).strip().lower()
    title = {"att": "attack", "": "label"}.get(title, title)
    binary = _is_binary(texts)
    inverted = "1noattack" in words.plain(column.written)

    def name(text: str) -> str | None:
        if text in ("", "-999") or text.lower() == "nan":
            return None
        if text == "1" if inverted else text in _NORMAL:
            return NORMAL
        if binary or inverted:
            return "anomaly" if column.written in _GENERIC else title
        return f"{title} {text}" if re.fullmatch(r"-?\d+", text) else text

    def spelling(label: str) -> str:
        return label.replace(" ", "").casefold()

    known = {spelling(label): i for i, label in enumerate(names)}
    codes = np.full(len(texts), np.nan)
    for i in np.argsort(-np.bincount(which, minlength=len(texts)), kind="stable"):
        if label := name(texts[i]):
            codes[i] = known.setdefault(spelling(label), len(names))
            if codes[i] == len(names):
                names.append(label)
    return codes[which]
