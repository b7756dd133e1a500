"""What a stream has received or found, until it is stored. Storing meets scoring only here."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from threading import Lock

from sqlalchemy.orm import Session

from plantwatch.core.samples import Block
from plantwatch.core.service.live import events, resuming
from plantwatch.core.service.live.detections import Detection, Key
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant, Recording

SAVES_PER_COMPACTION = 240
MOST_UNSAVED_VALUES = 5_000_000
"""What a stream holds while the store cannot be written. Beyond that its oldest rows are given up."""


@dataclass(frozen=True)
class Unsaved:
    blocks: list[Block]
    detections: list[Detection]
    checkpoint: resuming.Moment | None = None


class Backlog:
    """Any thread may add to it. One at a time calls `unsaved`, `save` and `saved`."""

    def __init__(self, recording: Recording) -> None:
        self.last_stored: tuple[Detection, ...] = ()
        self._recording = recording
        self._lock = Lock()  # never held for longer than a change to a list
        self._blocks: list[Block] = []
        self._detections: dict[Key, Detection] = {}
        self._checkpoint: resuming.Moment | None = None
        self._saves = self._lost_rows = 0
        self._loose_since = recording.end or -inf

    @property
    def has_detections(self) -> bool:
        return bool(self._detections)

    @property
    def is_stored(self) -> bool:
        return not (self._blocks or self._detections)

    def add_rows(self, block: Block) -> None:
        with self._lock:
            self._blocks.append(block)

    def add_findings(self, detections: Iterable[Detection], checkpoint: resuming.Moment | None) -> None:
        """They are stored together, so a restart never finds the one without the other."""
        with self._lock:
            self._detections |= {each.key: each for each in detections}
            self._checkpoint = checkpoint or self._checkpoint

    def lose(self, rows: int) -> None:
        with self._lock:
            self._lost_rows += rows

    def take_lost_rows(self, *, give_up: bool) -> int:
        """How many rows were lost since the last call. To `give_up` adds those that still wait."""
        with self._lock:
            lost, self._lost_rows = self._lost_rows, 0
            while give_up and self._blocks:
                lost += len(self._blocks.pop())
            return lost

    def unsaved(self) -> Unsaved | None:
        with self._lock:
            excess = sum(block.values.size for block in self._blocks) - MOST_UNSAVED_VALUES
            while excess > 0:
                excess -= self._blocks[0].values.size
                self._lost_rows += len(self._blocks.pop(0))
            if self.is_stored and not self._checkpoint:
                return None
            return Unsaved([*self._blocks], [*self._detections.values()], self._checkpoint)

    def save(self, db: Session, plant: Plant, mode: str, unsaved: Unsaved, now: float) -> None:
        """All but its rows, which go in before that, with those of the other streams."""
        recording_id = self._recording.id
        if unsaved.blocks:
            self._saves += 1
            # The recording's id spreads the plants' turns over time.
            if (self._saves + recording_id) % SAVES_PER_COMPACTION == 0:
                samples.compact(db, recording_id, self._loose_since)
                self._loose_since = float(unsaved.blocks[-1].times[-1])
        for detection in unsaved.detections:
            events.record(db, plant, recording_id, mode, detection, now)
        if unsaved.checkpoint:
            resuming.keep(db, recording_id, unsaved.checkpoint)

    def saved(self, unsaved: Unsaved) -> None:
        """The transaction of `save` has been committed."""
        with self._lock:
            del self._blocks[: len(unsaved.blocks)]
            self.last_stored = tuple(unsaved.detections) or self.last_stored
            for done in unsaved.detections:
                if self._detections.get(done.key) is done:
                    del self._detections[done.key]
            if self._checkpoint is unsaved.checkpoint:
                self._checkpoint = None
