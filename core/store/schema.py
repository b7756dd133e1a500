"""The tables of plants, their samples, and what is known about them.

Every time is in seconds since 1970 (UTC). `start` and `end` are plant time and both belong to the range;
`*_at` is the wall clock. Ids are never used twice, so a stale link cannot point at another record.
"""

from __future__ import annotations

import json
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    BigInteger,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    false,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, declared_attr, mapped_column, relationship

WIDE = BigInteger().with_variant(Integer, "sqlite")
"""64 bits. SQLite's own integer has them, and is the only type that it numbers by itself."""

Id = Annotated[int, mapped_column(primary_key=True)]
OfPlant = Annotated[int, mapped_column(ForeignKey("plants.id", ondelete="CASCADE"), index=True)]
MaybeOfPlant = Annotated[int | None, mapped_column(ForeignKey("plants.id", ondelete="CASCADE"), index=True)]
OfRecording = Annotated[int, mapped_column(ForeignKey("recordings.id", ondelete="CASCADE"))]


class JsonText(TypeDecorator[Any]):
    """JSON kept as text, because PostgreSQL's own JSON refuses NaN."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


Json = Annotated[Any, mapped_column(JsonText, nullable=True)]


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {float: Double}
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        }
    )
    indexed_by: ClassVar[tuple[str, ...]] = ()
    """The columns of an index over several."""

    @declared_attr.directive
    @classmethod
    def __table_args__(cls) -> tuple[Any, ...]:
        indexes = [Index(None, *cls.indexed_by)] if cls.indexed_by else []
        return (*indexes, {"sqlite_autoincrement": True})


class Plant(Base):
    __tablename__ = "plants"
    id: Mapped[Id]
    name: Mapped[str]
    period_s: Mapped[float]
    zone: Mapped[str | None]
    """The time zone that pages show. None: a file's own clock, stored as if it were UTC."""
    area: Mapped[str | None]
    type: Mapped[str | None]
    """Plants of one type share their faults and attacks."""
    demo: Mapped[str | None]
    """The name of a definition in data/, if this is a demo plant."""
    source: Mapped[Json]
    """Settings of the live source, if it has one."""
    secrets: Mapped[Json]
    """The source's password and key. Never shown, logged or exported."""
    false_events_per_week: Mapped[float] = mapped_column(default=1.0)
    k: Mapped[int | None]
    li: Mapped[float | None]
    """`k` and `li` set by hand. None: they follow from `false_events_per_week`."""
    stopped_tag_id: Mapped[int | None]
    stopped_below: Mapped[float | None]
    """The plant counts as stopped while that tag is below this limit."""
    retention_days: Mapped[float | None] = mapped_column(default=400.0)
    """How long unlabelled live or simulated samples are kept. None: for ever."""
    loops: Mapped[Json]
    """The control loops that the user has described, by tag ids."""
    classifier: Mapped[str] = mapped_column(default="network")
    """What names the samples in the next model: "network" or "cascade"."""
    model_id: Mapped[int | None]
    """The model that is live."""
    revision: Mapped[int] = mapped_column(default=0)
    """Rises with every change to the plant, which is how a running service learns of it."""

    tags: Mapped[list[Tag]] = relationship(
        primaryjoin="and_(Tag.plant_id == Plant.id, ~Tag.dropped)",
        order_by="Tag.id",
        lazy="selectin",
        viewonly=True,
    )

    @property
    def is_fed(self) -> bool:
        """Whether a live source or a simulation gives it rows, and not files alone."""
        return bool(self.source or self.demo)

    @property
    def tag_ids(self) -> list[int]:
        return [tag.id for tag in self.tags]


class FormerSettings(Base):
    """What reports show of a plant, as it was before a change."""

    __tablename__ = "former_settings"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    until: Mapped[float]
    """On the wall clock."""
    settings: Mapped[Json]


class Tag(Base):
    __tablename__ = "tags"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    name: Mapped[str]
    unit: Mapped[str] = mapped_column(default="")
    description: Mapped[str] = mapped_column(default="")
    address: Mapped[Json]
    """Where the live source finds it."""
    dropped: Mapped[bool] = mapped_column(default=False)
    """No longer recorded. Its samples stay."""
    role: Mapped[str | None]
    """What a model does with it: one of `Role`. None: training recognises that."""
    type_tag: Mapped[str | None]
    """What the plant's type calls it. None: by its name."""


