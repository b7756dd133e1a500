"""What is wrong with the plants at this moment: their events, and data that is lost."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import CompoundSelect, select, union
from sqlalchemy.orm import Session, defer

from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.plants.classes import STALE, TROUBLE, Catalogue
from plantwatch.core.states import UNKNOWN
from plantwatch.core.store.alarms import Alarm
from plantwatch.core.store.schema import Event, Plant, Recording

LOST_DATA = "lost data"
KINDS = ("attack", "fault", UNKNOWN, LOST_DATA)
ADVISORY = "advisory"
BY_URGENCY = ("high", "medium", "low", ADVISORY)
NO_DATA, NOT_JUDGED = "no data", "not judged"

DELAY_S = 10.0
"""Data must be lost for this long to raise an alarm, and be back for as long to clear it."""
LONGEST_ROUND_S = 2.0
"""A longer pause, or a jump of the clock, counts as this much."""
MOST_SENSOR_ALARMS = 3
"""More dead sensors than this have one cause, and share one alarm."""

_CHECK_SENSORS = "The diagnosis does without. Have the instrument and its signal checked."


class Key(NamedTuple):
    plant_id: int
    mode: str
    cause: str


@dataclass(frozen=True)
class Condition:
    key: Key
    kind: str
    name: str
    priority: str
    response: str
    detail: str = ""
    event_id: int | None = None
    card_id: int | None = None
    """An unknown event's review card, which tells a repeat from something else."""


class Events:
    """Reads the events that are going on, and those that have ended since the last look."""

    def __init__(self, monitoring: Monitoring) -> None:
        self._monitoring = monitoring
        self._catalogues: dict[int, tuple[int, Catalogue]] = {}

    def look(self, db: Session, after_id: int) -> tuple[list[Condition], list[Condition], int]:
        """The open ones, the ended ones, and the `after_id` for the next look.

        They come from the store, so that neither a fast-forward nor a crash lets one slip by.
        """
        monitored = Event.origin.in_(Recording.MONITORED)
        wanted: CompoundSelect[Any] = union(
            select(Event.id).where(Event.open),
            select(Event.id).where(Event.id > after_id, monitored),
            select(Alarm.event_id).where(Alarm.active),
        )
        query = select(Event, Plant.revision, Plant.source.is_not(None)).join(Plant)
        query = query.where(monitored, Event.id.in_(wanted)).options(defer(Event.signature))
        going_on: list[Condition] = []
        ended: list[Condition] = []
        for event, revision, connected in db.execute(query.order_by(Event.id)):
            after_id, own = max(after_id, event.id), self._monitoring.streams.get(event.plant_id)
            if not (connected or (own and own.recording.id == event.recording_id)):
                continue  # an imported plant brings its old events along
            known = self._catalogue(db, event.plant_id, revision)
            if found := _diagnosed(known, event.origin, event.named_id, event, self._telling(event)):
                (going_on if event.open else ended).append(found)
        for stream in self._monitoring.replays.values():  # whose events may be stored already, or never
            detections = [stream.snapshot.open, *(stream.closed.popleft() for _ in range(len(stream.closed)))]
            for detection in filter(None, detections):
                if found := _diagnosed(stream.snapshot.catalogue, "replay", detection.class_id):
                    (going_on if detection.open else ended).append(found)
        return going_on, ended, after_id

    def _catalogue(self, db: Session, plant_id: int, revision: int) -> Catalogue:
        if plant_id not in self._catalogues or self._catalogues[plant_id][0] != revision:
            self._catalogues[plant_id] = revision, Catalogue(db, plant_id)
        return self._catalogues[plant_id][1]

    def _telling(self, event: Event) -> str:
        plant = self._monitoring.plants.get(event.plant_id)
        names = {tag.id: tag.name for tag in plant.tags} if plant else {}
        tags = [names[item["tag_id"]] for item in event.evidence or () if item["tag_id"] in names]
        return f"Seen in {', '.join(tags[:3])}." if tags else ""


