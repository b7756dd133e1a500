"""What a stretch looks like, and how well another one agrees with it."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats
from plantwatch.core.similar.framing import Framing

USUAL_WINDOWS = 64
"""So many, spread over the history, show how much each tag usually moves."""
MOVED = 2.0
"""A curve begins to count when it moves this many times as much as usual."""
PLENTY = 15.0
"""Beyond this many times it gains little weight, so that one tag does not drown the others."""
ROUGHNESS_GAIN = 1.5
"""Makes up for the root in the roughness: a freeze can only take it down to 0."""
STRAY = 0.3
"""What a tag costs that moves only in the match, beside one that moves only in the pattern."""
STRENGTH_SPREAD = 2.0
"""A match of twice or half the strength keeps 94% of its score, and one of ten times or a tenth 52%."""
NEGLIGIBLE = 0.02
"""Of the greatest weight."""
BATCH_VALUES = 50_000


class Pattern:
    """Arrays over curves are (kinds, tags). A curve's *size* is the root mean square of its shape."""

    def __init__(self, framing: Framing, window: Floats, others: Iterable[Floats]) -> None:
        """`window` is (tags, framing.length), and so are the `others`, from all over the history."""
        self.framing, self.window, self.shapes = framing, window, framing.shapes(window)
        self.sizes = _sizes(self.shapes)
        if not self.sizes.any():
            raise InputError("No tag moves in that range or just before it, so there is nothing to look for.")
        # What is usually constant has no scale of its own, and any movement of it is plenty.
        usual = np.fmax(self._usual(others), self.sizes / (100 * PLENTY)) / [[1], [ROUGHNESS_GAIN]]
        self._usual_sizes = np.maximum(usual, 1e-30)
        weights = _weight(self.sizes / self._usual_sizes, MOVED)
        self._moved = weights > NEGLIGIBLE * weights.max()
        self._whole = weights[self._moved].sum()
        self.weights = np.where(self._moved, weights, 0) / self._whole
        """They add up to 1."""

    @property
    def tag_weights(self) -> Floats:
        return self.weights.sum(axis=0)

    def scores(self, windows: Iterable[Floats]) -> Iterator[float]:
        """1 for a copy at any level, about 0 for something unrelated."""
        moved, onset = self._moved, 1.5 * MOVED
        scale = self.weights[moved] / self.sizes[moved] ** 2
        for batch in self._batches(windows):
            shapes = self.framing.shapes(batch)
            sizes, pairs = _sizes(shapes), zip(self.shapes, shapes, strict=True)
            products = np.stack([(own * other).mean(-1) for own, other in pairs], axis=1)
            agreed = agreement(products[:, moved] @ scale, sizes[:, moved] ** 2 @ scale)
            excess = _weight(sizes / self._usual_sizes, onset) - _weight(
                self.sizes / self._usual_sizes, onset
            )
            stray = np.maximum(excess[:, ~moved], 0).sum(axis=1)
            yield from (agreed / np.sqrt(1 + STRAY * stray / self._whole)).tolist()

    def _batches(self, windows: Iterable[Floats]) -> Iterator[Floats]:
        remaining = iter(windows)
        while batch := list(islice(remaining, BATCH_VALUES // self.window.size + 1)):
            yield np.array(batch)

    def _usual(self, others: Iterable[Floats]) -> Floats:
        """NaN for a tag that none of them has."""
        sizes = [np.full(self.sizes.shape, np.nan)]
        for batch in self._batches(others):
            is_missing = np.expand_dims(np.isnan(batch).all(-1), 1)
            sizes.extend(np.where(is_missing, np.nan, _sizes(self.framing.shapes(batch))))
        median, high = pd.DataFrame(np.reshape(sizes, (len(sizes), -1))).quantile([0.5, 0.9]).to_numpy()
        # A tag that mostly rests would otherwise seem to move whenever it is at work.
        return np.maximum(median, high / 3).reshape(self.sizes.shape)


def agreement(product: Floats, energy: Floats) -> Floats:
    """The weighted correlation, lessened where the strength differs. The pattern's own energy is 1."""
    log_strength = np.log(np.maximum(energy, 1e-30)) / 2
    return product * np.exp(-log_strength - log_strength**2 / (2 * STRENGTH_SPREAD**2))


def _sizes(shapes: list[Floats]) -> Floats:
    return np.sqrt(np.stack([(shape**2).mean(-1) for shape in shapes], axis=-2))


def _weight(times_usual: Floats, onset: float) -> Floats:
    """From 0 for a curve that moves as usual to 1 for one that moves plenty."""
    squared = np.minimum(times_usual, 1e6) ** 2
    return squared**2 / (squared**2 + onset**4) * squared / (squared + PLENTY**2)
