"""Delivers the notifications. Each route has a thread, so a slow receiver delays only itself."""

import logging
import time
from dataclasses import asdict, dataclass, fields, replace
from itertools import count
from threading import Event, Lock, Thread

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from plantwatch.core.service.alarms import notifications, receivers
from plantwatch.core.service.alarms.conditions import EventFacts
from plantwatch.core.service.alarms.fields import AUDIT, Fields, of_alarm
from plantwatch.core.service.plants.plants import revisions_in_total
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.alarms import Alarm, AlarmChange, Message, Route
from plantwatch.core.store.schema import Plant

log = logging.getLogger(__name__)

FIRST_PAUSE_S = 5
LONGEST_PAUSE_S = 900
MOST_ATTEMPTS = 100
"""About a day of trying."""
KEPT_S = 90 * 86_400
NOTICED_AFTER_ATTEMPTS = 3


@dataclass(frozen=True)
class Letter:
    """A `Message` in memory."""

    route_id: int
    title: str
    body: str
    priority: str | None
    written_at: float
    due_at: float
    state: str = "waiting"
    attempts: int = 0
    error: str = ""
    fields: Fields | None = None

    @property
    def thread(self) -> tuple[int, object] | None:
        """Those that share it must arrive in order: the audit log's, and those of one alarm."""
        subject = AUDIT if self.priority == AUDIT else (self.fields or {}).get("alarm_id")
        return (self.route_id, subject) if subject else None


