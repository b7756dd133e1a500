"""The default method on one stream: from rows to labels, events and shifts."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.detection.events import labels
from plantwatch.core.detection.events.block import BlockSoFar
from plantwatch.core.detection.events.episodes import Episode, ShiftEpisode
from plantwatch.core.detection.events.event import OpenEvent
from plantwatch.core.detection.events.events import Events
from plantwatch.core.detection.events.level import Level
from plantwatch.core.detection.events.recent import Recent
from plantwatch.core.detection.events.rows import Past, StreamPart
from plantwatch.core.detection.events.shifts import Shifts
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.baseline import CHUNK
from plantwatch.core.detection.scoring.changes import strength_of
from plantwatch.core.detection.scoring.intake import Taken
from plantwatch.core.detection.scoring.scorer import Scored, Scorer
from plantwatch.core.detection.verdicts import Verdicts, WatchSetting
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, joined
from plantwatch.core.states import UNKNOWN


class Settling(NamedTuple):
    """The level during an event: in the last whole period, and in the present one so far."""

    earlier: Level | None = None
    level: Level | None = None
    rows: int = 0


@dataclass
class DefaultStream:
    scorer: Scorer
    recent: Recent
    block: BlockSoFar
    events: Events
    shifts: Shifts = field(default_factory=Shifts)
    settling: Settling = field(default_factory=Settling)
    is_accepted: bool = False
    """Wherever the plant stands at the next row is the recent level."""

    @classmethod
    def start(cls, model: Model) -> Self:
        return cls(
            Scorer.start(model), Recent.start(model), BlockSoFar.start(model), Events(Past.start(model))
        )

    @property
    def open(self) -> list[Episode]:
        return [event.episode for event in self.events.open if event.is_raised]

    @property
    def shift(self) -> ShiftEpisode | None:
        return self.shifts.open

    def judge(self, taken: Taken, setting: WatchSetting[Model]) -> Verdicts:
        """On the rows that have passed the intake."""
        scored, at, size = self.scorer.score(taken, setting.model), 0, _block_rows(setting)
        label = scored.claim.copy()
        while at < len(label):
            rows = slice(at, at := at + max(size - self.block.rows, 1))
            self._label(
                scored if rows.start == 0 and at >= len(label) else scored.of(rows), label[rows], setting
            )
            if self.block.rows >= size:
                self._end_block(scored.means[at - 1, 0], setting)
        return Verdicts(
            label, scored.closest, scored.novelty, scored.confidence, scored.chances, scored.places
        )

    def pause(self, number: int, setting: WatchSetting[Model]) -> None:
        """No row has passed, up to this one."""
        self.events.close_lost(number, setting)

    def dismiss(self, raised: int) -> None:
        for event in self.events.open:
            if event.episode.raised == raised:
                self.events.close(event)
                self.is_accepted = not self.events.open

    def tidy(self) -> None:
        """Before a snapshot: one array is stored much faster than a row at a time."""
        self.block.tidy()

    def borrow(self, model: Model) -> None:
        for event in self.events.open:
            label, offset = event.episode.label, self.recent.level.mean
            is_open_to_names = label not in model.classes and (model.lent.cases or label != UNKNOWN)
            if is_open_to_names and not model.lent.uphold(label, model, event.onset, offset):
                event.episode.label = UNKNOWN
                event.name(model, offset)

    def take_closed(self) -> list[Episode]:
        closed, self.events.closed = self.events.closed, []
        return closed

    def take_closed_shifts(self) -> list[ShiftEpisode]:
        closed, self.shifts.closed = self.shifts.closed, []
        return closed

    def finish(self) -> None:
        for event in self.events.open:
            self.events.close(event)
        self.shifts.close()

    def switched(self, recent: list[Taken], setting: WatchSetting[Model]) -> Self:
        """A stream for another model with the same tags, which goes on with this one's events and shift."""
        model, events = setting.model, self.events
        stream = self.start(model)
        stream.events, stream.shifts = events, self.shifts
        events.window.clear()
        parts = [stream.scorer.score(taken, model) for taken in recent]
        scored = joined(parts) if parts else None
        if events.open and len(before := events.open[0].onset.before):
            channels = model.baseline.channels_of(before)
            stream.recent.level = Level(
                channels.mean(axis=0), (channels**2).mean(axis=0), stream.recent.level.others
            )
        elif scored and not events.open:
            stream.recent.level = Level.of(scored)
            if np.median(scored.outside[-model.memory :]) <= 1:
                self.shifts.close()
        for event in events.open:
            event.rename(model, scored, stream.recent.level.mean)
        return stream

    def _label(self, scored: Scored, label: Ints, setting: WatchSetting[Model]) -> None:
        """Turns the rows' claims into their labels. An event also changes their closest class and novelty."""
        model, recent, deadband = setting.model, self.recent, setting.model.rules.deadband
        if self.is_accepted:
            recent.level, self.is_accepted = Level.at(scored, 0), False
        contrasts = self.events.past.add(scored, recent.scales)
        self.block.add(scored, recent.scales, model)
        change = strength_of(contrasts, model.changes.known, setting.thresholds.change, model.changes.vouched)
        rows, sudden = len(label), setting.thresholds.change
        is_unexplained = np.empty(rows, bool)
        is_quiet, unexplained = labels.survey(scored.outside, label, change, deadband, sudden, is_unexplained)
        if is_quiet and not self.events.open:
            return

        departures: Floats = np.empty((rows, len(model.tags) + 1))
        departure = np.empty(rows)
        if 2 * unexplained > rows:  # picking them out would cost more than the others do
            departures = recent.departures(scored, model)
        elif unexplained:
            departures[is_unexplained] = recent.departures(scored.of(is_unexplained), model)
        # An open shift has a deadband on both sides. Before that, the recent level must explain it well.
        edge, near = (deadband, 1.0) if self.shifts.is_standing and self.shift else (1.0, deadband)
        labels.label_unclaimed(
            scored.outside, scored.novelty, deadband, edge, near, departures, departure, label
        )
        owners = self.events.follow(
            StreamPart(setting, recent, scored, contrasts, change, departures, departure, label)
        )
        if any(owners):
            codes = np.array([model.codes[owner] if owner else 0 for owner in owners])
            labels.label_as_events(codes, label, scored.closest, scored.novelty)
        self.block.was_eventful |= bool(self.events.open) or any(owners)
        self.block.keep(scored, label)

    def _end_block(self, now: Floats, setting: WatchSetting[Model]) -> None:
        """`now` is the channels' mean over the block's last few rows."""
        model, block, self.block = setting.model, self.block, BlockSoFar.start(setting.model)
        level = block.level()
        self.recent.follow_noise(block, model)
        self.shifts.follow(block, setting)
        if not block.was_eventful:
            memory = max(model.rules.creep_s / setting.period_s, model.rules.reference)
            self.recent.level = self.recent.level.towards(level, -math.expm1(-block.rows / memory))
        since = self.events.past.count - setting.settling_rows
        if unnamed := [event for event in self.events.open if event.may_settle(since)]:
            self._settle(unnamed, block, level, now, setting)
        else:
            self.settling = Settling()

    def _settle(
        self,
        unknown: list[OpenEvent],
        block: BlockSoFar,
        level: Level,
        now: Floats,
        setting: WatchSetting[Model],
    ) -> None:
        """An unknown event ends when the plant has settled where it is. A named one lasts."""
        earlier, so_far, rows = self.settling
        rules, rows = setting.model.rules, rows + block.rows
        level = so_far.towards(level, block.rows / rows) if so_far else level
        period = setting.settling_rows
        self.settling = Settling(earlier, level, rows) if rows < period else Settling(level)
        age = self.events.past.count - unknown[-1].began
        if rows < period or age < 1.5 * period or unknown[-1].active <= self.events.past.count - setting.k:
            return
        is_overdue = age * setting.period_s > 2 * rules.creep_s and age > 4 * period
        is_steady = earlier and level.agrees_with(earlier, setting.model)
        # An event stays active for some rows after the plant is back, while the longer windows empty.
        if is_overdue or (is_steady and not level.is_left_for(self.recent.level, now, setting.model)):
            for event in unknown:
                self.events.close(event, settled=True)
                self.events.sudden.remember(event.origin(setting.model))
            if not self.events.open:
                self.recent.settle(level, block, setting.model)
                self.shifts.take_over(block, setting)


def _block_rows(setting: WatchSetting[Model]) -> int:
    """A few blocks make a settling period, and one is short beside a day."""
    return min(setting.settling_rows // 2, CHUNK)
