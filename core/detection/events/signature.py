"""The signature of an event: the direction in which it first left what came before.

A fault's strength and the plant's operating point vary, and its direction much less. So signatures name an
event after a single example, gather its recurrences, and say which tags are behind it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.rules import DEFAULT, Rules
from plantwatch.core.detection.scoring.baseline import CHANNELS, Baseline
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks, medians

FROM_BEFORE, FROM_NORMAL = range(2)
SIGNATURE_WEIGHTS = (1.0, 0.6, 1.4)  # one tag's move spoils many mismatches, but few surprises
LEAST_BEFORE = 8  # rows
LEAST_PART = 0.1  # of the main tag's, in the square of a signature
CLEAR = np.log(2)  # as a magnitude: twice what normal operation shows


@dataclass
class Onset:
    """The beginning of an event, in the tags' units, so that it outlives a model."""

    before: Floats
    rows: Floats
    """(rows, tags)"""
    frozen: Marks
    """(tags,)"""


@dataclass(frozen=True)
class Departure:
    """Of an onset's channels from one origin."""

    offsets: Floats
    """(rows, channels)"""
    moves: Floats
    sizes: Floats
    """(channels,) the mean of the offsets, and that of their sizes."""
    magnitudes: Floats
    """(channels,) the logarithm of how far beyond the noise each is, or 0."""
    frozen: Marks
    noise: Floats

    @cached_property
    def is_clear(self) -> bool:
        return self.strength > CLEAR or bool(self.frozen.any())

    @cached_property
    def strength(self) -> float:
        """As a logarithm."""
        return float(self.magnitudes.max())

    def signature(self) -> Floats:
        """Of length 1, or 0. Each channel counts as a move up or down, or as a swing both ways."""
        sidedness = self.moves / np.maximum(self.sizes, 1e-12)
        sizes = self.magnitudes * np.repeat(SIGNATURE_WEIGHTS, len(self.frozen))
        parts = np.concatenate([sizes * sidedness, sizes * (1 - np.abs(sidedness)), 2 * self.frozen])
        return parts / max(float(np.linalg.norm(parts)), 1e-12)


class Match(NamedTuple):
    code: int
    likeness: float
    is_close: bool
    """Enough to get the name."""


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
    strengths: Floats
    """(classes, 2) the least and the greatest at which it does."""

    def departures(
        self, baseline: Baseline, rules: Rules, onset: Onset, offset: Floats | float = 0.0
    ) -> list[Departure]:
        """From the rows before, if there are any, and from normal operation, which has crept by `offset`."""
        channels = baseline.channels_of(np.concatenate((onset.before, onset.rows)))
        before, during = channels[: len(onset.before)], channels[len(onset.before) :]
        age = min(range(len(rules.ages)), key=lambda at: abs(math.log(rules.ages[at] / len(during))))

        def departure(origin: Floats | float, noise: Floats) -> Departure:
            offsets = during - origin
            moves, sizes = offsets.sum(axis=0) / len(during), np.abs(offsets).sum(axis=0) / len(during)
            return Departure(offsets, moves, sizes, np.log(np.maximum(sizes / noise, 1)), onset.frozen, noise)

        from_normal = departure(offset, self.noise[FROM_NORMAL, age])
        if len(before) < LEAST_BEFORE:
            return [from_normal, from_normal]
        return [departure(medians(before), self.noise[FROM_BEFORE, age]), from_normal]

    def likest(self, departures: list[Departure]) -> Match:
        """The class of the most similar example. Without examples, the code is 0."""
        if not len(self.codes):
            return Match(0, 0.0, False)
        own = np.array([each.signature() * each.is_clear for each in departures])
        cosines = np.vecdot(self.examples, own[self.origins])
        best = int(cosines.argmax())
        code, likeness = int(self.codes[best]), min(float(cosines[best]), 1.0)
        least, greatest = self.strengths[code]
        is_as_strong = least <= departures[self.origins[best]].strength <= greatest
        return Match(code, likeness, bool(is_as_strong and likeness >= self.needed[code]))

    def tags_of(self, code: int, tags: int) -> Marks:
        """(tags,) those that have a part in any example of the class."""
        parts = (
            np.square(self.examples[self.codes == code]).reshape(-1, signature_length(1), tags).sum(axis=1)
        )
        return np.logical_or.reduce(parts >= LEAST_PART * parts.max(axis=1, keepdims=True))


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
