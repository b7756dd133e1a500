"""The events and shifts that are going on, and those that have just ended, as conditions.

The streams say what is happening, so an alarm needs no database. The stored record adds an event's id, its
evidence and an expert's verdict, and stands in for an event that no stream of this run has seen.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

from sqlalchemy import CompoundSelect, select, union
from sqlalchemy.orm import Session, defer

from plantwatch.core.detection.origin.finding import whom_to_call
from plantwatch.core.durations import to_the_minute
from plantwatch.core.service.alarms.conditions import ADVISORY, Condition, EventFacts, shifted
from plantwatch.core.service.live.detections import Detection
from plantwatch.core.service.live.events import record_of, telling_tags
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.origin import origin_of
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.plants.techniques import technique_of
from plantwatch.core.states import UNKNOWN
from plantwatch.core.store.alarms import JOURNAL, Cause
from plantwatch.core.store.database import get_setting, put_setting
from plantwatch.core.store.schema import Event, Plant, Recording

RECORD_AWAITED_S = 2.0
"""A new event's alarm waits this long for the event to be stored, so that its message can link to it.
It waits as long for the end to be stored, so that the alarm and the event's page agree."""
REMEMBERED_EVENTS = 20_000

_LAST_EVENT = "last event alarmed"
_MONITORED = Event.mode.in_(Recording.MONITORED)


def identity(recording_id: int, event: Event | Detection) -> str:
    """The same for a stream's detection as for its stored record."""
    return f"{recording_id}@{float(event.raised)!r}" + " shift" * event.is_shift


@dataclass(frozen=True)
class _Stored:
    event_id: int
    plant_id: int
    open: bool
    has_verdict: bool
    condition: Condition | None
    """None: it is no trouble."""
    found_at: float | None = None


class EventConditions:
    """One thread calls `read`, and another `look`."""

    def __init__(self, db: Session, monitoring: Monitoring) -> None:
        self._monitoring = monitoring
        self._lock = Lock()
        self._catalogues: dict[int, tuple[int, Catalogue]] = {}
        self._stored: dict[str, _Stored] = {}  # the open ones, and the ended ones until the next look
        self._read_to: int = get_setting(db, _LAST_EVENT, 0)
        self.looked_to = self._read_to
        """The id up to which stored events have been through `look`."""
        self._replayed: dict[str, _Stored] = {}
        self._awaited: dict[str, tuple[float, Snapshot, Detection]] = {}
        # A crash can come between an event's alarm and the note that the event has been looked at.
        since = select(Event).where(Event.id > self._read_to, _MONITORED, ~Event.open)
        ended = [identity(event.recording_id, event) for event in db.scalars(since)]
        alarmed = set(db.scalars(select(JOURNAL.c.occurrence).distinct())) if ended else set()
        self._told = dict.fromkeys(alarmed.intersection(ended))  # for which the record is no source

    def read(self, db: Session) -> None:
        """Take up the stored events that are open, were open, or are new."""
        with self._lock:
            were_open = [stored.event_id for stored in self._stored.values() if stored.open]
        wanted: CompoundSelect[Any] = union(
            select(Event.id).where(Event.open),
            select(Event.id).where(Event.id > self._read_to, _MONITORED),
            select(Event.id).where(Event.id.in_(were_open)),
        )
        query = select(Event, Plant.revision, Plant.source.is_not(None)).join(Plant)
        query = query.where(_MONITORED, Event.id.in_(wanted)).options(defer(Event.signature))
        found, read_to = {}, self._read_to
        for event, revision, connected in db.execute(query.order_by(Event.id)).all():
            read_to, own = max(read_to, event.id), self._monitoring.streams.get(event.plant_id)
            is_being_watched = own and own.recording.id == event.recording_id
            if connected or is_being_watched:  # an imported plant brings its old events along
                found[identity(event.recording_id, event)] = self._as_stored(db, event, revision)
        replayed = self._read_replayed(db)
        with self._lock:
            self._replayed = replayed
            self._stored = {key: stored for key, stored in self._stored.items() if not stored.open} | found
            self._read_to = read_to

    def look(self, now: float) -> tuple[list[Condition], list[Condition]]:
        """Those that are going on, and those that have ended since the last look."""
        with self._lock:
            stored, replayed, self.looked_to = self._stored, self._replayed, self._read_to
            self._stored = {key: event for key, event in stored.items() if event.open}
        streams = self._monitoring.streams
        seen = self._detections(now, [*streams.values(), *self._monitoring.replays.values()])
        found: list[tuple[Condition | None, bool]] = []
        for key, event in stored.items():
            has_lost_its_stream = event.open and event.plant_id not in streams
            only_the_record_tells = key not in self._told or has_lost_its_stream
            if key not in seen and only_the_record_tells:
                found.append((event.condition, event.open))
        self._awaited = {}
        for key, (since, snapshot, detection) in seen.items():
            ready = (
                key in stored or key in replayed or key in self._told or not _gets_record(snapshot, detection)
            )
            may_wait = abs(now - since) < RECORD_AWAITED_S
            is_ending = may_wait and not detection.open and key in stored and stored[key].open
            awaits_its_record = may_wait and not ready
            if is_ending or awaits_its_record:
                self._awaited[key] = since, snapshot, detection
            if not awaits_its_record:
                self._told[key] = self._told.pop(key, None)  # to the end, which is forgotten last
                condition = _detected(snapshot, detection, key, stored.get(key) or replayed.get(key))
                found.append((condition, detection.open or is_ending))
        while len(self._told) > REMEMBERED_EVENTS:
            del self._told[next(iter(self._told))]
        return [c for c, is_open in found if c and is_open], [c for c, is_open in found if c and not is_open]

    @staticmethod
    def note(db: Session, looked_to: int) -> None:
        """In the transaction that stores the alarms of these events."""
        put_setting(db, _LAST_EVENT, looked_to)

    def _detections(
        self, now: float, streams: Iterable[Stream]
    ) -> dict[str, tuple[float, Snapshot, Detection]]:
        """By identity, each with when it was first seen."""
        seen = {
            key: (since, snapshot, replace(detection, open=False))  # unless its stream says so again
            for key, (since, snapshot, detection) in self._awaited.items()
        }
        for stream in (stream for stream in streams if stream.is_eventful):
            snapshot = stream.snapshot
            closed = [stream.closed.popleft() for _ in range(len(stream.closed))]
            for detection in (*snapshot.detections, *closed):
                key = _key(snapshot, detection)
                seen[key] = seen[key][0] if key in seen else now, snapshot, detection
        return seen

    def _read_replayed(self, db: Session) -> dict[str, _Stored]:
        """The records of what replays of files have found. Their alarms say what today's model says."""
        seen = [(snapshot, detection) for _, snapshot, detection in [*self._awaited.values()]]
        for stream in self._monitoring.replays.values():
            snapshot = stream.snapshot
            seen += [(snapshot, detection) for detection in (*snapshot.detections, *stream.closed.copy())]
        return {
            _key(snapshot, detection): _Stored(event.id, event.plant_id, event.open, False, None)
            for snapshot, detection in seen
            if snapshot.recording.kind == "file"
            if (event := record_of(db, snapshot.recording.id, snapshot.mode, detection))
        }

    def _as_stored(self, db: Session, event: Event, revision: int) -> _Stored:
        if self._catalogues.get(event.plant_id, (None,))[0] != revision:
            self._catalogues[event.plant_id] = revision, Catalogue(db, event.plant_id)
        known, key = self._catalogues[event.plant_id][1], identity(event.recording_id, event)
        stored = _Stored(
            event.id, event.plant_id, event.open, event.verdict is not None, None, event.found_at
        )
        about = _About(known, self._monitoring.plants.get(event.plant_id), event.mode, key, stored)
        return replace(stored, condition=about.condition(event, event.named_id))


