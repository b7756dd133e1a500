"""The alarms of all plants, and what an operator does with them. It follows ISA-18.2."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import RLock

from sqlalchemy import or_, select
from sqlalchemy.orm import Session, contains_eager, joinedload

from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms import notifications
from plantwatch.core.service.alarms.conditions import BY_URGENCY, LOST_DATA, Condition, Events, Key, Losses
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.text import clean_note
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import UNKNOWN
from plantwatch.core.store.alarms import Alarm, Annunciation
from plantwatch.core.store.database import SYSTEM, fetch, get_setting, put_setting
from plantwatch.core.store.schema import AuditEntry, Event, Plant

log = logging.getLogger(__name__)

QUIET_S = 600
"""An alarm that comes back this soon after clearing is the same alarm: it is counted, not announced.
If it then stays for as long, it is no chatter, and is announced after all."""
LONGEST_SHELF_S = 86_400
UNACKNOWLEDGED = ("unacknowledged", "returned")

_LAST_EVENT = "last event alarmed"
_WITH_PLANT = joinedload(Alarm.plant).raiseload(Plant.tags)


@dataclass(frozen=True, eq=False)
class Board:
    """The alarms that are not normal, the most pressing first. A change makes a new board."""

    live: list[Alarm] = field(default_factory=list)
    rehearsed: list[Alarm] = field(default_factory=list)
    """Those of simulations and replays."""
    silenced: list[Alarm] = field(default_factory=list)
    """Shelved or out of service, in any mode."""

    @property
    def standing(self) -> list[Alarm]:
        return [*self.live, *self.rehearsed, *self.silenced]


class Alarms:
    """The store holds the state. `board` is a copy in memory, so that pages cost no query."""

    def __init__(self, workspace: Workspace, monitoring: Monitoring) -> None:
        self.notice = ""
        """For every page, while the board is out of date."""
        self._workspace, self._monitoring = workspace, monitoring
        self._lock = RLock()
        self._applied: object = None
        self._back_since: dict[tuple[int, int], float] = {}  # by alarm and repeat
        with workspace.store.read() as db:
            self._last_event: int = get_setting(db, _LAST_EVENT, 0)
            self.board = _board(db)
        lost = [alarm for alarm in self.board.standing if alarm.active and alarm.kind == LOST_DATA]
        self._events = Events(monitoring)
        self._losses = Losses(
            monitoring, (Condition(_key(a), a.kind, a.name, a.priority, a.response, a.detail) for a in lost)
        )

    def check(self) -> None:
        """One round. If it fails, the next one makes up for it."""
        try:
            with self._lock:
                self._round(self._workspace.clock())
        except Exception:
            self.notice = "Alarms cannot be updated. Watch the plants on the Overview."
            raise
        self.notice = ""

    def acknowledge(self, actor: str, annunciation_id: int) -> None:
        self._acknowledge(actor, [a for a in self.board.standing if a.latest_id == annunciation_id])

    def acknowledge_all(self, actor: str, newest_seen: int, *, live: bool) -> None:
        """The live alarms, or else the rehearsed ones. What came after annunciation `newest_seen` stays."""
        alarms = self.board.live if live else self.board.rehearsed
        self._acknowledge(actor, [alarm for alarm in alarms if alarm.latest.id <= newest_seen])

    def shelve(self, actor: str, alarm_id: int, seconds: float, reason: str = "") -> None:
        if not 0 < seconds <= LONGEST_SHELF_S:
            raise InputError(
                "An alarm can be shelved for up to 24 hours. For longer, take it out of service."
            )
        with self._changing(actor, "shelve alarm", alarm_id) as (_, alarm, entry):
            if alarm.out_of_service:
                raise InputError("That alarm is out of service. Return it to service first.")
            _silence(alarm, entry, reason, f" for {seconds / 60:g} min")
            alarm.shelved_until = entry.at + seconds

    def take_out_of_service(self, actor: str, alarm_id: int, reason: str) -> None:
        if not clean_note(reason):
            raise InputError("Give a reason for taking the alarm out of service.")
        with self._changing(actor, "take alarm out of service", alarm_id) as (_, alarm, entry):
            _silence(alarm, entry, reason)
            alarm.out_of_service, alarm.shelved_until = True, None

    def restore(self, actor: str, alarm_id: int) -> None:
        """Take an alarm off the shelf, or return it to service."""
        with self._changing(actor, "restore alarm", alarm_id) as (db, alarm, entry):
            if not alarm.silenced:
                raise InputError("That alarm is in service already.")
            entry.detail += f", which was {alarm.state}"
            _release(db, alarm, entry.at)

    def _round(self, now: float) -> None:
        with self._workspace.store.read() as db:
            present, ended, last_event = self._events.look(db, self._last_event)
        present += self._losses.look(now)
        seen = present, last_event, self._monitoring.plants, set(self._monitoring.replays)
        expired = [a.id for a in self.board.silenced if a.shelved_until and _is_over(a.shelved_until, now)]
        staying = self._back_to_stay(now)
        if seen == self._applied and not (ended or expired or staying):
            return
        with self._workspace.store.write() as db:
            self._follow(db, present, ended, now)
            for alarm in db.scalars(select(Alarm).where(Alarm.id.in_(staying), Alarm.active)).all():
                if alarm.latest.repeats:  # or else this round has announced it
                    _announce(db, alarm, now)
            for alarm in db.scalars(select(Alarm).where(Alarm.id.in_(expired)).options(_WITH_PLANT)).all():
                _release(db, alarm, now)
                said = {"plant_id": alarm.plant_id, "detail": _title(alarm)}
                db.add(AuditEntry(at=now, actor=SYSTEM, action="shelf expired", **said))
            put_setting(db, _LAST_EVENT, last_event)
        self._read_board()
        self._applied, self._last_event = seen, last_event

    def _back_to_stay(self, now: float) -> list[int]:
        alarms = *self.board.live, *self.board.rehearsed
        back = [(alarm.id, alarm.latest.repeats) for alarm in alarms if alarm.active and alarm.latest.repeats]
        self._back_since = {key: self._back_since.get(key, now) for key in back}
        return [alarm_id for (alarm_id, _), at in self._back_since.items() if abs(now - at) > QUIET_S]

    def _follow(self, db: Session, present: list[Condition], ended: list[Condition], now: float) -> None:
        conditions = [*ended, *present]
        concerned = Alarm.plant_id.in_({condition.key.plant_id for condition in conditions})
        query = select(Alarm).where(concerned | Alarm.active | (Alarm.mode == "replay"))
        alarms = {_key(alarm): alarm for alarm in db.scalars(query)}
        plants = set(db.scalars(select(Plant.id)))  # one may have been removed a moment ago
        for condition in conditions:
            if condition.key.plant_id in plants:
                _raise(db, alarms.setdefault(condition.key, Alarm(**condition.key._asdict())), condition, now)
        going_on = {condition.key for condition in present}
        named = {c.event_id for c in conditions if c.event_id and c.kind != UNKNOWN}
        for key, alarm in alarms.items():
            if alarm.active and key not in going_on:
                alarm.active, alarm.latest.cleared_at = False, alarm.latest.cleared_at or now
                if alarm.kind == UNKNOWN and alarm.latest.event_id in named and not alarm.latest.repeats:
                    _sign(alarm, SYSTEM, now)  # its event has got a name, and that alarm takes over
            if key.mode == "replay" and key.plant_id not in self._monitoring.replays:
                _sign(alarm, SYSTEM, now)

    def _acknowledge(self, actor: str, shown: Sequence[Alarm]) -> None:
        wanted = Alarm.latest_id.in_([alarm.latest_id for alarm in shown])
        with self._lock:
            with self._workspace.store.change(actor, "acknowledge alarm") as (db, entry):
                found = db.scalars(select(Alarm).where(wanted).options(_WITH_PLANT))
                alarms = [alarm for alarm in found if alarm.state in UNACKNOWLEDGED]
                if not alarms:
                    raise InputError("That has been acknowledged already.")
                for alarm in alarms:
                    _sign(alarm, actor, entry.at)
                entry.plant_id = alarms[0].plant_id if len({a.plant_id for a in alarms}) == 1 else None
                entry.detail = "; ".join(map(_title, alarms))
            self._read_board()

    @contextmanager
    def _changing(
        self, actor: str, action: str, alarm_id: int
    ) -> Iterator[tuple[Session, Alarm, AuditEntry]]:
        with self._lock:
            # Not as a change to the plant, which would have every Monitor page drawn again.
            with self._workspace.store.change(actor, action) as (db, entry):
                wanted = Alarm.id == fetch(db, Alarm, alarm_id).id
                alarm = db.scalars(select(Alarm).where(wanted).options(_WITH_PLANT)).one()
                entry.plant_id, entry.detail = alarm.plant_id, _title(alarm)
                yield db, alarm, entry
            self._read_board()

    def _read_board(self) -> None:
        known = {alarm.latest_id for alarm in self.board.standing}
        with self._workspace.store.read() as db:
            self.board = _board(db)
        for alarm in self.board.live:
            if alarm.latest_id not in known and alarm.state in UNACKNOWLEDGED:
                log.info("Alarm (%s): %s", alarm.priority, _title(alarm))


def _raise(db: Session, alarm: Alarm, condition: Condition, now: float) -> None:
    again = not alarm.active or alarm.event_id != condition.event_id
    alarm.kind, alarm.name, alarm.priority = condition.kind, condition.name, condition.priority
    alarm.response, alarm.detail, alarm.event_id = condition.response, condition.detail, condition.event_id
    alarm.active, latest = True, alarm.latest
    if alarm.silenced:
        return
    if (
        latest is None
        or (latest.cleared_at is not None and abs(now - latest.cleared_at) > QUIET_S)
        # A card is chosen again as its event grows, so one that began like a repeat may turn out not to be.
        or _is_news(db, alarm, condition.card_id, since=now - QUIET_S if again else 0)
    ):
        _announce(db, alarm, now)
    elif again:
        latest.cleared_at, latest.repeats = None, latest.repeats + 1
        if latest.acknowledged_by == SYSTEM:  # no person has seen it
            latest.acknowledged_at = latest.acknowledged_by = None


def _is_news(db: Session, alarm: Alarm, card_id: int | None, since: float) -> bool:
    """A plant's unknown events share one alarm, but only those on one card repeat each other."""
    told = select(Annunciation.id).join(Event, Event.id == Annunciation.event_id)
    lately = or_(Annunciation.cleared_at.is_(None), Annunciation.cleared_at >= since)
    told = told.where(Annunciation.alarm_id == alarm.id, Event.card_id == card_id, lately)
    return card_id is not None and db.scalar(told.limit(1)) is None


