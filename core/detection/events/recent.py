"""The recent past of a stream: where the plant has crept to, and how noisy it has become.

It is brought up to date a block of rows at a time, and stands still during an event.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.baseline import relying
from plantwatch.core.detection.scoring.features import without_echo
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.samples import Floats

MOST_FROZEN = 4.0  # as a ratio to its limit, which would otherwise grow for ever


@dataclass
class Level:
    """Where a plant stands over some rows."""

    mean: Floats
    square: Floats
    """(channels,) the mean of the squares."""
    others: Floats
    """(tags + 1,) how frozen each tag is, and the isolation."""

    @classmethod
    def of(cls, scored: Scored) -> Self:
        return cls(
            scored.means[:, 0].mean(axis=0), scored.energies[:, 0].mean(axis=0), _others(scored).mean(axis=0)
        )

    @classmethod
    def at(cls, scored: Scored, row: int) -> Self:
        """Over the longest of the usual windows that ends there."""
        return cls(scored.means[row, 2], scored.energies[row, 2], _others(scored)[row])

    @property
    def variance(self) -> Floats:
        return np.maximum(self.square - self.mean**2, 0)

    def towards(self, other: "Level", share: float) -> "Level":
        pairs = (self.mean, other.mean), (self.square, other.square), (self.others, other.others)
        return Level(*(own + share * (theirs - own) for own, theirs in pairs))

    def agrees_with(self, earlier: "Level", model: Model) -> bool:
        """Whether the step between them is within the limits, or within the swings of this one."""
        return bool(
            ((self.mean - earlier.mean) ** 2 <= np.maximum(model.limits.usual[1], 4 * self.variance)).all()
        )


@dataclass
class Recent:
    level: Level
    sizes: Floats
    """(contrasts,) their mean size lately, in scales."""
    scales: Floats
    """(contrasts,) as they were taught, or more for a track that has grown noisier."""
    block: list[Scored] = field(default_factory=list)
    rows: int = 0
    """In the block."""

    @classmethod
    def start(cls, model: Model) -> Self:
        scales, zeros = model.changes.scales, np.zeros(len(model.limits.lenience))
        return cls(Level(zeros, zeros + 1, np.zeros(len(model.tags) + 1)), np.zeros(len(scales)), scales)

    def departures(self, scored: Scored, model: Model) -> Floats:
        """(rows, tags + 1) like `outside`, but all that lies between normal and the recent level is normal.

        A shift may go on creeping, until it says so again. The last column belongs to no tag.
        """
        level, means = self.level, scored.means[:, :2]
        is_shifted = bool((level.mean**2 > model.limits.usual[1] * model.rules.deadband**2).any())
        reach = level.mean * (model.rules.growth if is_shifted else 1)
        beyond = means - means.clip(np.minimum(reach, 0), np.maximum(reach, 0))
        energies = np.maximum(scored.energies[:, :2] - means**2, 0) + beyond**2
        ratios = without_echo(energies, model.rules) / (
            model.limits.at(scored.contrasts) * np.maximum(level.variance, model.limits.lenience)
        )
        if is_shifted and scored.missing.any():  # an estimate knows only the plant as it was taught
            ratios *= ~relying(scored.missing, model.baseline.channel_reliance)[:, None]
        departures = _others(scored) / np.maximum(3 * level.others, 1 + model.rules.slow_event_margin)
        tags = departures[:, :-1]
        np.maximum(tags, np.sqrt(ratios.reshape(len(tags), -1, tags.shape[1]).max(axis=1)), out=tags)
        return departures

    def take_block(self) -> Scored:
        block, self.block, self.rows = Scored.join(self.block), [], 0
        return block

    def follow_noise(self, block: Scored, model: Model, is_eventful: bool) -> None:
        """An event's rows count for little, or recurring ones would blind the stream to the next."""
        most = model.changes.scales if is_eventful else self.scales
        sizes = np.minimum(np.abs(block.contrasts), most).mean(axis=0) / model.changes.scales
        share = -math.expm1(-len(block.rows) / model.rules.noise_memory)
        followed = self.sizes + (sizes - self.sizes) * share
        # Noise that has plainly stopped is forgotten at once.
        self._resize(np.minimum(followed, np.maximum(model.rules.apart * sizes, 1)), model)

    def settle(self, level: Level, block: Scored, model: Model) -> None:
        """Take the plant as it now is."""
        self.level = level
        self._resize(
            np.maximum(self.sizes, np.abs(block.contrasts).mean(axis=0) / model.changes.scales), model
        )

    def _resize(self, sizes: Floats, model: Model) -> None:
        self.sizes, self.scales = sizes, model.changes.scales * np.maximum(sizes / model.rules.noisy, 1)


def _others(scored: Scored) -> Floats:
    return np.concatenate((np.minimum(scored.frozen, MOST_FROZEN), scored.isolation[:, None]), axis=1)
