"""The sole right to run on a PostgreSQL database, which another folder or machine may use too."""

from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Engine, func, select, text
from sqlalchemy.exc import DBAPIError

from plantwatch.core.errors import InputError

KEY = int.from_bytes(b"plnt")
_SESSION = text("SELECT pid, backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()")
_END_SESSION = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE pid = :pid AND backend_start = :backend_start"
)


class Claim:
    """The lock goes with its connection: when this process dies, but also when PostgreSQL restarts."""

    def __init__(self, engine: Engine) -> None:
        self.lost = False
        """Another has taken the lock while it lay free. That is final."""
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._connection: Connection | None = None
        self._session: dict[str, Any] = {}
        if engine.dialect.name == "postgresql" and not self._take():
            raise InputError("Another Plantwatch is running on this database. Stop it first.")

    def renew(self) -> None:
        """Take the lock again if it has gone. While the database is away, nobody else can take it either."""
        if self._engine.dialect.name != "postgresql" or self.lost:
            return
        with suppress(DBAPIError):
            if self._connection is not None and self._connection.scalar(select(1)):
                return
        self.close()
        with suppress(DBAPIError):
            with self._engine.connect() as connection:
                # After a break in the network, PostgreSQL may not know yet that the old session is over.
                if connection.scalar(_END_SESSION, self._session):
                    return
            self.lost = not self._take()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None

    def _take(self) -> bool:
        taken = False
        self._connection = self._engine.connect()
        try:
            self._session = dict(self._connection.execute(_SESSION).mappings().one())
            taken = bool(self._connection.scalar(select(func.pg_try_advisory_lock(KEY))))
        finally:
            if not taken:
                self.close()
        return taken
