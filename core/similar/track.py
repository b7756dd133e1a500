"""Rows with gaps, read as if they lay on a regular grid."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.inputs import LARGEST
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats
from plantwatch.core.similar.framing import Framing

SPARSEST = 20
"""Steps for each row of a range. With more, it is a gap with a few rows at its ends."""


class Track:
    """A *step* is a place on the grid, counted from the first row. Nothing is copied until it is read."""

    def __init__(self, times: NDArray[np.number], columns: Sequence[Floats], period: float) -> None:
        self._columns = columns
        # Counted from row to row, so that jitter does not add up, and no two rows share a step.
        strides = np.maximum(np.rint(np.diff(times) / period), 1).astype(np.int64)
        self.steps = np.concatenate([[0], np.cumsum(strides)])
        self.length = int(self.steps[-1]) + 1

    def rows(self, first: int, count: int) -> slice:
        """Those that lie on `count` steps from `first` on."""
        return slice(*self.steps.searchsorted([first, first + count]).tolist())

    def framing(self, first: int, last: int) -> Framing:
        """Of the rows from `first` to `last`."""
        count = int(self.steps[last] - self.steps[first]) + 1
        if count > SPARSEST * (last - first + 1):
            raise InputError("That range is mostly a gap in the data. Choose one on either side of it.")
        return Framing(count)

    def spread(self, most: int, length: int) -> list[int]:
        """Where windows of that length may start to sample the rows evenly, overlapping by half at most."""
        count = min(most, 2 * len(self.steps) // length + 1)
        return self.steps[np.linspace(0, max(len(self.steps) - length, 0), count).astype(int)].tolist()

    def read(self, first: int, count: int, tags: Sequence[int] | None = None) -> Floats:
        """(tags, count), with NaN for a missing row or a bad value."""
        rows = self.rows(first, count)
        columns = self._columns if tags is None else [self._columns[tag] for tag in tags]
        values = np.array([column[rows] for column in columns], float)
        values[np.abs(values) >= LARGEST] = np.nan
        if values.shape[1] == count:
            return values
        spread = np.full((len(columns), count), np.nan)
        spread[:, self.steps[rows] - first] = values
        return spread
