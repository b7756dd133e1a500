"""A sheet's columns as tags: wide, long, or with a time column for each tag."""

import re
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress
from plantwatch.core.samples import TagInfo
from plantwatch.core.tables import words
from plantwatch.core.tables.clocks import Clock, find_clocks
from plantwatch.core.tables.columns import Column, named, read_columns
from plantwatch.core.tables.keys import find_keys, rows_by_name
from plantwatch.core.tables.labels import label_codes, label_columns
from plantwatch.core.tables.numbers import Cells
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.quality import bad_rows, quality_columns
from plantwatch.core.tables.records import LABELS, Part, Record
from plantwatch.core.tables.sheets import Sheet
from plantwatch.core.tables.table import Finding, counted, listed, quoted
from plantwatch.core.tables.timeline import Timeline
from plantwatch.core.tables.times import Ints
from plantwatch.core.tables.values import ValueReader


def read_part(sheet: Sheet, options: ReadOptions, label_names: list[str], progress: Progress) -> Part:
    """`label_names` is shared by the files of one table, and grows."""
    part = Part(sheet.understood)
    columns, rows = read_columns(sheet, options, part.findings, progress)
    _Layout(part, rows, options, label_names).read(columns)
    if not part.records:
        reasons = " ".join(finding.message for finding in part.findings[:3] if finding.kind == "left out")
        raise InputError(f"No column holds a tag's values. {reasons}".strip())
    return part


