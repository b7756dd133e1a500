"""The recent past of a stream: where the plant has crept to, and how noisy it has become.

It is brought up to date a block of rows at a time, and stands still during an event.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.events.block import BlockSoFar
from plantwatch.core.detection.events.level import Level, others_of
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.baseline import relying
from plantwatch.core.detection.scoring.features import excess_by_tag
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.samples import Floats


@dataclass
class Recent:
    level: Level
    sizes: Floats
    """(contrasts,) their mean size lately, in scales."""
    scales: Floats
    """(contrasts,) as they were taught, or more for a track that has grown noisier."""

    @classmethod
    def start(cls, model: Model) -> Self:
        scales, zeros = model.changes.scales, np.zeros(len(model.limits.lenience))
        return cls(Level(zeros, zeros + 1, np.zeros(len(model.tags) + 1)), np.zeros(len(scales)), scales)

    def departures(self, scored: Scored, model: Model) -> Floats:
        """(rows, tags + 1) like `outside`, but all that lies between normal and the recent level is normal.

        A shift may go on creeping, until it says so again. The last column belongs to no tag.
        """
        level, rules, limits = self.level, model.rules, model.limits
        is_shifted = bool(np.count_nonzero(level.mean**2 > limits.usual[1] * rules.deadband**2))
        energies, growth = np.empty((len(scored.rows), 2, len(level.mean))), rules.growth if is_shifted else 1
        _beyond(scored.means, scored.energies, level.mean * growth, level.variance, limits.lenience, energies)
        if is_shifted and scored.missing.any():  # an estimate knows only the plant as it was taught
            energies *= ~relying(scored.missing, model.baseline.channel_reliance)[:, None]
        departures = others_of(scored) / np.maximum(3 * level.others, 1 + rules.slow_event_margin)
        tags = departures[:, :-1]
        np.maximum(tags, excess_by_tag(energies, limits.at(scored.contrasts), rules), out=tags)
        return departures

    def follow_noise(self, block: BlockSoFar, model: Model) -> None:
        """An event's rows count for little, or recurring ones would blind the stream to the next."""
        noise = block.noise()
        sizes = (noise.within_taught if block.was_eventful else noise.within_recent) / model.changes.scales
        share = -math.expm1(-block.rows / model.rules.noise_memory)
        followed = self.sizes + (sizes - self.sizes) * share
        # Noise that has plainly stopped is forgotten at once.
        self._resize(np.minimum(followed, np.maximum(model.rules.apart * sizes, 1)), model)

    def settle(self, level: Level, block: BlockSoFar, model: Model) -> None:
        """Take the plant as it now is."""
        self.level = level
        self._resize(np.maximum(self.sizes, block.noise().whole / model.changes.scales), model)

    def _resize(self, sizes: Floats, model: Model) -> None:
        self.sizes, self.scales = sizes, model.changes.scales * np.maximum(sizes / model.rules.noisy, 1)


@compiled
def _beyond(
    means: Floats, energies: Floats, reach: Floats, variance: Floats, lenience: Floats, beyond: Floats
) -> None:
    """The energies of the two shorter windows without what lies from 0 to `reach`, over what is allowed."""
    for row in range(len(means)):
        for window in range(2):
            for at in range(len(reach)):
                mean = means[row, window, at]
                away = mean - min(max(mean, min(reach[at], 0.0)), max(reach[at], 0.0))
                energy = max(energies[row, window, at] - mean**2, 0.0) + away**2
                beyond[row, window, at] = energy / max(variance[at], lenience[at])
