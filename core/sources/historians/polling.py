"""A historian as a live source. It goes on after the last stored row, so an outage leaves no gap."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from math import inf
from statistics import median_low

import numpy as np

from plantwatch.core.durations import to_the_minute
from plantwatch.core.samples import Block, Floats
from plantwatch.core.sources.base import Link
from plantwatch.core.sources.feed import LOGIN_RETRY_S, LONGEST_RETRY_S, LoginError, explain
from plantwatch.core.sources.grid import no_value_for
from plantwatch.core.sources.historians.base import ANSWER_S, Historian, opened
from plantwatch.core.sources.historians.sampler import Sampler
from plantwatch.core.sources.pace import MOST_ROWS_AT_ONCE
from plantwatch.core.sources.settings import Connection

POLL_S = (1.0, 10.0)
"""Twice a period, within these bounds."""
WAIT_S = (30.0, 300.0)
"""How long a row waits for a tag that lags behind the others: as long as they have lagged, within these."""
LATE_CHECK_S = 30.0
REMEMBERED_S = 3600.0
MOST_FILLED_ROWS = 1_000_000
MOST_CELLS_AT_ONCE = 50_000


class Poller:
    """Decides which rows are complete. Only the historian's readings move it on, and never the clock."""

    def __init__(self, connection: Connection, period_s: float, since: float | None) -> None:
        """`since` is the time of the last row that is stored."""
        self.sampler = Sampler(connection, period_s)
        self.poll_s = float(np.clip(period_s / 2, *POLL_S))
        self.wait_s = connection.wait_s or WAIT_S[0]
        self.latest: Floats = np.full(len(connection.addresses), -inf)
        """(tags,) the time of each one's newest reading."""
        self.lagging: int | None = None
        """A tag whose reading has lately come too late for its row."""
        self._is_wait_set, self._since = bool(connection.wait_s), since
        self._has_begun = False
        self._settled = -inf  # the newest reading that has been there for long enough
        self._first_seen: deque[tuple[float, float]] = deque()  # when each newer one was first seen
        self._deliveries: deque[float] = deque(maxlen=10)
        self._lags: deque[tuple[float, float]] = deque()  # when and how long, each shorter than the last
        self._checked_at = self._searched_at = self._late_at = -inf
        self._pause_s = period_s

    @property
    def interval_s(self) -> float:
        """As `Link.interval_s`. Three of them cover the pause when a row begins to wait."""
        return max(self._pause_s, self.poll_s) + self.wait_s / 3

    def poll(self, historian: Historian, now: float) -> Iterator[Block]:
        sampler, present = self.sampler, self.sampler.row_of(now)
        if not self._has_begun:
            self._begin(historian, now)
        if now - self._checked_at >= LATE_CHECK_S:
            self._take_late(historian, now)
        is_near = sampler.row < present <= sampler.row + sampler.page_rows
        if is_near and (readings := sampler.page(historian, present)) is not None:
            self._see(readings[readings.times <= now].newest(len(self.latest))[:, 1], now)
            yield sampler.take(readings, max(self._complete_row(now), sampler.row))
        else:
            self._see(
                historian.newest(sampler.addresses, now, now - sampler.row * sampler.period_s)[:, 1], now
            )
            yield from sampler.rows(historian, self._complete_row(now))
        deliveries = np.diff(self._deliveries).tolist()
        self._pause_s = max(sampler.pace_s, median_low(deliveries) if len(deliveries) > 1 else 0)

    def _begin(self, historian: Historian, now: float) -> None:
        sampler = self.sampler
        self.latest = historian.newest(sampler.addresses, now)[:, 1]
        newest = float(self.latest.max())
        self._settled = min(newest, now - self.wait_s)
        self._first_seen.append((now, newest))
        if self._since is None:
            first_row = sampler.row_until(self._settled if newest > -inf else now)
        else:
            first_row = sampler.row_until(self._since) + 1
        sampler.seek(historian, max(first_row, sampler.row_until(now) - MOST_FILLED_ROWS))
        self._has_begun, self._checked_at, self._searched_at = True, now, now

    def _see(self, stamps: Floats, now: float) -> None:
        newest, news = float(self.latest.max()), stamps > self.latest
        for lag_s in newest - stamps[news & (stamps < newest)]:
            self._note_lag(lag_s, now)
        self.latest = np.maximum(self.latest, stamps)
        if stamps.max() > newest:
            self._first_seen.append((now, float(stamps.max())))
            self._deliveries.append(now)
        while self._lags and now - self._lags[0][0] > REMEMBERED_S:
            self._lags.popleft()
        if not self._is_wait_set:
            self.wait_s = float(np.clip(1.5 * self._lags[0][1] if self._lags else 0, *WAIT_S))
        while self._first_seen and abs(now - self._first_seen[0][0]) >= self.wait_s:
            self._settled = self._first_seen.popleft()[1]

    def _note_lag(self, lag_s: float, now: float) -> None:
        if lag_s <= WAIT_S[1]:  # no wait would do for a longer one, so it must not delay the others
            while self._lags and self._lags[-1][1] <= lag_s:
                self._lags.pop()
            self._lags.append((now, lag_s))

    def _complete_row(self, now: float) -> int:
        """Up to where every tag has been heard of, or the others have been waited for."""
        sampler, reached = self.sampler, max(float(self.latest.min()), self._settled)
        if reached == -inf:
            return sampler.row
        own_row = min(int(sampler.row_of(reached)), sampler.row_until(now - self.wait_s))
        return max(sampler.row_until(reached), own_row)

    def _take_late(self, historian: Historian, now: float) -> None:
        """A set point that came too late would otherwise be wrong until it next changes."""
        goes_far = now - self._searched_at >= REMEMBERED_S
        self._checked_at, self._searched_at = now, now if goes_far else self._searched_at
        late = self.sampler.take_late(historian, inf if goes_far else REMEMBERED_S)
        if late.any():
            self.lagging, self._late_at = int(late.argmax()), now
            self._see(np.where(late, self.sampler.held[:, 1], -inf), now)
        elif now - self._late_at > WAIT_S[1]:
            self.lagging = None


