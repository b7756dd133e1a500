"""The signature of an event: the direction in which it first left what came before.

A fault's strength and the plant's operating point vary, and its direction much less. So signatures name an
event after a single example, gather its recurrences, and say which tags are behind it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.rules import DEFAULT, Rules
from plantwatch.core.detection.scoring.baseline import CHANNELS, Baseline
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

FROM_BEFORE, FROM_NORMAL = range(2)
LEAST_BEFORE = 8  # rows
CLEAR = np.log(2)  # as a magnitude: twice what normal operation shows


@dataclass
class Onset:
    """The beginning of an event, in the tags' units, so that it outlives a model."""

    before: Floats
    rows: Floats
    """(rows, tags)"""
    frozen: Marks
    """(tags,)"""


class Departure(NamedTuple):
    """Of an onset's channels from one origin."""

    offsets: Floats
    """(rows, channels)"""
    magnitudes: Floats
    """(channels,) the logarithm of how far beyond the noise each is, or 0."""
    frozen: Marks

    @property
    def is_clear(self) -> bool:
        return bool(self.magnitudes.max() > CLEAR or self.frozen.any())

    def signature(self) -> Floats:
        """Of length 1, or 0. Each channel counts as a move up or down, or as a swing both ways."""
        sidedness = self.offsets.mean(axis=0) / np.maximum(np.abs(self.offsets).mean(axis=0), 1e-12)
        swing = 1 - np.abs(sidedness) + UNSIGNED * np.abs(sidedness)
        parts = np.concatenate([self.magnitudes * sidedness, self.magnitudes * swing, 2 * self.frozen])
        return parts / max(float(np.linalg.norm(parts)), 1e-12)


UNSIGNED = 0.0


@dataclass
class Signatures:
    noise: Floats
    """(origins, ages, channels) the mean distance from the origin that normal operation seldom exceeds."""
    examples: Floats
    """(signatures, length) of each taught example at each age."""
    origins: Ints
    codes: Ints
    """(signatures,) the origin that each is taken from, and its class."""
    needed: Floats
    """(classes,) the likeness from which an event gets the name."""

    def departures(
        self, baseline: Baseline, rules: Rules, onset: Onset, offset: Floats | float = 0.0
    ) -> list[Departure]:
        """From the rows before, if there are any, and from normal operation, which has crept by `offset`."""
        channels = baseline.channels_of(np.concatenate((onset.before, onset.rows)))
        before, during = np.split(channels, [len(onset.before)])
        origins = np.median(before, axis=0) if len(before) >= LEAST_BEFORE else offset, offset
        age = int(np.abs(np.log(np.array(rules.ages) / len(during))).argmin())
        noises = self.noise[[FROM_BEFORE if len(before) >= LEAST_BEFORE else FROM_NORMAL, FROM_NORMAL], age]
        return [
            Departure(offsets, np.log(np.maximum(np.abs(offsets).mean(axis=0) / noise, 1)), onset.frozen)
            for offsets, noise in zip((during - origin for origin in origins), noises, strict=True)
        ]

    def likest(self, departures: list[Departure]) -> tuple[int, float]:
        """The class of the most similar example, and the likeness. Without examples, 0 and 0."""
        if not len(self.codes):
            return 0, 0.0
        own = np.array([each.signature() * each.is_clear for each in departures])
        cosines = np.vecdot(self.examples, own[self.origins])
        return int(self.codes[cosines.argmax()]), min(float(cosines.max()), 1.0)


def clearest(departures: list[Departure]) -> Departure:
    """What has crept in, or was under way already, shows only against normal operation."""
    return departures[FROM_BEFORE] if departures[FROM_BEFORE].is_clear else departures[FROM_NORMAL]


def signature_length(tags: int) -> int:
    return (2 * CHANNELS + 1) * tags


def likeness(a: Sequence[float], b: Sequence[float]) -> float:
    """From 0 to 1: the cosine between two signatures."""
    if len(a) != len(b) or not (lengths := np.linalg.norm(a) * np.linalg.norm(b)):
        return 0.0
    return float(np.clip(np.dot(a, b) / lengths, 0, 1))


def alike(a: Sequence[float], b: Sequence[float]) -> bool:
    return likeness(a, b) >= DEFAULT.alike
