"""The service's threads. Each repeats one chore, and knows whether that is getting done."""

import logging
import time
from collections.abc import Callable
from threading import Event, Thread

from plantwatch.core.service.site.health import Duty

log = logging.getLogger(__name__)

STALLED_AFTER_S = 30.0
FAILING_AFTER_S = 2.0
"""One failed round, as when a plant is removed in the middle of it, is no trouble yet."""
RESTING, LONGEST_REST_S = 15, 1.0
"""A chore that is not urgent rests so many times as long as it has worked. With many plants, looking at all
of them several times a second would leave no time to score them."""


class Chore:
    """A failure is logged once, and the work is tried again."""

    def __init__(
        self,
        title: str,
        duty: Duty | None,
        work: Callable[[], object],
        pause_s: float,
        *,
        is_urgent: bool = False,
    ) -> None:
        self.title, self.duty = title, duty
        """`duty` is what every plant goes without while it fails. None: only housekeeping suffers."""
        self._work, self._pause_s, self._resting = work, pause_s, 0 if is_urgent else RESTING
        self._began: float | None = None
        self._failure: tuple[float, type[Exception]] | None = None
        self._thread: Thread | None = None

    @property
    def problem(self) -> str:
        now, began, failure = time.monotonic(), self._began, self._failure
        if self._thread and not self._thread.is_alive():
            return f"{self.title} has stopped. Restart Plantwatch."
        if self.duty and began is not None and now - began > STALLED_AFTER_S:
            return f"{self.title} is held up."
        if failure and now - failure[0] >= FAILING_AFTER_S:
            return f"{self.title} fails. The log has the details."
        return ""

    def start(self, stopping: Event) -> None:
        thread = Thread(target=self._repeat, args=[stopping], name=self.title, daemon=True)
        thread.start()
        self._thread = thread

    def join(self) -> None:
        if self._thread:
            self._thread.join()

    def _repeat(self, stopping: Event) -> None:
        while not stopping.is_set():
            self._began, cpu_s = time.monotonic(), time.thread_time()
            try:
                self._work()
                self._failure = None
            except Exception as error:
                since, kind = self._failure or (time.monotonic(), None)
                if kind is not type(error):
                    log.exception("%s failed", self.title)
                self._failure = since, type(error)
            self._began = None
            stopping.wait(
                max(self._pause_s, min(self._resting * (time.thread_time() - cpu_s), LONGEST_REST_S))
            )
