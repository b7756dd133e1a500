"""Runs a pattern along a track. Its weightiest curves pick candidates, which all tags then score."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from plantwatch.core.samples import Floats
from plantwatch.core.similar.framing import moving_sum
from plantwatch.core.similar.pattern import Pattern, agreement
from plantwatch.core.similar.track import Track

SCANNED_CURVES = 12
SCANNED_WEIGHT = 0.9
SPARE_CANDIDATES = 40
"""Besides twice as many as are asked for, since the full score changes their order."""
BLOCK_STEPS = 2**14
"""Few enough for the processor's cache."""
LARGEST_SIZE = 1e4
"""Times the pattern's. Anything wilder is clipped, lest it swamp the sums of its whole block."""


class Hit(NamedTuple):
    score: float
    first: int
    last: int
    """Rows of the track, both included."""


def scan(pattern: Pattern, track: Track, top: int, own: tuple[int, int] | None = None) -> list[Hit]:
    """The best, which overlap neither each other nor the rows `own`, first to last."""
    framing, hits = pattern.framing, []
    starts, rough = (np.concatenate(each) for each in zip(*_peaks(pattern, track, own), strict=True))
    best = _apart(starts[np.argsort(-rough)], framing.count, 2 * top + SPARE_CANDIDATES)
    scores = pattern.scores(track.read(start - framing.lead, framing.length) for start in best)
    for start, score in zip(best, scores, strict=True):
        rows = track.rows(start, framing.count)
        if score > 0 and rows.stop > rows.start:
            hits.append(Hit(min(score, 1.0), rows.start, rows.stop - 1))
    return sorted(hits, key=lambda hit: -hit.score)[:top]


def _peaks(
    pattern: Pattern, track: Track, own: tuple[int, int] | None
) -> Iterator[tuple[np.ndarray, Floats]]:
    """For each block, the steps at which the rough score has a positive peak, and that score."""
    framing = pattern.framing
    size = fft.next_fast_len(
        min(max(BLOCK_STEPS, 4 * framing.length), track.length + 2 * framing.length), True
    )
    correlator, first = _Correlator(pattern, size), 0
    yield np.empty(0, int), np.empty(0)
    while first + framing.count <= track.length:
        scores = correlator.scores(track.read(first - framing.lead, size, correlator.tags))
        scores = scores[: track.length - framing.count - first + 1]
        if own:
            touching = track.steps[list(own)] + (1 - framing.count, 1) - first
            scores[slice(*np.maximum(touching, 0))] = 0
        padded = np.concatenate([[0], scores, [0]])
        peaks = np.flatnonzero((scores > 0) & (scores >= padded[:-2]) & (scores > padded[2:]))
        yield first + peaks, scores[peaks]
        first += len(scores)
        if (following := track.rows(first, 1).start) < len(track.steps):
            first = max(first, int(track.steps[following]) - framing.count + 1)  # over a long gap


class _Correlator:
    """The score without the lesser curves, at every step of a block, by FFT."""

    def __init__(self, pattern: Pattern, size: int) -> None:
        self._framing, self._size = pattern.framing, size
        order = np.argsort(-pattern.weights, axis=None)[:SCANNED_CURVES]
        order = order[: np.searchsorted(pattern.weights.flat[order].cumsum(), SCANNED_WEIGHT) + 1]
        kinds, tags = np.unravel_index(order, pattern.weights.shape)
        self.tags = sorted(set(tags.tolist()))
        self._curves = []
        for kind, tag in zip(kinds, tags, strict=True):
            shape = _filled(pattern.framing.curve(kind, pattern.window[tag] - np.nanmax(pattern.window[tag])))
            weight, own_size = pattern.weights[kind, tag] / pattern.weights[kinds, tags].sum(), shape.std()
            template = fft.rfft((shape - shape.mean()) * weight / (own_size * len(shape)), size).conj()
            self._curves.append((kind, self.tags.index(tag), weight, own_size, len(shape), template))

    def scores(self, values: Floats) -> Floats:
        """`values` are (self.tags, size). One score for each window that lies within them."""
        framing = self._framing
        count = self._size - framing.length + 1
        spectrum, energy = np.zeros(self._size // 2 + 1, complex), np.zeros(count)
        for kind, row, weight, own_size, width, template in self._curves:
            curve = _filled(framing.curve(kind, values[row]))
            some = np.sort(curve[:: len(curve) // 15 + 1])
            curve = (curve - some[len(some) // 2]) * (1 / own_size)
            np.clip(curve, -LARGEST_SIZE, LARGEST_SIZE, out=curve)
            spectrum += fft.rfft(curve.astype(np.float32), self._size) * template
            sums = moving_sum(curve, width)
            energy += weight / width * (moving_sum(curve * curve, width) - sums * sums * (1 / width))
        products = fft.irfft(spectrum.astype(np.complex64), self._size)[:count]
        # In a flat window both are only rounding errors.
        return np.where(energy > 1e-6, agreement(products, energy.astype(np.float32)), 0)


def _filled(curve: Floats) -> Floats:
    if not (missing := np.isnan(curve)).any():
        return curve
    steps = np.arange(len(curve))
    return np.zeros(len(curve)) if missing.all() else np.interp(steps, steps[~missing], curve[~missing])


def _apart(starts: Iterable[int], count: int, most: int) -> list[int]:
    """The first of them that lie `count` steps from each other."""
    taken: dict[int, int] = {}  # by start // count, so that only neighbours need comparing
    for start in map(int, starts):
        near = (taken.get(start // count + side) for side in (-1, 0, 1))
        if all(other is None or abs(start - other) >= count for other in near):
            taken[start // count] = start
            if len(taken) == most:
                break
    return list(taken.values())
