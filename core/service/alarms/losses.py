"""The data that is lost at this moment."""

from collections.abc import Iterable, Iterator

import numpy as np

from plantwatch.core.service.alarms.conditions import LOST_DATA, NO_DATA, NOT_JUDGED, Condition
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.plants.classes import STALE
from plantwatch.core.store.alarms import Cause
from plantwatch.core.store.schema import Plant

DELAY_S = 10.0
"""Data must be lost for this long to raise an alarm, and be back for as long to clear it."""
LONGEST_ROUND_S = 2.0
"""A longer pause, or a jump of the clock, counts as this much."""
MOST_SENSOR_ALARMS = 3
"""More dead sensors than this have one cause, and share one alarm."""

_CHECK_SENSORS = "The diagnosis does without. Have the instrument and its signal checked."


class Losses:
    """Lost data, with a delay both ways. Time lost counts up and time back counts down, so a link that
    is down for most of the time raises one steady alarm, and a short drop raises none."""

    def __init__(self, monitoring: Monitoring, standing: Iterable[Condition]) -> None:
        self._monitoring = monitoring
        self._raised = {condition.cause: condition for condition in standing}
        self._alarmed: set[int] = set()  # the plants of those
        self._lost_s = dict.fromkeys(self._raised, DELAY_S)
        self._waited_s: dict[Stream, float] = {}  # for a first row
        self._looked_at: float | None = None

    def look(self, now: float) -> list[Condition]:
        step_s = 0.0 if self._looked_at is None else min(max(now - self._looked_at, 0), LONGEST_ROUND_S)
        self._looked_at, streams = now, self._monitoring.streams
        self._waited_s = {s: self._waited_s.get(s, 0) + step_s for s in streams.values() if not s.arrived_at}
        self._alarmed = {cause.plant_id for cause in self._raised}
        found = {
            condition.cause: condition
            for plant in self._monitoring.plants.values()
            for condition, may_raise in self._of_plant(plant, streams.get(plant.id), now)
            if may_raise or condition.cause in self._raised
        }
        for cause in found.keys() | self._lost_s.keys():
            lost_s = min(self._lost_s.get(cause, 0) + (step_s if cause in found else -step_s), DELAY_S)
            self._lost_s[cause] = lost_s
            is_due = lost_s >= DELAY_S or cause in self._raised
            if cause in found and is_due:
                self._raised[cause] = found[cause]
            elif cause not in found and lost_s <= 0:
                del self._lost_s[cause]
                self._raised.pop(cause, None)
        return sorted(self._raised.values(), key=lambda condition: condition.cause)

    def _of_plant(self, plant: Plant, stream: Stream | None, now: float) -> Iterator[tuple[Condition, bool]]:
        """Each with whether it may raise an alarm. One that follows from another only keeps its alarm up."""

        def lost(what: str, name: str, priority: str, response: str, detail: str = "") -> Condition:
            cause = Cause(plant.id, "simulation" if plant.demo else "live", what)
            return Condition(cause, LOST_DATA, name, priority, response, detail)

        problem = self._monitoring.problems.get(plant.id, "")
        restore = "Watch this plant by other means, and have its {} checked."
        if stream is None:
            if problem and plant.is_fed:
                yield lost(NO_DATA, "No data", "high", restore.format("source"), problem), True
            return
        snapshot = stream.snapshot
        stale, awaited, tags = snapshot.state(now) == STALE, snapshot.link.awaited, snapshot.plant.tags
        if stale:
            detail = snapshot.problem or snapshot.link.message or "No new samples arrive."
            overdue = self._waited_s.get(stream, np.inf) > snapshot.stale_after_s or not snapshot.link.up
            overdue &= len(awaited) < len(tags)
            yield lost(NO_DATA, "No data", "high", restore.format("source"), detail), overdue
        model_is_missing = plant.model_id and snapshot.model is None
        fails_on_fresh_data = snapshot.problem and not stale
        if model_is_missing or fails_on_fresh_data:
            detail = problem or snapshot.problem
            yield lost(NOT_JUDGED, "Not being judged", "high", restore.format("model"), detail), True
        # A sensor that has not been heard yet raises nothing, but neither has it recovered.
        heard = len(snapshot.buffer) > 0
        silent = np.flatnonzero(np.isnan(snapshot.buffer.values[-1])) if heard else range(len(tags))
        dead = {column for column in silent if heard and column not in awaited}
        if not dead and plant.id not in self._alarmed:
            return
        many = len(dead) > MOST_SENSOR_ALARMS
        if len(silent) > MOST_SENSOR_ALARMS:
            named = [tags[column].name for column in (sorted(dead) if many else silent)]
            detail = f"No good values from {len(named)} tags, among them {named[0]} and {named[1]}."
            yield lost("tags", "Many dead sensors", "high", _CHECK_SENSORS, detail), many and not stale
        for column in silent:
            tag = tags[column]
            condition = lost(f"tag {tag.id}", f"Dead sensor {tag.name}", "medium", _CHECK_SENSORS)
            yield condition, column in dead and not (stale or many)
