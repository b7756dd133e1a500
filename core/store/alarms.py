"""The tables of alarms and of the notifications that they send. Times are on the wall clock."""

from __future__ import annotations

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from plantwatch.core.store.schema import Base, Id, Json, OfPlant, Plant


class Alarm(Base):
    """One thing that can be wrong with one plant. It is kept when it returns to normal."""

    __tablename__ = "alarms"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    mode: Mapped[str]
    """"live", "simulation" or "replay". Each has its own alarms, so a rehearsal cannot hide a real one."""
    cause: Mapped[str]
    """Tells it from the plant's other alarms, whatever it is called: "class 7", "no data", "tag 12"."""
    kind: Mapped[str]
    """"attack", "fault", "unknown" or "lost data"."""
    name: Mapped[str]
    priority: Mapped[str]
    response: Mapped[str]
    detail: Mapped[str]
    event_id: Mapped[int | None]
    active: Mapped[bool] = mapped_column(default=False)
    latest_id: Mapped[int | None]
    shelved_until: Mapped[float | None]
    out_of_service: Mapped[bool] = mapped_column(default=False)
    silenced_by: Mapped[str] = mapped_column(default="")
    reason: Mapped[str] = mapped_column(default="")
    """Why it is shelved or out of service."""

    plant: Mapped[Plant] = relationship(lazy="raise", viewonly=True)
    latest: Mapped[Annunciation] = relationship(
        primaryjoin="foreign(Alarm.latest_id) == Annunciation.id", lazy="joined", post_update=True
    )

    @property
    def silenced(self) -> bool:
        return self.out_of_service or self.shelved_until is not None

    @property
    def state(self) -> str:
        """One of the six of ISA-18.2."""
        if self.silenced:
            return "out of service" if self.out_of_service else "shelved"
        if self.latest.acknowledged_at is None:
            return "unacknowledged" if self.active else "returned"
        return "acknowledged" if self.active else "normal"


class Annunciation(Base):
    """One time that an alarm asked for the operator."""

    __tablename__ = "annunciations"
    id: Mapped[Id]
    alarm_id: Mapped[int] = mapped_column(ForeignKey("alarms.id", ondelete="CASCADE"), index=True)
    event_id: Mapped[int | None]
    raised_at: Mapped[float] = mapped_column(index=True)
    cleared_at: Mapped[float | None]
    repeats: Mapped[int] = mapped_column(default=0)
    """How often it came back too soon to be announced again."""
    acknowledged_at: Mapped[float | None]
    acknowledged_by: Mapped[str | None]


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


class Message(Base):
    """The outbox."""

    __tablename__ = "messages"
    id: Mapped[Id]
    route_id: Mapped[int] = mapped_column(ForeignKey("routes.id", ondelete="CASCADE"), index=True)
    title: Mapped[str]
    body: Mapped[str]
    priority: Mapped[str | None]
    """The alarm's. None: a test, which is tried only once."""
    written_at: Mapped[float]
    state: Mapped[str] = mapped_column(default="waiting", index=True)
    """"waiting", "sent" or "failed"."""
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float]
    error: Mapped[str] = mapped_column(default="")
