"""Puts timed readings onto a plant's regular grid, for as long as the link is proven alive."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from plantwatch.core.samples import Block
from plantwatch.core.sources.base import Link
from plantwatch.core.sources.sender import SLOWEST_GUESS_S, Sender

MISSED_REPORTS = 3
"""How many reports may fail to come before their sender counts as dead."""
MIN_PATIENCE_S = 1.0
MAX_WAIT_S = 1.0
"""A row waits for readings that are under way: one period, or this long if that is shorter."""
CLOCK_JUMP_S = 1.0
MAX_UNREAD_ROWS = 10_000
SURE_S = 0.5
"""A reading without a stamp must have come within so long, or half a period, for its row to be known."""
LATE_S = 2.0
"""A lag from which the operator is told."""
OVERLOADED = "This server is overloaded"

Arrival = tuple[int, float, float | None, str]
"""A tag's position, its value, its stamp if it has one, and why it is bad if it is."""
_NOTHING = (math.nan, math.nan)


def patience(pace_s: float) -> float:
    """The longest silence that is not yet a failure, from something that reports every `pace_s`."""
    silence_s = MISSED_REPORTS * pace_s
    return silence_s if silence_s > MIN_PATIENCE_S else MIN_PATIENCE_S


def overloaded(lag_s: float) -> str:
    return f"{OVERLOADED}, and judges the plant {lag_s:.0f} s late."


def no_value_for(names: Sequence[str], problems: Mapping[int, str]) -> str:
    """`problems` is by position, for the tags that are missing."""
    named = [f"{names[tag]} ({problem or 'nothing recent'})" for tag, problem in list(problems.items())[:3]]
    others = f" and {len(problems) - 3} more" if len(problems) > 3 else ""
    return f"No value for {', '.join(named)}{others}." if problems else ""


@dataclass
class Span:
    """A stretch of time in which the link was alive."""

    start: float
    end: float
    expires: float
    """A proof that comes by then extends this span. A later one starts the next, after a gap."""


@dataclass
class Reception:
    """How far a connection has got with what has come in. A grid's time stands at that, however late."""

    heard_to: float
    """On the steady clock: when the message in hand arrived."""
    unsure_s: float = 0.0
    """It may have arrived so much earlier, since nothing was listening."""