class _Layout:
    def __init__(self, part: Part, rows: Ints, options: ReadOptions, label_names: list[str]) -> None:
        self.part, self.rows, self.options, self.label_names = part, rows, options, label_names
        self.understood = part.understood
        self.values = ValueReader(options)

    def read(self, columns: list[Column]) -> None:
        clocks = find_clocks(columns, self.options)
        timing = {column for clock in clocks for column in clock.used}
        truth = label_columns([column for column in columns if column not in timing], self.options)
        rest = [column for column in columns if column not in timing and column not in truth]
        if pairs := self._pairs(columns, clocks, rest):
            self.understood.layout = "pairs"
            for timeline, group in Timeline.each(pairs, self.rows, self.part, self.options):
                self._wide(timeline, group, truth[:1] if not self.part.records else [], paired=True)
        else:
            clock = max(clocks, key=_merit, default=None)
            for other in clocks:
                if other is not clock:
                    self._leave_out(other.columns, "a second time", "time_column")
            timeline = Timeline(clock, self.rows, self.part, self.options)
            if clock and (keys := find_keys(rest, timeline.times, self.options)):
                self._long(timeline, keys, [column for column in rest if column not in keys], truth[:1])
            elif self.options.layout == "long" or self.options.tag_column:
                raise OptionNeeded("A long table needs times.", "time_column", self.understood.columns)
            else:
                self._wide(timeline, rest, truth[:1])
        if truth:
            self.understood.label_column = truth[0].name
            self._leave_out(truth[:1], "the labels, which no model may see as a tag", "label_column")
            self._leave_out(truth[1:], "further labels", "keep")
        self.part.findings += self.values.findings()

    def _leave_out(self, columns: list[Column], what: str, option: str = "") -> None:
        if names := tuple(column.name for column in columns):
            self.part.findings.append(Finding("left out", f"{listed(names)}: {what}.", names, option=option))

    def _pairs(
        self, columns: list[Column], clocks: list[Clock], rest: list[Column]
    ) -> list[tuple[Clock, list[Column]]]:
        """Each time with the columns that follow it, if several times have values of their own."""
        if self.options.layout not in (None, "pairs") or not clocks:
            return []
        starts = [columns.index(clock.columns[0]) for clock in clocks]
        free = set(rest)
        if starts[0] > 0 and columns[-1] in clocks[-1].used:  # each value stands before its time
            spans = zip([0, *starts], starts, strict=False)
        else:
            spans = zip([0, *starts[1:]], [*starts[1:], len(columns)], strict=True)
        groups = [[column for column in columns[a:b] if column in free] for a, b in spans]
        pairs = [
            (clock, group)
            for clock, group in zip(clocks, groups, strict=True)
            if any(c.kind in ("number", "state") or c.written in words.VALUE or not c.kind for c in group)
        ]
        alike = len({sum(bool(column.kind) for column in group) for _, group in pairs} - {0}) == 1
        long = any(c.written in words.TAG for c in rest) and sum(c.written in words.VALUE for c in rest) == 1
        titled = all(
            words.split_role(clock.columns[0].written)[1] or not clock.columns[0].written for clock in clocks
        )
        return pairs if self.options.layout or (len(pairs) > 1 and (alike or titled) and not long) else []

    def _wide(
        self, timeline: Timeline, columns: list[Column], truth: list[Column], paired: bool = False
    ) -> None:
        qualities = quality_columns(columns, self.options)
        used = set(qualities.values())
        if used:
            self.understood.quality_column = next(iter(qualities.values())).name
        columns = [column for column in columns if column not in used]
        at = timeline.usable(columns)
        empty = [
            c for c in columns if c.written in ("", "Marker") and not c.kind and not c.cells.filled().any()
        ]
        counters = [c for c in columns if c.name not in self.options.keep and _counts_rows(c, at)]
        self._leave_out(counters, "a row counter", "keep")
        columns = [column for column in columns if column not in empty and column not in counters]
        bad = {quality: bad_rows(quality, self.options, self.part.findings)[at] for quality in used}
        record = Record(timeline.times[at], self.rows[at], {}, logged=paired)
        filled = {}
        for column in columns:
            name = column.name
            if paired or column in qualities:
                name = self._paired_name(column, timeline.clock if paired and len(columns) == 1 else None)
            cells = column.cells[at]
            del column.cells  # so that a large table is not held twice
            values = self.values.read(name, cells, bad.get(qualities.get(column)))  # type: ignore[arg-type]
            if values is not None:
                record.values[name], filled[name] = values, cells.filled()
                self.part.tags[name] = TagInfo(name, column.unit, column.description)
        records = [record]
        if self.part.dated and (self.options.hold or (self.options.hold is None and _staggered(filled))):
            records = [
                Record(record.times[own], record.rows[own], {tag: record.values.pop(tag)[own]}, logged=True)
                for tag, own in filled.items()
                if own.any()
            ] + records
        for column in truth:
            record.values[LABELS] = label_codes(column, self.label_names)[at]
        self.part.records += [timeline.settled(each) for each in records if each.values and len(each.times)]

    def _paired_name(self, column: Column, clock: Clock | None) -> str:
        """The tag in "FIC101 Value", or above the time where the values have no name of their own."""
        name, role = words.split_role(column.written)
        name = name if role == "value" else column.written
        if not name and clock:
            name = words.split_role(clock.columns[0].written)[0]
        return name if name and name not in self.part.tags else column.name

    def _long(
        self, timeline: Timeline, keys: list[Column], columns: list[Column], truth: list[Column]
    ) -> None:
        def called(names: words.Names) -> list[Column]:
            return [column for column in columns if column.written in names]

        options, understood = self.options, self.understood
        qualities = [] if options.quality_column == "" else called(words.QUALITY)
        if options.quality_column:
            qualities = [named(columns, options.quality_column, "quality_column")]
        units, descriptions = called(words.UNIT)[:1], called(words.DESCRIPTION)[:1]
        sources = (
            [named(columns, options.value_column, "value_column")]
            if options.value_column
            else called(words.VALUE)
        )
        if sources:  # one for each data type, of which a row fills one
            sources.sort(key=lambda column: "string" in column.written.lower())
            measures = {"": reduce(_either, (column.cells for column in sources))}
        else:
            others = [c for c in columns if c not in qualities + units and c.kind in ("number", "state")]
            sources = [column for column in others if not _counts_rows(column, slice(None))]
            measures = {f".{column.name}" if len(sources) > 1 else "": column.cells for column in sources}
        if not sources:
            raise OptionNeeded("No column seems to hold the values.", "value_column", understood.columns)
        understood.layout, understood.tag_column, understood.value_column = (
            "long",
            keys[-1].name,
            sources[0].name,
        )
        understood.quality_column = qualities[0].name if qualities else None
        unused = [
            c
            for c in columns
            if c not in sources + qualities + units + descriptions and (c.written or c.kind)
        ]
        self._leave_out(unused, "neither a time, a tag, a value nor a quality", "value_column")
        at = np.arange(len(self.rows), dtype=np.int32)[timeline.usable(sources)]
        if not len(at):
            return
        groups = rows_by_name(keys, at)
        for name in [name for name in groups if not name or re.fullmatch(r"\$RT_\w+\$", name)]:
            count = len(groups.pop(name))
            message = f"{counted(count, 'row')} with {quoted(name) + ', a note of the logger,' if name else 'nothing'} for a tag."
            self.part.findings.append(Finding("left out", message, count=count))
        bad = reduce(
            np.logical_or,
            (bad_rows(c, options, self.part.findings) for c in qualities),
            np.zeros(len(self.rows), bool),
        )
        for name, own in groups.items():
            record = Record(timeline.times[own], self.rows[own], {}, logged=True)
            unit, description = (found[0].cell(own[0]) if found else "" for found in (units, descriptions))
            for (suffix, cells), source in zip(measures.items(), sources, strict=False):
                tag = name + suffix
                if (values := self.values.read(tag, cells[own], bad[own])) is not None:
                    record.values[tag] = values
                    self.part.tags[tag] = TagInfo(tag, unit or source.unit or words.unit_in(tag), description)
            if record.values:
                self.part.records.append(timeline.settled(record))
        for column in truth:
            codes = {LABELS: label_codes(column, self.label_names)[at]}
            self.part.records.append(timeline.settled(Record(timeline.times[at], self.rows[at], codes, True)))


