"""The one service of a workspace. It runs with no browser open, and every browser sees its state."""

import logging
import time
from collections.abc import Callable
from threading import Event, Thread
from typing import Self

from filelock import FileLock, Timeout

from plantwatch.core.errors import InputError
from plantwatch.core.service import demos
from plantwatch.core.service.monitoring import Monitoring
from plantwatch.core.service.workers import Workers
from plantwatch.core.service.workspace import Workspace

log = logging.getLogger(__name__)

UNHEALTHY_AFTER_S = 30.0


class Service:
    """`with Service(workspace) as service:` runs it in background threads."""

    def __init__(self, workspace: Workspace, *, with_demos: bool = True) -> None:
        self.workspace = workspace
        self._claim = claim(workspace)
        self.monitoring = Monitoring(workspace)
        self.workers = Workers(workspace)
        self._stopping = Event()
        self._threads: list[Thread] = []
        self._scored_at = -UNHEALTHY_AFTER_S
        if with_demos:
            demos.add_once(workspace)

    @property
    def healthy(self) -> bool:
        """Whether the monitoring thread is doing its rounds."""
        return not self._stopping.is_set() and time.monotonic() - self._scored_at < UNHEALTHY_AFTER_S

    def __enter__(self) -> Self:
        self._scored_at = time.monotonic()
        self._repeat(self._score, 0.05)
        self._repeat(self.monitoring.refresh, 0.1)
        self._repeat(self.monitoring.save, 0.4)
        self._repeat(self.workers.dispatch, 0.1)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self.workers.close()
        self.monitoring.close()
        self._claim.release()

    def _score(self) -> None:
        self.monitoring.tick()
        self._scored_at = time.monotonic()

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


def claim(workspace: Workspace) -> FileLock:
    """The right to run on a workspace. The system takes it back from a process that dies."""
    lock = FileLock(workspace.path / "service.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another Plantwatch is running on {workspace.path}. Stop it, or choose another --workspace."
        ) from None
    return lock
