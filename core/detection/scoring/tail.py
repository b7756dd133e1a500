"""The latest rows of a stream, kept so that one more row copies none of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.samples import Floats

SPARE_ROWS = 32


@dataclass
class Tail:
    rows: Floats
    """(rows, columns) with room to spare. What is handed out are views of it, good until it grows."""
    end: int
    kept: int

    @classmethod
    def of(cls, rows: Floats, kept: int | None = None) -> Self:
        return cls(rows, len(rows), len(rows) if kept is None else kept)

    def grown(self, more: int) -> Floats:
        """The rows that are kept, and after them so many for the caller to fill."""
        start = max(self.end - self.kept, 0)
        if self.end + more > len(self.rows):
            kept, room = self.rows[start : self.end], self.kept + max(more, SPARE_ROWS)
            if not room <= len(self.rows) <= 2 * room:
                self.rows = np.zeros((room, kept.shape[1]))
            self.rows[: len(kept)], start, self.end = kept, 0, len(kept)
        self.end += more
        return self.rows[start : self.end]

    def extended(self, new: Floats) -> Floats:
        rows = self.grown(len(new))
        rows[-len(new) :] = new
        return rows
