"""What each tag is for, and how counters and angles become signals that can be judged like the others."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from plantwatch.core.samples import Floats, Marks


class Role(StrEnum):
    WATCHED = "watched"
    CONTEXT = "context"
    """It explains other tags, and raises nothing itself."""
    COUNTER = "counter"
    """It is judged by how fast it counts."""
    ANGLE = "angle"
    RECORDED = "recorded"
    """The model ignores it."""


@dataclass
class Angle:
    tag: int
    centre: float
    turn: float
    """360 or 2π."""
    goes_round: bool
    """If so, the far half of the circle is folded onto the near one, since any seam would be crossed."""

    def straightened(self, values: Floats) -> Floats:
        half = self.turn / 2
        offsets = (values - self.centre + half) % self.turn - half
        if self.goes_round:
            offsets = np.where(np.abs(offsets) > half / 2, np.sign(offsets) * half - offsets, offsets)
        return self.centre + offsets


@dataclass
class Roles:
    names: list[str]
    """A `Role` for each tag."""
    angles: list[Angle]

    def having(self, *roles: Role) -> Marks:
        return np.array([name in roles for name in self.names])

    def signals(self, values: Floats, previous: Floats | None = None) -> Floats:
        """The rows (rows, tags) as a model sees them. `previous` (1, tags) is the row before them."""
        if self._is_plain:
            return values
        signals, counters = values.copy(), self.having(Role.COUNTER)
        previous = np.full((1, len(self.names)), np.nan) if previous is None else previous
        counts = np.concatenate((previous, values))[:, counters]
        with np.errstate(invalid="ignore"):
            signals[:, counters] = np.where(is_reset(counts), np.nan, np.diff(counts, axis=0))
            for angle in self.angles:
                signals[:, angle.tag] = angle.straightened(values[:, angle.tag])
        signals[:, self.having(Role.RECORDED)] = np.nan
        return signals

    @cached_property
    def _is_plain(self) -> bool:
        return bool(self.having(Role.WATCHED, Role.CONTEXT).all())


def is_reset(counts: Floats) -> Marks:
    """For each row from the second on: whether the count has started again, or has rolled over."""
    return (counts[1:] < counts[:-1]) & (counts[1:] <= counts[:-1] / 2)
