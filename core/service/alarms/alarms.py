"""The alarms of all plants, and what an operator does with them."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import Lock, RLock
from uuid import UUID, uuid4

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError, StorageError
from plantwatch.core.service.alarms import journal
from plantwatch.core.service.alarms.annunciator import Annunciator
from plantwatch.core.service.alarms.conditions import BY_URGENCY, LOST_DATA, Condition
from plantwatch.core.service.alarms.event_conditions import EventConditions
from plantwatch.core.service.alarms.fields import FactSheet
from plantwatch.core.service.alarms.losses import Losses
from plantwatch.core.service.alarms.outbox import Outbox
from plantwatch.core.service.live.lost_rows import LostRows
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.plants.plants import revisions_in_total
from plantwatch.core.service.text import clean_note
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.alarms import Alarm, AlarmChange, AlarmState, Cause
from plantwatch.core.store.database import SYSTEM
from plantwatch.core.store.schema import Plant

log = logging.getLogger(__name__)

LONGEST_REASON = 200
MOST_UNSAVED_ROWS = 50_000
"""Of the journal, while the store cannot be written. Beyond that the oldest are given up."""
WARM_UP_WINDOWS, WARM_UP_ROWS = 2, 10
"""After a restart, a model sees a lasting event again within so many of its windows and so many more rows."""


@dataclass(frozen=True, eq=False)
class Board:
    """The alarms that are not normal, the most pressing first. A change makes a new board."""

    live: list[Alarm] = field(default_factory=list)
    rehearsed: list[Alarm] = field(default_factory=list)
    """Those of simulations and replays."""
    silenced: list[Alarm] = field(default_factory=list)
    """Shelved or out of service, in any mode."""
    key: UUID = field(default_factory=uuid4)
    """Tells it from every other board."""

    @property
    def standing(self) -> list[Alarm]:
        return [*self.live, *self.rehearsed, *self.silenced]


class Alarms:
    """`decide` works in memory alone. `sync` does all that needs the database, in a thread of its own."""

    def __init__(self, workspace: Workspace, monitoring: Monitoring, outbox: Outbox) -> None:
        self._workspace, self._monitoring, self._outbox = workspace, monitoring, outbox
        self._lock, self._syncing = RLock(), Lock()
        self._unsaved: list[Alarm] = []
        self._facts = FactSheet()
        self._named: tuple[int, ...] = ()
        self.lost = LostRows(workspace, " of the alarm journal")
        self._deciding_failed = self._storing_failed = False
        with workspace.store.read() as db:
            standing, self._stored_number = journal.resume(db)
            self._annunciator = Annunciator(standing, self._stored_number, workspace.clock, self._take)
            self._events = EventConditions(db, monitoring)
            self._read(db)
        self._noted_to = self._events.looked_to
        lost = [alarm for alarm in self._annunciator if alarm.active and alarm.kind == LOST_DATA]
        self._losses = Losses(
            monitoring, (Condition(a.cause, a.kind, a.name, a.priority, a.response, a.detail) for a in lost)
        )
        self.board = _board(self._annunciator)

    @property
    def notice(self) -> str:
        """For every page, while alarms are not being decided or not being stored."""
        if self._deciding_failed:
            return "Alarms cannot be updated. Watch the plants on the Overview."
        if self._storing_failed:
            return f"Alarms go on, but their journal cannot be stored (rows waiting: {len(self._unsaved):,})."
        return ""

    def decide(self) -> None:
        """Raise, clear and notify."""
        try:
            with self._changing():
                now = self._workspace.clock()
                names = self._names | {plant.id: plant.name for plant in self._monitoring.plants.values()}
                present, ended = self._events.look(now)
                self._facts.take([*ended, *present], self._annunciator)
                self._annunciator.follow(present + self._losses.look(now), ended, names, self._is_warming_up)
                for alarm in self._annunciator:
                    if alarm.plant_id not in names:
                        self._annunciator.withdraw(alarm, SYSTEM, "Its plant was removed.")
                    elif alarm.mode == "replay" and alarm.plant_id not in self._monitoring.replays:
                        self._annunciator.withdraw(alarm, SYSTEM, "The replay was stopped.")
        except Exception:
            self._deciding_failed = True
            raise
        self._deciding_failed = False

    def sync(self) -> None:
        """Store what has been decided, and read what others have stored. What fails is tried again."""
        with self._syncing:
            try:
                try:
                    self._save()
                    self.lost.tell(storing=True)
                finally:
                    with self._workspace.store.read() as db:
                        self._read(db)
            except Exception as error:
                self._storing_failed = True
                self._give_up_oldest()
                if not isinstance(error, StorageError | OperationalError):
                    raise
            else:
                self._storing_failed = False

    def check(self) -> None:
        """Bring everything up to date at once."""
        self.sync()
        self.decide()
        self.sync()

    def close(self) -> list[str]:
        """Says what could not be stored."""
        with suppress(StorageError, DBAPIError), self._syncing:
            self._save()
            self.lost.tell(storing=True, at_once=True)
        _log_unstored(self._unsaved)
        lost = f"The alarm journal lacks its last changes ({len(self._unsaved):,}). The log has them."
        return [lost] if self._unsaved else []

    def acknowledge(self, actor: str, call: int, comment: str = "") -> None:
        """Answer one call. An alarm that has been raised again since then stays unacknowledged."""
        with self._acting():
            alarms = [alarm for alarm in self.board.standing if alarm.call == call]
            self._acknowledge(actor, alarms, clean_note(comment, LONGEST_REASON))

    def acknowledge_all(self, actor: str, newest_seen: int, *, live: bool) -> None:
        """The live alarms, or else the rehearsed ones. What came after the call `newest_seen` stays."""
        with self._acting():
            alarms = self.board.live if live else self.board.rehearsed
            self._acknowledge(actor, [alarm for alarm in alarms if alarm.call <= newest_seen])

    def shelve(self, actor: str, alarm_id: int, seconds: float, reason: str = "") -> None:
        with self._acting():
            self._annunciator.shelve(self._find(alarm_id), actor, seconds, clean_note(reason, LONGEST_REASON))

    def take_out_of_service(self, actor: str, alarm_id: int, reason: str) -> None:
        with self._acting():
            reason = clean_note(reason, LONGEST_REASON)
            self._annunciator.take_out_of_service(self._find(alarm_id), actor, reason)

    def restore(self, actor: str, alarm_id: int) -> None:
        """Take an alarm off the shelf, or return it to service."""
        with self._acting():
            self._annunciator.restore(self._find(alarm_id), actor)

    def withdraw(
        self, actor: str, plant_id: int, reason: str, event_ids: Collection[int] | None = None
    ) -> None:
        """All of a plant's alarms, or those of some events. A cause that is still there raises it again."""
        self.check()
        with self._acting():
            for alarm in self._annunciator:
                if alarm.plant_id == plant_id and (event_ids is None or alarm.event_id in event_ids):
                    self._annunciator.withdraw(alarm, actor, reason)

    def _acknowledge(self, actor: str, alarms: list[Alarm], comment: str = "") -> None:
        if not any(alarm.waiting for alarm in alarms):
            raise InputError("That has been acknowledged already.")
        for alarm in alarms:
            if alarm.waiting:
                self._annunciator.acknowledge(alarm, actor, comment)

    def _find(self, alarm_id: int) -> Alarm:
        if found := next((alarm for alarm in self._annunciator if alarm.alarm_id == alarm_id), None):
            return found
        raise InputError("There is no such alarm any more.")

    def _is_warming_up(self, cause: Cause) -> bool:
        if cause.mode != "live" or cause.plant_id not in self._monitoring.plants:
            return cause.mode == "live"
        stream = self._monitoring.streams.get(cause.plant_id)
        snapshot = stream.snapshot if stream else None
        return snapshot is not None and snapshot.rows < WARM_UP_WINDOWS * (snapshot.k or 0) + WARM_UP_ROWS

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            version = self._annunciator.version
            try:
                yield
            finally:
                if self._annunciator.version != version:
                    self.board = _board(self._annunciator)

    @contextmanager
    def _acting(self) -> Iterator[None]:
        """What a person does is stored before they are told that it is done, if the database allows."""
        with self._changing():
            yield
        self.sync()

    def _take(self, alarm: Alarm) -> None:
        self._unsaved.append(alarm)
        self._outbox.post(alarm, self._facts.of(alarm))
        if alarm.change == AlarmChange.RAISED and alarm.mode == "live":
            log.info("Alarm (%s): %s", alarm.priority, alarm.title)

    def _save(self) -> None:
        """An alarm and its messages go in one transaction."""
        with self._lock:
            rows, messages, looked_to = [*self._unsaved], self._outbox.unsaved(), self._events.looked_to
        if not rows and not messages and looked_to == self._noted_to:
            return
        with self._workspace.store.write() as db:
            journal.append(db, rows)
            ids = self._outbox.save(db, messages)
            self._events.note(db, looked_to)
        with self._lock:
            del self._unsaved[: len(rows)]
        self._outbox.saved(messages, ids)
        self._noted_to, self._stored_number = looked_to, rows[-1].number if rows else self._stored_number

    def _give_up_oldest(self) -> None:
        """An alarm's last row is its state. That stays, unless the alarm came and went without a trace."""
        with self._lock:
            if len(self._unsaved) <= MOST_UNSAVED_ROWS:
                return
            last = {row.alarm_id: row for row in self._unsaved}.values()
            needed = {
                r.number for r in last if r.state != AlarmState.NORMAL or r.alarm_id <= self._stored_number
            }
            oldest = (
                len(self._unsaved) - MOST_UNSAVED_ROWS * 9 // 10
            )  # more than it must, so that this is rare
            lost = [row for row in self._unsaved[:oldest] if row.number not in needed]
            self._unsaved[:oldest] = [row for row in self._unsaved[:oldest] if row.number in needed]
        _log_unstored(lost)
        for row in lost:
            self.lost.add(row.plant_id, row.plant, 1)
        self.lost.tell(storing=False)
        self._outbox.forget_finished()

    def _read(self, db: Session) -> None:
        if (total := revisions_in_total(db)) != self._named:
            self._names: dict[int, str] = dict(db.execute(select(Plant.id, Plant.name)).all())
            self._named = total
        self._outbox.read(db)
        self._events.read(db)


def _log_unstored(rows: list[Alarm]) -> None:
    for row in rows:
        when = datetime.fromtimestamp(row.at, UTC).isoformat(timespec="seconds")
        log.error(
            "Not stored in the alarm journal: %s %s by %s at %s", row.title, row.change, row.actor, when
        )


def _board(alarms: Annunciator) -> Board:
    def urgency(alarm: Alarm) -> tuple[bool, bool, int, int]:
        calling = alarm.state == AlarmState.UNACKNOWLEDGED
        return not calling, not alarm.waiting, BY_URGENCY.index(alarm.priority), -alarm.call

    board = Board()
    for alarm in sorted((alarm for alarm in alarms if alarm.state != AlarmState.NORMAL), key=urgency):
        in_service = board.live if alarm.mode == "live" else board.rehearsed
        (board.silenced if alarm.silenced else in_service).append(alarm)
    return board