def _announce(db: Session, alarm: Alarm, now: float) -> None:
    if alarm.latest is not None:
        alarm.latest.cleared_at = alarm.latest.cleared_at or now
    db.add(alarm)
    db.flush()
    alarm.latest = Annunciation(alarm_id=alarm.id, event_id=alarm.event_id, raised_at=now, repeats=0)
    db.add(alarm.latest)
    notifications.write(db, alarm, now)


def _sign(alarm: Alarm, actor: str, now: float) -> None:
    if alarm.latest.acknowledged_at is None:
        alarm.latest.acknowledged_at, alarm.latest.acknowledged_by = now, actor


def _silence(alarm: Alarm, entry: AuditEntry, reason: str, how_long: str = "") -> None:
    alarm.silenced_by, alarm.reason = entry.actor, clean_note(reason, 200)
    entry.detail += how_long + (f". Reason: {alarm.reason}" if alarm.reason else "")
    _sign(alarm, entry.actor, entry.at)


def _release(db: Session, alarm: Alarm, now: float) -> None:
    alarm.shelved_until, alarm.out_of_service, alarm.silenced_by, alarm.reason = None, False, "", ""
    if alarm.active:
        _announce(db, alarm, now)


def _is_over(shelved_until: float, now: float) -> bool:
    """A clock that is set far back must not keep an alarm on the shelf."""
    return not 0 < shelved_until - now <= LONGEST_SHELF_S + QUIET_S


def _board(db: Session) -> Board:
    def urgency(alarm: Alarm) -> tuple[int, int, int]:
        waiting = 0 if alarm.state == "unacknowledged" else 1 if alarm.state == "returned" else 2
        return waiting, BY_URGENCY.index(alarm.priority), -alarm.latest.id

    not_normal = or_(
        Alarm.active,
        Alarm.out_of_service,
        Alarm.shelved_until.is_not(None),
        Annunciation.acknowledged_at.is_(None),
    )
    query = select(Alarm).join(Alarm.latest).where(not_normal)
    board = Board()
    for alarm in sorted(db.scalars(query.options(contains_eager(Alarm.latest), _WITH_PLANT)), key=urgency):
        (
            board.silenced if alarm.silenced else board.live if alarm.mode == "live" else board.rehearsed
        ).append(alarm)
    return board


def _key(alarm: Alarm) -> Key:
    return Key(alarm.plant_id, alarm.mode, alarm.cause)


def _title(alarm: Alarm) -> str:
    return f"{alarm.plant.name}: {alarm.name}" + ("" if alarm.mode == "live" else f" ({alarm.mode})")