class Losses:
    """Lost data, with a delay both ways. Time lost counts up and time back counts down, so a link that
    is down for most of the time raises one steady alarm, and a short drop raises none."""

    def __init__(self, monitoring: Monitoring, standing: Iterable[Condition]) -> None:
        self._monitoring = monitoring
        self._raised = {condition.key: condition for condition in standing}
        self._lost_s = dict.fromkeys(self._raised, DELAY_S)
        self._waited_s: dict[Stream, float] = {}  # for a first row
        self._looked_at: float | None = None

    def look(self, now: float) -> list[Condition]:
        step_s = 0.0 if self._looked_at is None else min(max(now - self._looked_at, 0), LONGEST_ROUND_S)
        self._looked_at, streams = now, self._monitoring.streams
        self._waited_s = {
            f: self._waited_s.get(f, 0) + step_s for f in streams.values() if not f.snapshot.arrived_at
        }
        found = {
            condition.key: condition
            for plant in self._monitoring.plants.values()
            for condition, may_raise in self._of_plant(plant, streams.get(plant.id), now)
            if may_raise or condition.key in self._raised
        }
        for key in found.keys() | self._lost_s.keys():
            lost_s = min(self._lost_s.get(key, 0) + (step_s if key in found else -step_s), DELAY_S)
            self._lost_s[key] = lost_s
            if key in found and (lost_s >= DELAY_S or key in self._raised):
                self._raised[key] = found[key]
            elif key not in found and lost_s <= 0:
                del self._lost_s[key]
                self._raised.pop(key, None)
        return sorted(self._raised.values(), key=lambda condition: condition.key)

    def _of_plant(self, plant: Plant, stream: Stream | None, now: float) -> Iterator[tuple[Condition, bool]]:
        """Each with whether it may raise an alarm. One that follows from another only keeps its alarm up."""

        def lost(cause: str, name: str, priority: str, response: str, detail: str = "") -> Condition:
            key = Key(plant.id, "simulation" if plant.demo else "live", cause)
            return Condition(key, LOST_DATA, name, priority, response, detail)

        problem = self._monitoring.problems.get(plant.id, "")
        restore = "Watch this plant by other means, and have its {} checked."
        if stream is None:
            if problem and (plant.source or plant.demo):
                yield lost(NO_DATA, "No data", "high", restore.format("source"), problem), True
            return
        snapshot = stream.snapshot
        stale, awaited = snapshot.state(now) == STALE, snapshot.link.awaited
        if stale:
            detail = snapshot.problem or snapshot.link.message or "No new samples arrive."
            overdue = self._waited_s.get(stream, np.inf) > snapshot.stale_after_s or not snapshot.link.up
            overdue &= len(awaited) < len(plant.tags)
            yield lost(NO_DATA, "No data", "high", restore.format("source"), detail), overdue
        if (plant.model_id and snapshot.model is None) or (snapshot.problem and not stale):
            detail = problem or snapshot.problem
            yield lost(NOT_JUDGED, "Not being judged", "high", restore.format("model"), detail), True
        missing = np.nonzero(np.isnan(snapshot.buffer.values[-1:]))[1]
        dead = [snapshot.plant.tags[column] for column in missing if column not in awaited]
        many = len(dead) > MOST_SENSOR_ALARMS
        if many:
            detail = f"No good values from {len(dead)} tags, among them {dead[0].name} and {dead[1].name}."
            yield lost("tags", "Many dead sensors", "high", _CHECK_SENSORS, detail), not stale
        for tag in dead:
            condition = lost(f"tag {tag.id}", f"Dead sensor {tag.name}", "medium", _CHECK_SENSORS)
            yield condition, not (stale or many)


def _diagnosed(
    known: Catalogue, mode: str, class_id: int | None, event: Event | None = None, detail: str = ""
) -> Condition | None:
    event_id, card_id = (event.id, event.card_id) if event else (None, None)
    if class_id is None:
        response = "Look at the plant, and ask an expert to name the event."
        key = Key(known.plant_id, mode, UNKNOWN)
        return Condition(key, UNKNOWN, "Unknown event", ADVISORY, response, detail, event_id, card_id)
    state = known[class_id]
    if state.kind not in TROUBLE:
        return None
    suspected = state.kind == "attack" and not (event and event.verdict)  # data cannot prove intent
    name = f"Consistent with {state.name}" if suspected else state.name
    key = Key(known.plant_id, mode, f"class {state.id}")
    return Condition(key, state.kind, name, state.priority, state.advice, detail, event_id)
