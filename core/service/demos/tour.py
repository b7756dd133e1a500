"""The guided tour. It plays its steps on the demo plants' real streams, review door and job queue.

A plant moves only by the rows that a step grants it, so every injection falls on the same row and every model
takes over at the same row, however slow the machine and however long the presenter pauses.
"""

import logging
from collections.abc import Generator, Iterator
from dataclasses import asdict
from threading import RLock
from typing import Any
from uuid import uuid4

from sqlalchemy import select

from plantwatch.core.errors import InputError, StorageError
from plantwatch.core.service.alarms.alarms import Alarms
from plantwatch.core.service.demos import demo_reset
from plantwatch.core.service.demos.stage import TourStage
from plantwatch.core.service.demos.steps import Facts, Script, TourStep, script
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.origin import origin_of
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.live.status import steady_state
from plantwatch.core.service.loops.controller_checks import check_controller
from plantwatch.core.service.recordings import similar
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Event, Plant

log = logging.getLogger(__name__)

WORDS_PER_S = 2.2
"""A finding stays for as long as it takes to read it aloud."""
ABANDONED_AFTER_S = 1800


class Tour:
    """One run through a script. `advance` moves it on as far as it can get without waiting."""

    def __init__(self, workspace: Workspace, stage: TourStage, actor: str, story: Script) -> None:
        self.key = uuid4().hex
        self.stage, self.story = stage, story
        self.number, self.caption = 1, ""
        self.phase = "doing"
        """Or "found", "surprise" (the caption's claim was not met), "waiting" (for a model) or "over"."""
        self.paused = False
        self._workspace, self._actor = workspace, actor
        self._hurried = False
        self._event_id: int | None = None
        self._course = self._play()

    @property
    def step(self) -> TourStep:
        return self.story.steps[self.number - 1]

    @property
    def path(self) -> str:
        return self.step.page.format(plant=self.stage.plant_ids[self.step.plant], event=self._event_id or 0)

    def advance(self) -> None:
        self.stage.hold()
        next(self._course, None)

    def next(self) -> None:
        """Finish what is running at once, or else begin the next step. A paused tour waits again after it."""
        self._hurried = self.phase != "waiting"
        self.stage.play(True)

    def toggle_pause(self) -> None:
        self.paused = not self.paused
        self.stage.play(not self.paused)

    def _play(self) -> Iterator[None]:
        for number, step in enumerate(self.story.steps, 1):
            self.number, self._hurried = number, False
            try:
                facts = yield from self._perform(step)
                surprises = facts.surprises(step.expect)
            except (InputError, StorageError) as error:
                surprises = [str(error)]
            except Exception:
                log.exception("Step %d of the tour failed", number)
                surprises = ["The step failed. The log has the details."]
            if surprises:
                self._say("surprise", " ".join(surprises))
                yield from self._wait(None)
            elif step.found:
                self._say("found", step.found.format(**vars(facts)))
                last = step is self.story.steps[-1]
                yield from self._wait(None if last else len(self.caption.split()) / WORDS_PER_S)
            elif self.paused and not self._hurried:
                yield from self._wait(0)
        self.phase = "over"

    def _perform(self, step: TourStep) -> Generator[None, None, Facts]:
        plant_id = self.stage.plant_ids[step.plant]
        while (stream := self.stage.stream(step.plant)) is None:
            if not self._is_training(plant_id) and self.stage.stream(step.plant) is None:
                raise InputError("This demo plant is not running. Its Monitor page says why.")
            self._say("waiting", "Waiting for this plant's first model, which is still being trained.")
            yield
        self._say("doing", step.doing)
        while not self.stage.arrived(step.plant):
            yield
        since = float(stream.snapshot.buffer.times[-1])
        if step.inject:
            stream.inject(step.inject)
        if step.outliers:
            stream.scatter(step.outliers)
        if step.gives_verdict:
            self._give_verdict(plant_id)
        alike = (yield from self._find_similar(plant_id)) if step.finds_similar else []
        if step.rows:
            stream.grant(step.rows, step.seconds)
        else:
            yield from self._wait(step.seconds)
        while not self.stage.arrived(step.plant, self._hurried):
            yield
        while step.gives_verdict and self._is_training(plant_id):
            yield
        if step.acknowledges:
            self.stage.acknowledge(step.plant, self._actor)
        return self._facts(stream.snapshot, since, next(iter(alike), None))

    def _wait(self, seconds: float | None) -> Iterator[None]:
        """Until Next, or for so many seconds that the tour is not paused."""
        last = self._workspace.clock()
        while not self._hurried and (seconds is None or seconds > 0 or self.paused):
            yield
            now = self._workspace.clock()
            if seconds is not None and not self.paused:
                seconds -= abs(now - last)
            last = now

    def _say(self, phase: str, caption: str) -> None:
        self.phase, self.caption, self._hurried = phase, caption, False

    def _give_verdict(self, plant_id: int) -> None:
        if self._event_id is None:
            raise InputError("There is no event to name.")
        event = self._workspace.store.get(Event, self._event_id)
        if event.verdict_id is None:  # the presenter may have confirmed the form
            picks = [Pick(member.id) for member in review.card_of(self._workspace, event)]
            review.give_verdict(self._workspace, self._actor, plant_id, picks, self.story.verdict)

    def _find_similar(self, plant_id: int) -> Generator[None, None, list[similar.Likeness]]:
        """The matches, best first. The page asks the same question, and so shows the same job."""
        if self._event_id is None:
            raise InputError("There is no event to look for.")
        workspace = self._workspace
        plant = workspace.store.get(Plant, plant_id)
        sought = similar.onset_of(workspace, plant, self._event_id)
        job_id = similar.start(workspace, self._actor, plant, sought)
        while (job := jobs.status(workspace, job_id)).state in jobs.UNFINISHED:
            yield
        if (alike := similar.result(workspace, plant, job_id)) is None:
            raise InputError(job.error or "The search was cancelled.")
        return alike.found[1:]

    def _is_training(self, plant_id: int) -> bool:
        """Or the monitoring has yet to take up the result."""
        latest = jobs.recent(self._workspace, plant_id, ("demo", "train"), 1)
        if latest and latest[0].state in jobs.UNFINISHED:
            return True
        return self.stage.is_behind(self._workspace.store.get(Plant, plant_id))

    def _facts(self, snapshot: Snapshot, since: float, best: similar.Likeness | None) -> Facts:
        raised = select(Event).where(
            Event.recording_id == snapshot.recording.id, Event.raised > since, ~Event.is_shift
        )
        with self._workspace.store.read() as db:
            events = db.scalars(raised.order_by(Event.id)).all()
            if events and self.step.inject:
                self._event_id = events[0].id
            latest = db.get(Event, self._event_id or 0)
        aop = float(snapshot.buffer.aop[-1])
        judged = (
            check_controller(self._workspace, snapshot) if snapshot.plant.classifier == "cascade" else None
        )
        return Facts(
            state=steady_state(snapshot, self._workspace.clock()),
            path=judged.diagnosis.label if judged and judged.diagnosis else None,
            events=[snapshot.catalogue.name(event.class_id) for event in events],
            delay_s=events[0].raised - since if events else None,
            aop=aop,
            li=snapshot.li,
            crossed=snapshot.li is not None and aop >= snapshot.li,
            waiting=bool(latest and latest.card_id and not latest.verdict_id),
            model=snapshot.model.version if snapshot.model else None,
            origin=origin_of(latest) if latest else None,
            best_match=snapshot.catalogue.name(best.class_id) if best and best.class_id else None,
            likeness=best.score if best else None,
        )


