"""How much energy each channel may have in normal operation, from history that was held out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.baseline import CHANNELS, CHUNK, Baseline, Relations, chunks, folds_of
from plantwatch.core.detection.features import Running
from plantwatch.core.detection.history import History
from plantwatch.core.detection.intake import Intake
from plantwatch.core.samples import Floats

SPREADS = 5.0
RARE, RARE_MARGIN = 0.995, 1.3
SLOWNESS_MARGIN = 0.375
MARGINS = ((1.6, 1.6, 1.15), (1.6, 1.6, 1.0))
FADED = 20.0
ECHO = 3.0
MOST_VALUES = 1_500_000  # rows × channels that the limits are taken from
PIECE = 2000  # rows


def excess(energies: Floats, limits: Floats) -> Floats:
    """(rows,) the greatest ratio of a channel's size to its limit, over the two shorter windows.

    A channel whose short energy has faded to a fraction of its longer one is back to normal. Without
    this, every strong event would seem to last for a whole window more.
    """
    energies = energies[:, :2]
    return np.sqrt((energies / limits).max(axis=(1, 2), where=energies <= FADED * energies[:, :1], initial=0))


def is_echo(energies: Floats, limits: Floats) -> NDArray[np.bool_]:
    """(rows,) beyond the limits only for what the longer window remembers."""
    short, long = (energies[:, :2] / limits[1]).max(axis=2).T
    return long > np.maximum(ECHO * short, 1)


class HeldOut:
    """The history, with each row judged by the relations that were fitted without its fold."""

    def __init__(self, history: History, baseline: Baseline, others: list[Relations]) -> None:
        tags = len(baseline.mean)
        self._baseline = replace(
            baseline, mean=np.zeros(tags), scale=np.where(np.isinf(baseline.scale), np.inf, 1)
        )
        self._history, self._others = history, others
        self._folds = folds_of(len(history.z))

    def limits(self) -> Floats:
        """(2, channels) for the energies of the two shorter windows."""
        z, tags = self._history.z, len(self._baseline.mean)
        pieces = self._pieces()
        stride = -(-CHANNELS * z.size // MOST_VALUES)
        sizes, blocks = [], []
        for piece in pieces:
            channels, energies = map(np.concatenate, zip(*self._judged(piece), strict=True))
            sizes.append(np.sqrt(energies[::stride, :2], dtype=np.float32))
            blocks.append(channels[::stride].astype(np.float32))
        # A stretch that was taught as normal must pass, however small a share of the history it is.
        usual = np.max(
            [np.quantile(each, 0.8, axis=0) for each in sizes if len(each) * stride >= 30] or [0], axis=0
        )
        size = np.concatenate(sizes)
        rare = np.maximum(np.quantile(size, RARE, axis=0), usual)
        np.minimum(size, rare, out=size)
        limits = np.maximum(size.mean(axis=0) + SPREADS * size.std(axis=0), RARE_MARGIN * rare)
        # No channel is held to less than the usual one of its kind, nor to less than its own noise.
        limits = limits.reshape(2, CHANNELS, tags)
        limits = np.maximum(limits, np.median(limits, axis=2, keepdims=True).clip(1.5))
        limits = (limits * np.array(MARGINS)[:, :, None]).reshape(2, -1)
        return (limits * (1 + SLOWNESS_MARGIN * _slowness(np.concatenate(blocks)))) ** 2

    def flags(self, limits: Floats) -> NDArray[np.bool_]:
        """Which rows are beyond the limits."""
        return np.concatenate(
            [excess(energies, limits) > 1 for piece in self._pieces() for _, energies in self._judged(piece)]
        )

    def _pieces(self) -> list[slice]:
        return [
            slice(start + piece.start, start + piece.stop)
            for start, stretch in zip(self._history.starts, self._history.stretches(), strict=True)
            for piece in chunks(len(stretch), PIECE)
        ]

    def _judged(self, piece: slice) -> Iterator[tuple[Floats, Floats]]:
        """Channels and energies, a chunk at a time."""
        z, folds = self._history.z[piece], self._folds[piece]
        intake, running = Intake(self._baseline), Running(z.shape[1])
        for rows in intake.pieces(len(z), CHUNK):
            taken = intake.take(z[rows])
            kept_folds = folds[rows] if taken.kept is None else folds[rows][taken.kept]
            channels = np.empty_like(taken.lagged)
            for fold in np.unique(kept_folds):
                channels[kept_folds == fold] = self._others[fold].channels(taken.lagged[kept_folds == fold])
            yield channels, running.push(channels).energies


def _slowness(channels: Floats) -> Floats:
    """From 0 to 1: the spread of each channel's means over sixteenths of the history, beside its own.

    A slow channel has shown few independent values, so its limit is less certain.
    """
    rows = max(len(channels) // 16, 1)
    totals = np.cumsum(channels - channels.mean(axis=0), axis=0)
    return ((totals[rows:] - totals[:-rows]) / rows).std(axis=0) / np.maximum(channels.std(axis=0), 1e-4)
