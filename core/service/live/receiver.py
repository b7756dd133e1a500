"""Takes a live source's rows for whoever comes first, storing or scoring, and keeps them for the other."""

from threading import Lock

from plantwatch.core.samples import Block
from plantwatch.core.service.live.backlog import Backlog
from plantwatch.core.sources.base import Source

MOST_UNSCORED_ROWS = 5000
"""A restart must be able to judge all that was stored ahead of scoring. Further rows wait in the source."""


class Receiver:
    def __init__(self, backlog: Backlog, latest: float) -> None:
        """`latest` is the time of the last row that is stored."""
        self._backlog, self._latest = backlog, latest
        self._lock = Lock()
        self._unscored: list[Block] = []
        self._skipped = 0

    @property
    def has_rows(self) -> bool:
        return bool(self._unscored)

    def receive(self, source: Source, now: float) -> None:
        with self._lock:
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
        return Block.join(blocks) if blocks else None
