"""Opens the database, brings it to the current format, and hands out transactions."""

import pkgutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import URL, Connection, Engine, MetaData, create_engine, event, func, inspect, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError, NotFoundError, StorageError
from plantwatch.core.store import former
from plantwatch.core.store.schema import AuditEntry, Base, Plant, Setting

if TYPE_CHECKING:
    from alembic.config import Config

Clock = Callable[[], float]
Record = TypeVar("Record", bound=Base)

MIGRATIONS = Path(__file__).with_name("migrations")
"""Each file in its `versions` begins with its revision."""
PAUSE_S = 0.02
OLDEST_SQLITE = (3, 34)
"""That of RHEL 9. It has no RETURNING and no DROP COLUMN."""
SHARING_LOCK = int.from_bytes(b"shar")
SYSTEM = "Plantwatch"
"""The actor of changes that no person made."""


class Store:
    """Records that a transaction has loaded stay readable after it.

    An SQLite file that is not `shared` keeps no write-ahead log, which would hold each transaction twice.
    """

    def __init__(self, url: str | URL, clock: Clock = time.time, *, shared: bool = True) -> None:
        self.clock = clock
        # A source's password is a parameter of its UPDATE, and errors must not quote it.
        self.engine = create_engine(url, hide_parameters=True, max_overflow=30)
        if self.engine.dialect.name == "sqlite":
            _share_between_processes(self.engine)
            # Many rows in one INSERT. The driver lets go of the interpreter at each statement, and then
            # waits for it while other threads are busy.
            self.engine.dialect.use_insertmanyvalues_wo_returning = True
        self._writer = self.engine.execution_options(writes=True)
        try:
            self._migrate()
            if shared and self.engine.dialect.name == "sqlite":
                with self.engine.connect() as connection:
                    # Kept in the file. Readers and the writer then never wait for each other.
                    connection.connection.cursor().execute("PRAGMA journal_mode = WAL")
        except Exception:
            self.close()
            raise

    def read(self) -> Session:
        """Use as `with store.read() as db`."""
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction for what the service observes: samples, events and the state of jobs."""
        try:
            with Session(self._writer, expire_on_commit=False) as db, db.begin():
                yield db
        except OperationalError as error:
            cause = first_line(error)
            raise StorageError(f"The database cannot be written: {cause}. Nothing was changed.") from error

    @contextmanager
    def change(
        self, actor: str, action: str, plant_id: int | None = None, *, shares: bool = False
    ) -> Iterator[tuple[Session, AuditEntry]]:
        """A transaction for what somebody decides, with its audit entry, whose `detail` the caller fills in.

        Changes to one plant take turns, and the running service follows them. One that `shares` may
        write to other plants too. Those take turns among themselves, before they hold any plant, or two could
        each wait for the other's. SQLite has one writer anyway.
        """
        with self.write() as db, ExitStack() as around:
            if shares and self.engine.dialect.name == "postgresql":
                db.execute(select(func.pg_advisory_xact_lock(SHARING_LOCK)))
            if plant_id is not None:
                db.execute(update(Plant).where(Plant.id == plant_id).values(revision=Plant.revision + 1))
                fetch(db, Plant, plant_id)
                around.enter_context(former.keeping(db, plant_id, self.clock()))
            entry = AuditEntry(at=self.clock(), actor=actor, action=action, plant_id=plant_id, detail="")
            yield db, entry
            db.add(entry)

    def get(self, table: type[Record], record_id: int) -> Record:
        """One record, or an InputError if it is gone."""
        with self.read() as db:
            return fetch(db, table, record_id)

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        """Alembic takes a fifth of a second to import, which only an upgrade should wait for."""
        formats = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self.engine.connect() as connection:
            has_one = inspect(connection).has_table("alembic_version")
            found = (
                connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
                if has_one
                else None
            )
        if found == formats[-1]:
            return
        if found not in (None, *formats):
            raise InputError(
                f"This workspace was written by a newer Plantwatch (format {found}). "
                "It is untouched: upgrade Plantwatch to open it."
            )
        from alembic import command

        config = migration_config()
        with self._writer.connect() as connection:
            if connection.dialect.name == "sqlite":
                # SQLite alters a table by copying and dropping it, and the drop would cascade.
                connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
                connection.detach()
            with connection.begin():
                config.attributes["connection"] = connection
                command.upgrade(config, "head")


def first_line(error: Exception) -> str:
    """The cause in the database's own words, without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def all_tables() -> MetaData:
    """The tables of `schema`, and those that the other modules of this package add to it."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return Base.metadata


def migration_config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def fetch(db: Session, table: type[Record], record_id: int, plant_id: int | None = None) -> Record:
    """The record with that id, which must belong to `plant_id` if one is given."""
    record = db.get(table, record_id) if isinstance(record_id, int) and 0 < record_id < 2**31 else None
    if record is None or (plant_id is not None and getattr(record, "plant_id", None) != plant_id):
        noun = {"classes": "class"}.get(table.__tablename__, table.__tablename__.removesuffix("s"))
        raise NotFoundError(f"There is no such {noun}. It may have been removed.")
    return record


def get_setting(db: Session, key: str, default: Any = None) -> Any:
    setting = db.scalar(select(Setting).where(Setting.key == key))
    return default if setting is None else setting.value


def put_setting(db: Session, key: str, value: Any) -> None:
    setting = db.scalar(select(Setting).where(Setting.key == key)) or Setting(key=key)
    setting.value = value
    db.add(setting)


def _share_between_processes(engine: Engine) -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}. Plantwatch needs {oldest} or later."
        )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.isolation_level = None  # transactions are begun below
        # Large pages, which only a new file takes, store chunks of samples in little over half the time.
        for pragma in (
            "busy_timeout = 30000",
            "page_size = 16384",
            "foreign_keys = ON",
            "synchronous = FULL",
            "fullfsync = ON",  # macOS otherwise leaves a commit in the drive's cache
        ):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first and asks for the lock later would fail instead of waiting.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
