"""Takes a live source's rows for whoever comes first, storing or scoring, and keeps them for the other."""

from dataclasses import replace
from threading import Lock

from plantwatch.core.samples import Block
from plantwatch.core.service.live.backlog import Backlog
from plantwatch.core.sources.base import Link, Source
from plantwatch.core.sources.grid import LATE_S, OVERLOADED, overloaded

MOST_UNSCORED_ROWS = 5000
"""A restart must be able to judge all that was stored ahead of scoring. Further rows wait in the source."""


class Receiver:
    def __init__(self, backlog: Backlog, latest: float) -> None:
        """`latest` is the time of the last row that is stored."""
        self._backlog, self._latest = backlog, latest
        self._lock = Lock()
        self._unscored: list[Block] = []
        self._skipped = 0
        self._waiting_since = self._waited_s = self._taken_after_s = 0.0

    @property
    def has_rows(self) -> bool:
        return bool(self._unscored)

    @property
    def is_late(self) -> bool:
        """Whether rows wait long for scoring, or the last ones have."""
        return self._late_s > LATE_S

    @property
    def _late_s(self) -> float:
        return max(self._waited_s, self._taken_after_s)

    def link_of(self, source: Source) -> Link:
        """The source knows of its own lag, but not of scoring's."""
        link = source.link
        if not (self.is_late and link.up) or link.message.startswith(OVERLOADED):
            return link
        return replace(link, message=f"{overloaded(self._late_s)} {link.message}".strip())

    def receive(self, source: Source, now: float) -> None:
        with self._lock:
            if not self._unscored:
                self._waiting_since = now
            else:
                self._waited_s = now - self._waiting_since
                if sum(map(len, self._unscored)) >= MOST_UNSCORED_ROWS:
                    return
            block = source.read(now)
            if len(block) and block.times[0] <= self._latest:  # the clock went back across a restart
                self._backlog.lose(int((block.times < self._latest).sum()))
                block = block[block.times > self._latest]
            if len(block):
                self._latest = float(block.times[-1])
                self._backlog.add_rows(block)
                self._unscored.append(block)

    def count_skipped(self, source: Source) -> None:
        with self._lock:
            before, self._skipped = self._skipped, source.link.skipped_rows
            self._backlog.lose(self._skipped - before)

    def take(self) -> Block | None:
        """What has not been scored yet."""
        with self._lock:
            blocks, self._unscored = self._unscored, []
            self._taken_after_s, self._waited_s = self._waited_s, 0.0
        return Block.join(blocks) if blocks else None
