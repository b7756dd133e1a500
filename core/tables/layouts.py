"""A sheet's columns as tags: wide, long, or with a time column for each tag."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress
from plantwatch.core.samples import TagInfo
from plantwatch.core.tables import limits, stated_zones, words
from plantwatch.core.tables.blocks import block_key
from plantwatch.core.tables.clocks import Clock, find_clocks
from plantwatch.core.tables.columns import Column, ColumnReader
from plantwatch.core.tables.header import stated_period_s
from plantwatch.core.tables.keys import counts_rows, find_keys, lone_names, names_owners
from plantwatch.core.tables.labels import label_codes, label_columns
from plantwatch.core.tables.long import Pivot
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.quality import bad_rows, name_qualities, quality_columns
from plantwatch.core.tables.records import LABELS, Part, Record
from plantwatch.core.tables.sheets import Sheet
from plantwatch.core.tables.timeline import Timeline
from plantwatch.core.tables.times import Ints
from plantwatch.core.tables.values import ValueReader

_FEWEST_BATCH_ROWS = 20_000
_BATCHES = 100


class _WholeNeededError(Exception):
    """The sheet is no long table that can be read a batch at a time."""


def read_part(sheet: Sheet, options: ReadOptions, label_names: list[str], progress: Progress) -> Part:
    """`label_names` is shared by the files of one table, and grows."""
    part = None
    if sheet.rows > 2 * _FEWEST_BATCH_ROWS:
        with suppress(_WholeNeededError):
            own = replace(sheet, understood=replace(sheet.understood))
            part = _Layout(own, options, label_names).read(
                max(sheet.rows // _BATCHES, _FEWEST_BATCH_ROWS), progress
            )
    part = part or _Layout(sheet, options, label_names).read(None, progress)
    if not part.records or not part.tags:
        reasons = " ".join(finding.message for finding in part.findings[:3] if finding.kind == "left out")
        raise InputError(f"No column holds a tag's values. {reasons}".strip())
    return part


class _Layout:
    def __init__(self, sheet: Sheet, options: ReadOptions, label_names: list[str]) -> None:
        self.part, self.options, self.label_names = Part(sheet.understood), options, label_names
        self.understood = sheet.understood
        self.values = ValueReader(options)
        self.reader = ColumnReader(sheet, options, self.part.findings)
        self.above = self.reader.sheet.head[: self.reader.header.start]
        self.part.titles = self.reader.header.titles
        self.part.period_s = stated_period_s(self.above)

    def read(self, batch_rows: int | None, progress: Progress) -> Part:
        columns = self.reader.columns
        may_be_long = any(c.kind == "word" or c.written in words.TAG or names_owners(c) for c in columns)
        if batch_rows and not may_be_long:
            raise _WholeNeededError
        batches = self.reader.batches(batch_rows or limits.MAX_ROWS, progress)
        self.rows = next(batches)
        clocks = find_clocks(columns, self.options)
        if clocks:
            name_qualities(columns, self.options, self.part.findings)
        timing = {column for clock in clocks for column in clock.used}
        timing |= self._find_zones(clocks, [column for column in columns if column not in timing])
        truth = label_columns([column for column in columns if column not in timing], self.options)
        rest = [column for column in columns if column not in timing and column not in truth]
        clock, pairs = max(clocks, key=_merit, default=None), self._pairs(columns, clocks, rest)
        has_one_plain_clock = not pairs and clock and clock.stands_alone
        if batch_rows and not has_one_plain_clock:
            raise _WholeNeededError
        if pairs:
            self.understood.layout = "pairs"
            for timeline, group in Timeline.each(pairs, self.rows, self.part, self.options):
                self._wide(timeline, group, truth[:1] if not self.part.records else [], paired=True)
        else:
            self._with_one_clock(clock, rest, truth[:1], batches if batch_rows else None)
        for other in clocks:
            if other not in (dict(pairs) or [clock]):
                self.part.leave_out([column.name for column in other.columns], "a second time", "time_column")
        if truth:
            self.understood.label_column = truth[0].name
            self.part.leave_out(
                [truth[0].name], "the labels, which no model may see as a tag", "label_column"
            )
            self.part.leave_out([column.name for column in truth[1:]], "further labels", "keep")
        self.part.findings += self.values.findings()
        return self.part

    def _find_zones(self, clocks: list[Clock], columns: list[Column]) -> set[Column]:
        """Tells each clock its zone, and gives the column that this takes."""
        if not (dated := [clock for clock in clocks if clock.dated]):
            return set()
        column = stated_zones.zone_column(c for c in columns if c.name not in self.options.keep)
        names_at = self.understood.header_row - 1
        above = stated_zones.of_preamble([row for i, row in enumerate(self.above) if i != names_at])
        for clock in dated:
            own = (stated_zones.of_time_column(each) for each in clock.columns)
            clock.zone = next(filter(None, own), None) or column or above
        return {column} if column else set()

    def _with_one_clock(
        self, clock: Clock | None, rest: list[Column], truth: list[Column], batches: Iterator[Ints] | None
    ) -> None:
        timeline = Timeline(clock, self.part, self.options)
        timeline.read(self.rows)
        if not batches:
            timeline.settle()
        keys = find_keys(rest, timeline.times, self.options) if clock else []
        if batches and not (keys and all(all(key.sample) for key in keys)):
            raise _WholeNeededError
        keys = keys or block_key(timeline, rest, self.above[: max(self.understood.header_row - 1, 0)])
        others = [column for column in rest if column not in keys]
        lone = lone_names(others, timeline.times)
        self.part.whose = {column.name: name for column, name in lone.items()}
        if keys:
            pivot = Pivot(timeline, keys, others, truth)
            pivot.add()
            for rows in batches or ():
                timeline.read(rows)
                if lone_names(list(lone), timeline.times) != lone:
                    raise _WholeNeededError  # only now does a further column tell tags apart
                pivot.add()
            if batches:
                timeline.settle(in_batches=True)
            pivot.finish(self.values, self.label_names)
        elif self.options.layout == "long" or self.options.tag_column or (not clock and _lists_tags(rest)):
            problem = "A long table needs times, with their year."
            raise OptionNeeded(problem, "time_column", self.understood.columns)
        else:
            self._wide(timeline, rest, truth)

    def _pairs(
        self, columns: list[Column], clocks: list[Clock], rest: list[Column]
    ) -> list[tuple[Clock, list[Column]]]:
        """Each time with the columns that follow it, if several times have values of their own."""
        if self.options.layout not in (None, "pairs") or not clocks:
            return []
        # A count of seconds has values of its own only among its like, each under the same name.
        clocks = [c for c in clocks if c.dated] or [
            c for c in clocks if c.columns[0].written == clocks[0].columns[0].written
        ]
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
            words.split_suffix(clock.columns[0].written)[1] or not clock.columns[0].written
            for clock in clocks
        )
        looks_paired = len(pairs) > 1 and (alike or titled) and not long
        return pairs if self.options.layout or looks_paired else []

    def _wide(
        self, timeline: Timeline, columns: list[Column], truth: list[Column], paired: bool = False
    ) -> None:
        qualities = quality_columns(columns, self.options)
        used = dict.fromkeys(qualities.values())
        if used:
            self.understood.quality_column = next(iter(qualities.values())).name
        columns = [column for column in columns if column not in used]
        at = timeline.usable(columns)
        columns = self._tag_columns(columns, at, paired)
        bad = dict(zip(used, bad_rows(list(used), self.options, self.part.findings), strict=True))
        record = Record(timeline.times[at], self.rows[at], {}, logged=paired)
        filled = {}
        for column in columns:
            name = column.name
            if paired or column in qualities:
                name = self._paired_name(column, timeline.clock if paired and len(columns) == 1 else None)
            cells = column.cells[at]
            del column.cells  # so that a large table is not held twice
            own = cells.filled()
            poor = bad[qualities[column]][at] if column in qualities else None
            if found := self.values.read(name, cells, column.unit, poor):
                record.values[name], filled[name] = found[0], own
                self.part.tags[name] = TagInfo(name, found[1], column.description)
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

    def _tag_columns(self, columns: list[Column], at: Ints | slice, paired: bool) -> list[Column]:
        """Without those that plainly hold no tag."""
        tests: dict[str, Callable[[Column], bool]] = {
            "a row counter": lambda column: counts_rows(column, at),
            "times without a year, or in no known spelling": lambda column: (
                column.kind == "word" and column.written in words.TIME
            ),
            "free text": lambda column: column.kind == "word" and len(set(column.sample)) > 50,
            "notes beside the table": lambda column: (
                not (paired or column.written)
                and bool(self.understood.header_row)
                and column.cells.filled().mean() < 0.2
            ),
        }
        columns = [column for column in columns if not _is_filler(column)]
        for why, test in tests.items():
            names = [
                column.name for column in columns if column.name not in self.options.keep and test(column)
            ]
            self.part.leave_out(names, why, "keep")
            columns = [column for column in columns if column.name not in names]
        return columns

    def _paired_name(self, column: Column, clock: Clock | None) -> str:
        """The tag in "FIC101 Value", or above the time where the values have no name of their own."""
        name, content = words.split_suffix(column.written)
        name = name if content == "value" else column.written
        if not name and clock:
            name = words.split_suffix(clock.columns[0].written)[0]
        return name if name and name not in self.part.tags else column.name


def _merit(clock: Clock) -> tuple[bool, ...]:
    """Of several times, prefer one that moves, is called the time, and is safe from summer time."""
    first = clock.columns[0]
    moves = any(len(set(column.sample) - {""}) > 1 for column in clock.columns)
    fine = clock.form != "text" or any(":" in cell for column in clock.columns for cell in column.sample)
    return (
        clock.form != "rounded",
        clock.dated,
        moves,
        fine,
        first.written in words.TIME,
        "utc" in first.written.lower(),
    )


def _lists_tags(columns: list[Column]) -> bool:
    """Whether a column names several tags whose values share another, or machines that take turns."""
    names = (c for c in columns if c.kind == "word" and c.written in words.TAG and len(set(c.sample)) > 1)
    owners = (c for c in columns if names_owners(c) and np.mean(np.diff(c.categories[0]) != 0) > 0.3)
    return (any(names) and any(column.written in words.VALUE for column in columns)) or any(owners)


def _is_filler(column: Column) -> bool:
    """Whether a column has no number and is not named like a tag."""
    unnamed = column.written in ("", "Marker") or words.split_suffix(column.written)[1] == "time"
    if column.kind or not (unnamed or column.written in words.DESCRIPTION):
        return False
    return bool(np.isnan(column.cells.numbers).all())


def _staggered(filled: dict[str, NDArray[np.bool_]]) -> bool:
    """Whether blanks mean "not logged at this moment": most tags are mostly blank, or all of them often."""
    live = [own for own in filled.values() if own.any()]
    if len(live) < 2:
        return False
    rows = np.count_nonzero(reduce(np.logical_or, live))
    shares = [np.count_nonzero(own) / rows for own in live]
    return bool(np.median(shares) < 0.5 or (max(shares) < 0.9 and np.mean(shares) < 0.7))
