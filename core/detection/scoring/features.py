"""Running statistics of the channels. All are causal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import CHANNELS
from plantwatch.core.detection.scoring.windows import Windows
from plantwatch.core.samples import Floats, Marks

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
        rows, windows, channels = self.means.shape
        features = np.empty((rows, 2, windows - 1, channels))
        _before_logarithm(self.means, self.energies, features)
        np.log(features, out=features)
        if windows > len(WINDOWS):
            features[:, 1, -1] *= LONG_GAIN
        return features.reshape(rows, -1)


@compiled
def _before_logarithm(means: Floats, energies: Floats, features: Floats) -> None:
    """The logarithm is left to NumPy, which vectorises it. That of the means gives their arcsinh."""
    for row in range(len(means)):
        for kind in range(features.shape[2]):
            window, gain = (kind, 1.0) if kind < 2 else (kind + 1, LONG_GAIN)
            centring = NEARLY_ALL if kind == 0 else 0.0
            for at in range(means.shape[2]):
                mean = gain * means[row, window, at]
                size = abs(mean) + np.sqrt(mean**2 + 1)
                features[row, 0, kind, at] = size if mean >= 0 else 1 / size
            for at in range(means.shape[2]):
                energy = energies[row, kind + 1, at] - centring * means[row, 1, at] ** 2
                features[row, 1, kind, at] = energy + QUIETEST


@dataclass
class Running:
    channels: Windows
    squares: Windows

    @classmethod
    def start(cls, tags: int, windows: Sequence[int] = WINDOWS) -> Self:
        """A stream starts as if it had been normal."""
        return cls(Windows.start(windows, CHANNELS * tags), Windows.start(windows, CHANNELS * tags, past=1))

    def push(self, channels: Floats, missing: Marks | None = None) -> Statistics:
        """`missing` (rows, tags) marks estimates, which lack the noise of a measured value."""
        squares = np.square(channels)
        if missing is not None:
            squares += np.tile(missing, CHANNELS)
        return Statistics(self.channels.push(channels), self.squares.push(squares))


def excess(energies: Floats, limits: Floats, rules: Rules) -> Floats:
    """(rows,) the greatest ratio of a channel's size to its limit, over the two shorter windows."""
    return excess_by_tag(energies, limits, rules).max(axis=1)


def excess_by_tag(energies: Floats, limits: Floats, rules: Rules) -> Floats:
    """(rows, tags) likewise. `limits` are (2, channels), or so for each row."""
    ratios = np.zeros((len(energies), energies.shape[2] // CHANNELS))
    _hold_against(energies, limits.reshape(-1, 2, energies.shape[2]), rules.echo, ratios)
    return ratios


@compiled
def _hold_against(energies: Floats, limits: Floats, echo: float, ratios: Floats) -> None:
    tags = ratios.shape[1]
    for row in range(len(energies)):
        own, greatest = limits[row % len(limits)], ratios[row]
        for first in range(0, CHANNELS * tags, tags):
            shorter, longer = energies[row, 0, first:], energies[row, 1, first:]
            short_limits, long_limits = own[0, first:], own[1, first:]
            for tag in range(tags):
                lasts = longer[tag] <= echo * shorter[tag]  # and is not only remembered
                ratio = max(shorter[tag] / short_limits[tag], lasts * longer[tag] / long_limits[tag])
                greatest[tag] = max(greatest[tag], ratio)
        for tag in range(tags):
            greatest[tag] = np.sqrt(greatest[tag])
