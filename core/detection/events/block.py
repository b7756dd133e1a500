"""What is kept of a block of rows until it is full: sums, and the rows that may belong to a shift."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.events.level import MOST_FROZEN, Level
from plantwatch.core.detection.model import SHIFTED_CODE, Model
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, joined


class Outlying(NamedTuple):
    """Rows among which some are not plainly normal."""

    label: Ints
    outside: Floats
    values: Floats
    frozen: Floats
    contrasts: Floats
    means: Floats
    energies: Floats
    """(rows, channels) both in the second window."""


class Noise(NamedTuple):
    """(contrasts,) their mean sizes: as they were, and with none beyond its scale."""

    whole: Floats
    within_recent: Floats
    within_taught: Floats


@dataclass
class BlockSoFar:
    channels: Floats
    """(2, channels) sums towards a `Level`'s mean and square."""
    others: Floats
    sizes: Floats
    """(3, contrasts) sums towards `Noise`."""
    rows: int = 0
    last: int = 0
    known: int = 0
    """The number of the last row, and that of the row at which it passed the intake."""
    kept: list[Outlying] = field(default_factory=list)
    shifted: list[int] = field(default_factory=list)
    """The numbers of those rows."""
    was_eventful: bool = False

    @classmethod
    def start(cls, model: Model) -> Self:
        channels, contrasts = len(model.limits.lenience), len(model.changes.scales)
        return cls(np.zeros((2, channels)), np.zeros(len(model.tags) + 1), np.zeros((3, contrasts)))

    def add(self, scored: Scored, recent_scales: Floats, model: Model) -> None:
        levels = scored.means, scored.energies, scored.frozen, scored.isolation, self.channels, self.others
        _add_up(*levels, scored.contrasts, recent_scales, model.changes.scales, self.sizes)
        self.rows += len(scored.rows)
        self.last, self.known = scored.rows.item(-1), scored.known.item(-1)

    def keep(self, scored: Scored, label: Ints) -> None:
        second = scored.means[:, 1].copy(), scored.energies[:, 1].copy()
        self.kept.append(
            Outlying(label, scored.outside, scored.values, scored.frozen, scored.contrasts, *second)
        )
        if SHIFTED_CODE in label.tolist():
            self.shifted += scored.rows[label == SHIFTED_CODE].tolist()

    def tidy(self) -> None:
        self.kept = self.kept and [joined(self.kept)]

    def level(self) -> Level:
        mean, square = self.channels / self.rows
        return Level(mean, square, self.others / self.rows)

    def noise(self) -> Noise:
        return Noise(*self.sizes / self.rows)


@compiled
def _add_up(
    means: Floats,
    energies: Floats,
    frozen: Floats,
    isolation: Floats,
    channels: Floats,
    others: Floats,
    contrasts: Floats,
    recent_scales: Floats,
    taught_scales: Floats,
    sizes: Floats,
) -> None:
    whole, within_recent, within_taught = sizes[0], sizes[1], sizes[2]
    for row in range(len(means)):
        for at in range(means.shape[2]):
            channels[0, at] += means[row, 0, at]
            channels[1, at] += energies[row, 0, at]
        for tag in range(frozen.shape[1]):
            others[tag] += min(frozen[row, tag], MOST_FROZEN)
        others[-1] += isolation[row]
        for at in range(contrasts.shape[1]):
            size = abs(contrasts[row, at])
            whole[at] += size
            within_recent[at] += min(size, recent_scales[at])
            within_taught[at] += min(size, taught_scales[at])
