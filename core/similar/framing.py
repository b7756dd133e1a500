"""How a stretch is looked at: with what came before it, and as two smoothed curves for each tag.

The *level* is the tag's value. Its *roughness* shows what never takes the same shape twice: noise, an
oscillation at another phase, a freeze. Values are (..., steps), with NaN where they are missing.
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.samples import Floats

LEVEL, ROUGHNESS = 0, 1
LEVEL_POINTS = 40
"""A longer window is averaged down to between this many points and twice as many, which removes noise."""
ROUGHNESS_POINTS = 8
"""Fewer, since it takes many rows to tell how rough a tag is."""


@dataclass(frozen=True)
class Framing:
    """The window around a stretch of `count` steps."""

    count: int

    @property
    def lead(self) -> int:
        """The steps before it. A plateau has no shape but for what it departed from."""
        return max(self.count // 2, 8)

    @property
    def length(self) -> int:
        """Little follows the stretch, since a recurrence may last longer."""
        return self.lead + self.count + max(self.count // 10, 2)

    @property
    def stride(self) -> int:
        """The steps from one point of a curve to the next."""
        return max(self.length // LEVEL_POINTS, 1)

    def curve(self, kind: int, values: Floats, stride: int = 1) -> Floats:
        """Each point sums up the steps from its own on, so the curve is shorter than the values."""
        width = max(self.length // ROUGHNESS_POINTS, 3)
        held = _held(values, width)
        if kind == LEVEL:
            return _moving_mean(held, self.stride, stride)
        changes = np.abs(values[..., 1:] - held[..., :-1])
        return _moving_mean(np.sqrt(changes, out=changes), width, stride)  # the root keeps a jump small

    def shapes(self, windows: Floats) -> list[Floats]:
        """For each kind (..., points), as departures from the window's mean. 0 where nothing is known."""
        # Sums of large readings would leave rounding errors, which would give a constant tag a shape.
        windows = windows - np.fmax.reduce(windows, axis=-1, keepdims=True)
        return [_centred(self.curve(kind, windows, self.stride)) for kind in (LEVEL, ROUGHNESS)]


def moving_sum(values: np.ndarray, width: int, stride: int = 1) -> Floats:
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums[..., width::stride] - sums[..., :-width:stride]


def _moving_mean(values: Floats, width: int, stride: int) -> Floats:
    if width == 1:
        return values[..., ::stride]
    if not (missing := np.isnan(values)).any():
        return moving_sum(values, width, stride) / width
    with np.errstate(invalid="ignore"):
        return moving_sum(np.where(missing, 0, values), width, stride) / moving_sum(~missing, width, stride)


def _held(values: Floats, longest: int) -> Floats:
    """A reading stands for a few steps, which bridges short gaps and tags that are logged less often."""
    if not (missing := np.isnan(values)).any():
        return values
    steps = np.arange(values.shape[-1])
    last = np.maximum.accumulate(np.where(missing, 0, steps), axis=-1)
    return np.where(steps - last <= longest, np.take_along_axis(values, last, -1), np.nan)


def _centred(curves: Floats) -> Floats:
    known = ~np.isnan(curves)
    mean = np.where(known, curves, 0).sum(-1, keepdims=True) / np.maximum(known.sum(-1, keepdims=True), 1)
    departures = curves - mean
    return np.where(np.abs(departures) > 1e-9 * np.abs(mean), departures, 0)  # less is a rounding error
