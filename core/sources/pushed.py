"""Samples that another program hands in, with their own times."""

from collections import deque
from collections.abc import Callable
from math import ceil, inf
from threading import Lock

import numpy as np

from plantwatch.core.errors import InputError, StorageError
from plantwatch.core.samples import Block, Floats
from plantwatch.core.sources.base import Link
from plantwatch.core.sources.grid import MISSED_REPORTS, patience
from plantwatch.core.sources.pace import MOST_ROWS_AT_ONCE

PUSH = "push"
MOST_AHEAD_S = 60.0
"""Samples from a clock that is fast by less wait until they are due."""
MOST_WAITING_ROWS = 100_000


class Pushed:
    """A `Source`. Row n has the time n × period, and the last sample from then or shortly before."""

    def __init__(self, tags: int, period_s: float, every_s: float, clock: Callable[[], float]) -> None:
        self._tags, self._period_s, self._every_s, self._clock = tags, period_s, every_s, clock
        self._lock = Lock()
        self._waiting: deque[tuple[int, Floats]] = deque()
        self._last: tuple[float, Floats] | None = None  # the newest sample
        self._given_to, self._opened_at = -inf, clock()
        self._counts = dict.fromkeys(("good", "late", "duplicate"), 0)
        self._closed = False

    def push(self, samples: Block, stored_to: float | None) -> int:
        """In any order. Gives how many were taken: none goes into a row that has been read or stored."""
        if (ahead_s := samples.times.max() - self._clock()) > MOST_AHEAD_S:
            raise InputError(f"A sample is {ahead_s:,.0f} s ahead of this computer's clock.")
        with self._lock:
            if self._closed or len(self._waiting) > MOST_WAITING_ROWS:
                raise StorageError("The plant cannot take samples just now. Send them again shortly.")
            self._given_to, before = max(self._given_to, stored_to or -inf), self._counts["good"]
            for at in np.argsort(samples.times, kind="stable"):
                self._counts[self._take(float(samples.times[at]), samples.values[at])] += 1
            return self._counts["good"] - before

    def read(self, now: float) -> Block:
        with self._lock:
            rows: list[tuple[int, Floats]] = []
            while (
                self._waiting
                and self._waiting[0][0] * self._period_s <= now
                and len(rows) < MOST_ROWS_AT_ONCE
            ):
                rows.append(self._waiting.popleft())
            if not rows:
                return Block.empty(self._tags)
            self._given_to = rows[-1][0] * self._period_s
        return Block(np.array([row for row, _ in rows]) * self._period_s, np.array([v for _, v in rows]))

    @property
    def link(self) -> Link:
        """Up only while the rows are recent, so that old ones do not speak for the plant."""
        now, timely_s = self._clock(), patience(self._every_s) + 2
        if self._closed or now - self._given_to <= timely_s:
            message = "Closed." if self._closed else ""
        elif self._waiting and self._waiting[0][0] * self._period_s <= now:
            message = "Catching up on pushed samples."
        elif self._last:
            message = (
                f"The newest pushed sample is {abs(now - self._last[0]):,.0f} s from this computer's clock."
            )
        else:
            message = "Waiting for pushed samples."
        is_early = self._last is None and now - self._opened_at < timely_s
        awaited = frozenset(range(self._tags) if is_early else ())
        return Link(not message, message, dict(self._counts), self._every_s, awaited, timely_s=timely_s)

    def close(self) -> None:
        self._closed = True

    def _take(self, time: float, values: Floats) -> str:
        """Gives the sample's fate."""
        row = self._row_of(time)
        if self._last and time <= self._last[0]:
            return "duplicate" if time == self._last[0] else "late"
        if self._given_to > -inf and row <= self._row_of(self._given_to):
            return "late"
        if self._last and (before := self._row_of(self._last[0])) >= row - MISSED_REPORTS:
            if before == row:
                self._waiting.pop()
            self._waiting.extend((held, self._last[1]) for held in range(before + 1, row))
        self._waiting.append((row, values))
        self._last = time, values
        return "good"

    def _row_of(self, time: float) -> int:
        return ceil((time - 1e-6) / self._period_s)
