"""The tables of accounts."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from plantwatch.core.store.schema import Base, Id


class User(Base):
    __tablename__ = "users"
    id: Mapped[Id]
    name: Mapped[str]
    key: Mapped[str] = mapped_column(unique=True)
    """The name without its case."""
    role: Mapped[str]
    password_hash: Mapped[str]


class Login(Base):
    """A browser that is signed in. Deleting it signs that browser out."""

    __tablename__ = "logins"
    id: Mapped[Id]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    token_hash: Mapped[str] = mapped_column(unique=True)
    started_at: Mapped[float]


class Token(Base):
    """A program's key to the API. Deleting it revokes it."""

    __tablename__ = "tokens"
    id: Mapped[Id]
    name: Mapped[str]
    key: Mapped[str] = mapped_column(unique=True)
    """The name without its case."""
    role: Mapped[str]
    token_hash: Mapped[str] = mapped_column(unique=True)
    made_at: Mapped[float]
    made_by: Mapped[str]
