"""Means over the latest rows of a stream, at a cost that does not depend on the windows' lengths.

A running total would never forget the rounding error of a huge value. So the stream is cut into laps as long
as the window, and a sum is that of the present lap so far plus that of the rest of the last one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats


@dataclass
class Windows:
    lengths: Ints
    laps: Floats
    """(rows, columns) for each window in turn: the sum of its present lap, that lap's rows, and then for each
    later row the last lap's sum from there on, down to a row of zeros."""
    rows: int = 0

    @classmethod
    def start(cls, lengths: Sequence[int], columns: int, past: float = 0.0) -> Self:
        """As if all earlier values had been `past`."""
        laps = np.concatenate([[0, *[past] * length, 0] for length in lengths], dtype=float)
        return cls(np.array(lengths), laps[:, None].repeat(columns, axis=1))

    def push(self, values: Floats) -> Floats:
        """(rows, windows, columns) for (rows, columns)."""
        means = np.empty((len(values), len(self.lengths), values.shape[1]))
        _slide(values, self.lengths, self.laps, self.rows, means)
        self.rows += len(values)
        return means


@compiled
def _slide(values: Floats, lengths: Ints, laps: Floats, earlier_rows: int, means: Floats) -> None:
    start, columns = 0, values.shape[1]
    for window, length in enumerate(lengths):
        so_far, lap = laps[start], laps[start + 1 : start + length + 2]
        for row in range(len(values)):
            at = (earlier_rows + row) % length
            if at == 0:
                so_far[:] = 0
                for back in range(length - 1, 1, -1):
                    later, sums = lap[back], lap[back - 1]
                    for column in range(columns):
                        sums[column] += later[column]
            new, kept, rest, mean = values[row], lap[at], lap[at + 1], means[row, window]
            for column in range(columns):
                kept[column] = new[column]
                so_far[column] += new[column]
                mean[column] = (so_far[column] + rest[column]) / length
        start += length + 2
