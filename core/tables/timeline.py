"""The time of each row of a sheet, and what becomes of rows that have none."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.tables import words
from plantwatch.core.tables.clocks import Clock
from plantwatch.core.tables.columns import Column, second_table
from plantwatch.core.tables.header import kind
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.records import LABELS, Part, Record
from plantwatch.core.tables.stated_zones import RowZones, StatedZone
from plantwatch.core.tables.table import Finding, counted, listed, quoted
from plantwatch.core.tables.times import DAY, NO_TIME, SECOND, Ints, Stamps, decoded, typical_step
from plantwatch.core.tables.zones import refuse_half_days, refuse_repeated_hour, to_utc

_EXAMINED = 10_000
"""So many rows without a time are looked at one by one."""


class Timeline:
    """`read` the columns' rows, batch by batch if need be, then `settle` how their times are meant."""

    def __init__(self, clock: Clock | None, part: Part, options: ReadOptions) -> None:
        self.clock, self.part, self.options = clock, part, options
        self.kind = "none"
        self._stamps = Stamps()
        self._hours: Ints = np.empty(0, np.int64)
        self.zone: str | tzinfo | RowZones | None = None
        self._row_zones = RowZones(clock.zone) if clock and isinstance(clock.zone, Column) else None

    def read(self, rows: Ints) -> None:
        self.rows = rows
        if self._row_zones:
            self._row_zones.read(rows)
        self._read = self.clock.read(rows, self.options, self._stamps) if self.clock else None
        self.times: Ints = self._read.values if self._read else rows.astype(np.int64)

    def settle(self, *, in_batches: bool = False) -> None:
        """After batches, it is `settled` that turns each record's codes into times."""
        if not (self.clock and (times := self._read)):
            return
        if self.clock.form == "text":
            times = self._read = self._stamps.settled(self.options)
            if in_batches:
                self._hours = times.values
            else:
                self.times = decoded(self.times, times.values)
        part, self.kind = self.part, times.kind
        if times.kind == "local":
            self.zone = times.zone or self._stated_zone(self.clock, times.unclear_zones)
        part.time_kind = "utc" if times.kind == "local" and self.zone else times.kind
        understood = part.understood
        if understood.time_column is None:
            understood.time_column, understood.time_format = self.clock.name, times.format
        if times.day_first is not None:
            understood.day_first = times.day_first
        if times.assumed:
            self._note("assumed", f"Dates are read as {times.format}: {times.assumed}.", option="day_first")
        if times.kind == "elapsed":
            self._note("left out", f"{quoted(self.clock.name)} has no dates, so rows stay in file order.")
            step = typical_step(self.times[self.times != NO_TIME])
            part.period_s = step / SECOND if step and self.clock.form != "count" else part.period_s

    def _stated_zone(self, clock: Clock, unclear: list[str]) -> str | tzinfo | RowZones | None:
        """What the file says counts before the option, which settles what it leaves open."""
        once = [clock.zone] if isinstance(clock.zone, StatedZone) else []
        zones, chosen = self._row_zones.settle() if self._row_zones else once, self.options.zone
        if chosen and (not zones or any(zone.yields_to(chosen) for zone in zones)):
            return chosen
        if not (zones and all(zone.clock for zone in zones)):
            if unclear := unclear + [zone.text for zone in zones if not zone.clock]:
                message = f"{listed(unclear)} may be several zones, so the times are read without one."
                self._note("assumed", message, option="zone")
            return None
        if guess := next((zone for zone in zones if zone.is_guess), None):
            self._note(
                "assumed", f"{quoted(guess.text)} is read as the clock of {guess.name}.", option="zone"
            )
        self.part.zone = zones[0].name if len({zone.name for zone in zones}) == 1 else None
        return self._row_zones or zones[0].clock

    @classmethod
    def of(cls, clock: Clock | None, rows: Ints, part: Part, options: ReadOptions) -> Timeline:
        """Of columns that hold all their rows."""
        timeline = cls(clock, part, options)
        timeline.read(rows)
        timeline.settle()
        return timeline

    @classmethod
    def each(
        cls, pairs: list[tuple[Clock, list[Column]]], rows: Ints, part: Part, options: ReadOptions
    ) -> Iterator[tuple[Timeline, list[Column]]]:
        """A timeline for each pair. The longest settles the order of day and month for the others."""
        longest = max(pairs, key=lambda pair: len(set(pair[0].columns[0].sample)))[0]
        first = cls.of(longest, rows, part, options)
        if options.day_first is None:
            options = options.with_day_first(part.understood.day_first)
        for clock, columns in pairs:
            yield first if clock is longest else cls.of(clock, rows, part, options), columns

    def _note(self, kind: str, message: str, count: int = 0, option: str = "") -> None:
        finding = Finding(kind, message, count=count, option=option)
        if finding not in self.part.findings:
            self.part.findings.append(finding)

    def usable(self, columns: list[Column]) -> Ints | slice:
        """The rows of data: without blank rows, repeated headers and footers."""
        good = self.times != NO_TIME if self.clock else self._untimed(columns)
        if self.clock and len(good) > 1 and not any(column.cell(-1) for column in columns):
            good[-1] &= (
                len(self.clock.cell(-1)) >= len(self.clock.cell(-2)) - 1
            )  # else the file was cut there
        if good.all():
            return slice(None)
        kept, others = np.flatnonzero(good), np.flatnonzero(~good)
        numeric = np.zeros(len(others), bool)
        for column in columns:
            if column.kind == "number":
                numeric |= ~np.isnan(column.cells.numbers[others])
        if self.clock:
            self._check_lost(self.clock, others[numeric], kept, columns)
        self._check_text(others[~numeric], kept, columns)
        if len(lost := others[numeric]):
            why = "without a time" if self.clock else "of totals or details"
            self._note(
                "left out", f"{counted(len(lost), 'row')} {why}, first row {self.rows[lost[0]]}.", len(lost)
            )
        return slice(kept[0], kept[-1] + 1) if len(kept) and kept[-1] - kept[0] + 1 == len(kept) else kept

    def _check_lost(self, clock: Clock, lost: Ints, kept: Ints, columns: list[Column]) -> None:
        """Numbers without a time are an error, unless they are a footer or a note."""
        for at in () if self.options.skip_bad_rows else lost[:_EXAMINED]:
            cell = clock.cell(at)
            footer = len(kept) and at > kept[-1] >= len(self.rows) - 50 and not cell[:1].isdigit()
            if not footer and cell not in self.part.titles and not _is_note(cell, columns, at):
                problem = f"{quoted(cell)} under {quoted(clock.name)} is not a time"
                problem = f"Row {self.rows[at]}: {problem if cell else 'values have no time'}."
                raise OptionNeeded(problem, "skip_bad_rows", [True])

    def _check_text(self, others: Ints, kept: Ints, columns: list[Column]) -> None:
        """Rows of text are left out, unless one heads a second table, whose values belong to other tags."""
        leading = self.clock.columns[0] if self.clock else next(iter(columns), None)
        texts = [at for at in others[:_EXAMINED] if leading and leading.cell(at)]
        if not (leading and texts):
            return
        for at in texts:
            after = np.searchsorted(kept, at)
            if not 0 < after < len(kept) or self.part.understood.layout != "wide":
                continue
            cells = [(words.tidy(column.cell(at)), column.written) for column in columns]
            if leading.cell(at) == leading.written:
                second = any(cell != name and name not in words.VALUE for cell, name in cells)
            elif leading.cell(at) in self.part.titles:
                second = False
            else:
                names = sum(kind(cell) == "word" for cell, _ in cells)
                starts_over = self.times[kept[after]] <= self.times[kept[0]] < self.times[kept[after - 1]]
                lone = len(columns) <= 2 and not any(column.written in words.TAG for column in columns)
                headed = leading.cell(at) in words.TIME or (not self.clock and names == len(cells) > 1)
                second = (headed and names > 0) or (starts_over and lone)
            if second:
                raise second_table(self.rows[at])
        first = f"first row {self.rows[texts[0]]}: {quoted(leading.cell(texts[0]))}"
        self._note("left out", f"{counted(len(texts), 'row')} of text, {first}.", len(texts))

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
        if columns and (first := columns[0]).text is None and first.cells.codes is not None:
            # A header that returns further down has numbers too, behind the same titles.
            good &= ~np.array([word in self.part.titles for word in first.cells.words])[first.cells.codes]
        for at in np.flatnonzero(good)[:-9:-1]:
            if not _is_note("", columns, at):
                break
            good[at] = False
        return good

    def settled(self, record: Record) -> Record:
        """The record oldest first, and in UTC if its zone is known."""
        if len(self._hours):
            record.times = decoded(record.times, self._hours)
            if len(lost := record.rows[record.times == NO_TIME]):
                if not self.options.skip_bad_rows:
                    problem = f"Row {lost[0]}: there is no such date, or it is not written like the others."
                    raise OptionNeeded(problem, "skip_bad_rows", [True])
                self._note("left out", "Rows whose date does not exist.", option="skip_bad_rows")
                record.take(np.flatnonzero(record.times != NO_TIME))
        if not self.part.dated:
            if self.part.understood.layout not in ("long", "pairs"):
                record.times = record.rows.astype(np.int64)
            return record
        steps = np.diff(record.times)
        if newest_first := np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
            record.take(slice(None, None, -1))
            self._note("order", "The file has the newest row first.")
        elif len(late := _closing_midnights(record.times)):
            record.times = record.times.copy()
            record.times[late] += DAY
            self._note("assumed", f"00:00 ends the day in row {record.rows[late[0]]}, and in rows like it.")
        refuse_half_days(record.times, record.rows)
        if isinstance(self.zone, RowZones):
            record.times = record.times.copy()
            for zone, own in self.zone.of(record.rows):
                record.times[own] = to_utc(record.times[own], record.rows[own], zone)
        elif self.zone:
            record.times = to_utc(record.times, record.rows, self.zone)
        elif self.kind == "local" and not self.options.duplicates and list(record.values) != [LABELS]:
            refuse_repeated_hour(record.times, record.rows)
        back = np.diff(record.times) < 0
        if back.any() and not newest_first and self.part.understood.layout != "long":
            self._note("order", f"Time goes back at row {record.rows[np.argmax(back) + 1]}; rows are sorted.")
        return record


def _closing_midnights(times: Ints) -> Ints:
    """The positions of midnights that bear the date of the day that they end, as meters write them."""
    back = np.flatnonzero(np.diff(times) < 0) + 1
    back = back[(times[back] % DAY == 0) & (times[back - 1] < times[back] + DAY)]
    after = np.minimum(back + 1, len(times) - 1)
    return back[(times[after] > times[back] + DAY) | ((after == back) & (len(back) > 1))]


def _is_note(cell: str, columns: list[Column], at: int) -> bool:
    """Whether a row is a comment, a total or the like, by its time cell or its first other cells."""
    comment = cell.startswith("#") and not cell.endswith(("#", "!", "N/A"))
    texts = [cell, *(column.cell(at) for column in columns[:2])]
    return (
        comment
        or cell in words.TIME
        or any(text in words.SUMMARY or text.startswith("$RT_") for text in texts)
    )
