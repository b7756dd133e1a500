"""The latest rows of a stream, kept so that one more row copies none of them."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from plantwatch.core.samples import Floats

SPARE_ROWS = 32
TILE = 16  # rows that share one matrix product. More would multiply mostly zeros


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
            if room != len(self.rows):
                self.rows = np.zeros((room, kept.shape[1]))
            self.rows[: len(kept)], start, self.end = kept, 0, len(kept)
        self.end += more
        return self.rows[start : self.end]

    def extended(self, new: Floats) -> Floats:
        rows = self.grown(len(new))
        rows[-len(new) :] = new
        return rows


def windowed(weights: Floats, past: Floats) -> Floats:
    """(rows, windows, columns) sums by the weights (windows, memory), for each row that has such a past."""
    windows, memory = weights.shape
    if len(past) == memory:
        return weights.dot(past)[None]
    band, sums = _band(weights.tobytes(), windows), np.empty((len(past) - memory + 1, windows, past.shape[1]))
    for start in range(0, len(sums), TILE):
        tile, rows = (
            sums[start : start + TILE].reshape(-1, past.shape[1]),
            past[start : start + TILE + memory - 1],
        )
        np.matmul(band[: len(tile), : len(rows)], rows, out=tile)
    return sums


@cache
def _band(weights: bytes, windows: int) -> Floats:
    """The weights for each row of a tile, one below the other."""
    own = np.frombuffer(weights).reshape(windows, -1)
    return np.vstack([np.pad(own, ((0, 0), (row, TILE - 1 - row))) for row in range(TILE)])


def preceding(rows: Floats, last: Floats) -> Floats:
    """The row before each, given that before the first (1, columns)."""
    return last if len(rows) == 1 else np.concatenate((last, rows[:-1]))
