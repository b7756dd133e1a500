"""Stored samples as a source."""

from collections.abc import Callable

import numpy as np

from plantwatch.core.samples import Block
from plantwatch.core.sources.base import Link
from plantwatch.core.sources.pace import MOST_ROWS_AT_ONCE, Pace

Fetch = Callable[[float, float, int], Block]
"""Gives the first so many rows from a start to an end."""


class Replay:
    """Plays from `start` to `end` and pauses there. Gaps take no time."""

    link = Link()

    def __init__(self, fetch: Fetch, start: float, end: float, pace: Pace) -> None:
        self.start, self.end, self.pace = start, end, pace
        self._fetch = fetch
        self.seek(start)

    def seek(self, time: float) -> None:
        """The next row is the first from `time` on."""
        self.position = min(max(time, self.start), self.end)
        self._ahead = self._fetch(self.position, self.end, 4 * MOST_ROWS_AT_ONCE)

    @property
    def ended(self) -> bool:
        return not len(self._ahead)

    def read(self, now: float) -> Block:
        rows = self.pace.due(now)
        block, self._ahead = self._ahead[:rows], self._ahead[rows:]
        if len(block):
            self.position = float(block.times[-1])
            if self.ended:
                self._ahead = self._fetch(
                    np.nextafter(self.position, np.inf), self.end, 4 * MOST_ROWS_AT_ONCE
                )
        if self.ended:
            self.pace.playing = False
        return block

    def close(self) -> None:
        """Nothing is held open."""
