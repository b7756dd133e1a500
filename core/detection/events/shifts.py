"""Opens, describes and closes the shift of a stream. There is at most one at a time."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.core.detection.events.block import BlockSoFar, Outlying
from plantwatch.core.detection.events.episodes import ShiftEpisode
from plantwatch.core.detection.events.explanation import CHANNEL_WEIGHTS, plausible, ranked_evidence
from plantwatch.core.detection.events.level import MOST_FROZEN
from plantwatch.core.detection.model import SHIFTED_CODE, Model
from plantwatch.core.detection.rules import DAY_S
from plantwatch.core.detection.scoring.baseline import CHANNELS
from plantwatch.core.detection.verdicts import WatchSetting
from plantwatch.core.samples import Floats, Marks, joined, medians

STANDING = 0.25  # of a block's rows


@dataclass
class Shifts:
    current: ShiftEpisode | None = None
    is_raised: bool = False
    """Until then, `current` is only a few rows that may become a shift."""
    is_standing: bool = False
    """Whether it held in the last block. Stray rows beyond the limits do not prolong it."""
    rows: int = 0
    announced: float = 0.0
    """Its size when it last said so."""
    farthest: Floats | None = None
    """(4, tags) for each tag: its ratio to the limits, its weight, its value and what was expected."""
    closed: list[ShiftEpisode] = field(default_factory=list)

    @property
    def open(self) -> ShiftEpisode | None:
        return self.current if self.is_raised else None

    def follow(self, block: BlockSoFar, setting: WatchSetting[Model]) -> None:
        """Take in a block of rows. While an event is open, they may be its own."""
        rules, number, rows = setting.model.rules, block.known, block.shifted
        settling = setting.settling_rows
        was_standing, self.is_standing = self.is_standing, len(rows) >= STANDING * block.rows
        if rows and (was_standing or self.is_standing):
            self.current = self.current or ShiftEpisode(rows[0], 0, number, number)
            self.current.last, self.rows = rows[-1], self.rows + len(rows)
            if self.is_standing or self.farthest is None:
                kept = joined(block.kept)
                self._describe(self.current, kept, kept.label == SHIFTED_CODE, setting)
            if not self.is_raised and self.rows >= 2 * settling:
                self._raise(self.current, number)
            elif self.is_raised and self.current.size >= rules.growth * self.announced:
                self.current.renewed, self.announced = number, self.current.size
        elif self.current and not block.was_eventful:
            # A daily swing carries a plant in and out of its limits, and that is one shift.
            patience = max(DAY_S / setting.period_s, settling) if self.is_raised else settling
            if number - self.current.last > patience:
                self.close()

    def take_over(self, block: BlockSoFar, setting: WatchSetting[Model]) -> None:
        """An unknown event has settled in this block. If that is outside what was taught, it is a shift."""
        if block.kept and 2 * np.count_nonzero((kept := joined(block.kept)).outside > 1) >= block.rows:
            last, number = block.last, block.known
            self.current = self.current or ShiftEpisode(last, last, number, number)
            self.current.last, self.is_standing = last, True
            self._describe(self.current, kept, kept.outside > 1, setting)
            if not self.is_raised:
                self._raise(self.current, number)

    def close(self) -> None:
        if self.open:
            self.closed.append(self.open)
        self.current, self.is_raised, self.rows, self.farthest = None, False, 0, None

    def _raise(self, shift: ShiftEpisode, number: int) -> None:
        shift.raised = shift.renewed = number
        self.is_raised, self.announced = True, shift.size

    def _describe(
        self, shift: ShiftEpisode, block: Outlying, rows: Marks, setting: WatchSetting[Model]
    ) -> None:
        if not setting.explains:
            return
        model = setting.model
        limits = model.limits.at(block.contrasts[rows][-1:]).reshape(2, -1)
        ratios = np.sqrt(medians(block.energies[rows]) / limits[1])
        ratios, frozen = ratios.reshape(CHANNELS, -1), np.minimum(block.frozen[rows][-1], MOST_FROZEN)
        seen, means = medians(block.values[rows]), medians(block.means[rows])
        # A tag that is out of its range is quoted against that, and any other against what its peers suggest.
        static, tags = model.baseline.relations.static, np.arange(len(seen))
        column = tags + len(tags) * (ratios[0] < ratios[1] / 4)
        gains = static[tags, column]
        expected = seen - means[column] * model.baseline.unit / np.where(gains == 0, 1, gains)
        expected = plausible(model.baseline, seen, expected, means[tags])
        now = np.array(
            [np.maximum(ratios.max(axis=0), frozen), CHANNEL_WEIGHTS @ ratios + frozen, seen, expected]
        )
        if self.farthest is not None and (now[1] < self.farthest[1]).all():
            return
        self.farthest = (
            now if self.farthest is None else np.where(now[1] >= self.farthest[1], now, self.farthest)
        )
        sizes, weights, seen, expected = self.farthest.copy()
        outside = {model.tags[tag] for tag in np.flatnonzero(sizes >= min(1, sizes.max()))}
        evidence = ranked_evidence(model, weights, seen, expected, {})
        shift.evidence = [each for each in evidence if each.tag in outside] or evidence[:1]
        shift.size = max(float(sizes.max()), 1.0)
        shift.signature = (np.sign(seen - expected) * np.log(np.maximum(2 * sizes, 1))).tolist()
