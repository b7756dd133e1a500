"""Causal features of a stream."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantwatch.core.detection.baseline import Baseline
from plantwatch.core.samples import Floats

MEMORY = 12
KERNELS = np.array([(np.arange(MEMORY) >= MEMORY - width) / width for width in (1, 4, 12)])


class Features:
    def __init__(self, baseline: Baseline, paper: bool) -> None:
        self._baseline, self._paper = baseline, paper
        self._before = np.full((1, len(baseline.mean)), np.nan)
        self._history = np.zeros((MEMORY - 1, 6 * len(baseline.mean)))

    def push(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Features, statistics of normality, and departures."""
        z = np.where(np.isfinite(values), (values - self._baseline.mean) / self._baseline.scale, np.nan)
        pairs = np.hstack([z, np.vstack([self._before, z[:-1]])])
        self._before, tags = z[-1:], z.shape[1]
        self._baseline.complete(pairs)
        if self._paper:
            return pairs[:, :tags], pairs[:, :tags], pairs[:, :tags]
        channels = pairs @ self._baseline.projection
        history = np.vstack([self._history, np.hstack([channels, np.minimum(channels**2, 1e4)])])
        self._history = history[len(z) :]
        means = KERNELS @ sliding_window_view(history, MEMORY, axis=0).mT
        energy = means[:, 1:, 4 * tags :]
        statistics = np.sqrt(np.hstack([energy.mean(axis=2), energy.max(axis=2)]))
        features = np.hstack(
            [np.arcsinh(means[:, :, : 3 * tags]).reshape(len(z), -1), np.log1p(energy[:, 0])]
        )
        return features, statistics, np.arcsinh(channels[:, : 2 * tags])
