"""Long tables: a row for each tag and time."""

import re
from functools import reduce

import numpy as np

from plantwatch.core.samples import TagInfo
from plantwatch.core.tables import words
from plantwatch.core.tables.columns import Column, named
from plantwatch.core.tables.keys import counts_rows, rows_by_name
from plantwatch.core.tables.labels import label_codes, label_columns
from plantwatch.core.tables.numbers import Cells
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.quality import bad_rows
from plantwatch.core.tables.records import LABELS, Record
from plantwatch.core.tables.table import quoted
from plantwatch.core.tables.timeline import Timeline
from plantwatch.core.tables.times import Ints
from plantwatch.core.tables.values import ValueReader


def read_long(
    timeline: Timeline,
    keys: list[Column],
    columns: list[Column],
    truth: list[Column],
    reader: ValueReader,
    label_names: list[str],
) -> None:
    """Add a record for each tag to the timeline's part. `columns` are those that have no role yet."""
    part, options, understood = timeline.part, timeline.options, timeline.part.understood
    qualities = _called(columns, words.QUALITY, options.quality_column, "quality_column")
    units, descriptions = _called(columns, words.UNIT)[:1], _called(columns, words.DESCRIPTION)[:1]
    others = [column for column in columns if column not in qualities + units + descriptions]
    sources, measures = _measures(others, options)
    understood.layout, understood.tag_column, understood.value_column = "long", keys[-1].name, sources[0].name
    understood.quality_column = qualities[0].name if qualities else None
    unused = [column.name for column in others if column not in sources and (column.written or column.kind)]
    part.leave_out(unused, "neither a time, a tag, a value nor a quality", "value_column")
    at = np.arange(len(timeline.rows), dtype=np.int32)[timeline.usable(sources)]
    if not len(at):
        return
    bad = np.zeros(len(timeline.rows), bool)
    for column in qualities:
        bad |= bad_rows([column], options, part.findings)[0]

    def add(rows: Ints, values: dict) -> None:
        part.records.append(timeline.settled(Record(timeline.times[rows], timeline.rows[rows], values, True)))

    for column in truth:
        add(at, {LABELS: label_codes(column, label_names)[at]})
    for name, own in rows_by_name(keys, at).items():
        if not name or re.fullmatch(r"\$RT_\w+\$", name):
            part.leave_out([name], "a note of the logger" if name else "rows that name no tag")
        elif label := _as_label(name, measures, own, options):
            part.leave_out([name], "labels, which no model may see as a tag", "keep")
            if not truth and understood.label_column is None:
                understood.label_column = name
                add(own, {LABELS: label_codes(label, label_names)})
        else:
            unit, description = (found[0].cell(own[0]) if found else "" for found in (units, descriptions))
            read = {}
            for (suffix, cells), source in zip(measures.items(), sources, strict=False):
                tag = name + suffix
                if (values := reader.read(tag, cells[own], bad[own])) is not None:
                    read[tag] = values
                    part.tags[tag] = TagInfo(tag, unit or source.unit or words.unit_in(tag), description)
            if read:
                add(own, read)


def _called(
    columns: list[Column], names: words.Names, chosen: str | None = None, option: str = ""
) -> list[Column]:
    if chosen is None:
        return [column for column in columns if column.written in names]
    return [named(columns, chosen, option)] if chosen else []


def _measures(columns: list[Column], options: ReadOptions) -> tuple[list[Column], dict[str, Cells]]:
    """The columns with values, and their cells by what they add to a tag's name."""
    if sources := _called(columns, words.VALUE, options.value_column, "value_column"):
        # One for each data type, of which a row fills one.
        sources.sort(key=lambda column: "string" in column.written.lower())
        return sources, {"": reduce(_either, (column.cells for column in sources))}
    sources = [c for c in columns if c.kind in ("number", "state") and not counts_rows(c, slice(None))]
    if not sources:
        raise OptionNeeded("No column seems to hold the values.", "value_column", [c.name for c in columns])
    if options.quality_column is None and len(sources) == 2 and _may_be_quality(last := sources[1]):
        problem = f"{quoted(last.name)} has no name, and may hold qualities or values."
        raise OptionNeeded(problem, "quality_column", [last.name, ""])
    return sources, {f".{column.name}" if len(sources) > 1 else "": column.cells for column in sources}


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


def _as_label(name: str, measures: dict[str, Cells], rows: Ints, options: ReadOptions) -> Column | None:
    """A tag's rows as a column of labels, if that is what they are."""
    if name not in words.LABEL or "" not in measures or options.label_column is not None:
        return None
    column = Column(name, name, "number", [])
    column.cells = measures[""][rows]
    return column if label_columns([column], options) else None