class Recording(Base):
    """Rows in rising time, with or without gaps."""

    MONITORED = ("live", "simulation")

    __tablename__ = "recordings"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    name: Mapped[str]
    kind: Mapped[str]
    """"live", "simulation", "file" or "training"."""
    start: Mapped[float | None]
    end: Mapped[float | None]
    rows: Mapped[int] = mapped_column(WIDE, default=0)
    ready: Mapped[bool] = mapped_column(default=True)
    """False while an import is still writing it, and for what is going to be erased."""

    @property
    def monitored(self) -> bool:
        """Whether its events were raised as its samples arrived."""
        return self.kind in self.MONITORED


class Chunk(Base):
    """Consecutive rows of a recording, as arrays. The big columns come last, where SQLite can skip them."""

    __tablename__ = "chunks"
    indexed_by = ("recording_id", "end")
    id: Mapped[int] = mapped_column(WIDE, primary_key=True)
    recording_id: Mapped[OfRecording]
    start: Mapped[float]
    end: Mapped[float]
    rows: Mapped[int]
    tag_ids: Mapped[Json]
    truth: Mapped[Json]
    """Pairs of a name and a number of rows."""
    extent: Mapped[bytes]
    outline: Mapped[bytes]
    data: Mapped[bytes]
    checksum: Mapped[int | None] = mapped_column(WIDE)
    """CRC-32 of `data`. None: stored in the first format."""


class OldStretch(Base):
    """Unbroken rows, in all of which the plant ran or stood. Noted before retention removes any of them."""

    __tablename__ = "old_stretches"
    indexed_by = ("recording_id", "end")
    id: Mapped[Id]
    recording_id: Mapped[OfRecording]
    start: Mapped[float]
    end: Mapped[float]
    running: Mapped[bool]


class PlantClass(Base):
    """A state of a plant that has a name."""

    __tablename__ = "classes"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    name: Mapped[str]
    kind: Mapped[str]
    """"fault", "attack", "normal" (the built-in one, or a further mode), "recovering" or "ignored"."""
    advice: Mapped[str] = mapped_column(default="")
    technique: Mapped[str] = mapped_column(default="")
    priority: Mapped[str] = mapped_column(default="medium")
    merged_into: Mapped[int | None]
    """Labels and events keep pointing here, so that a merge can be taken back."""
    learned_on: Mapped[str | None]
    """The name of the plant of its type from which it came, as that was then."""


class SharedCase(Base):
    """What one occurrence shows the other plants of a type. It follows from the plant's labels."""

    __tablename__ = "shared_cases"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    recording_id: Mapped[OfRecording]
    start: Mapped[float]
    end: Mapped[float]
    class_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id", ondelete="CASCADE"))
    """None: it was given a shared name, and an expert found it to be no fault or attack."""
    tags: Mapped[Json]
    """Those of the model that measured it, as the type calls them."""
    origin: Mapped[int]
    signatures: Mapped[bytes]
    """Little-endian float32, a row for each age. Empty if it shows no clear departure."""


class Verdict(Base):
    """What an expert said of a card, an event or a range."""

    __tablename__ = "verdicts"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    class_id: Mapped[int] = mapped_column(ForeignKey("classes.id", ondelete="CASCADE"))
    actor: Mapped[str]
    given_at: Mapped[float]
    undone: Mapped[bool] = mapped_column(default=False)


class Label(Base):
    """A range of the historical database. Where labels overlap, the newest counts."""

    __tablename__ = "labels"
    indexed_by = ("recording_id", "start")
    id: Mapped[Id]
    recording_id: Mapped[OfRecording]
    class_id: Mapped[int] = mapped_column(ForeignKey("classes.id", ondelete="CASCADE"))
    verdict_id: Mapped[int | None] = mapped_column(ForeignKey("verdicts.id", ondelete="CASCADE"), index=True)
    event_id: Mapped[int | None] = mapped_column(ForeignKey("events.id", ondelete="CASCADE"), index=True)
    """The event that it came from. It counts for as long as its verdict is that event's."""
    start: Mapped[float]
    end: Mapped[float]
    vouched: Mapped[bool] = mapped_column(default=False, server_default=false())
    """The expert has seen that this range looks abnormal, and has called it normal all the same."""


class Card(Base):
    """Unknown events that are alike. It is under review while one of them has no verdict."""

    __tablename__ = "cards"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    unsure: Mapped[bool] = mapped_column(default=False)


