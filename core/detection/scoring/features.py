"""Running statistics of the channels. All are causal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import CHANNELS
from plantwatch.core.detection.scoring.tail import Tail, windowed
from plantwatch.core.samples import Floats, Marks, greatest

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

    def levels(self) -> Floats:
        """(rows, tags) the first features. With a single class, no others are needed."""
        return np.arcsinh(self.means[:, 0, : self.means.shape[2] // CHANNELS])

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
        spreads = sizes[:, 0]
        spreads -= NEARLY_ALL * np.square(means[:, 1])
        np.log(sizes, out=features[:, 1])
        if windows > len(WINDOWS):
            np.arcsinh(LONG_GAIN * means[:, -1], out=features[:, 0, -1])
            features[:, 1, -1] *= LONG_GAIN
        return features.reshape(rows, -1)


@dataclass
class Running:
    averages: Floats
    """(windows, rows) weights."""
    past: Tail
    """(rows - 1, 2 × channels) the channels, and their squares."""

    @classmethod
    def start(cls, tags: int, windows: Sequence[int] = WINDOWS) -> Self:
        """A stream starts as if it had been normal."""
        memory = max(windows)
        averages = np.array([(np.arange(memory) >= memory - rows) / rows for rows in windows])
        return cls(averages, Tail.of(np.tile(np.repeat([0.0, 1.0], CHANNELS * tags), (memory - 1, 1))))

    def push(self, channels: Floats, missing: Marks | None = None) -> Statistics:
        """`missing` (rows, tags) marks estimates, which lack the noise of a measured value."""
        rows, width = channels.shape
        past = self.past.grown(rows)
        past[-rows:, :width] = channels
        squares = np.square(channels, out=past[-rows:, width:])
        if missing is not None:
            squares += np.tile(missing, CHANNELS)
        averages = windowed(self.averages, past)
        return Statistics(averages[:, :, :width], averages[:, :, width:])


def excess(energies: Floats, limits: Floats, rules: Rules) -> Floats:
    """(rows,) the greatest ratio of a channel's size to its limit, over the two shorter windows."""
    ratios = without_echo(energies, rules) / limits
    return np.sqrt(greatest(ratios.reshape(len(ratios), -1)))


def without_echo(energies: Floats, rules: Rules) -> Floats:
    """(rows, 2, channels) without what the longer window only remembers."""
    kept, shorter, longer = np.empty((len(energies), 2, energies.shape[2])), energies[:, 0], energies[:, 1]
    kept[:, 0] = shorter
    np.multiply(longer, longer <= rules.echo * shorter, out=kept[:, 1])
    return kept
