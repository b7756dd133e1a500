"""Keeps a stream running for every plant that has a source, and every replay, and stores what they see."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import RLock
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError, OperationalError

from plantwatch.core.errors import InputError, StorageError
from plantwatch.core.samples import Block
from plantwatch.core.service.live import events, resuming
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.backlog import Unsaved
from plantwatch.core.service.live.lost_rows import LostRows
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.models import models
from plantwatch.core.service.models.borrowing import Lent
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import Catalogue, catalogue
from plantwatch.core.service.plants.plants import add_recording, revisions_in_total
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.base import Source
from plantwatch.core.sources.live import has_history, open_source
from plantwatch.core.sources.pace import Pace
from plantwatch.core.sources.pushed import PUSH, Pushed
from plantwatch.core.sources.relay import Relay
from plantwatch.core.sources.replay import Replay
from plantwatch.core.states import NORMAL
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Event, Plant, Recording

log = logging.getLogger(__name__)

REPLAY_ROWS_PER_S = 10
MANY_PLANTS = 100
"""From which their readings are received by a second process."""


class Monitoring:
    """Its dictionaries are by plant id. They are replaced, never changed, so any thread may read them."""

    def __init__(self, workspace: Workspace) -> None:
        self.plants: dict[int, Plant] = {}
        self.streams: dict[int, Stream] = {}
        """Live and simulated."""
        self.replays: dict[int, Stream] = {}
        """A replay runs beside the plant's own stream, which goes on being monitored."""
        self.problems: dict[int, str] = {}
        """Why a plant's source or model could not be opened."""
        self.storage_problem = ""
        self.lost = LostRows(workspace)
        self._workspace = workspace
        self._retired: list[Stream] = []  # until their last rows are stored
        self._relay, self._plant_count = Relay(), 0
        self._followed: tuple[int, ...] = ()
        self._lock = RLock()
        self._storing = RLock()  # apart, since whoever has the other may be waiting for a model
        with workspace.store.write() as db:
            events.close(db, workspace.clock(), Event.mode != "live")

    def snapshot(self, plant_id: int, replay: bool = False) -> Snapshot | None:
        """Of the replay or the plant's own stream, as asked. A plant that has only one of them gives that."""
        own, replayed = self.streams.get(plant_id), self.replays.get(plant_id)
        stream = (replayed or own) if replay else (own or replayed)
        return stream.snapshot if stream else None

    def snapshots(self) -> dict[int, Snapshot]:
        """Of the plants' own streams."""
        return {plant_id: stream.snapshot for plant_id, stream in self.streams.items()}

    def stream(self, plant_id: int, replay: bool = False) -> Stream:
        """The replay or the plant's own stream, to give it a command."""
        if stream := (self.replays if replay else self.streams).get(plant_id):
            return stream
        raise InputError("That is no longer running.")

    def tick(self) -> None:
        """Score what has arrived."""
        self.tick_plants()
        self.tick_replays()

    def tick_plants(self) -> None:
        self._each(Stream.tick, self.streams.values())

    def tick_replays(self) -> None:
        self._each(Stream.tick, self.replays.values())

    def save(self) -> None:
        """Store what the streams have seen, in one transaction. What fails waits for the next call."""
        with self._storing:
            self._each(Stream.receive, self.streams.values())
            streams = [*self._retired, *self.streams.values(), *self.replays.values()]
            waiting = [(stream, unsaved) for stream in streams if (unsaved := stream.backlog.unsaved())]
            try:
                if waiting:
                    self._store(waiting)
            except StorageError as error:
                if not self.storage_problem:
                    log.error("%s", error)
                self.storage_problem = f"{error} Monitoring goes on, and new samples wait in memory."
                self._count_lost(streams, given_up=[])
                return
            retired, self._retired = self._retired, []
            if waiting:
                self.storage_problem = ""
            self._count_lost(streams, given_up=retired)

    def refresh(self) -> None:
        """Take up changes to the plants, whichever process made them."""
        with self._lock:
            with self._workspace.store.read() as db:
                if (total := revisions_in_total(db)) == self._followed:
                    return
                revisions = dict(db.execute(select(Plant.id, Plant.revision)).all())
                known = {plant.id: plant.revision for plant in self.plants.values()}
                keys = [key for key in revisions if revisions[key] != known.get(key)]
                changed = db.scalars(select(Plant).where(Plant.id.in_(keys)).order_by(Plant.id)).all()
            self._plant_count = len(revisions)
            for plant_id in known.keys() - revisions.keys():
                self._drop(plant_id)
                with self._storing:
                    self._retired = [stream for stream in self._retired if stream.plant.id != plant_id]
                self.plants = _without(self.plants, plant_id)
            eventful = {key for key, stream in self.streams.items() if stream.is_eventful}
            for plant in sorted(changed, key=lambda plant: plant.id not in eventful):
                self.problems = _without(self.problems, plant.id)
                with self._isolated(plant):
                    self._follow(plant)
                self.plants = self.plants | {plant.id: plant}
            self._followed = total
            if len(changed) >= MANY_PLANTS:
                # Or each full collection would go through them all, and hold the server up for seconds.
                gc.unfreeze()
                gc.collect()
                gc.freeze()

    def start_replay(
        self, plant_id: int, recording_id: int, start: float | None = None, end: float | None = None
    ) -> Stream:
        """Replay a recording, or a range of it, in place of the plant's current replay."""
        with self._lock:
            self.refresh()
            with self._workspace.store.read() as db:
                plant, recording = fetch(db, Plant, plant_id), fetch(db, Recording, recording_id, plant_id)
            if recording.start is None or recording.end is None:
                raise InputError("That recording has no samples yet.")
            start = recording.start if start is None else max(start, recording.start)
            end = recording.end if end is None else min(end, recording.end)
            pace = Pace(plant.period_s, REPLAY_ROWS_PER_S * plant.period_s)
            source = Replay(partial(self._fetch, recording_id, plant.tag_ids), start, end, pace)
            if source.ended:
                raise InputError("There are no samples in that range.")
            self.stop_replay(plant_id)
            stream = self._stream(Assessor(plant, *self._knowledge(plant)), source, recording)
            self.replays = self.replays | {plant_id: stream}
            return stream

    def stop_replay(self, plant_id: int) -> None:
        with self._lock:
            stream, self.replays = self.replays.get(plant_id), _without(self.replays, plant_id)
            self._retire(stream)

    @contextmanager
    def halted(self, plant_id: int) -> Iterator[None]:
        """Without the plant's streams, which start afresh afterwards."""
        with self._lock:
            self._drop(plant_id)
            self.save()
            try:
                yield
            finally:
                self.plants, self._followed = _without(self.plants, plant_id), ()
                self.refresh()

    def close(self, *, may_store: bool = True) -> list[str]:
        """Take in and store the last rows. Says what could not be stored."""
        with self._lock, self._storing:
            for stream in self.streams.values():
                if stream.mode == "live":
                    with self._isolated(stream.plant):
                        stream.tick(self._workspace.clock())
            for plant_id in self.plants:
                self._drop(plant_id)
            self._relay.close()
            last, before = [*self._retired], self.lost.by_plant
            if may_store:
                self.save()
            self._count_lost(last, given_up=last, closing=True)
            losses = [str(loss) for key, loss in self.lost.by_plant.items() if loss is not before.get(key)]
            failed = [stream for stream in last if stream.backlog.has_detections]
            return losses + [f"An event of {stream.plant.name} could not be stored." for stream in failed]

    def _each(self, step: Callable[[Stream, float], None], streams: Iterable[Stream]) -> None:
        for stream in streams:
            try:
                step(stream, self._workspace.clock())
            except Exception as error:
                stream.fail("Scoring", error)

    def _count_lost(self, streams: list[Stream], given_up: list[Stream], *, closing: bool = False) -> None:
        for stream in streams:
            rows = stream.backlog.take_lost_rows(give_up=stream in given_up)
            self.lost.add(stream.plant.id, stream.plant.name, rows)
        with suppress(StorageError, DBAPIError):  # it stays to be told
            self.lost.tell(storing=not self.storage_problem, at_once=closing)

    def _store(self, waiting: list[tuple[Stream, Unsaved]]) -> None:
        """In one transaction or, if a stream fails it, in halves. That stream still gets its rows stored."""
        try:
            with self._workspace.store.write() as db:
                rows = [
                    (s.recording.id, s.assessor.tag_ids, Block.join(u.blocks)) for s, u in waiting if u.blocks
                ]
                samples.append_all(db, rows)
                for stream, unsaved in waiting:
                    stream.backlog.save(db, stream.plant, stream.mode, unsaved, self._workspace.clock())
        except StorageError:
            raise
        except Exception as error:
            if half := len(waiting) // 2:
                self._store(waiting[:half])
                self._store(waiting[half:])
                return
            ((stream, unsaved),) = waiting
            stream.fail("Storing", error)
            if unsaved.detections or unsaved.checkpoint:
                self._store([(stream, Unsaved(unsaved.blocks, []))])
        else:
            for stream, unsaved in waiting:
                stream.saved(unsaved)

    def _follow(self, plant: Plant) -> None:
        old = self.plants.get(plant.id)
        if old and _wiring(old) != _wiring(plant):
            self._drop(plant.id)
            self.save()
        streams = [stream for stream in (self.streams.get(plant.id), self.replays.get(plant.id)) if stream]
        knowledge = self._knowledge(plant)
        for stream in streams:
            self._dismiss(stream)
            stream.follow(plant, *knowledge)
            self._reconsider(stream)
        if plant.id in self.streams:
            return
        if plant.demo:
            stream = Stream(Assessor(plant, *knowledge), *demos.launch(self._workspace, plant))
            self.streams = self.streams | {plant.id: stream}
        elif plant.source:
            settings = plant.source | {"addresses": [tag.address for tag in plant.tags]}
            recording = self._live_recording(plant)
            assessor = resuming.resume(self._workspace, plant, *knowledge, recording)
            stream = self._stream(assessor, self._source(plant, settings, recording), recording)
            self.streams = self.streams | {plant.id: stream}
            self._dismiss(stream)
            self._reconsider(stream)
        else:
            with self._workspace.store.write() as db:
                resuming.end_watch(db, plant.id, self._workspace.clock())

    def _source(self, plant: Plant, settings: dict[str, Any], recording: Recording) -> Source:
        names, secrets = [tag.name for tag in plant.tags], plant.secrets or {}
        if settings["kind"] == PUSH:
            return Pushed(len(names), plant.period_s, settings["every_s"], self._workspace.clock)
        if self._plant_count >= MANY_PLANTS and not has_history(settings):
            return self._relay.open(settings, secrets, names, plant.period_s)
        return open_source(settings, secrets, names, plant.period_s, recording.end)

    def _stream(self, assessor: Assessor, source: Source, recording: Recording) -> Stream:
        stored = self._workspace, assessor.plant, recording.id
        lead_in = partial(resuming.lead_in, *stored) if has_history(assessor.plant.source) else None
        return Stream(assessor, source, recording, partial(resuming.rows_before, *stored), lead_in)

    def _dismiss(self, stream: Stream) -> None:
        """End what an expert has called normal, ahead of the model that learns it."""
        if not (snapshot := stream.snapshot).detections:
            return
        with self._workspace.store.read() as db:
            known = Catalogue(db, snapshot.plant.id)
            stored = events.records_of(db, snapshot)
        judged = {key: event.verdict for key, event in stored.items() if event.verdict}
        if keys := [key for key, verdict in judged.items() if known[verdict.class_id].kind == NORMAL]:
            stream.dismiss(keys)

    def _reconsider(self, stream: Stream) -> None:
        """A dismissal that is taken back raises its fault again, once no model holds it for normal."""
        snapshot, raised = stream.snapshot, stream.assessor.dismissed
        if not (raised and (model := snapshot.model)):
            return
        own = Event.recording_id == snapshot.recording.id, Event.raised.in_(raised), ~Event.is_shift
        with self._workspace.store.read() as db:
            dismissed = db.scalars(select(Event).where(*own)).all()
        for event in dismissed:
            verdict = event.verdict and snapshot.catalogue.by_id.get(event.verdict.class_id)
            is_normal = verdict and snapshot.catalogue[verdict.id].kind == NORMAL
            is_learned = any(
                recording_id == event.recording_id and start <= event.end and end >= event.start
                for recording_id, start, end in model.trained_on
            )
            knows_its_new_class = verdict and verdict.id in model.class_ids.values()
            model_holds_it_normal = is_learned and not knows_its_new_class
            if not (is_normal or model_holds_it_normal):
                stream.look_afresh()

    def _knowledge(self, plant: Plant) -> tuple[Catalogue, models.PlantModel | None]:
        stream, model = self.streams.get(plant.id), None
        if stream and (running := stream.assessor.model) and running.id == plant.model_id:
            # A shared case changes every plant of its type, and their files need not be read again.
            with self._workspace.store.read() as db:
                borrowed = Lent.read(db, plant.id).to(running.tag_ids, running.class_ids)
                return Catalogue(db, plant.id), replace(running, borrowed=borrowed)
        with self._isolated(plant):  # without its model a plant is still recorded
            model = models.load(self._workspace, plant.model_id) if plant.model_id else None
        return catalogue(self._workspace, plant.id), model

    def _live_recording(self, plant: Plant) -> Recording:
        with self._workspace.store.write() as db:
            found = db.scalar(
                select(Recording).where(Recording.plant_id == plant.id, Recording.kind == "live")
            )
            return found or add_recording(db, plant.id, "Live data", "live")

    def _fetch(self, recording_id: int, tag_ids: list[int], start: float, end: float, rows: int) -> Block:
        with self._workspace.store.read() as db:
            return samples.read(db, recording_id, tag_ids, float(start), end, rows)

    def _drop(self, plant_id: int) -> None:
        with self._storing:  # no more rows are received for it
            stream, self.streams = self.streams.get(plant_id), _without(self.streams, plant_id)
        self._retire(stream)
        self.stop_replay(plant_id)

    def _retire(self, stream: Stream | None) -> None:
        if stream:
            with self._isolated(stream.plant):
                stream.close(self._workspace.clock())
            with self._storing:
                self._retired.append(stream)

    @contextmanager
    def _isolated(self, plant: Plant) -> Iterator[None]:
        """An error in one plant is shown on that plant, and stops no other."""
        try:
            yield
        except (OperationalError, StorageError):
            raise  # the database's trouble, not the plant's: it is tried again
        except InputError as error:
            log.warning("%s: %s", plant.name, error)
            self.problems = self.problems | {plant.id: str(error)}
        except Exception:
            log.exception("%s could not be started", plant.name)
            self.problems = self.problems | {plant.id: "It could not be started. The log has the details."}


def _wiring(plant: Plant) -> tuple[Any, ...]:
    """What a source is built from. A demo starts afresh with its first model, which so judges a whole run."""
    tags = [(tag.id, tag.address) for tag in plant.tags]
    is_judged_demo = bool(plant.demo and plant.model_id)
    return plant.demo, is_judged_demo, plant.source, plant.secrets, plant.period_s, tags


def _without(items: dict[int, Any], key: int) -> dict[int, Any]:
    return {other: item for other, item in items.items() if other != key}
