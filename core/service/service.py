"""The one service of a workspace. It runs with no browser open, and every browser sees its state."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from threading import Event, Thread
from typing import Self

from plantwatch.core.service.alarms.alarms import Alarms
from plantwatch.core.service.alarms.outbox import Outbox
from plantwatch.core.service.demos.tour import Guide
from plantwatch.core.service.jobs.workers import Workers
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.plants import demos
from plantwatch.core.service.review import sequels
from plantwatch.core.service.site.upkeep import Upkeep
from plantwatch.core.service.transfer import imports
from plantwatch.core.service.workspace import Workspace

log = logging.getLogger(__name__)

UNHEALTHY_AFTER_S = 30.0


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
        self._threads: list[Thread] = []
        self._scored_at = -UNHEALTHY_AFTER_S
        if with_demos:
            demos.add_once(workspace)

    @property
    def running(self) -> bool:
        """Whether the monitoring thread is doing its rounds."""
        return not self._stopping.is_set() and time.monotonic() - self._scored_at < UNHEALTHY_AFTER_S

    @property
    def notices(self) -> list[str]:
        """What is wrong with the server itself, for every page to show."""
        stopped = "" if self.running else "Monitoring has stopped. Restart Plantwatch."
        troubles = stopped, self.monitoring.storage_problem, self.alarms.notice, self.outbox.notice
        return [text for text in (*troubles, *self.upkeep.notices) if text]

    def start(self) -> None:
        self._scored_at = time.monotonic()
        self._repeat(self._score, 0.05)
        self._repeat(self.monitoring.refresh, 0.1)
        self._repeat(self._save, 0.4)
        self._repeat(self.alarms.decide, 0.25)
        self._repeat(self.alarms.sync, 0.25)
        self._repeat(self.outbox.dispatch, 0.5)
        self._repeat(self.workers.dispatch, 0.1)
        self._repeat(self.guide.advance, 0.1)
        self._repeat(self.upkeep.check, 1)
        self._repeat(self._discard_drafts, 1)
        self._repeat(self._teach_sequels, 1)
        self._repeat(self.upkeep.tidy, 3600)
        self._repeat(self.outbox.tidy, 3600)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self.outbox.close()
        self.alarms.close()
        self.workers.close()
        self.monitoring.close()
        self._held.close()

    def _score(self) -> None:
        self.monitoring.tick()
        self._scored_at = time.monotonic()

    def _save(self) -> None:
        self._claim.renew()
        if self._claim.lost:
            log.error("Another Plantwatch has taken over the database. This one has stopped.")
            self._stopping.set()
        else:
            self.monitoring.save()

    def _discard_drafts(self) -> None:
        imports.discard_abandoned(self.workspace)

    def _teach_sequels(self) -> None:
        sequels.teach_ended(self.workspace)

    def _repeat(self, chore: Callable[[], object], pause_s: float) -> None:
        """Run a chore in a thread of its own. A failure is logged once, and the chore is tried again."""

        def loop() -> None:
            failure = None
            while not self._stopping.is_set():
                try:
                    chore()
                    failure = None
                except Exception as error:
                    if failure is not type(error):
                        log.exception("%s failed", chore.__qualname__)
                    failure = type(error)
                self._stopping.wait(pause_s)

        self._threads.append(Thread(target=loop, name=chore.__qualname__, daemon=True))
        self._threads[-1].start()
