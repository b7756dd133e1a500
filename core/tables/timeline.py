"""The time of each row of a sheet, and what becomes of rows that have none."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.tables import words
from plantwatch.core.tables.clocks import Clock
from plantwatch.core.tables.columns import Column
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.records import LABELS, Part, Record
from plantwatch.core.tables.table import Finding, counted, quoted
from plantwatch.core.tables.times import NO_TIME, SECOND, Ints, typical_step
from plantwatch.core.tables.zones import refuse_repeated_hour, to_utc


class Timeline:
    def __init__(self, clock: Clock | None, rows: Ints, part: Part, options: ReadOptions) -> None:
        self.clock, self.rows, self.part, self.options = clock, rows, part, options
        self.times: Ints = rows.astype(np.int64) if clock is None else rows
        self.kind = "none"
        if clock is None:
            return
        times = clock.read(rows, options)
        self.times, self.kind = times.values, times.kind
        part.time_kind = "utc" if times.kind == "local" and options.zone else times.kind
        understood = part.understood
        if understood.time_column is None:
            understood.time_column, understood.time_format = clock.name, times.format
        if times.day_first is not None:
            understood.day_first = times.day_first
        if times.assumed:
            self._note("assumed", f"Dates are read as {times.format}: {times.assumed}.", option="day_first")
        if times.kind == "elapsed":
            self._note("left out", f"{quoted(clock.name)} has no dates, so rows stay in file order.")
            step = typical_step(self.times[self.times != NO_TIME])
            part.period_s = step / SECOND if step and clock.form != "count" else None

    @classmethod
    def each(
        cls, pairs: list[tuple[Clock, list[Column]]], rows: Ints, part: Part, options: ReadOptions
    ) -> Iterator[tuple[Timeline, list[Column]]]:
        """A timeline for each pair. The longest settles the order of day and month for the others."""
        longest = max(pairs, key=lambda pair: len(set(pair[0].columns[0].sample)))[0]
        first = cls(longest, rows, part, options)
        options = replace(options, day_first=part.understood.day_first)
        for clock, columns in pairs:
            yield first if clock is longest else cls(clock, rows, part, options), columns

    def _note(self, kind: str, message: str, count: int = 0, option: str = "") -> None:
        finding = Finding(kind, message, count=count, option=option)
        if finding not in self.part.findings:
            self.part.findings.append(finding)

    def usable(self, columns: list[Column]) -> Ints | slice:
        """The rows of data: without blank rows, repeated headers and footers."""
        good = self.times != NO_TIME if self.clock else self._untimed(columns)
        if good.all():
            return slice(None)
        others = np.flatnonzero(~good)
        numeric = np.zeros(len(others), bool)
        for column in columns:
            if column.kind == "number":
                numeric |= ~np.isnan(column.cells.numbers[others])
        lost = others[numeric]
        if self.clock and not self.options.skip_bad_rows:
            last = np.flatnonzero(good).max(initial=-1)
            for at in lost[:1000]:
                cell = self.clock.cell(at)
                footer = at > last >= 0 and len(good) - last <= 50 and not cell[:1].isdigit()
                if not footer and not _is_note(cell, columns, at):
                    problem = (
                        f"{quoted(cell)} under {quoted(self.clock.name)} is not a time"
                        if cell
                        else "values have no time"
                    )
                    raise OptionNeeded(f"Row {self.rows[at]}: {problem}.", "skip_bad_rows", [True])
        if len(lost):
            why = "without a time" if self.clock else "of totals"
            self._note(
                "left out", f"{counted(len(lost), 'row')} {why}, first row {self.rows[lost[0]]}.", len(lost)
            )
        if self.clock and (texts := [at for at in others[~numeric][:1000] if self.clock.cell(at)]):
            first = f"row {self.rows[texts[0]]}: {quoted(self.clock.cell(texts[0]))}"
            self._note(
                "left out",
                f"{counted(len(texts), 'row')} with neither time nor numbers, first {first}.",
                len(texts),
            )
        kept = np.flatnonzero(good)
        return slice(kept[0], kept[-1] + 1) if len(kept) and kept[-1] - kept[0] + 1 == len(kept) else kept

    def _untimed(self, columns: list[Column]) -> NDArray[np.bool_]:
        good = np.zeros(len(self.rows), bool)
        for column in columns:
            if column.kind in ("number", "state"):
                cells = column.cells
                good |= ~np.isnan(cells.numbers)
                if cells.codes is not None:
                    stands_in = [
                        word in words.BAD or words.plain(word) in words.STATES for word in cells.words
                    ]
                    good |= np.array(stands_in)[cells.codes]
        for at in np.flatnonzero(good)[:-9:-1]:
            if not _is_note("", columns, at):
                break
            good[at] = False
        return good

    def settled(self, record: Record) -> Record:
        """The record oldest first, and in UTC if its zone is known."""
        if not self.part.dated:
            if self.part.understood.layout != "long":
                record.times = record.rows.astype(np.int64)
            return record
        steps = np.diff(record.times)
        if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
            record.take(slice(None, None, -1))
            self._note("order", "The file has the newest row first.")
        elif (steps < 0).any() and self.part.understood.layout != "long":
            self._note(
                "order", f"Time goes back at row {record.rows[np.argmax(steps < 0) + 1]}; rows are sorted."
            )
        if self.kind == "local" and self.options.zone:
            record.times = to_utc(record.times, record.rows, self.options.zone)
        elif self.kind == "local" and not self.options.duplicates and list(record.values) != [LABELS]:
            refuse_repeated_hour(record.times, record.rows)
        return record


def _is_note(cell: str, columns: list[Column], at: int) -> bool:
    """Whether a row is a comment, a total or the like, by its time cell or its first other cells."""
    comment = cell.startswith("#") and not cell.endswith(("#", "!", "N/A"))
    texts = [cell, *(column.cell(at) for column in columns[:2])]
    return (
        comment
        or cell in words.TIME
        or any(text in words.SUMMARY or text.startswith("$RT_") for text in texts)
    )
