"""One stream of one plant: its source, its model's view of it, and its latest rows."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import inf, isfinite, nextafter
from threading import Lock, RLock
from uuid import uuid4

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.live import resuming
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.backlog import Backlog, Unsaved
from plantwatch.core.service.live.detections import Detection, Key
from plantwatch.core.service.live.rationed import Rationed
from plantwatch.core.service.live.receiver import Receiver
from plantwatch.core.service.live.scored_rows import RowBuffer, ScoredRows
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import NOT_MONITORED, Catalogue
from plantwatch.core.sources.base import Link, Source
from plantwatch.core.sources.pace import Pace
from plantwatch.core.sources.replay import Replay
from plantwatch.core.sources.simulation import Simulation
from plantwatch.core.store.schema import Plant, Recording

log = logging.getLogger(__name__)

BUFFER_ROWS = 900


class Stream:
    """Takes commands from any thread, and gives a `snapshot`.

    One thread calls `tick`. Another stores its `backlog`, and never waits for scoring or a command.
    """

    confusion: Counter[tuple[str, str]]
    epoch: str

    def __init__(
        self,
        assessor: Assessor,
        source: Source,
        recording: Recording,
        rows_before: Callable[[float], Block] | None = None,
        lead_in: Callable[[float], Block] | None = None,
    ) -> None:
        """`rows_before` gives the stored rows that lead up to a time, `lead_in` those to start from."""
        self.source, self.recording = source, recording
        self.mode = "replay" if isinstance(source, Replay) else recording.kind
        self.assessor = assessor
        self.arrived_at: float | None = None
        self.rows = 0
        self.closed: deque[Detection] = deque(maxlen=100)
        """The latest events and shifts that have ended, until the alarms take them."""
        self.backlog = Backlog(recording)
        self._lock, self._failing = RLock(), Lock()
        self._rows_before, self._lead_in = rows_before, lead_in
        self._noted: list[Detection] = []
        self._checkpoint: resuming.Moment | None = None
        self._schedule = resuming.Schedule(recording.id)
        self._news: list[Detection] = []
        self.failures: dict[str, str] = {}
        """By activity, in an operator's words."""
        self._scenarios = dict(source.simulator.scenarios) if isinstance(source, Simulation) else {}
        self._latest = -inf if self.mode == "replay" else recording.end or -inf
        """The time of the last row that scoring has taken."""
        self._receiver = Receiver(self.backlog, self._latest)
        self._clear()
        self._note_detections()
        self.closed.clear()  # what a restart has caught up on has had its alarm, or gets it from its record
        self._publish()

    @property
    def plant(self) -> Plant:
        return self.assessor.plant

    @property
    def buffer(self) -> ScoredRows:
        return self._buffer.rows

    @property
    def snapshot(self) -> Snapshot:
        """As it was after its last tick or command, so this never waits for scoring."""
        return replace(
            self._published,
            link=self._receiver.link_of(self.source),
            problem=" ".join(self.failures.values()),
            last_stored=self.backlog.last_stored,
            all_stored=self.backlog.is_stored,
        )

    @property
    def is_eventful(self) -> bool:
        """Whether an event or a shift is open, or has ended and waits in `closed`."""
        return bool(self._published.detections or self.closed)

    def play(self) -> None:
        """Go on at once, so that the data is fresh. A replay that has ended starts again."""
        with self._changing():
            if isinstance(self.source, Replay) and self.source.ended:
                self.seek(self.source.start)
            self.set_paused(False)
            self.skip(1)

    def step(self) -> None:
        """Pause after one more row."""
        with self._changing():
            self.set_paused(True)
            self.skip(1)

    def set_paused(self, paused: bool) -> None:
        with self._changing():
            pace = self._pace()
            has_run_out = isinstance(pace, Rationed) and not pace.left
            pace.playing = not (paused or has_run_out)

    def skip(self, rows: int) -> None:
        """Run that many rows as fast as they can be scored, also while paused."""
        with self._changing():
            self._pace().skip(rows)

    def set_speed(self, speed: float) -> None:
        with self._changing():
            self._pace().set_speed(speed)

    def hold(self, at_row: int) -> None:
        """Run a simulation to that row, and from then on only by the rows that are granted."""
        with self._changing():
            pace = self._simulation().pace = Rationed(self.plant.period_s)
            pace.left = max(at_row - self.rows, 0)
            pace.hurry()

    def grant(self, rows: int, seconds: float) -> None:
        """Let a held stream run so many rows in so many seconds."""
        with self._changing():
            pace = self._held_pace()
            pace.set_speed(rows * pace.period_s / seconds)
            pace.left = rows
            self.play()

    def hurry(self) -> None:
        """Run the granted rows at once."""
        with self._changing():
            self._held_pace().hurry()

    def release(self, speed: float) -> None:
        """End a hold."""
        with self._changing():
            self._simulation().pace = Pace(self.plant.period_s, speed)
            self.play()

    def inject(self, scenario: str, size: float | None = None) -> None:
        with self._changing():
            self._simulation().simulator.inject(scenario, size)

    def scatter(self, count: int) -> None:
        """Inject outliers."""
        with self._changing():
            self._simulation().scatter(count)

    def seek(self, time: float) -> None:
        """Move a replay. The rows just before `time` run at once, so that the picture and window are full."""
        if not isinstance(self.source, Replay):
            raise InputError("Only a replay can be moved in time.")
        with self._changing():
            self.finish()
            self._clear()
            self._latest = -inf
            self.source.seek(time - BUFFER_ROWS / 3 * self.plant.period_s)
            lead = round((min(time, self.source.end) - self.source.position) / self.plant.period_s)
            if lead >= 0:
                self.skip(lead + 1)

    def follow(self, plant: Plant, catalogue: Catalogue, model: PlantModel | None) -> None:
        """Take up a change to the plant that leaves its source and tags as they are."""
        with self._changing():
            old, settings = self.assessor.model, self.assessor.settings
            self._rename(self.assessor.catalogue, catalogue)
            is_new = (old and old.id) != (model and model.id)
            recent = self._recent() if is_new else Block.empty(len(plant.tags))
            self.assessor.follow(plant, catalogue, model, recent)
            self._note_detections()
            if self._noted or self.assessor.settings != settings:  # or a restart would judge rows otherwise
                self.checkpoint()
            if is_new:
                # Positions in the old model's view mean nothing in the new one's.
                self._show(replace(self.buffer, view=np.full_like(self.buffer.view, np.nan)))
                self.confusion = Counter()
            self.epoch = uuid4().hex

    def dismiss(self, keys: Collection[Key]) -> None:
        """End the open events, or the shift, that an expert has called normal."""
        with self._changing():
            self.assessor.dismiss(keys)
            self._note_detections()
            self.checkpoint()

    def look_afresh(self) -> None:
        """Forget the level that a dismissal has accepted, unless the plant is in alarm anyway."""
        with self._changing():
            if not self.assessor.open:
                self.assessor.finish()
                self._schedule.hasten()

    def checkpoint(self) -> None:
        """Have all that a restart needs stored with the latest rows. Only live data goes on after one."""
        with self._changing():
            model = self.assessor.model
            if self.mode == "live" and model and model.id and (data := self.assessor.checkpoint()):
                self._checkpoint = resuming.Moment(model.id, self._latest, data)

    def receive(self, now: float) -> None:
        """Have a live source's rows stored, however far behind scoring is."""
        if self.mode == "live":
            self._receiver.receive(self.source, now)
            self._receiver.count_skipped(self.source)

    def tick(self, now: float) -> None:
        if self.mode == "live":
            self._receiver.receive(self.source, now)
            if not self._receiver.has_rows:  # as for most ticks
                return
        with self._changing():
            if self.mode == "replay":
                self._take(self.source.read(now), now)
            else:
                if self.mode != "live":  # a simulator also takes commands, so it is read under the lock
                    self._receiver.receive(self.source, now)
                self._take(self._receiver.take(), now)
            if isinstance(self.source, Replay) and self.source.ended:
                self.finish()

    def fail(self, activity: str, error: Exception) -> None:
        """Note that "Scoring" or "Storing" has failed, until it next succeeds."""
        if activity not in self.failures:
            log.error("%s failed for %s", activity, self.plant.name, exc_info=error)
        words = f"{activity} failed ({type(error).__name__}). The log has the details."
        with self._failing:
            self.failures = self.failures | {activity: words}

    def finish(self) -> None:
        """Close what is open."""
        with self._changing():
            self.assessor.finish()
            self._note_detections()

    def close(self, now: float) -> None:
        """The events of live data go on when it is taken up again. All others end here."""
        self.source.close()
        with self._changing():
            self._take(self._receiver.take(), now)
            if self.mode == "live":
                self._receiver.count_skipped(self.source)
                self.checkpoint()
            else:
                self.finish()

    def saved(self, unsaved: Unsaved) -> None:
        """That much of its backlog has been committed."""
        self.backlog.saved(unsaved)
        if unsaved.detections or not self.backlog.has_detections:
            self._succeed("Storing")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            finally:
                self._publish()

    def _publish(self) -> None:
        self.backlog.add_findings(self._news, self._checkpoint)
        self._news, self._checkpoint = [], None
        source, assessor = self.source, self.assessor
        pace = source.pace if isinstance(source, Simulation | Replay) else None
        self._published = Snapshot(
            plant=self.plant,
            catalogue=assessor.catalogue,
            model=assessor.model,
            k=assessor.k,
            li=assessor.li,
            recording=self.recording,
            mode=self.mode,
            epoch=self.epoch,
            buffer=self.buffer,
            rows=self.rows,
            arrived_at=self.arrived_at,
            confusion=self.confusion,
            open=tuple(each for each in assessor.open if not each.is_shift),
            shift=next((each for each in assessor.open if each.is_shift), None),
            last_stored=(),  # these four change between ticks, so `snapshot` fills them in
            all_stored=False,
            link=Link(),
            problem="",
            masked_ids=tuple(assessor.masked_ids),
            speed=pace.speed if pace else None,
            paused=pace is not None and not pace.playing,
            granted=pace.left if isinstance(pace, Rationed) else None,
            scenarios=self._scenarios,
            replayed=(source.start, source.end) if isinstance(source, Replay) else None,
            ended=isinstance(source, Replay) and source.ended,
        )

    def _succeed(self, activity: str) -> None:
        with self._failing:
            self.failures = {other: words for other, words in self.failures.items() if other != activity}

    def _take(self, block: Block | None, now: float) -> None:
        if not block:
            return
        begins_a_replay = self.mode == "replay" and not len(self.buffer)
        if begins_a_replay and self._rows_before:
            earlier = self._rows_before(float(block.times[0]))
            is_midway = bool(len(earlier)) and earlier.times[0] != self.recording.start
            self.assessor.warm_up(earlier, midway=is_midway)
        elif self.mode == "live" and self._lead_in and self.assessor.model:
            earlier, self._lead_in = self._lead_in(float(block.times[0])), None
            if earlier:
                self.assessor.lead_in(earlier, float(block.times[0]))
        self._latest = float(block.times[-1])
        self.rows += len(block)
        scored = self.assessor.push(block)
        self._buffer.add(scored)
        self.arrived_at = now
        self._succeed("Scoring")
        if block.truth is not None:
            names = demos.renamed(self.plant, self.assessor.catalogue)
            pairs = zip((names.get(truth, truth) for truth in block.truth), scored.label, strict=True)
            self.confusion = self.confusion + Counter(p for p in pairs if p[0] and p[1] != NOT_MONITORED)
        self._note_detections(now)
        if self._schedule.is_due(len(block), now, is_late=self._receiver.is_late):
            self.checkpoint()

    def _note_detections(self, now: float = -inf) -> None:
        """`now` is given with new rows."""
        detections = [*self.assessor.take_detections(), *self.assessor.take_shifts()]
        found_at = {each.key: each.found_at for each in self._noted}
        for each in detections:
            if each.key not in found_at:
                found_at[each.key] = now if now - each.raised > self.source.link.timely_s else None
        detections = [
            replace(each, found_at=at) if (at := found_at[each.key]) else each for each in detections
        ]
        self.closed.extend(detection for detection in detections if not detection.open)
        news, self._noted = [each for each in detections if each not in self._noted], detections
        # What was raised as it happened is the record, and a demo's training runs are no plant's history.
        # A replay of either only shows what today's model says.
        if self.mode != "replay":
            self._news += news
        elif self.recording.kind == "file":
            self._news += [each for each in news if not each.is_under_way]

    def _rename(self, old: Catalogue, new: Catalogue) -> None:
        """What has been scored follows a class that is renamed or merged."""
        names = {state.name: new.name(state.id) for state in old.classes if state.id in new.by_id}
        labels = np.array([names.get(label, label) for label in self.buffer.label], dtype=object)
        counts: Counter[tuple[str, str]] = Counter()
        for (truth, said), rows in self.confusion.items():
            counts[names.get(truth, truth), names.get(said, said)] += rows
        self._show(replace(self.buffer, label=labels))
        self.confusion = counts

    def _recent(self) -> Block:
        """The latest rows, with stored ones where the stream has only just begun."""
        seen = Block(self.buffer.times, self.buffer.values)
        if len(seen) >= BUFFER_ROWS or not self._rows_before:
            return seen
        first = float(seen.times[0]) if len(seen) else nextafter(self._latest, inf)
        return Block.join([self._rows_before(first), seen])[-BUFFER_ROWS:] if isfinite(first) else seen

    def _show(self, rows: ScoredRows) -> None:
        self._buffer = RowBuffer(rows, BUFFER_ROWS)

    def _clear(self) -> None:
        self._show(ScoredRows.unscored(Block.empty(len(self.plant.tags)), NOT_MONITORED))
        self.confusion = Counter()
        self.epoch = uuid4().hex

    def _pace(self) -> Pace:
        if not isinstance(self.source, Simulation | Replay):
            raise InputError("Live data cannot be paused or sped up.")
        return self.source.pace

    def _held_pace(self) -> Rationed:
        if not isinstance(pace := self._pace(), Rationed):
            raise InputError("This plant is not being held.")
        return pace

    def _simulation(self) -> Simulation:
        if not isinstance(self.source, Simulation):
            raise InputError(
                "Only a simulated plant takes injections. Plantwatch never writes to a real one."
            )
        return self.source