class Outbox:
    """Sends from memory, so it goes on without the database. The alarms' `sync` reads and saves for it.

    A message counts as sent once the receiver has taken it, so a crash can repeat one but lose none
    that was stored.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock = Lock()
        self._routes: dict[int, Route] = {}
        self._zones: dict[int, str | None] = {}
        self._zoned: tuple[int, ...] = ()
        self._public_url = ""
        self._keys = count()
        self._letters: dict[int, Letter] = {}  # those that wait or are unsaved, by key
        self._ids: dict[int, int] = {}  # of their stored messages
        self._unsaved: set[int] = set()
        self._unanswering: set[int] = set()  # routes, until one of their messages is taken
        self._untold: set[int] = set()  # alarms that have come back while silenced
        self._senders: dict[int, Thread] = {}
        self._closed = Event()

    @property
    def notice(self) -> str:
        """For every page, while alarms are not getting through."""
        with self._lock:
            waiting = [letter for letter in self._letters.values() if letter.state == "waiting"]
        failing = sum(letter.attempts >= NOTICED_AFTER_ATTEMPTS for letter in waiting)
        if failing:
            return f"Notifications are not getting through ({failing:,} waiting)."
        silent = any(route_id in self._unanswering for route_id in self._routes)
        return "A receiver of notifications does not answer. See Alarms → Notifications." if silent else ""

    def post(self, alarm: Alarm, facts: EventFacts | None) -> None:
        """Write of a change to every route that wants it."""
        with self._lock:
            if not self._is_news(alarm):
                return
            for route in self._routes.values():
                if notifications.wants(route, alarm):
                    address, key = self._public_url, next(self._keys)
                    words = notifications.wording(alarm, facts, self._zones.get(alarm.plant_id), address)
                    said = of_alarm(alarm, facts, notifications.link(address, alarm.event_id))
                    self._letters[key] = Letter(
                        route.id, *words, alarm.priority, alarm.at, alarm.at, fields=said
                    )
                    self._unsaved.add(key)

    def dispatch(self) -> None:
        """Start sending what is due, and return at once."""
        self._senders = {route: thread for route, thread in self._senders.items() if thread.is_alive()}
        for route_id in {letter.route_id for letter in self._due().values()} - self._senders.keys():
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

    def read(self, db: Session) -> None:
        """Take up the routes, and what pages have done to the stored messages."""
        routes = {route.id: route for route in db.scalars(select(Route))}
        zones, public_url = self._zones, notifications.public_url(db)
        if (revisions := revisions_in_total(db)) != self._zoned:
            zones = dict(db.execute(select(Plant.id, Plant.zone)).all())
        columns = (getattr(Message, field.name) for field in fields(Letter))
        waiting = db.execute(
            select(Message.id, *columns).where(Message.state == "waiting").order_by(Message.id)
        ).all()
        with self._lock:
            self._routes, self._zones, self._zoned, self._public_url = routes, zones, revisions, public_url
            keys = {message_id: key for key, message_id in self._ids.items()}
            stored = {keys[row.id] if row.id in keys else next(self._keys): row for row in waiting}
            self._ids = {k: i for k, i in self._ids.items() if k in self._unsaved}
            self._ids |= {key: row.id for key, row in stored.items()}
            newer = {key: self._letters[key] for key in self._unsaved}
            self._letters = {key: Letter(*row[1:]) for key, row in stored.items()} | newer

    def unsaved(self) -> dict[int, Letter]:
        with self._lock:
            return {key: self._letters[key] for key in sorted(self._unsaved)}

    def save(self, db: Session, letters: dict[int, Letter]) -> dict[int, int]:
        """Gives the ids of the new messages. Those to a route that has been removed are dropped."""
        routes, added = set(db.scalars(select(Route.id))), {}
        for key, letter in letters.items():
            if key in self._ids:
                db.execute(update(Message).where(Message.id == self._ids[key]).values(asdict(letter)))
            elif letter.route_id in routes:
                added[key] = Message(**asdict(letter))
        db.add_all(added.values())
        db.flush()
        return {key: message.id for key, message in added.items()}

    def saved(self, letters: dict[int, Letter], ids: dict[int, int]) -> None:
        """The transaction of `save` has been committed."""
        with self._lock:
            self._ids |= ids
            self._unsaved -= {key for key, letter in letters.items() if self._letters[key] is letter}

    def forget_finished(self) -> None:
        """Give up listing those that were never stored, and need no more sending."""
        with self._lock:
            for key in self._unsaved - self._ids.keys():
                if self._letters[key].state != "waiting":
                    del self._letters[key]
                    self._unsaved.remove(key)

    def _is_news(self, alarm: Alarm) -> bool:
        """Whoever is told that an alarm has cleared must also hear that it has come back."""
        if alarm.change not in (AlarmChange.RAISED, AlarmChange.CAME_BACK, AlarmChange.CLEARED):
            return False
        if alarm.change == AlarmChange.CAME_BACK and alarm.silenced:
            self._untold.add(alarm.alarm_id)
            return False
        was_untold = alarm.alarm_id in self._untold
        self._untold.discard(alarm.alarm_id)
        return alarm.active or not was_untold

    def _due(self) -> dict[int, Letter]:
        now = self._workspace.clock()
        with self._lock:
            first: dict[object, tuple[int, Letter]] = {}
            for key, letter in sorted(self._letters.items()):
                if letter.state == "waiting" and letter.route_id in self._routes:
                    first.setdefault(letter.thread or key, (key, letter))
            return {
                key: letter
                for key, letter in first.values()
                if not 0 < letter.due_at - now <= LONGEST_PAUSE_S  # later than that, the clock was set back
            }

    def _drain(self, route_id: int) -> None:
        while not self._closed.is_set():
            due = [(key, letter) for key, letter in self._due().items() if letter.route_id == route_id]
            if not due or (route := self._routes.get(route_id)) is None:
                return
            key, letter = min(due, key=lambda found: (found[1].attempts, found[0]))
            outcome = self._attempt(letter, route)
            with self._lock:
                if key in self._letters:
                    self._letters[key] = outcome
                    self._unsaved.add(key)

    def _attempt(self, letter: Letter, route: Route) -> Letter:
        attempts = letter.attempts + 1
        try:
            receivers.send(route.url, letter.title, letter.body, letter.priority, letter.fields)
        except Exception as error:
            known = isinstance(error, receivers.DeliveryError)  # any other might quote the URL
            # A second message without an answer is taken for a slow receiver, which has it twice by now.
            unanswered = isinstance(error, receivers.NoAnswerError) and letter.error == str(error)
            cause = str(error) if known else f"Sending failed ({type(error).__name__})."
        else:
            self._unanswering.discard(route.id)
            return replace(letter, attempts=attempts, state="sent", error="")
        if unanswered:
            self._unanswering.add(route.id)
        is_worn_out = attempts >= MOST_ATTEMPTS and letter.priority != AUDIT  # a log must have no holes
        given_up = unanswered or letter.priority is None or is_worn_out
        if given_up or attempts == 1:
            log.warning("Could not notify %s (%s): %s", route.name, route.receiver, cause)
        due_at = self._workspace.clock() + min(FIRST_PAUSE_S * 2 ** min(letter.attempts, 20), LONGEST_PAUSE_S)
        state = "failed" if given_up else "waiting"
        return replace(letter, attempts=attempts, state=state, error=cause, due_at=due_at)
