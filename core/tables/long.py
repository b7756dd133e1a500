"""Long tables: a row for each tag and time."""

import re
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pyarrow as pa

from plantwatch.core.samples import Floats, TagInfo
from plantwatch.core.tables import limits, words
from plantwatch.core.tables.columns import Column, named
from plantwatch.core.tables.header import IS_RAW
from plantwatch.core.tables.keys import counts_rows, rows_by_name
from plantwatch.core.tables.labels import label_codes, label_columns
from plantwatch.core.tables.numbers import Cells
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.pieces import Pieces, Texts
from plantwatch.core.tables.quality import good_qualities
from plantwatch.core.tables.records import LABELS, Record
from plantwatch.core.tables.table import Finding, listed, quoted
from plantwatch.core.tables.timeline import Timeline
from plantwatch.core.tables.times import Ints
from plantwatch.core.tables.units import unit_in
from plantwatch.core.tables.values import ValueReader


class Pivot:
    """Sorts rows to their tags, a batch at a time. What their cells mean is settled when all have come."""

    def __init__(
        self, timeline: Timeline, keys: list[Column], columns: list[Column], truth: list[Column]
    ) -> None:
        """`columns` are those whose use is not yet known."""
        self.timeline, self.keys, self.truth = timeline, keys, truth
        self.part, self.options = timeline.part, timeline.options
        qualities = _called(columns, words.QUALITY, self.options.quality_column, "quality_column")
        self.about = [_called(columns, names)[:1] for names in (words.UNIT, words.DESCRIPTION)]
        self.is_raw = [column for column in columns if column.written == IS_RAW]
        known = qualities + self.about[0] + self.about[1] + self.is_raw
        others = [column for column in columns if column not in known]
        self.measures = _measures(others, keys, self.options)
        self.sources = [column for sources in self.measures.values() for column in sources]
        understood = self.part.understood
        understood.layout, understood.tag_column = "long", keys[-1].name
        understood.value_column = self.sources[0].name
        understood.quality_column = qualities[0].name if qualities else None
        unused = [c.name for c in others if c not in self.sources and (c.written or c.kind)]
        self.part.leave_out(unused, "neither a time, a tag, a value nor a quality", "value_column")
        self._qualities = {column: Texts() for column in qualities}
        self._words, self._labels = Texts(), Texts()
        self._tags: dict[str, tuple[Pieces, list[str]]] = {}
        self._labelled = Pieces(0)
        self._raw: set[str] = set()

    def add(self) -> None:
        """Take in the rows that the columns and the timeline now hold."""
        times, rows = self.timeline.times, self.timeline.rows
        at = np.arange(len(rows), dtype=np.int32)[self.timeline.usable(self.sources)]
        if not len(at):
            return
        cells = [reduce(_either, (column.cells for column in sources)) for sources in self.measures.values()]
        whole = [times, rows, *(texts.coded(*column.categories) for column, texts in self._qualities.items())]
        blank = np.zeros(len(rows), np.int8)
        whole += [
            blank if each.codes is None else self._words.coded(each.codes, each.words) for each in cells
        ]
        for name, own in self._rows_by_tag(at):
            if name not in self._tags:
                about = [found[0].cell(own[0]) if found else "" for found in self.about]
                self._tags[name] = Pieces(len(cells)), about
            piece = np.array([each[own] for each in whole], np.int64)
            self._tags[name][0].add(piece, [each.numbers[own] for each in cells])
        limits.check(len(self._tags), limits.MAX_COLUMNS, "names")
        for column in self.truth:
            last = at[np.r_[np.diff(times[at]) != 0, True]]
            labels = self._labels.coded(*column.categories)
            self._labelled.add(np.array([times[last], rows[last], labels[last]], np.int64), [])

    def _rows_by_tag(self, at: Ints) -> Iterator[tuple[str, Ints]]:
        """Raw counts are a tag of their own, since their scale is not in the file."""
        for name, own in rows_by_name(self.keys, at).items():
            if self.is_raw and (raw := self.is_raw[0].cells.numbers[own] == 1).any():
                self._raw.add(name)
                yield f"{name} (raw)", own[raw]
                own = own[~raw]
            if len(own):
                yield name, own

    def finish(self, reader: ValueReader, label_names: list[str]) -> None:
        """Add a record for each tag to the part."""
        part, bad = self.part, []
        for column, texts in self._qualities.items():
            good = good_qualities(column, texts.counts, self.options, part.findings)
            bad.append(np.array([text not in good for text in texts.numbers]))
        for column in self.truth if self._tags else ():
            (times, rows, which), _ = self._labelled.joined()
            text = pa.chunked_array([pa.DictionaryArray.from_arrays(which, list(self._labels.numbers))])
            labels = Column(column.name, column.written, column.kind, [], text=text)
            self._record(times, rows, {LABELS: label_codes(labels, label_names)})
        if self._raw:
            message = f'{listed(sorted(self._raw))}: raw counts without a scale, kept apart as "… (raw)".'
            part.findings.append(Finding("assumed", message))
        found_words = list(self._words.numbers)
        for name in list(self._tags):
            pieces, (unit, description) = self._tags.pop(name)
            (times, rows, *codes), numbers = pieces.joined()
            poor = (
                np.any([which[own] for which, own in zip(bad, codes, strict=False)], axis=0) if bad else None
            )
            cells = {
                suffix: Cells(values, own if own.any() else None, found_words)
                for suffix, values, own in zip(self.measures, numbers, codes[len(bad) :], strict=True)
            }
            read = {}
            if not name or re.fullmatch(r"\$RT_\w+\$", name):
                part.leave_out([name], "a note of the logger" if name else "rows that name no tag")
            elif label := _as_label(name, cells, self.options):
                part.leave_out([name], "labels, which no model may see as a tag", "keep")
                if not self.truth and part.understood.label_column is None:
                    part.understood.label_column = name
                    read[LABELS] = label_codes(label, label_names)
            else:
                for suffix, sources in self.measures.items():
                    tag = name + suffix
                    stated = unit or sources[0].unit or unit_in(tag)
                    if found := reader.read(tag, cells[suffix], stated, poor):
                        read[tag], part.tags[tag] = found[0], TagInfo(tag, found[1], description)
            if read:
                self._record(times, rows, read)

    def _record(self, times: Ints, rows: Ints, values: dict[str, Floats]) -> None:
        record = self.timeline.settled(Record(times, rows, values, logged=True))
        if len(record.times):
            self.part.records.append(record.packed())


