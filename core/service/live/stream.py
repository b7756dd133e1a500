"""One stream of one plant: its source, its model's view of it, and its latest rows."""

import logging
from collections import Counter, deque
from dataclasses import dataclass, replace
from math import inf
from threading import RLock
from uuid import uuid4

import numpy as np
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.live import events
from plantwatch.core.service.live.assessor import Assessor, Detection
from plantwatch.core.service.live.scored_rows import ScoredRows
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import NOT_MONITORED, STALE, Catalogue
from plantwatch.core.sources.base import Source
from plantwatch.core.sources.pace import Pace
from plantwatch.core.sources.replay import Replay
from plantwatch.core.sources.simulation import Simulation
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant, Recording

log = logging.getLogger(__name__)

BUFFER_ROWS = 900
SAVES_PER_COMPACTION = 240
MOST_UNSAVED_VALUES = 5_000_000
"""What a stream holds while the store cannot be written. Beyond that its oldest rows are given up."""


@dataclass(frozen=True)
class Unsaved:
    blocks: list[Block]
    detections: list[Detection]


class Stream:
    """One thread calls `tick`, another `unsaved`, `save` and `saved`. Pages use the rest."""

    buffer: ScoredRows
    confusion: Counter[tuple[str, str]]
    """Rows by truth and label, under the current model."""
    epoch: str
    """Changes when a page must draw everything again: after a seek, or a change to the plant."""

    def __init__(
        self,
        plant: Plant,
        catalogue: Catalogue,
        model: PlantModel | None,
        source: Source,
        recording: Recording,
    ) -> None:
        self.source, self.recording = source, recording
        self.mode = "replay" if isinstance(source, Replay) else recording.kind
        """"live", "simulation" or "replay"."""
        self.assessor = Assessor(plant, catalogue, model)
        self.arrived_at: float | None = None
        """When the latest row came, on the wall clock."""
        self.rows = 0
        self.open: Detection | None = None
        self.closed: deque[Detection] = deque(maxlen=100)
        """The latest events that have ended, until the alarms take them."""
        self.lock = RLock()
        self._blocks: list[Block] = []
        self._detections: list[Detection] = []
        self._failures: dict[str, str] = {}
        self._saves = 0
        self._loose_since = recording.end or -inf
        self._latest = -inf if self.mode == "replay" else self._loose_since
        self._clear()

    @property
    def plant(self) -> Plant:
        return self.assessor.plant

    @property
    def problem(self) -> str:
        """What keeps it from working, in an operator's words."""
        return " ".join(self._failures.values())

    @property
    def pace(self) -> Pace | None:
        """None for live data, which cannot be paused."""
        return self.source.pace if isinstance(self.source, Simulation | Replay) else None

    @property
    def stale_after_s(self) -> float:
        """The age beyond which the latest row no longer speaks for the plant."""
        if self.pace and not self.pace.playing:
            return inf
        period_s = self.plant.period_s / (self.pace.speed if self.pace else 1)
        return 2 + 3 * max(period_s, self.source.link.interval_s)

    def state(self, now: float) -> str:
        """The latest row's label, or "stale"."""
        buffer, arrived_at = self.buffer, self.arrived_at
        fresh = arrived_at is not None and abs(now - arrived_at) <= self.stale_after_s
        return buffer.label[-1] if len(buffer) and fresh and self.source.link.up else STALE

    def inject(self, scenario: str, size: float | None = None) -> None:
        with self.lock:
            self._simulation().simulator.inject(scenario, size)

    def scatter(self, count: int) -> None:
        """Inject outliers."""
        with self.lock:
            self._simulation().scatter(count)

    def seek(self, time: float) -> None:
        """Move a replay. The rows just before `time` run at once, so that the picture and window are full."""
        if not isinstance(self.source, Replay):
            raise InputError("Only a replay can be moved in time.")
        with self.lock:
            self.finish()
            self._clear()
            self._latest = -inf
            self.source.seek(time - BUFFER_ROWS / 3 * self.plant.period_s)
            if (
                lead := round((min(time, self.source.end) - self.source.position) / self.plant.period_s)
            ) >= 0:
                self.source.pace.skip(lead + 1)

    def follow(self, plant: Plant, catalogue: Catalogue, model: PlantModel | None) -> None:
        """Take up a change to the plant that leaves its source and tags as they are."""
        with self.lock:
            old = self.assessor.model
            self.assessor.follow(plant, catalogue, model, Block(self.buffer.times, self.buffer.values))
            if (old and old.id) != (model and model.id):
                # Positions in the old model's view mean nothing in the new one's.
                self.buffer = replace(self.buffer, view=np.full_like(self.buffer.view, np.nan))
                self.confusion = Counter()
            self.epoch = uuid4().hex

    def tick(self, now: float) -> None:
        with self.lock:
            block = self.source.read(now)
            if len(block) and block.times[0] <= self._latest:  # the clock went back across a restart
                block = block[block.times > self._latest]
            if len(block):
                self._take(block, now)
            if isinstance(self.source, Replay) and self.source.ended:
                self.finish()

    def fail(self, activity: str, error: Exception) -> None:
        """Note that "Scoring" or "Storing" has failed, until it next succeeds."""
        if activity not in self._failures:
            log.error("%s failed for %s", activity, self.plant.name, exc_info=error)
        self._failures[activity] = f"{activity} failed ({type(error).__name__}). The log has the details."

    def finish(self) -> None:
        """Close the open event."""
        with self.lock:
            self.assessor.finish()
            self._note_detections()

    def unsaved(self) -> Unsaved | None:
        with self.lock:
            excess = sum(block.values.size for block in self._blocks) - MOST_UNSAVED_VALUES
            while excess > 0:
                excess -= self._blocks.pop(0).values.size
            return Unsaved([*self._blocks], [*self._detections]) if self._blocks or self._detections else None

    def save(self, db: Session, unsaved: Unsaved) -> None:
        if unsaved.blocks:
            samples.append(db, self.recording.id, self.plant.tag_ids, Block.join(unsaved.blocks))
            self._saves += 1
            # The recording's id spreads the plants' turns over time.
            if (self._saves + self.recording.id) % SAVES_PER_COMPACTION == 0:
                samples.compact(db, self.recording.id, self._loose_since)
                self._loose_since = float(unsaved.blocks[-1].times[-1])
        for detection in unsaved.detections:
            events.record(db, self.plant, self.recording.id, self.mode, detection)

    def saved(self, unsaved: Unsaved) -> None:
        """The transaction of `save` has been committed."""
        with self.lock:
            del self._blocks[: len(unsaved.blocks)]
            if unsaved.detections or not self._detections:
                self._failures.pop("Storing", None)
            self._detections = [
                s for s in self._detections if all(s is not done for done in unsaved.detections)
            ]

    def _take(self, block: Block, now: float) -> None:
        self._latest = float(block.times[-1])
        self.rows += len(block)
        if self.mode != "replay":
            self._blocks.append(block)  # first, so that it is stored even if scoring fails
        scored = self.assessor.push(block)
        self.buffer = ScoredRows.join(
            [self.buffer[max(len(self.buffer) + len(scored) - BUFFER_ROWS, 0) :], scored]
        )
        self.arrived_at = now
        self._failures.pop("Scoring", None)
        if block.truth is not None:
            pairs = zip(block.truth, scored.label, strict=True)
            self.confusion = self.confusion + Counter(p for p in pairs if p[0] and p[1] != NOT_MONITORED)
        self._note_detections()

    def _note_detections(self) -> None:
        detections = self.assessor.take_detections()
        self.open = detections[-1] if detections and detections[-1].open else None
        self.closed.extend(detection for detection in detections if not detection.open)
        # What was raised as it happened is the record. A replay of it only shows what today's model says.
        if detections and (self.mode != "replay" or not self.recording.monitored):
            self._detections = [
                *(detection for detection in self._detections if not detection.open),
                *detections,
            ]

    def _clear(self) -> None:
        self.buffer = ScoredRows.unscored(Block.empty(len(self.plant.tags)), NOT_MONITORED)
        self.confusion, self.epoch = Counter(), uuid4().hex

    def _simulation(self) -> Simulation:
        if not isinstance(self.source, Simulation):
            raise InputError(
                "Only a simulated plant takes injections. Plantwatch never writes to a real one."
            )
        return self.source
