"""The one service of a workspace. It runs with no browser open, and every browser sees its state."""

import logging
from collections import Counter
from contextlib import ExitStack
from functools import partial
from threading import Event
from typing import Self, get_args

from plantwatch.core.service.alarms import audit_feed
from plantwatch.core.service.alarms.alarms import Alarms
from plantwatch.core.service.alarms.outbox import Outbox
from plantwatch.core.service.demos.tour import Guide
from plantwatch.core.service.jobs.workers import Workers
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.models.upgrading import Upgrader
from plantwatch.core.service.plants import demos
from plantwatch.core.service.review import ongoing
from plantwatch.core.service.site import health
from plantwatch.core.service.site.chores import Chore
from plantwatch.core.service.site.health import Duty, Outage
from plantwatch.core.service.site.upkeep import Upkeep
from plantwatch.core.service.transfer import imports
from plantwatch.core.service.workspace import Workspace

log = logging.getLogger(__name__)

TAKEN_OVER = "Another Plantwatch has taken over the database. This one has stopped."


class Service:
    """`start`, or `with Service(workspace) as service:`, runs it in background threads."""

    def __init__(self, workspace: Workspace, *, with_demos: bool = True) -> None:
        self.workspace, self.store = workspace, workspace.store
        self._held = ExitStack()
        self._claim = self._held.enter_context(workspace.claim())
        self.monitoring = Monitoring(workspace)
        self.outbox = Outbox(workspace)
        self.alarms = Alarms(workspace, self.monitoring, self.outbox)
        self.workers = Workers(workspace)
        self.upkeep = Upkeep(workspace)
        self.guide = Guide(workspace, self.monitoring, self.alarms)
        self._stopping = Event()
        self._scoring = Chore("Scoring", "judging", self.monitoring.tick_plants, 0.05, is_urgent=True)
        self._chores = [
            self._scoring,
            Chore("Scoring replays", None, self.monitoring.tick_replays, 0.05, is_urgent=True),
            Chore("Following changes to the plants", "judging", self.monitoring.refresh, 0.1),
            Chore("Storing", "storing", self._save, 0.4, is_urgent=True),
            Chore("Reading the database", "storing", partial(health.read_tables, workspace), 2),
            Chore("Updating the alarms", "alarming", self.alarms.decide, 0.25),
            Chore("Storing the alarms", "storing", self.alarms.sync, 0.25),
            Chore("Sending notifications", "alarming", self.outbox.dispatch, 0.5),
            Chore("Forwarding the audit log", None, partial(audit_feed.forward, workspace), 1),
            Chore("Starting jobs", "jobs", self.workers.dispatch, 0.1),
            Chore("The tour", None, self.guide.advance, 0.1),
            Chore("Checking the disk and the clock", None, self.upkeep.check, 1),
            Chore("Discarding unfinished imports", None, partial(imports.discard_abandoned, workspace), 1),
            Chore("Teaching named events", None, partial(ongoing.teach_ended, workspace), 1),
            Chore("Retraining older models", None, Upgrader(workspace).retrain_old_models, 5),
            Chore("Removing old samples", None, self.upkeep.tidy, 3600),
            Chore("Removing old messages", None, self.outbox.tidy, 3600),
        ]
        self.unsaved: list[str] = []
        """After `close`: what it could not store."""
        if with_demos:
            demos.add_once(workspace)

    @property
    def running(self) -> bool:
        """Whether the monitoring thread is doing its rounds."""
        return not (self._stopping.is_set() or self._scoring.problem)

    @property
    def outages(self) -> list[Outage]:
        """Empty while every plant that should be is judged, stored and alarmed, and jobs run."""
        return [*self._own_outages(), *health.outages(self.monitoring, self.alarms)]

    @property
    def lost_rows(self) -> Counter[int]:
        """Samples and rows of the alarm journal that could not be stored since the start, by plant id."""
        counts: Counter[int] = Counter()
        for lost in (self.monitoring.lost, self.alarms.lost):
            counts.update({plant_id: loss.rows for plant_id, loss in lost.by_plant.items()})
        return counts

    @property
    def notices(self) -> list[str]:
        """What is wrong with the server itself, for every page to show."""
        texts = [
            *(outage.cause for outage in self._own_outages()),
            self.monitoring.storage_problem,
            *map(self.monitoring.lost.notice, self.monitoring.plants),
            *map(self.alarms.lost.notice, self.monitoring.plants),
            *(chore.problem for chore in self._chores if not chore.duty),
            *self.upkeep.notices,
        ]
        return [text for text in dict.fromkeys(texts) if text]

    def start(self) -> None:
        for chore in self._chores:
            chore.start(self._stopping)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stopping.set()
        for chore in self._chores:
            chore.join()
        self.outbox.close()
        self.unsaved += self.alarms.close()
        self.workers.close()
        self._claim.renew()
        self.unsaved += self.monitoring.close(may_store=not self._claim.lost)
        self._held.close()

    def _own_outages(self) -> list[Outage]:
        if self._stopping.is_set():
            cause = TAKEN_OVER if self._claim.lost else "Monitoring has stopped. Restart Plantwatch."
            return [Outage(duty, cause) for duty in get_args(Duty)]
        found = [Outage(chore.duty, chore.problem) for chore in self._chores if chore.duty]
        found += [Outage("alarming", self.alarms.notice), Outage("alarming", self.outbox.notice)]
        return [outage for outage in found if outage.cause]

    def _save(self) -> None:
        self._claim.renew()
        if self._claim.lost:
            log.error(TAKEN_OVER)
            self._stopping.set()
        else:
            self.monitoring.save()