def _called(
    columns: list[Column], names: words.Names, chosen: str | None = None, option: str = ""
) -> list[Column]:
    if chosen is None:
        return [column for column in columns if column.written in names]
    return [named(columns, chosen, option)] if chosen else []


def _measures(columns: list[Column], keys: list[Column], options: ReadOptions) -> dict[str, list[Column]]:
    """The columns with values, by what they add to a tag's name."""
    if sources := _called(columns, words.VALUE, options.value_column, "value_column"):
        # One for each data type, of which a row fills one.
        return {"": sorted(sources, key=lambda column: "string" in column.written.lower())}
    sources = [
        column
        for column in columns
        if (column.kind in ("number", "state") or column.written in words.STATE)
        and not counts_rows(column, slice(None))
    ]
    if not sources:
        raise OptionNeeded("No column seems to hold the values.", "value_column", [c.name for c in columns])
    if options.quality_column is None and len(sources) == 2 and _may_be_quality(last := sources[1]):
        problem = f"{quoted(last.name)} has no name, and may hold qualities or values."
        raise OptionNeeded(problem, "quality_column", [last.name, ""])
    # A machine's name does not say what was measured.
    told = sources[0].written in words.STATE or not sources[0].written or keys[-1].written not in words.OWNER
    return {"" if told and len(sources) == 1 else f".{column.name}": [column] for column in sources}


def _may_be_quality(column: Column) -> bool:
    cells = set(column.sample) - {""}
    return not column.written and len(cells) <= 8 and all(cell.lstrip("-").isdigit() for cell in cells)


def _either(first: Cells, second: Cells) -> Cells:
    """The first column's cells, and the second's where those are blank or NULL."""
    codes = np.zeros(len(first.numbers), np.uint16) if first.codes is None else first.codes
    free = np.isnan(first.numbers) & np.array([word.lower() in ("", "null") for word in first.words])[codes]
    codes = np.where(free & ~np.isnan(second.numbers), 0, codes)
    if second.codes is not None and len(first.words) + len(second.words) < 2**16:
        codes = np.where(free & (second.codes > 0), second.codes + len(first.words), codes)
    return Cells(np.where(free, second.numbers, first.numbers), codes, first.words + second.words)


def _as_label(name: str, cells: dict[str, Cells], options: ReadOptions) -> Column | None:
    """A tag's cells as a column of labels, if that is what they are."""
    is_called_a_label = name in words.LABEL or name in words.EVENT
    if not is_called_a_label or "" not in cells or options.label_column is not None:
        return None
    column = Column(name, name, "number", [])
    column.cells = cells[""]
    return column if label_columns([column], options) else None