class Guide:
    """Runs a workspace's one tour. The service calls `advance`, and pages the rest."""

    def __init__(self, workspace: Workspace, monitoring: Monitoring, alarms: Alarms) -> None:
        self.tour: Tour | None = None
        self._workspace, self._monitoring, self._alarms = workspace, monitoring, alarms
        self._lock = RLock()
        self._watched_at = 0.0

    def reset(self, actor: str) -> dict[str, int]:
        """Reset the demo plants, which ends any tour."""
        with self._lock:
            self.stop()
            plant_ids = demo_reset.reset(self._workspace, self._monitoring, actor)
            for plant_id in plant_ids.values():
                self._alarms.withdraw(actor, plant_id, "The demo was reset.")
            return plant_ids

    def start(self, actor: str) -> str:
        """Reset the demo plants and begin. Gives the tour's key."""
        with self._lock:
            stage = TourStage(self._monitoring, self._alarms, self.reset(actor))
            with self._workspace.store.change(actor, "start tour"):
                tour = self.tour = Tour(self._workspace, stage, actor, script())
            self._watched_at = self._workspace.clock()
            tour.advance()
            return tour.key

    def advance(self) -> None:
        with self._lock:
            if self.tour:
                self.tour.advance()
                if (
                    self.tour.phase == "over"
                    or self._workspace.clock() - self._watched_at > ABANDONED_AFTER_S
                ):
                    self.stop()

    def stop(self) -> None:
        with self._lock:
            if self.tour:
                self.tour.stage.release()
            self.tour = None

    def command(self, key: str, name: str) -> None:
        """It is ignored unless that tour is the one that runs."""
        with self._lock:
            if self.tour and self.tour.key == key:
                commands = {"next": self.tour.next, "pause": self.tour.toggle_pause, "stop": self.stop}
                if name not in commands:
                    raise InputError(f"A tour takes the commands {', '.join(commands)}.")
                commands[name]()
                self.advance()

    def watch(self, key: str) -> dict[str, Any] | None:
        """What a browser shows of that tour, or None once it has ended."""
        with self._lock:
            if (tour := self.tour) is None or tour.key != key:
                return None
            self._watched_at, step = self._workspace.clock(), tour.step
            return {
                **{name: getattr(tour, name) for name in ("number", "caption", "phase", "paused")},
                "steps": len(tour.story.steps),
                "title": step.title,
                "path": tour.path,
                "look": step.look,
                "verdict": asdict(tour.story.verdict) if step.shows_verdict else None,
            }
