"""Keeps an event open while the tracks that raised it stay away, even within the normal limits."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.detection.events.rows import StreamPart
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.rules import Rules
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks


@dataclass
class Hold:
    tracks: Ints
    origin: Floats
    """(tags,) where the plant stood before, in the tags' units."""
    left: Floats
    """The same place on its tracks."""
    held: int
    """The last row at which it held. Once it has lapsed for some rows, it is over."""
    farthest: float = 0.0
    roughest: float = 0.0

    @classmethod
    def start(cls, tracks: Ints, origin: Floats, held: int, model: Model) -> Self:
        return cls(tracks, origin, tracks_of(model, origin)[0, tracks], held)

    def renew(self, model: Model) -> None:
        self.left = tracks_of(model, self.origin)[0, self.tracks]

    def narrow(self, tags: Marks) -> None:
        """To the tracks of these tags, if it has any."""
        if (is_own := tags[self.tracks % len(tags)]).any():
            self.tracks, self.left = self.tracks[is_own], self.left[is_own]

    def sizes(self, part: StreamPart) -> list[tuple[float, float]]:
        """For each row, the distance from the origin and the roughness, in scales."""
        tracks, own = part.scored.tracks, self.tracks
        away = np.abs(tracks.take(own, axis=1) - self.left) / part.recent.scales.take(own)
        roughness = part.contrasts.take(tracks.shape[1] + own, axis=1)
        return list(zip(away.max(axis=1).tolist(), roughness.max(axis=1).tolist(), strict=True))

    def follow(self, counted: int, distance: float, roughness: float, rules: Rules) -> None:
        self.farthest, self.roughest = max(self.farthest, distance), max(self.roughest, roughness)
        is_rough = roughness > max(rules.holding * self.roughest, rules.least_held)
        if not is_rough:
            self.roughest = math.inf  # it was a step, and the step back must not prolong it
        if is_rough or distance > max(rules.holding * self.farthest, rules.least_held):
            self.held = counted


def tracks_of(model: Model, values: Floats) -> Floats:
    """Of one row (tags,) or several, in the tags' units."""
    return model.baseline.tracks((np.atleast_2d(values) - model.baseline.mean) / model.baseline.scale)
