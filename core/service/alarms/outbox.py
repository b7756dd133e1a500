"""Delivers the stored notifications. Each route has a thread, so a slow receiver delays only itself."""

import logging
import time
from threading import Event, Thread

from sqlalchemy import ColumnElement, delete, func, select, update

from plantwatch.core.errors import StorageError
from plantwatch.core.service.alarms import receivers
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.alarms import Message, Route

log = logging.getLogger(__name__)

FIRST_PAUSE_S = 5
LONGEST_PAUSE_S = 900
MOST_ATTEMPTS = 100
"""About a day of trying."""
KEPT_S = 90 * 86_400
NOTICED_AFTER_ATTEMPTS = 3


class Outbox:
    """A message counts as sent once the receiver has taken it, so a crash can repeat one but lose none."""

    def __init__(self, workspace: Workspace) -> None:
        self.notice = ""
        """For every page, while alarms are not getting through."""
        self._workspace = workspace
        self._senders: dict[int, Thread] = {}
        self._unrecorded: dict[int, dict[str, object]] = {}  # outcomes that a full disk would not take
        self._closed = Event()

    def dispatch(self) -> None:
        """Start sending what is due, and return at once."""
        self._senders = {route: thread for route, thread in self._senders.items() if thread.is_alive()}
        stuck = Message.state == "waiting", Message.attempts >= NOTICED_AFTER_ATTEMPTS
        with self._workspace.store.read() as db:
            due = set(db.scalars(select(Message.route_id).where(self._is_due()).distinct()))
            failing = db.scalar(select(func.count()).where(*stuck))
        self.notice = f"Notifications are not getting through ({failing:,} waiting)." if failing else ""
        for route_id in due - self._senders.keys():
            self._senders[route_id] = Thread(target=self._drain, args=[route_id], name="outbox", daemon=True)
            self._senders[route_id].start()

    def wait(self, seconds: float) -> None:
        """Give the senders that long to finish."""
        until = time.monotonic() + seconds
        for thread in self._senders.values():
            thread.join(max(until - time.monotonic(), 0))

    def close(self) -> None:
        self.wait(2)
        self._closed.set()

    def tidy(self) -> None:
        old = Message.state != "waiting", Message.written_at < self._workspace.clock() - KEPT_S
        with self._workspace.store.write() as db:
            db.execute(delete(Message).where(*old))

    def _is_due(self) -> ColumnElement[bool]:
        now = self._workspace.clock()
        set_back = Message.due_at > now + LONGEST_PAUSE_S  # by the clock
        return (Message.state == "waiting") & ((Message.due_at <= now) | set_back)

    def _drain(self, route_id: int) -> None:
        query = select(Message, Route).join(Route).where(Route.id == route_id)
        while not self._closed.is_set():
            with self._workspace.store.read() as db:
                found = db.execute(
                    query.where(self._is_due()).order_by(Message.attempts, Message.id).limit(1)
                ).first()
            if found is None:
                return
            message, route = found
            outcome = self._unrecorded.pop(message.id, None) or self._attempt(message, route)
            if self._closed.is_set():
                return
            try:
                with self._workspace.store.write() as db:
                    db.execute(update(Message).where(Message.id == message.id).values(outcome))
            except StorageError:
                self._unrecorded[message.id] = outcome
                return

    def _attempt(self, message: Message, route: Route) -> dict[str, object]:
        attempts = message.attempts + 1
        try:
            receivers.send(route.url, message.title, message.body, message.priority)
        except Exception as error:
            known = isinstance(error, receivers.DeliveryError)  # any other might quote the URL
            cause = str(error) if known else f"Sending failed ({type(error).__name__})."
        else:
            return {"attempts": attempts, "state": "sent", "error": ""}
        given_up = message.priority is None or attempts >= MOST_ATTEMPTS
        if given_up or attempts == 1:
            log.warning("Could not notify %s (%s): %s", route.name, route.receiver, cause)
        due_at = self._workspace.clock() + min(FIRST_PAUSE_S * 2**message.attempts, LONGEST_PAUSE_S)
        return {
            "attempts": attempts,
            "state": "failed" if given_up else "waiting",
            "error": cause,
            "due_at": due_at,
        }