class Event(Base):
    """One episode of a known class or of something unknown, or a shift.

    It holds what the model said at the time. What an expert says is a verdict, which stands beside that.
    """

    __tablename__ = "events"
    __table_args__ = (
        Index(None, "recording_id", "start"),
        Index(None, "recording_id", "raised"),
        {"sqlite_autoincrement": True},
    )
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    recording_id: Mapped[OfRecording]
    mode: Mapped[str] = mapped_column("origin")
    """"live", "simulation", "replay" or "backtest"."""
    start: Mapped[float]
    end: Mapped[float]
    raised: Mapped[float]
    """The plant time at which it opened. With `is_shift`, that identifies it within its recording."""
    open: Mapped[bool] = mapped_column(index=True)
    class_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id", ondelete="SET NULL"))
    """The model's diagnosis. None: unknown."""
    closest_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id", ondelete="SET NULL"))
    confidence: Mapped[float]
    model_id: Mapped[int | None]
    card_id: Mapped[int | None] = mapped_column(ForeignKey("cards.id", ondelete="SET NULL"), index=True)
    verdict_id: Mapped[int | None] = mapped_column(ForeignKey("verdicts.id", ondelete="SET NULL"))
    found_at: Mapped[float | None]
    """Set if it was found late, in rows that a historian gave afterwards."""
    signature: Mapped[Json]
    evidence: Mapped[Json]
    """The tags behind it, most telling first: dicts of tag_id, weight, seen, expected and sign."""
    is_shift: Mapped[bool] = mapped_column(default=False, server_default=false())
    settled: Mapped[bool] = mapped_column(default=False, server_default=false())
    """It has ended because the plant has settled there, not because it came back."""
    size: Mapped[float | None]
    """How far out a shift has been at most, as a multiple of the limits."""
    renewed: Mapped[float | None]
    """When a shift last said so: when it was raised, or had grown much further."""
    closed_at: Mapped[float | None]
    """Until when a monitored one was on record as open. Its `end` is known only after a lull."""
    learned_on: Mapped[str | None]
    """The name of the plant whose case gave the diagnosis, if that is another of its type."""

    verdict: Mapped[Verdict | None] = relationship(lazy="joined", viewonly=True)

    @property
    def named_id(self) -> int | None:
        """Its class: the expert's word, or else the model's."""
        return self.verdict.class_id if self.verdict else self.class_id


class Checkpoint(Base):
    """What a live stream's watch remembered after the row at `time`. The samples can give it again."""

    __tablename__ = "checkpoints"
    indexed_by = ("recording_id",)
    id: Mapped[int] = mapped_column(WIDE, primary_key=True)
    recording_id: Mapped[OfRecording]
    model_id: Mapped[int]
    time: Mapped[float]
    data: Mapped[bytes]


class OngoingVerdict(Base):
    """A verdict on an event that still went on. The rest of the event is taught when it ends."""

    __tablename__ = "ongoing_verdicts"
    id: Mapped[Id]
    event_id: Mapped[int] = mapped_column(ForeignKey("events.id", ondelete="CASCADE"))
    verdict_id: Mapped[int] = mapped_column(ForeignKey("verdicts.id", ondelete="CASCADE"))
    start: Mapped[float | None]
    """Where the expert trimmed its beginning."""


class ModelVersion(Base):
    __tablename__ = "models"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    version: Mapped[int]
    file: Mapped[str]
    """Its name in the workspace's models folder."""
    trained_at: Mapped[float]
    reason: Mapped[str]
    held: Mapped[str | None]
    """Why it did not go live by itself."""
    founding: Mapped[bool] = mapped_column(default=False, server_default=false())
    """A demo's first model, to which a reset goes back."""
    tag_ids: Mapped[Json]
    class_ids: Mapped[Json]
    """By the name that each class had in training."""
    trained_on: Mapped[Json]
    """Triples of a recording id, a start and an end."""
    upsets: Mapped[Json]
    """What it left out of that: a recording id, a start, an end and tag ids for each stretch."""
    report: Mapped[Json]


class Job(Base):
    __tablename__ = "jobs"
    id: Mapped[Id]
    plant_id: Mapped[MaybeOfPlant]
    kind: Mapped[str]
    title: Mapped[str]
    actor: Mapped[str]
    state: Mapped[str] = mapped_column(default="queued", index=True)
    """"queued", "running", "done", "failed" or "cancelled"."""
    submitted_at: Mapped[float]
    finished_at: Mapped[float | None]
    within_id: Mapped[int | None]
    """The fleet's job that does this one. If that ends first, a worker does."""
    interruptions: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]
    params: Mapped[Json]
    result: Mapped[Json]


class AuditEntry(Base):
    """Who changed what. It outlives the plant that it speaks of."""

    __tablename__ = "audit"
    id: Mapped[Id]
    at: Mapped[float]
    actor: Mapped[str]
    action: Mapped[str]
    plant_id: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[str] = mapped_column(default="")


class Setting(Base):
    """A value for the whole site."""

    __tablename__ = "settings"
    id: Mapped[Id]
    key: Mapped[str] = mapped_column(unique=True)
    value: Mapped[Json]
