"""What people write about an event, for whoever comes next."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from plantwatch.core.store.schema import Base, Id, OfPlant


class Note(Base):
    """Rows are only ever added. `status`, `owner` and `work_order` are None where a note leaves them be."""

    __tablename__ = "notes"
    id: Mapped[Id]
    plant_id: Mapped[OfPlant]
    event_id: Mapped[int] = mapped_column(ForeignKey("events.id", ondelete="CASCADE"), index=True)
    at: Mapped[float]
    actor: Mapped[str]
    about: Mapped[str]
    """What the event was called then, so that a later name changes no report."""
    text: Mapped[str]
    status: Mapped[str | None]
    owner: Mapped[str | None]
    work_order: Mapped[str | None]
