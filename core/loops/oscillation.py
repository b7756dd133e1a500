"""Finds a signal's oscillation from the zero crossings of its autocorrelation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_FEWEST_CYCLES = 3
_HALF_CYCLES = 6  # of the autocorrelation, whose later crossings are mostly noise
_BAND = 3  # frequencies within this factor of the strongest are kept; drift and noise lie outside


@dataclass(frozen=True)
class Oscillation:
    period: float
    """In samples."""
    regularity: float
    """The mean period over three times its standard deviation, at most 10. Above 1 is regular."""
    persistence: float
    """The autocorrelation's swing after one period: 1 for a steady cycle, 0 for noise."""
    share: float
    """Of the signal's variance, at frequencies near the oscillation's."""
    cycles: float

    @property
    def sustained(self) -> bool:
        """Whether it is regular, large, and repeats more often than noise would by chance."""
        chance = min(0.8, 1.5 / np.sqrt(self.cycles))
        repeats = self.cycles >= _FEWEST_CYCLES and self.persistence > max(0.4, chance)
        return repeats and self.regularity > 1 and self.share > 0.3


def find_oscillation(values: ArrayLike) -> Oscillation | None:
    """The strongest swing, if any; ask it whether it is `sustained`. NaNs count as the trend's value."""
    signal = np.asarray(values, dtype=float)
    rows, good = np.arange(len(signal)), np.isfinite(signal)
    if good.sum() < 8 * _FEWEST_CYCLES or np.ptp(signal[good]) == 0:
        return None
    signal = (signal - signal[good].mean()) / signal[good].std()
    signal = np.where(good, signal - np.polyval(np.polyfit(rows[good], signal[good], 1), rows), 0)
    if signal.std() < 1e-6:
        return None
    power = np.abs(np.fft.rfft(signal, 2 * len(signal))) ** 2
    cycles = np.arange(len(power)) / 2
    # The sum of the power within a tenth of each frequency, less that of the bands on either side of it.
    below = np.cumsum(power)
    low, start, end, high = (np.interp(cycles * k, cycles, below) for k in (0.7, 0.88, 1.12, 1.3))
    peak = np.argmax(
        np.where(cycles >= _FEWEST_CYCLES, (end - start) - (high - end + start - low) / 2, -np.inf)
    )
    kept = np.where((cycles > cycles[peak] / _BAND) & (cycles < cycles[peak] * _BAND), power, 0)

    # Four points per lag, so that a period of a few samples is timed as well as a long one.
    lags = np.arange(int(4 * 0.8 * len(signal))) / 4
    correlation = np.fft.irfft(kept, 8 * len(signal))[: len(lags)] / (len(signal) - lags)
    correlation /= correlation[0]
    before = np.flatnonzero(np.diff(correlation > 0))[: _HALF_CYCLES + 1]
    if len(before) < 4:
        return None
    crossings = lags[before] + correlation[before] / (correlation[before] - correlation[before + 1]) / 4
    periods = 2 * np.diff(crossings)
    period = float(periods.mean())
    crest, trough = correlation[before[1] : before[2] + 1].max(), correlation[before[2] : before[3] + 1].min()
    return Oscillation(
        period=period,
        regularity=float(period / max(3 * periods.std(), period / 10)),
        persistence=float(min(1, (crest - trough) / 2)),
        share=float(kept.sum() / power.sum()),
        cycles=len(signal) / period,
    )