class Grid:
    """A connection's thread feeds it, and the service reads it.

    Row n has the time n × period, and each tag's last reading from then or before.
    With `heartbeat`, the sender reports every change in order, and `beat` proves it alive.
    Without, only fresh readings are proof, and each expires.
    """

    def __init__(
        self,
        tags: Sequence[str],
        period_s: float,
        *,
        heartbeat: bool,
        hold_s: float | None = None,
        wall: Callable[[], float] = time.time,
        steady: Callable[[], float] = time.monotonic,
    ) -> None:
        self.period_s = period_s
        self._tags = list(tags)
        self._heartbeat = heartbeat
        self._hold_s = math.inf if heartbeat and hold_s is None else hold_s
        self._wall, self._steady = wall, steady
        self._offset_s = wall() - steady()
        self._lock = threading.Lock()
        self._senders = [Sender(period_s) for _ in tags]
        self._counts = dict.fromkeys(("good", "bad", "late", "duplicate"), 0)
        self._problems: dict[int, str] = {}
        self._failure = "Connecting."
        self._connected_at = math.inf
        self._pace_s = period_s
        self._reception: Reception | None = None
        self._proving = [False] * len(tags)  # whose latest reading was fresh
        self._spans: deque[Span] = deque(maxlen=MAX_UNREAD_ROWS)
        self._next_row = self._lost_row = self._row_of(wall())
        self._skipped_rows, self._no_rows = 0, Block.empty(len(tags))
        # (value, time) per tag: the latest, those in force at the last row, and changes for rows to come.
        self._latest = [_NOTHING] * len(tags)
        self._held = [*self._latest]
        self._pending: dict[int, dict[int, tuple[float, float]]] = {}

    def put(self, tag: int, value: float, stamp: float | None = None, *, problem: str = "") -> None:
        """A reading that has just come. A bad one is NaN, and `problem` says why."""
        self.put_all([(tag, value, stamp, problem)])

    def put_all(self, readings: Iterable[Arrival]) -> None:
        """Likewise, those that have come together."""
        with self._lock:
            latest, patience_s, proven = self._now(), patience(self._pace_s), None
            earliest = latest - self._unsure_s()
            for tag, value, stamp, problem in readings:
                sender = self._senders[tag]
                # If this server was held up, the stamp tells when the reading came meanwhile.
                now = latest if stamp is None else min(max(stamp + sender.behind_s, earliest), latest)
                fate, at = sender.place(value, stamp, now, patience_s)
                if self._heartbeat and ((first := math.isnan(self._latest[tag][1])) or fate != "good"):
                    # Whatever its stamp, this is the current value, and it will not be sent again.
                    fate, at = "good" if first else fate, now
                self._counts["bad" if fate == "good" and math.isnan(value) else fate] += 1
                if at is None:
                    continue
                self._keep(tag, value, at)
                self._problems[tag] = problem
                if self._heartbeat:
                    continue
                sender.hear(now)
                self._proving[tag] = fate == "good"
                if fate == "good" and at != proven:
                    self._prove_by(at, now, sender.pace_s, is_stamped=stamp is not None)
                    patience_s, proven = patience(self._pace_s), at

    def put_stored(self, tag: int, value: float, stamp: float | None) -> None:
        """A reading that a broker has kept for who knows how long. It is no proof of life."""
        with self._lock:
            now = self._now()
            if stamp is not None and 0 <= now - stamp <= self._limits()[tag]:
                self._keep(tag, value, stamp)
                self._counts["bad" if math.isnan(value) else "good"] += 1
            else:
                self._counts["late"] += 1

    def reject(self) -> None:
        """A message that held nothing readable."""
        with self._lock:
            self._counts["bad"] += 1

    def note(self, tag: int, problem: str) -> None:
        """Why no readings will come for a tag."""
        with self._lock:
            self._problems[tag] = problem

    def void(self, tag: int, problem: str) -> None:
        """A tag's held value no longer stands."""
        with self._lock:
            self._problems[tag] = problem
            if not math.isnan(self._latest[tag][0]):
                self._keep(tag, math.nan, self._now())

    def beat(self, pace_s: float) -> None:
        """The sender has reported all changes until now, and will speak again in `pace_s`."""
        with self._lock:
            now, self._pace_s = self._now(), max(pace_s, self.period_s)
            self._prove(now, now, until=now)

    def connected(self, pace_s: float = 0.0, reception: Reception | None = None) -> None:
        """`pace_s` is the heartbeat that the sender has promised."""
        with self._lock:
            self._failure, self._connected_at, self._reception = "", self._steady(), reception
            self._pace_s = max(pace_s, self.period_s)

    def lose(self, reason: str) -> None:
        """The connection is gone. Changes may go unseen from here on, so no value outlives it."""
        with self._lock:
            now = self._now()
            self._failure = reason
            if self._spans:
                span, sure_to = self._spans[-1], now - self._unsure_s()
                span.end = min(span.end, now)
                unheard_s = self._lag_s() + now - max(span.end, sure_to)
                if unheard_s > LATE_S and sure_to <= span.expires:
                    self._skipped_rows += math.floor(unheard_s / self.period_s)
                span.expires = -math.inf
            for tag in [tag for tag, (_, at) in enumerate(self._latest) if not math.isnan(at)]:
                self._keep(tag, math.nan, now)
            self._latest, self._lost_row, self._reception = (
                [_NOTHING] * len(self._tags),
                self._row_of(now),
                None,
            )

    def read(self, now: float) -> Block:
        with self._lock:
            own_now = self._now()
            due = min(now, own_now - self._unsure_s()) - min(self.period_s, MAX_WAIT_S)
            if math.floor(due / self.period_s) < self._next_row:  # as it is for most calls
                return self._no_rows
            limits = self._limits()
            times, rows = [], []
            while self._spans:
                span = self._spans[0]
                last = math.floor(min(span.end, due) / self.period_s)
                first = max(self._next_row, self._row_of(span.start), last - MAX_UNREAD_ROWS)
                if first <= last:
                    self._pass(first)
                for row in range(first, last + 1):
                    self._apply(self._pending.pop(row, {}))
                    values = _usable(self._held, row * self.period_s, limits)
                    if not all(map(math.isnan, values)):
                        times.append(row * self.period_s)
                        rows.append(values)
                    self._next_row = row + 1
                if len(self._spans) == 1 or span.end > due:
                    break
                self._spans.popleft()
            latest = zip(self._senders, self._proving, _usable(self._latest, own_now, limits), strict=True)
            paces = [sender.pace_s for sender, proving, value in latest if proving and not math.isnan(value)]
            self._pace_s = min(paces, default=self._pace_s)
        return Block(np.array(times), np.array(rows).reshape(len(rows), len(self._tags)))

    @property
    def link(self) -> Link:
        with self._lock:
            now = self._now()
            values = _usable(self._latest, now, self._limits())
            missing = [tag for tag, value in enumerate(values) if math.isnan(value)]
            set_back_s = (self._next_row - 1) * self.period_s - now
            up = False
            if self._failure:
                message = self._failure
            elif set_back_s > CLOCK_JUMP_S:
                message = f"This computer's clock was set back. Monitoring resumes in {set_back_s:.0f} s."
            elif self._spans and now > self._spans[-1].expires > -math.inf:
                message = "Connected, but fresh data has stopped arriving."
            elif not self._spans or now > self._spans[-1].expires:
                message = f"Connected, and waiting for data. {self._missing(missing)}".strip()
            else:
                up = len(missing) < len(values)
                message = self._overload() or self._missing(missing) or self._skew()
            interval_s = self._pace_s if self._heartbeat else 0.0
            return Link(up, message, dict(self._counts), interval_s, self._awaited(), self._skipped_rows)

    def _awaited(self) -> frozenset[int]:
        """The tags that have had no time yet, on this connection, to report or to show their pace."""
        if self._failure:
            return frozenset()
        waited_s = self._steady() - self._connected_at

        def early(tag: int, sender: Sender) -> bool:
            if not (self._heartbeat or sender.paced):
                return waited_s < SLOWEST_GUESS_S + patience(self.period_s)
            pace_s = self._pace_s if self._heartbeat else sender.pace_s
            return waited_s < patience(pace_s) and math.isnan(self._latest[tag][1])

        tags = enumerate(self._senders)
        return frozenset(tag for tag, sender in tags if early(tag, sender) and not self._problems.get(tag))

    def _unsure_s(self) -> float:
        return self._reception.unsure_s if self._reception else 0.0

    def _lag_s(self) -> float:
        return self._steady() - self._reception.heard_to if self._reception else 0.0

    def _overload(self) -> str:
        return overloaded(self._lag_s()) if self._lag_s() > LATE_S else ""

    def _missing(self, tags: list[int]) -> str:
        return no_value_for(self._tags, {tag: self._problems.get(tag, "") for tag in tags})

    def _skew(self) -> str:
        """A wrong clock cannot be told from data that is steadily delayed, so the operator hears of it."""
        for tag, sender in zip(self._tags, self._senders, strict=True):
            if sender.behind_s and abs(sender.behind_s) > patience(self._pace_s):
                side = "behind" if sender.behind_s > 0 else "ahead of"
                return (
                    f"The timestamps of {tag} are {abs(sender.behind_s):,.0f} s {side} this computer's clock."
                )
        return ""

    def _limits(self) -> list[float]:
        """For each tag, the age at which a reading expires."""
        if self._hold_s is None:
            return [patience(sender.pace_s) for sender in self._senders]
        return [self._hold_s] * len(self._tags)

    def _row_of(self, at: float) -> int:
        """The first row at or after a time, give or take a float's rounding."""
        return math.ceil((at - 1e-6) / self.period_s)

    def _keep(self, tag: int, value: float, at: float) -> None:
        if (before := self._latest[tag][1]) > at:
            at = before  # a tag's readings take effect in the order they came
        row = max(self._row_of(at), self._next_row, self._lost_row)
        self._latest[tag] = self._pending.setdefault(row, {})[tag] = value, at
        if len(self._pending) > MAX_UNREAD_ROWS:
            self._pass(row - MAX_UNREAD_ROWS // 2)

    def _pass(self, row: int) -> None:
        """Move on to a row without giving out those before it."""
        for earlier in sorted(waiting for waiting in self._pending if waiting < row):
            self._apply(self._pending.pop(earlier))
        self._count_skipped(row)
        self._next_row = max(self._next_row, row)

    def _count_skipped(self, row: int) -> None:
        """The unread ones before that row, in which the link was alive."""
        first = self._next_row
        for span in self._spans:
            first, after = max(first, self._row_of(span.start)), math.floor(span.end / self.period_s) + 1
            if first >= row:
                break
            self._skipped_rows += max(min(after, row) - first, 0)
            first = max(first, after)

    def _apply(self, changes: dict[int, tuple[float, float]]) -> None:
        for tag, reading in changes.items():
            self._held[tag] = reading

    def _prove_by(self, at: float, now: float, pace_s: float, *, is_stamped: bool) -> None:
        """A fresh reading. If this server was held up before it, the rows meanwhile are not guessed."""
        unsure_s = 0.0 if is_stamped else self._unsure_s()
        if unsure_s > max(SURE_S, self.period_s / 2) and self._spans:
            span, sure_to = self._spans[-1], now - unsure_s
            if span.start < sure_to <= span.expires:
                span.end, span.expires = min(span.end, sure_to), -math.inf
                self._skipped_rows += max(self._row_of(now) - max(self._row_of(sure_to), self._next_row), 0)
        if not self._spans or now > self._spans[-1].expires:  # it is the only one that is alive
            self._pace_s = pace_s
        self._prove(at, now, until=at + self._pace_s)

    def _prove(self, at: float, now: float, until: float) -> None:
        if not self._spans or now > self._spans[-1].expires:
            if len(self._spans) == self._spans.maxlen:
                self._pass(self._row_of(self._spans[1].start))
            self._spans.append(Span(at, until, now))
        span = self._spans[-1]
        span.end = max(span.end, until)
        span.expires = now + patience(self._pace_s)

    def _now(self) -> float:
        """The wall clock, less the connection's lag. When it jumps, the link must prove itself again."""
        now, steady = self._wall(), self._steady()
        jump_s = now - steady - self._offset_s
        self._offset_s += jump_s
        if abs(jump_s) > CLOCK_JUMP_S:
            # Forward may have been sleep, which ages the readings.
            self._latest = [(value, at + min(jump_s, 0.0)) for value, at in self._latest]
            self._held = [*self._latest]
            self._pending.clear()
            self._lost_row = self._next_row
            self._count_skipped(self._row_of(now - jump_s - MAX_WAIT_S - CLOCK_JUMP_S))
            self._spans.clear()
        return self._reception.heard_to + self._offset_s if self._reception else now


def _usable(readings: list[tuple[float, float]], at: float, limits: list[float]) -> list[float]:
    """Their values, with NaN for those that have expired."""
    return [
        value if at - since <= limit else math.nan
        for (value, since), limit in zip(readings, limits, strict=True)
    ]
