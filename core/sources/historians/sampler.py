"""Reads a historian forward, a page at a time, into rows. The past and the live rows come this one way."""

from collections.abc import Iterator
from math import ceil, floor, inf
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block, Floats, Marks
from plantwatch.core.sources.historians.base import MOST_READINGS, Historian, Readings, TooManyReadings
from plantwatch.core.sources.settings import Connection
from plantwatch.core.tables.grid import HOLD_STEPS

LEAD_ROWS = 300
"""Read ahead of the first row, to learn the historian's pace."""
PACE_STEPS = 100
MOST_HELD_ROWS = 10_000
PAGE_CELLS = 1_000_000
PAGE_READINGS = MOST_READINGS // 5
"""What a page aims at."""


class Sampler:
    """Row n has the time n × period, and each tag's last reading from then or before.

    A historian stores a value only when it has changed, so each is held until the next. What proves that
    the historian was listening is a reading of any tag. Where all of them pause for much longer than they
    usually do, there are no rows.
    """

    def __init__(self, connection: Connection, period_s: float) -> None:
        self.addresses, self.period_s, self._hold_s = connection.addresses, period_s, connection.hold_s
        self.row = 0
        """All readings up to this row have been taken."""
        self.held = Readings.join([]).newest(len(self.addresses))
        """(tags, 2) the values that are in force there, and their times."""
        self.counts = dict.fromkeys(("good", "bad", "late", "duplicate"), 0)
        self._longest_page = min(PAGE_CELLS // len(self.addresses), 100_000)
        self.page_rows = LEAD_ROWS
        self._first_row = 0
        self._unanswered: list[int] = []  # the tags for which the last page had an error
        self._marks = np.empty(0, int)  # the latest rows that have a reading of their own

    @property
    def pace_s(self) -> float:
        """The longest time from one reading of any tag to the next that is still usual."""
        steps = np.diff(self._marks)
        return self.period_s * (float(np.quantile(steps, 0.9, method="higher")) if len(steps) else 1)

    def row_of(self, times: Any) -> Any:
        """The first row at or after each time, give or take a float's rounding."""
        return np.ceil((np.asarray(times) - 1e-6) / self.period_s).astype(np.int64)

    def row_until(self, time: float) -> int:
        """The last row at or before a time."""
        return floor((time + 1e-6) / self.period_s)

    def seek(self, historian: Historian, first_row: int) -> None:
        row = first_row - LEAD_ROWS
        self.held = historian.newest(self.addresses, row * self.period_s, self._hold_s or inf)
        self.row, self._first_row, newest = row, first_row, self.held[:, 1].max()
        self._marks = self.row_of([newest] if newest > -inf else [])

    def rows(self, historian: Historian, last_row: int) -> Iterator[Block]:
        """A block for each page up to that row. After an error, a further call goes on where this one was."""
        while self.row < last_row:
            until = min(self.row + self.page_rows, last_row)
            if (readings := self.page(historian, until)) is not None:
                yield self.take(readings, until)

    def page(self, historian: Historian, until: int) -> Readings | None:
        """The readings of the next rows. None if they are too many: `page_rows` is then lower."""
        asked = until - self.row
        try:
            readings = historian.between(
                self.addresses, self.row * self.period_s, until * self.period_s + 1e-6
            )
        except (TooManyReadings, TimeoutError) as error:
            self.page_rows = ceil(asked / 8)
            if isinstance(error, TimeoutError):
                raise
            if asked == 1:
                raise InputError("One period holds too many readings. Choose a shorter period.") from None
            return None
        self._unanswered = [
            tag for tag, address in enumerate(self.addresses) if address in historian.problems
        ]
        if asked >= self.page_rows / 2:
            fitting = asked * min(PAGE_READINGS / max(len(readings), 1), 4)
            self.page_rows = min(ceil(fitting), self._longest_page)
        return readings

    def take(self, readings: Readings, until: int) -> Block:
        """Move on to a row, given all readings up to it."""
        own_rows = self.row_of(readings.times)
        readings = readings[(own_rows > self.row) & (own_rows <= until)].in_order()
        own_rows, self.row = self.row_of(readings.times), until
        self.held[self._unanswered] = np.nan, -inf  # they may have changed unseen
        if not len(readings):
            return Block.empty(len(self.addresses))
        self._count(readings[own_rows >= self._first_row])
        rows = self._proven(own_rows[np.diff(own_rows, prepend=own_rows[0] - 1) > 0])
        # Each cell gets the position of its reading. The held ones come first, so later ones are higher.
        tags = len(self.addresses)
        latest = np.tile(np.arange(tags), (len(rows), 1))
        np.maximum.at(latest, (rows.searchsorted(own_rows), readings.tags), tags + np.arange(len(readings)))
        np.maximum.accumulate(latest, axis=0, out=latest)
        values, stamps = np.r_[self.held[:, 0], readings.values], np.r_[self.held[:, 1], readings.times]
        self.held = np.column_stack([values[latest[-1]], stamps[latest[-1]]])
        block = Block(rows * self.period_s, values[latest])
        if self._hold_s:
            block.values[block.times[:, None] - stamps[latest] > self._hold_s + 1e-6] = np.nan
        return block[(rows >= self._first_row) & ~np.isnan(block.values).all(axis=1)]

    def take_late(self, historian: Historian, within_s: float) -> Marks:
        """Hold the readings that have turned up behind the last row. Gives the tags that had one."""
        found = historian.newest(self.addresses, self.row * self.period_s, within_s)
        newer = found[:, 1] > self.held[:, 1] + 1e-6
        late = newer & (self.held[:, 1] > -inf)  # the others had an error, or have only just begun
        self.held = np.where(newer[:, None], found, self.held)
        self.counts["late"] += int(late.sum())
        return late

    def _proven(self, marked: NDArray[np.int64]) -> NDArray[np.int64]:
        """These rows, each with those since the one before it, unless that pause was an outage."""
        known = np.r_[self._marks if len(self._marks) else marked[:1] - 1, marked]
        steps, self._marks = np.diff(known), known[-PACE_STEPS - 1 :]
        usual = pd.Series(steps).rolling(PACE_STEPS, min_periods=1).quantile(0.9, "higher")
        longest: Floats = np.maximum(
            HOLD_STEPS * usual.shift(fill_value=1).to_numpy(), (self._hold_s or 0) / self.period_s
        )
        counts = np.where(steps <= np.minimum(longest, MOST_HELD_ROWS), steps, 1)[-len(marked) :]
        return np.repeat(marked - np.cumsum(counts), counts) + np.arange(1, counts.sum() + 1)

    def _count(self, ordered: Readings) -> None:
        by_tag = ordered[np.argsort(ordered.tags.astype(np.int16), kind="stable")]
        first = (np.diff(by_tag.tags, prepend=-1) != 0) | (np.diff(by_tag.times, prepend=-inf) != 0)
        bad = int(np.isnan(by_tag.values[first]).sum())
        self.counts["good"] += int(first.sum()) - bad
        self.counts["bad"] += bad
        self.counts["duplicate"] += int((~first).sum())
