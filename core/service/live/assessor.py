"""Puts a plant's timed rows through its model, for live data, simulations, replays and backtests alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.events.episodes import Episode, ShiftEpisode
from plantwatch.core.detection.events.watch import Watch
from plantwatch.core.detection.periods import LONGEST_GAP_ROWS
from plantwatch.core.detection.rules import DAY_S
from plantwatch.core.detection.storage import from_bytes, to_bytes
from plantwatch.core.samples import Block
from plantwatch.core.service.live.detections import Detection, Earlier, Identity, Key, Register, evidence_of
from plantwatch.core.service.live.recent_signs import RecentSigns
from plantwatch.core.service.live.scored_rows import ScoredRows
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import NOT_MONITORED, STOPPED, Catalogue
from plantwatch.core.service.plants.stretches import stretches
from plantwatch.core.store.samples import align
from plantwatch.core.store.schema import Plant


@dataclass
class Memory:
    watch: NDArray[np.uint8]
    register: Register


class Assessor:
    """One watch runs through gaps and stops, whose rows it counts as rows that never came."""

    def __init__(self, plant: Plant, catalogue: Catalogue, model: PlantModel | None) -> None:
        self.model = model
        self.masked_ids: list[int] = []
        """Tags that are dead, and that the diagnosis does without."""
        self.open: list[Detection] = []
        """The open events and the shift, in the order in which they were raised."""
        self._class_ids: dict[str, int] = {}
        self._watch: Watch | None = None
        self._register = Register()
        self._closed: list[Detection] = []
        self._signs = RecentSigns(plant)
        self.follow(plant, catalogue, model, Block.empty(len(plant.tags)))

    def follow(self, plant: Plant, catalogue: Catalogue, model: PlantModel | None, recent: Block) -> None:
        """Go on under new settings, names or a new model. `recent` has the plant's latest rows."""
        old, watch = self.model, self._watch
        if model is None:
            self.finish()
        self.plant, self.catalogue, self.model = plant, catalogue, model
        self.tag_ids, self._signs = plant.tag_ids, self._signs.under(plant)
        self._class_ids |= model.class_ids | model.borrowed.class_ids if model else {}
        self._names = {name: catalogue.name(class_id) for name, class_id in self._class_ids.items()}
        self.budget = model.monitor.budget(plant.false_events_per_week, plant.period_s) if model else None
        self.k = plant.k or (self.budget.k if self.budget else None)
        self.li = plant.li or (self.budget.li if self.budget else None)
        if not (watch and model and old):
            return
        if model.id == old.id:
            self._tuned(watch)
            self._collect()
        elif _reading(model) == _reading(old):
            self._switch(watch, model, recent)
        else:
            were_open = {each.key: each for each in self.open}
            ended = self.warm_up(recent, [Earlier(key, each.start) for key, each in were_open.items()])
            self._closed += [replace(were_open[each.key], open=False) for each in ended]

    @property
    def settings(self) -> tuple[Any, ...]:
        """All that decides which rows are abnormal. The rest of what it follows only gives names."""
        plant, model_id = self.plant, self.model and self.model.id
        budget, stopped = plant.false_events_per_week, (plant.stopped_tag_id, plant.stopped_below)
        return model_id, self.k, self.li, budget, plant.period_s, stopped

    def warm_up(self, rows: Block, earlier: Sequence[Earlier] = (), *, midway: bool = True) -> list[Earlier]:
        """Start afresh on rows that have been judged before, of which only what is still open counts.

        That takes over the identities in `earlier`. Gives those for which nothing is open.
        """
        closed, self._watch, self._register, self.open = [*self._closed], None, Register(), []
        self._signs = RecentSigns(self.plant)
        self.push(rows)
        self._closed = closed
        if self._watch and self.model and midway:
            unseen_to = self._time(self.model.monitor.memory)
            for identity in self._register.identities:
                identity.is_under_way = identity.is_shift or identity.start <= unseen_to
        ended = self._register.inherit(earlier)
        self._collect()
        return ended

    def lead_in(self, rows: Block, until: float) -> None:
        """Start afresh on rows from before the watch. A shift that stands in them counts from `until`."""
        self.warm_up(rows)
        for identity in self._register.identities:
            if identity.is_shift:
                identity.start = identity.raised = until
        self._collect()

    def push(self, block: Block) -> ScoredRows:
        """Score the next rows of the plant's tags."""
        parts = []
        self._signs.add(block)
        for rows, running in stretches(self.plant, block):
            buffer = ScoredRows.unscored(block[rows], NOT_MONITORED if running else STOPPED)
            if self.model and (running or self._watch):
                watch = self._watch = self._watch or self._tuned(self.model.monitor.watch())
                self._count(watch, buffer.times)
                if running:
                    buffer = self._scored(buffer, watch, self.model)
                else:
                    watch.skip(len(buffer))
                self._collect()
            parts.append(buffer)
        return ScoredRows.join(parts or [ScoredRows.unscored(block, NOT_MONITORED)])

    def take_detections(self) -> list[Detection]:
        """The events that have closed since the last call, then the open ones."""
        return self._take(is_shift=False)

    def take_shifts(self) -> list[Detection]:
        """Likewise."""
        return self._take(is_shift=True)

    @property
    def untaken(self) -> list[Detection]:
        """All that the next calls of those two would give."""
        return [*self._closed, *self.open]

    @property
    def dismissed(self) -> list[float]:
        return self._register.dismissed

    def dismiss(self, keys: Collection[Key]) -> None:
        """An expert has called these normal. They end now, without waiting for the next model."""
        if not (watch := self._watch):
            return
        for identity in [each for each in self._register.identities if (each.is_shift, each.raised) in keys]:
            if not identity.is_shift:
                watch.dismiss(identity.row)
                self._register.dismissed = [*self._register.dismissed[-9:], identity.raised]
            elif identity.accepted_row is None:
                self._closed += [replace(each, open=False) for each in self.open if each.is_shift]
                identity.accepted_row = watch.rows - 1
                identity.excused_to_row = watch.rows + round(DAY_S / self.plant.period_s)
        self._collect()

    def finish(self) -> None:
        """The rows end here: close what is open."""
        if self._watch:
            self._watch.finish()
            self._collect()
        self._watch, self._register, self.masked_ids = None, Register(), []

    def checkpoint(self) -> bytes | None:
        """All that `restore` needs to go on from here, under the same model. None before the first row."""
        if self._watch is None:
            return None
        return to_bytes(Memory(np.frombuffer(self._watch.snapshot(), np.uint8), self._register))

    def restore(self, checkpoint: bytes) -> None:
        """One that cannot be read raises InputError."""
        if self.model:
            memory = from_bytes(checkpoint, Memory, "checkpoint")
            self._watch = self._tuned(self.model.monitor.watch(memory.watch.tobytes()))
            self._register = memory.register
            self._collect()

    def _tuned(self, watch: Watch) -> Watch:
        if self.k and self.li:
            watch.tune(self.k, self.li, self.plant.false_events_per_week, self.plant.period_s)
        if self.model:
            watch.borrow(self.model.borrowed.cases)
        return watch

    def _switch(self, watch: Watch, model: PlantModel, recent: Block) -> None:
        judged = [recent[rows] for rows, running in stretches(self.plant, recent) if running]
        values = Block.join([recent[:0], *judged]).values[-watch.rows :]
        watch.switch(model.monitor, align(values, self.tag_ids, model.tag_ids))
        self._tuned(watch)
        for identity in self._register.identities:
            identity.excused_to_row = watch.rows
        self._collect()

    def _count(self, watch: Watch, times: Any) -> None:
        """Number the next rows, after those that a long gap has taken."""
        known, period_s = self._register.times, self.plant.period_s
        if len(known) and (gap_s := times[0] - known[-1]) > LONGEST_GAP_ROWS * period_s:
            watch.skip(round(gap_s / period_s) - 1)
        self._register.add(watch.rows, times, _episodes(watch))

    def _scored(self, buffer: ScoredRows, watch: Watch, model: PlantModel) -> ScoredRows:
        scores = watch.push(align(buffer.values, self.tag_ids, model.tag_ids))
        self.masked_ids = [model.tag_ids[model.monitor.tags.index(name)] for name in scores.masked]
        for episode in watch.open if model.borrowed.class_ids else ():
            if episode.label in model.borrowed.class_ids:  # the classifier has never seen that class
                scores.confidence[scores.label == episode.label] = episode.confidence
        return replace(
            buffer,
            label=self._renamed(scores.label),
            closest=self._renamed(scores.closest),
            novelty=scores.novelty,
            confidence=scores.confidence,
            aop=scores.aop,
            view=scores.view,
        )

    def _renamed(self, labels: Any) -> np.ndarray:
        return np.array([self._names.get(label, label) for label in labels], dtype=object)

    def _take(self, *, is_shift: bool) -> list[Detection]:
        taken = [each for each in self.untaken if each.is_shift == is_shift]
        self._closed = [each for each in self._closed if each.is_shift != is_shift]
        return taken

    def _collect(self) -> None:
        watch, model, register, self.open = self._watch, self.model, self._register, []
        if not (watch and model):
            return
        closed: list[Episode | ShiftEpisode] = [*watch.take_closed(), *watch.take_closed_shifts()]
        episodes = [(each, False) for each in closed] + [(each, True) for each in _episodes(watch)]
        lasting = []
        for episode, is_open in sorted(episodes, key=lambda pair: pair[0].raised):
            identity = register.identity(episode, self.plant.period_s)
            lasting += [identity] * is_open
            if not self._is_excused(episode, identity):
                (self.open if is_open else self._closed).append(
                    self._detection(episode, identity, model, is_open)
                )
        register.identities = lasting

    def _is_excused(self, episode: Episode | ShiftEpisode, identity: Identity) -> bool:
        """An accepted shift waits for the next model. If it grows much or outlasts that, it is a new one."""
        if isinstance(episode, Episode) or (accepted := identity.accepted_row) is None:
            return False
        if episode.renewed <= accepted and episode.last <= identity.excused_to_row:
            return True
        identity.follows, identity.accepted_row = identity.start, None
        identity.start, identity.raised = (
            self._time(min(accepted + 1, episode.last)),
            self._time(episode.last),
        )
        return False

    def _detection(
        self, episode: Episode | ShiftEpisode, identity: Identity, model: PlantModel, is_open: bool
    ) -> Detection:
        times = identity.start, max(self._time(episode.last), identity.start), identity.raised
        unnamed = Detection(
            *times,
            is_open,
            class_id=None,
            closest_id=None,
            confidence=0.0,
            signature=list(episode.signature),
            model=model,
            evidence=evidence_of(episode, model),
            follows=identity.follows,
            is_under_way=identity.is_under_way,
        )
        if isinstance(episode, ShiftEpisode):
            has_grown = episode.renewed > episode.raised
            renewed = max(self._time(episode.renewed), identity.raised) if has_grown else identity.raised
            return replace(unnamed, is_shift=True, size=episode.size, renewed=renewed)
        return replace(
            unnamed,
            class_id=self._class_ids.get(episode.label),
            closest_id=model.borrowed.class_ids.get(episode.label) or self._class_ids.get(episode.closest),
            confidence=episode.confidence,
            settled=episode.settled,
            learned_on=model.borrowed.learned_on.get(episode.label),
            evidence=self._signs.evidence(unnamed),
        )

    def _time(self, row: int) -> float:
        return self._register.time(row, self.plant.period_s)


def _episodes(watch: Watch) -> list[Episode | ShiftEpisode]:
    return [*watch.open, watch.shift] if watch.shift else [*watch.open]


def _reading(model: PlantModel) -> tuple[Any, ...]:
    """What two models must share for a watch to switch between them."""
    return model.tag_ids, model.monitor.tags, model.monitor.method
