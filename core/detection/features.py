"""Running statistics of the channels. All are causal."""

from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.baseline import CHANNELS
from plantwatch.core.samples import Floats

WINDOWS = (3, 12, 32)  # rows
MEMORY = WINDOWS[-1]
AVERAGES = np.array([(np.arange(MEMORY) >= MEMORY - rows) / rows for rows in WINDOWS])
KINDS = 4  # of feature, for each channel
QUIETEST = 0.1  # keeps the logarithm of a variance from making much of a tag that rests


class Statistics(NamedTuple):
    """Each (rows, windows, channels)."""

    means: Floats
    energies: Floats
    """Means of squares."""

    def of(self, rows: np.ndarray) -> "Statistics":
        return Statistics(self.means[rows], self.energies[rows])

    def features(self) -> Floats:
        """(rows, 4 × channels) what tells classes apart: two means, a spread and a long energy.

        They are compressed, so that a stronger case of a fault lies close to a weaker one.
        """
        means, energies = self
        features = np.empty((len(means), KINDS, means.shape[2]))
        np.arcsinh(means[:, :2], out=features[:, :2])
        sizes = energies[:, 1:] + QUIETEST
        sizes[:, 0] -= means[:, 1] ** 2
        np.log(np.maximum(sizes, QUIETEST, out=sizes), out=features[:, 2:])
        return features.reshape(len(means), -1)


class Running:
    """A stream starts as if it had been normal."""

    def __init__(self, tags: int) -> None:
        self._tags = tags
        self._past: Floats | None = None

    def push(self, channels: Floats, missing: np.ndarray | None = None) -> Statistics:
        """`missing` (rows, tags) marks estimates, which lack the noise of a measured value."""
        rows, width = channels.shape
        squares = channels * channels
        if missing is not None:
            squares += np.tile(missing, CHANNELS)
        if self._past is None:
            self._past = np.tile(np.repeat([0.0, 1.0], width), (MEMORY - 1, 1))
        past = np.concatenate((self._past, np.concatenate((channels, squares), axis=1)))
        self._past = past[rows:]
        # What sliding_window_view gives, in a tenth of its time.
        windows = np.ndarray((rows, MEMORY, 2 * width), float, past, 0, (past.strides[0], *past.strides))
        averages = AVERAGES @ windows
        return Statistics(averages[:, :, :width], averages[:, :, width:])


def steady(channels: Floats) -> Statistics:
    """The statistics of streams that each stay at one row of channels, with normal noise."""
    means = np.repeat(channels[:, None], len(WINDOWS), axis=1)
    return Statistics(means, means**2 + 1)