def _key(snapshot: Snapshot, detection: Detection) -> str:
    return ("replay " if snapshot.mode == "replay" else "") + identity(snapshot.recording.id, detection)


def _gets_record(snapshot: Snapshot, detection: Detection) -> bool:
    return snapshot.mode != "replay" or (snapshot.recording.kind == "file" and not detection.is_under_way)


def _detected(snapshot: Snapshot, detection: Detection, key: str, stored: _Stored | None) -> Condition | None:
    if stored and stored.has_verdict:
        return stored.condition
    about = _About(snapshot.catalogue, snapshot.plant, snapshot.mode, key, stored)
    return about.condition(detection, detection.class_id)


@dataclass(frozen=True)
class _About:
    known: Catalogue
    plant: Plant | None
    mode: str
    key: str
    stored: _Stored | None

    def condition(self, event: Event | Detection, class_id: int | None) -> Condition | None:
        found = self._condition(event, class_id)
        state = self.known[class_id] if class_id is not None and class_id in self.known.by_id else None
        names: dict[object, str] = {tag.id: tag.name for tag in self.plant.tags} if self.plant else {}
        tags = tuple(names[item["tag_id"]] for item in event.evidence or () if item["tag_id"] in names)
        times = float(event.start), float(event.raised), float(event.end)
        named = state.name if state else None, technique_of(state), origin_of(event)
        return found and replace(found, facts=EventFacts(*named, tags, *times, bool(event.open)))

    def _condition(self, event: Event | Detection, class_id: int | None) -> Condition | None:
        known, stored, detail = self.known, self.stored, self._detail(event)
        event_id = stored.event_id if stored else None
        if class_id is None or class_id not in known.by_id:
            if event.is_shift:
                return shifted(known.plant_id, self.mode, f"{self.key} {event.renewed!r}", detail, event_id)
            response = "Look at the plant, and ask an expert to name the event."
            cause = Cause(known.plant_id, self.mode, UNKNOWN)
            return Condition(cause, UNKNOWN, "Unknown event", ADVISORY, response, detail, self.key, event_id)
        state = known[class_id]
        if state.kind not in TROUBLE:
            return None
        suspected = state.kind == "attack" and not (stored and stored.has_verdict)  # data cannot prove intent
        name = f"Consistent with {state.name}" if suspected else state.name
        cause = Cause(known.plant_id, self.mode, f"class {state.id}")
        return Condition(cause, state.kind, name, state.priority, state.advice, detail, self.key, event_id)

    def _detail(self, event: Event | Detection) -> str:
        tags = telling_tags(self.plant, event) if self.plant else ""
        origin = origin_of(event) if event.class_id is None else None  # a class has its own advice
        found_at = self.stored.found_at if self.stored else None
        sentences = [
            found_at and f"Found late, {to_the_minute(found_at - event.start)} after it began.",
            tags and f"Seen in {tags}.",
            event.learned_on
            and not (self.stored and self.stored.has_verdict)
            and f"Learned on {event.learned_on}.",
            origin and whom_to_call(origin),
            event.size and f"Up to {event.size:.1f} times the limits of normal.",
            event.settled and "The plant has settled there, and has not come back.",
        ]
        return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)