def _merit(clock: Clock) -> tuple[bool, bool, bool, bool]:
    """Of several times, prefer one that moves, is called the time, and is safe from summer time."""
    first = clock.columns[0]
    moves = any(len(set(column.sample) - {""}) > 1 for column in clock.columns)
    fine = clock.form != "text" or any(":" in cell for column in clock.columns for cell in column.sample)
    return moves, fine, first.written in words.TIME, "utc" in first.written.lower()


def _counts_rows(column: Column, at: Ints | slice) -> bool:
    if column.kind != "number" or column.written not in words.ROW_NUMBER:
        return False
    numbers = column.cells.numbers[at]
    steps = np.diff(numbers)
    if not len(steps) or (numbers % 1 > 0).any():
        return False
    return np.mean(np.abs(steps) == 1) >= 0.9 or (
        len(column.written) > 1 and abs(np.sign(steps).sum()) == len(steps)
    )


def _staggered(filled: dict[str, NDArray[np.bool_]]) -> bool:
    """Whether blanks mean "not logged at this moment": most tags are mostly blank, or all of them often."""
    live = [own for own in filled.values() if own.any()]
    if len(live) < 2:
        return False
    rows = np.count_nonzero(reduce(np.logical_or, live))
    shares = [np.count_nonzero(own) / rows for own in live]
    return (
        max(shares) < 0.9
        and np.count_nonzero(reduce(np.logical_and, live)) < rows / 2
        and np.mean(shares) < 0.7
    )


def _either(first: Cells, second: Cells) -> Cells:
    """The first column's cells, and the second's where those are blank or NULL."""
    use = np.isnan(first.numbers) & ~np.isnan(second.numbers)
    codes = np.zeros(len(use), np.uint16) if first.codes is None else first.codes
    if second.codes is not None and len(first.words) + len(second.words) < 2**16:
        null = np.array([words.plain(word) in ("", "null") for word in first.words])[codes]
        codes = np.where(
            null & np.isnan(first.numbers) & (second.codes > 0), second.codes + len(first.words), codes
        )
    merged = np.where(use, second.numbers, first.numbers)
    return replace(
        first,
        numbers=merged,
        codes=np.where(use, 0, codes).astype(np.uint16),
        words=first.words + second.words,
    )
