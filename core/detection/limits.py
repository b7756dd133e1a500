"""How much energy each channel may have in normal operation, from history that was held out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plantwatch.core.detection.baseline import CHANNELS, Baseline, Relations, folds_of
from plantwatch.core.detection.features import WINDOWS, Running
from plantwatch.core.detection.history import History
from plantwatch.core.detection.intake import Intake, Marks
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

SPREADS = 5.0
RARE, RARE_MARGIN = 0.995, 1.3
LEAST_LIMIT = 1.5
SLOWNESS_MARGIN = 0.5
# For each window: level, mismatch, surprise. The first two move slowly, and a history shows less of them.
MARGINS = ((1.6, 1.6, 1.15), (1.6, 1.6, 1.0))
FADED, ECHO = 20.0, 3.0  # ratios of the longer window's energy to the shorter one's
LEAST_STRETCH = 30  # rows
MOST_VALUES = 1_500_000  # rows × channels that the limits are taken from


def excess(energies: Floats, limits: Floats) -> Floats:
    """(rows,) the greatest ratio of a channel's size to its limit, over the two shorter windows.

    A channel whose short energy has faded to a fraction of its longer one is back to normal. Without
    this, every strong event would seem to last for a whole window more.
    """
    energies = energies[:, :2]
    return np.sqrt((energies / limits).max(axis=(1, 2), where=energies <= FADED * energies[:, :1], initial=0))


def is_echo(energies: Floats, limits: Floats) -> Marks:
    """(rows,) beyond the limits only for what the longer window remembers."""
    short, long = (energies[:, :2] / limits[1]).max(axis=2).T
    return long > np.maximum(ECHO * short, 1)


class HeldOut:
    """The history, with each row judged by the relations that were fitted without its fold."""

    def __init__(self, history: History, baseline: Baseline, others: list[Relations]) -> None:
        # The history is standardised already.
        unit = np.where(np.isinf(baseline.scale), np.inf, 1)
        self._baseline = replace(baseline, mean=np.zeros_like(unit), scale=unit)
        self._history, self._others = history, others

    def limits_and_flags(self) -> tuple[Floats, Marks]:
        """The limits (2, channels) of the two shorter windows' energies, and which rows are beyond them."""
        stride = -(-CHANNELS * self._history.z.size // MOST_VALUES)
        sizes, channels = [], []
        for stretch, folds in self._stretches():
            parts = [
                (np.sqrt(energies[::stride, :2], dtype=np.float32), values[::stride].astype(np.float32))
                for values, energies in self._judged(stretch, folds)
            ]
            sizes.append(np.concatenate([size for size, _ in parts]))
            channels += [values for _, values in parts]
        # A stretch that was taught as normal must pass, however small a share of the history it is.
        usual = [np.quantile(size, 0.8, axis=0) for size in sizes if len(size) * stride >= LEAST_STRETCH]
        margins = 1 + SLOWNESS_MARGIN * _slowness(np.vstack(channels))
        limits = (_limits(np.concatenate(sizes), usual) * margins).astype(float) ** 2
        judged = (energies for each in self._stretches() for _, energies in self._judged(*each))
        return limits, np.concatenate([excess(energies, limits) > 1 for energies in judged])

    def _stretches(self) -> Iterator[tuple[Floats, Ints]]:
        z, cuts = self._history.z, self._history.starts[1:]
        return zip(np.split(z, cuts), np.split(folds_of(len(z)), cuts), strict=True)

    def _judged(self, z: Floats, folds: Ints) -> Iterator[tuple[Floats, Floats]]:
        """The channels and energies of one stretch, a chunk at a time."""
        intake, running = Intake(self._baseline), Running(z.shape[1], WINDOWS[:2])
        for rows in intake.pieces(len(z)):
            taken = intake.take(z[rows])
            kept_folds = folds[rows] if taken.kept is None else folds[rows][taken.kept]
            channels = np.empty_like(taken.lagged)
            for fold in np.unique(kept_folds):
                channels[kept_folds == fold] = self._others[fold].channels(taken.lagged[kept_folds == fold])
            yield channels, running.push(channels).energies


def _limits(sizes: Floats, usual: list[Floats]) -> Floats:
    """Far out by the spread, which a short history tells well, and beyond the tail that a long one shows."""
    if len(sizes) < 3:
        raise InputError("Too few of the normal rows have enough good values to learn from.")
    rare = np.max([np.quantile(sizes, RARE, axis=0), *usual], axis=0)
    np.minimum(sizes, rare, out=sizes)
    limits = np.maximum(sizes.mean(axis=0) + SPREADS * sizes.std(axis=0), RARE_MARGIN * rare)
    # No channel is held to less than most others of its kind, nor to less than its own noise.
    limits = limits.reshape(2, CHANNELS, -1)
    limits = np.maximum(limits, np.median(limits, axis=2, keepdims=True).clip(LEAST_LIMIT))
    return (limits * np.array(MARGINS)[:, :, None]).reshape(2, -1)


def _slowness(channels: Floats) -> Floats:
    """From 0 to 1: the spread of each channel's means over sixteenths of the history, beside its own.

    A slow channel has shown few independent values, so its limit is less certain.
    """
    rows = max(len(channels) // 16, 1)
    totals = np.cumsum(channels - channels.mean(axis=0), axis=0)
    return ((totals[rows:] - totals[:-rows]) / rows).std(axis=0) / np.maximum(channels.std(axis=0), 1e-4)