class Polled:
    """A `Source` that polls in a thread until it is closed, and reads no further ahead than it is read."""

    def __init__(
        self,
        connection: Connection,
        tags: Sequence[str],
        period_s: float,
        since: float | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._connection, self._tags, self._clock = connection, list(tags), clock
        self._poller = Poller(connection, period_s, since)
        self._blocks: deque[Block] = deque()
        self._given_to = -inf
        self._failure = "Connecting."
        self._problems: dict[str, str] = {}
        self._remark = ""
        self._asked_at = self._opened_at = clock()
        self._closed = threading.Event()

    def start(self) -> "Polled":
        threading.Thread(target=self._run, name=f"plantwatch {self._connection.url}", daemon=True).start()
        return self

    def read(self, now: float) -> Block:
        if not self._blocks:
            return Block.empty(len(self._tags))
        block = self._blocks.popleft()
        self._given_to = float(block.times[-1])
        return block

    @property
    def link(self) -> Link:
        poller, now = self._poller, self._clock()
        sampler, interval_s = poller.sampler, poller.interval_s
        timely_s = 3 * interval_s + sampler.period_s + poller.poll_s
        newest, dead = float(poller.latest.max()), np.flatnonzero(np.isnan(sampler.held[:, 0])).tolist()
        reasons = {tag: self._problems.get(sampler.addresses[tag], "") for tag in dead}
        up, missing = False, no_value_for(self._tags, reasons)
        if self._failure:
            message = self._failure
        elif now - self._given_to <= timely_s:
            up, message = True, missing
            if not missing and poller.lagging is not None:
                message = (
                    f"Readings of {self._tags[poller.lagging]} reach the historian after their rows are "
                    f"judged. Rows wait {poller.wait_s:,.0f} s for them."
                )
        elif now - self._asked_at > ANSWER_S + poller.poll_s:
            message = explain(TimeoutError(), self._connection)
        elif self._blocks or newest - sampler.row * sampler.period_s > timely_s:
            behind_s = now - (self._given_to if self._given_to > -inf else sampler.row * sampler.period_s)
            message = f"Catching up on the last {to_the_minute(behind_s)}."
        elif timely_s < now - newest < inf:
            message = f"Connected, but the newest reading is {to_the_minute(now - newest)} old."
        else:
            message = f"Connected, and waiting for data. {missing}".strip()
        # After a short stop the next row may not be due yet. That is no loss of data.
        is_early = (
            self._given_to == -inf and not self._failure and now - min(newest, self._opened_at) < timely_s
        )
        awaited = frozenset(range(len(self._tags)) if is_early else ())
        message = f"{message} {self._remark}".strip()
        return Link(up, message, dict(sampler.counts), interval_s, awaited, timely_s=timely_s)

    def close(self) -> None:
        self._closed.set()
        self._failure = "Closed."

    def poll(self, historian: Historian) -> Iterator[None]:
        """Queue the rows that are complete, pausing after each page."""
        self._asked_at = self._clock()
        step = min(MOST_ROWS_AT_ONCE, MOST_CELLS_AT_ONCE // len(self._tags))
        for block in self._poller.poll(historian, self._asked_at):
            self._blocks.extend(block[first : first + step] for first in range(0, len(block), step))
            self._answered(historian)
            yield
            self._asked_at = self._clock()
        self._answered(historian)

    def _answered(self, historian: Historian) -> None:
        self._problems, self._remark = dict(historian.problems), historian.remark
        self._failure = "Closed." if self._closed.is_set() else ""

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                with opened(self._connection) as historian:
                    self._follow(historian)
            except Exception as error:  # whatever the other side sends, the next attempt gets its chance
                self._failure = explain(error, self._connection)
                self._closed.wait(LOGIN_RETRY_S if isinstance(error, LoginError) else LONGEST_RETRY_S)
        self._failure = "Closed."

    def _follow(self, historian: Historian) -> None:
        while not self._closed.is_set():
            for _ in self.poll(historian):
                while len(self._blocks) > 10 and not self._closed.wait(0.05):
                    self._asked_at = self._clock()
                if self._closed.is_set():
                    return
            self._closed.wait(self._poller.poll_s)
