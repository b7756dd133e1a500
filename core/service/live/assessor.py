"""Puts a plant's timed rows through its model, for live data, simulations, replays and backtests alike."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from plantwatch.core.detection.periods import LONGEST_GAP_ROWS
from plantwatch.core.detection.events.episodes import Episode
from plantwatch.core.detection.events.watch import Watch
from plantwatch.core.samples import Block
from plantwatch.core.service.live.scored_rows import ScoredRows
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import NOT_MONITORED, STOPPED, Catalogue
from plantwatch.core.service.plants.settings import LONGEST_WINDOW
from plantwatch.core.service.plants.stretches import stretches
from plantwatch.core.store.samples import align
from plantwatch.core.store.schema import Plant


@dataclass(frozen=True)
class Detection:
    """An episode in plant time and class ids: an event as far as it has got."""

    start: float
    end: float
    raised: float
    open: bool
    class_id: int | None
    closest_id: int | None
    confidence: float
    signature: list[float]
    model: PlantModel


class Assessor:
    """A long gap or a stop ends the open event, and the model starts afresh after it."""

    def __init__(self, plant: Plant, catalogue: Catalogue, model: PlantModel | None) -> None:
        self.model = model
        self.masked_ids: list[int] = []
        """Tags that are dead, and that the diagnosis does without."""
        self._class_ids: dict[str, int] = {}
        self._watch: Watch | None = None
        self._times: list[float] = []  # of the watch's latest rows
        self._closed: list[Detection] = []
        self.follow(plant, catalogue, model, Block.empty(len(plant.tags)))

    def follow(self, plant: Plant, catalogue: Catalogue, model: PlantModel | None, recent: Block) -> None:
        """Go on under new settings, names or a new model. `recent` has the plant's latest rows."""
        if model is None or self.model is None or model.tag_ids != self.model.tag_ids:
            self.finish()
        elif self._watch and model.id != self.model.id:
            rows = recent.between(self._times[0], inf).values
            self._watch.switch(model.monitor, align(rows, plant.tag_ids, model.tag_ids))
        self.plant, self.catalogue, self.model = plant, catalogue, model
        self._tag_ids = plant.tag_ids
        self._class_ids |= model.class_ids if model else {}  # an open episode may bear an earlier name
        self._names = {name: catalogue.name(class_id) for name, class_id in self._class_ids.items()}
        self.budget = model.monitor.budget(plant.false_events_per_week, plant.period_s) if model else None
        self.k = plant.k or (self.budget.k if self.budget else None)
        self.li = plant.li or (self.budget.li if self.budget else None)

    def push(self, block: Block) -> ScoredRows:
        """Score the next rows of the plant's tags."""
        parts = []
        for rows, running in stretches(self.plant, block):
            part = block[rows]
            gap_s = part.times[0] - self._times[-1] if self._times else 0
            if not running or gap_s > LONGEST_GAP_ROWS * self.plant.period_s:
                self.finish()
            buffer = ScoredRows.unscored(part, NOT_MONITORED if running else STOPPED)
            parts.append(self._scored(buffer, self.model) if running and self.model else buffer)
        return ScoredRows.join(parts or [ScoredRows.unscored(block, NOT_MONITORED)])

    @property
    def open(self) -> Detection | None:
        episode = self._watch.open if self._watch else None
        return self._detection(episode, self.model, True) if episode and self.model else None

    def take_detections(self) -> list[Detection]:
        """The events that have closed since the last call, then the open one."""
        closed, self._closed, current = self._closed, [], self.open
        return [*closed, current] if current else closed

    def finish(self) -> None:
        """End the stretch."""
        if self._watch and self.model:
            self._watch.finish()
            self._collect(self._watch, self.model)
        self._watch, self._times, self.masked_ids = None, [], []

    def _scored(self, buffer: ScoredRows, model: PlantModel) -> ScoredRows:
        watch = self._watch = self._watch or model.monitor.watch()
        if self.k and self.li and (watch.k, watch.li) != (self.k, self.li):
            watch.k, watch.li = self.k, self.li
        if watch.open is None and len(self._times) > 3 * LONGEST_WINDOW:
            del self._times[: -2 * LONGEST_WINDOW]
        scores = watch.push(align(buffer.values, self._tag_ids, model.tag_ids))
        self._times += buffer.times.tolist()
        self._collect(watch, model)
        self.masked_ids = [model.tag_ids[model.monitor.tags.index(name)] for name in scores.masked]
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

    def _collect(self, watch: Watch, model: PlantModel) -> None:
        self._closed += [self._detection(episode, model, False) for episode in watch.take_closed()]

    def _detection(self, episode: Episode, model: PlantModel, is_open: bool) -> Detection:
        dropped = (self._watch.rows if self._watch else 0) - len(self._times)
        start, end, raised = (
            self._times[max(row - dropped, 0)] for row in (episode.first, episode.last, episode.raised)
        )
        named, closest = self._class_ids.get(episode.label), self._class_ids.get(episode.closest)
        signature = list(episode.signature)
        return Detection(start, end, raised, is_open, named, closest, episode.confidence, signature, model)
