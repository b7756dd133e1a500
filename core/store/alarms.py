"""The alarm journal, and the notifications that alarms send. Times are on the wall clock."""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, String, Table, false
from sqlalchemy.orm import Mapped, mapped_column

from plantwatch.core.store.schema import Base, Id, Json


class AlarmState(StrEnum):
    """The six of ISA-18.2."""

    NORMAL = "normal"
    UNACKNOWLEDGED = "unacknowledged"
    ACKNOWLEDGED = "acknowledged"
    RETURNED = "returned"
    SHELVED = "shelved"
    OUT_OF_SERVICE = "out of service"


class AlarmChange(StrEnum):
    RAISED = "raised"
    """It calls for the operator, and is notified."""
    CAME_BACK = "came back"
    """Active again with no new call: the last is recent and unanswered, or the alarm is silenced."""
    CLEARED = "cleared"
    ACKNOWLEDGED = "acknowledged"
    SHELVED = "shelved"
    TAKEN_OUT = "taken out of service"
    RESTORED = "restored"
    """The end of a shelving, or of a time out of service."""
    WITHDRAWN = "withdrawn"
    """It needs no answer any more."""
    CHANGED = "changed"
    """Its name, kind, priority or event."""


class Cause(NamedTuple):
    """One thing that can be wrong with one plant."""

    plant_id: int
    mode: str
    """"live", "simulation" or "replay". Each has its own alarms, so a rehearsal cannot hide a real one."""
    what: str
    """Whatever it is called: "class 7", "unknown", "no data", "tag 12"."""


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """An alarm as one change left it. Each is a row of the journal, and an alarm's last row is its state."""

    number: int
    """Of this change. Numbers rise, and are given out before anything is stored."""
    at: float
    change: str
    actor: str
    reason: str = ""

    alarm_id: int
    """The number of its first change."""
    plant_id: int
    plant: str
    mode: str
    what: str
    occurrence: str = ""
    """The identity of the event behind it."""
    event_id: int | None = None
    kind: str
    """"attack", "fault", "unknown" or "lost data"."""
    name: str
    priority: str
    response: str = ""
    detail: str = ""

    state: str
    active: bool
    """Whether its cause is there."""
    call: int
    """The number of the change that last raised it. An acknowledgement answers one call."""
    raised_at: float
    cleared_at: float | None = None
    repeats: int = 0
    """How often it has come back since that call."""
    answered_by: str = ""
    """Who acknowledged or silenced it."""
    silenced_for: str = ""
    shelved_until: float | None = None

    @property
    def cause(self) -> Cause:
        return Cause(self.plant_id, self.mode, self.what)

    @property
    def waiting(self) -> bool:
        """For an acknowledgement."""
        return self.state in (AlarmState.UNACKNOWLEDGED, AlarmState.RETURNED)

    @property
    def silenced(self) -> bool:
        return self.state in (AlarmState.SHELVED, AlarmState.OUT_OF_SERVICE)

    @property
    def title(self) -> str:
        return f"{self.plant}: {self.name}" + ("" if self.mode == "live" else f" ({self.mode})")


_TYPES = {"int": BigInteger, "float": Double, "str": String, "bool": Boolean}

JOURNAL = Table(
    "alarm_journal",
    Base.metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    *(
        Column(field.name, _TYPES[str(field.type).split()[0]], nullable=str(field.type).endswith("None"))
        for field in fields(Alarm)
    ),
    Index(None, "at"),
    Index(None, "plant_id", "number", unique=True),
    Index(None, "plant_id", "alarm_id"),
    sqlite_autoincrement=True,
)
"""Rows are only ever added. They point at no other table, and so outlive plants, classes and events."""


class Route(Base):
    """A receiver, and the alarms that it is told of."""

    __tablename__ = "routes"
    id: Mapped[Id]
    name: Mapped[str]
    url: Mapped[str]
    """For Apprise. It holds secrets, so it is never shown, logged or exported."""
    receiver: Mapped[str]
    """What may be shown of it."""
    kinds: Mapped[Json]
    plant_ids: Mapped[Json]
    """None: every plant, also those added later."""
    rehearsals: Mapped[bool]
    """Whether simulations and replays notify it too."""
    returns: Mapped[bool] = mapped_column(default=False, server_default=false())
    """Whether it is also told that an alarm has cleared, and that it has come back."""
    audited_to: Mapped[int | None]
    """The id of the last audit entry that was written to it. None: it does not carry the audit log."""


class Message(Base):
    """The outbox."""

    __tablename__ = "messages"
    id: Mapped[Id]
    route_id: Mapped[int] = mapped_column(ForeignKey("routes.id", ondelete="CASCADE"), index=True)
    title: Mapped[str]
    body: Mapped[str]
    priority: Mapped[str | None]
    """The alarm's, or "audit". None: a test, which is tried only once."""
    written_at: Mapped[float]
    state: Mapped[str] = mapped_column(default="waiting", index=True)
    """"waiting", "sent" or "failed"."""
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float]
    error: Mapped[str] = mapped_column(default="")
    fields: Mapped[Json]
    """What it says to a machine."""
