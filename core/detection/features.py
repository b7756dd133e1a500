"""Running statistics of the channels. All are causal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.baseline import CHANNELS
from plantwatch.core.detection.intake import Marks
from plantwatch.core.samples import Floats

WINDOWS = (3, 12, 32)  # rows
LONG_WINDOW = 128  # joins them where the examples of every class are long
LONG_GAIN = 3.0  # makes up for how little its statistics vary
MEMORY = WINDOWS[-1]
NEARLY_ALL = 1 - 1e-9  # so that rounding cannot decide the spread of a huge steady value
QUIETEST = 0.1  # keeps the logarithm of a variance from making much of a tag that rests


class Statistics(NamedTuple):
    """Each (rows, windows, channels)."""

    means: Floats
    energies: Floats
    """Means of squares."""

    def of(self, rows: Marks) -> "Statistics":
        return Statistics(self.means[rows], self.energies[rows])

    def features(self) -> Floats:
        """(rows, kinds × channels) what tells classes apart, with the shortest means of the levels first.

        The means of all windows but the third, the spread in the second, and the energy in the later ones.
        They are compressed, so that a stronger case of a fault lies close to a weaker one.
        """
        means, energies = self
        rows, windows, channels = means.shape
        features = np.empty((rows, 2, windows - 1, channels))
        np.arcsinh(means[:, :2], out=features[:, 0, :2])
        sizes = energies[:, 1:] + QUIETEST
        sizes[:, 0] -= NEARLY_ALL * means[:, 1] ** 2
        np.log(sizes, out=features[:, 1])
        if windows > len(WINDOWS):
            np.arcsinh(LONG_GAIN * means[:, -1], out=features[:, 0, -1])
            features[:, 1, -1] *= LONG_GAIN
        return features.reshape(rows, -1)


class Running:
    """A stream starts as if it had been normal."""

    def __init__(self, tags: int, windows: Sequence[int] = WINDOWS) -> None:
        memory = max(windows)
        self._averages = np.array([(np.arange(memory) >= memory - rows) / rows for rows in windows])
        self._past = np.tile(np.repeat([0.0, 1.0], CHANNELS * tags), (memory - 1, 1))

    def push(self, channels: Floats, missing: Marks | None = None) -> Statistics:
        """`missing` (rows, tags) marks estimates, which lack the noise of a measured value."""
        (rows, width), known = channels.shape, len(self._past)
        past = np.empty((known + rows, 2 * width))
        past[:known], past[known:, :width] = self._past, channels
        squares = np.square(channels, out=past[known:, width:])
        if missing is not None:
            squares += np.tile(missing, CHANNELS)
        self._past = past[rows:]
        # What sliding_window_view gives, in a tenth of its time.
        windows = np.ndarray((rows, known + 1, 2 * width), float, past, 0, (past.strides[0], *past.strides))
        averages = self._averages @ windows
        return Statistics(averages[:, :, :width], averages[:, :, width:])


def steady(channels: Floats, windows: Sequence[int]) -> Statistics:
    """The statistics of streams that each stay at one row of channels, with normal noise."""
    means = np.repeat(channels[:, None], len(windows), axis=1)
    return Statistics(means, means**2 + 1)
