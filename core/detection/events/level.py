"""Where a plant stands over some rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.samples import Floats

MOST_FROZEN = 4.0  # as a ratio to its limit, which would otherwise grow for ever


@dataclass
class Level:
    mean: Floats
    square: Floats
    """(channels,) the mean of the squares."""
    others: Floats
    """(tags + 1,) how frozen each tag is, and the isolation."""

    @classmethod
    def of(cls, scored: Scored) -> Self:
        return cls(
            scored.means[:, 0].mean(axis=0),
            scored.energies[:, 0].mean(axis=0),
            others_of(scored).mean(axis=0),
        )

    @classmethod
    def at(cls, scored: Scored, row: int) -> Self:
        """Over the longest of the usual windows that ends there."""
        return cls(scored.means[row, 2], scored.energies[row, 2], others_of(scored)[row])

    @cached_property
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

    def is_left_for(self, origin: "Level", now: Floats, model: Model) -> bool:
        """Whether the plant is `now` most of the way back, in the channel that had plainly moved the most."""
        away = (self.mean - origin.mean) ** 2 / model.limits.usual[1]
        at = int(away.argmax())
        share = (now[at] - origin.mean[at]) / (self.mean[at] - origin.mean[at]) if away[at] > 1 else 1.0
        return bool(share < model.rules.holding)


def others_of(scored: Scored) -> Floats:
    return np.concatenate((np.minimum(scored.frozen, MOST_FROZEN), scored.isolation[:, None]), axis=1)
