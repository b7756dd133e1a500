"""A stream at one moment. Pages, alarms and the tour read this, and never the stream itself."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from plantwatch.core.service.live.detections import Detection
from plantwatch.core.service.live.scored_rows import ScoredRows
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import STALE, Catalogue
from plantwatch.core.simulators.base import Scenario
from plantwatch.core.sources.base import Link
from plantwatch.core.store.schema import Plant, Recording


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The stream replaces what is in here and never changes it, so any thread may read it at leisure."""

    plant: Plant
    catalogue: Catalogue
    model: PlantModel | None
    k: int | None
    li: float | None
    recording: Recording
    mode: str
    """"live", "simulation" or "replay"."""
    epoch: str
    """Changes when a page must draw everything again: after a seek, or a change to the plant."""

    buffer: ScoredRows
    """The latest rows."""
    rows: int
    """How many have come since the stream began."""
    arrived_at: float | None
    """When the latest row came, on the wall clock."""
    confusion: Counter[tuple[str, str]]
    """Rows by truth and label, under the current model."""
    open: tuple[Detection, ...]
    """The events that are going on, the oldest first."""
    shift: Detection | None
    last_stored: tuple[Detection, ...]
    """What the database was last told of events and shifts, which is a moment behind."""
    all_stored: bool

    link: Link
    problem: str
    """What keeps it from working, in an operator's words."""
    masked_ids: tuple[int, ...]
    """Tags that are dead, and that the diagnosis does without."""

    speed: float | None
    """Plant seconds per second. None for live data, which keeps its own pace."""
    paused: bool
    granted: int | None
    """The rows that a held stream may still run."""
    scenarios: Mapping[str, Scenario]
    """What a simulation offers to inject."""
    replayed: tuple[float, float] | None
    """A replay's start and end."""
    ended: bool

    @property
    def detections(self) -> tuple[Detection, ...]:
        """The open events, then the shift."""
        return (*self.open, self.shift) if self.shift else self.open

    @property
    def stale_after_s(self) -> float:
        """The age beyond which the latest row no longer speaks for the plant."""
        interval_s = max(self.plant.period_s / (self.speed or 1), self.link.interval_s)
        return inf if self.paused else 2 + 3 * interval_s

    def state(self, now: float) -> str:
        """The latest row's label, or "stale"."""
        fresh = self.arrived_at is not None and abs(now - self.arrived_at) <= self.stale_after_s
        return self.buffer.label[-1] if len(self.buffer) and fresh and self.link.up else STALE
