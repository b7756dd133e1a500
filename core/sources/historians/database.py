"""Reaching a site's SQL server: over the network only, and in read-only transactions."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray
from pandas.api.types import infer_dtype
from sqlalchemy.exc import DBAPIError, NoSuchModuleError

from plantwatch.core.errors import InputError
from plantwatch.core.sources.feed import TIMEOUT_S, LoginError, without_password
from plantwatch.core.sources.historians.base import ANSWER_S, MOST_READINGS, Historian, TooManyReadings
from plantwatch.core.sources.settings import Connection

ROWS_AT_ONCE = 200
_BEGIN = {
    "postgresql": ("SET TRANSACTION READ ONLY", "SET LOCAL statement_timeout = {ms}"),
    "mysql": ("SET SESSION max_execution_time = {ms}", "START TRANSACTION READ ONLY"),
    "mariadb": ("SET SESSION max_statement_time = {s}", "START TRANSACTION READ ONLY"),
    "oracle": ("SET TRANSACTION READ ONLY",),
}
"""SQL Server has no read-only transaction. It is sent nothing but SELECT, and rolled back."""
# A driver gives no code for a failure to connect, so its words are all there is.
_REFUSED = re.compile(
    "authentication failed|no password supplied|role .* does not exist|access denied for user|"
    "login failed|ORA-01017",
    re.IGNORECASE,
)
_SLOW = re.compile("timeout|timed out|execution time exceeded|max_statement_time", re.IGNORECASE)


class Database(Historian):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        url = sa.make_url(connection.url).set(
            username=connection.username or None, password=connection.password or None
        )
        if url.drivername == "postgresql":
            url = url.set(drivername="postgresql+psycopg")
        self._folder = TemporaryDirectory()
        try:
            self._engine = sa.create_engine(url, connect_args=self._options(url), pool_size=1)
        except (ImportError, NoSuchModuleError) as error:
            self._folder.cleanup()
            package = getattr(error, "name", None) or url.drivername
            package = '"plantwatch[postgres]"' if package == "psycopg" else package
            raise InputError(f"The database's driver is missing. Install {package} on the server.") from None

    def close(self) -> None:
        self._engine.dispose()
        self._folder.cleanup()

    @contextmanager
    def reading(self, limit_s: float | None = None) -> Iterator[sa.Connection]:
        """A transaction that cannot write, and that is never committed."""
        try:
            with self._engine.connect() as db:
                dialect = "mariadb" if getattr(db.dialect, "is_mariadb", False) else db.dialect.name
                limit_s = limit_s or ANSWER_S
                for statement in _BEGIN.get(dialect, ()):
                    db.exec_driver_sql(statement.format(s=limit_s, ms=round(1000 * limit_s)))
                yield db
        except DBAPIError as error:
            words = without_password(str(error.orig).strip().partition("\n")[0], self.connection)
            if _REFUSED.search(words):
                raise LoginError("The database refused the user name or password.") from None
            if _SLOW.search(words):
                raise TimeoutError from None
            if "connection refused" in words.lower():
                raise ConnectionRefusedError from None
            if error.connection_invalidated:
                raise ConnectionError from None
            cause = words.rpartition("failed: ")[2].removeprefix("FATAL:").strip()[:200].rstrip(".")
            if "SSL was required" in cause:
                cause = "it offers no TLS. Turn that on there, or allow an unencrypted connection"
            raise InputError(f"The database cannot be read: {cause}.") from None

    def frame(self, query: sa.Select[Any], limit_s: float | None = None) -> pd.DataFrame:
        """The answer, with numbered columns."""
        with self.reading(limit_s) as db:
            result = db.execute(query)
            # A list of all rows would keep the garbage collector busy for longer than the query takes.
            rows = chain.from_iterable(result.partitions(ROWS_AT_ONCE))
            cells = np.fromiter(chain.from_iterable(rows), object).reshape(-1, len(result.keys()))
        return _typed(cells)

    def whole(self, query: sa.Select[Any], readings_in_row: int = 1) -> pd.DataFrame:
        """Likewise, unless it is too long."""
        most = MOST_READINGS // readings_in_row
        if len(frame := self.frame(query.limit(most + 1))) > most:
            raise TooManyReadings
        return frame

    def _options(self, url: sa.URL) -> dict[str, Any]:
        connection, folder, seconds = self.connection, Path(self._folder.name), round(TIMEOUT_S)
        if url.get_backend_name() != "postgresql":
            return {
                "pymysql": {"connect_timeout": seconds, "read_timeout": round(ANSWER_S) + seconds},
                "mysqldb": {"connect_timeout": seconds, "read_timeout": round(ANSWER_S) + seconds},
                "pymssql": {"login_timeout": seconds, "timeout": round(ANSWER_S)},
                "pyodbc": {"timeout": seconds},
            }.get(url.get_driver_name(), {})
        options = {
            "application_name": "Plantwatch",
            "connect_timeout": seconds,
            "keepalives_idle": 30,
            "tcp_user_timeout": 30_000,
            # libpq would otherwise log in with the passwords of whoever runs this server.
            "password": connection.password,
            "passfile": str(folder / "none"),
        }
        if connection.certificate:
            (authority := folder / "authority.pem").write_text(connection.certificate, encoding="ascii")
            return options | {"sslmode": "verify-full", "sslrootcert": str(authority)}
        if connection.tls:
            authorities = ssl.get_default_verify_paths().cafile or "system"
            return options | {"sslmode": "verify-full", "sslrootcert": authorities}
        return options | {"sslmode": "prefer"}


def _typed(cells: NDArray[np.object_]) -> pd.DataFrame:
    """A column that begins with a float holds nothing else but NULL, which spares pandas the search."""
    table = pd.DataFrame(cells, dtype=object, copy=False)
    if table.empty:
        return table
    is_float = np.array([isinstance(cell, float) for cell in cells[0]])
    floats = pd.DataFrame(cells.compress(is_float, axis=1).astype(float), columns=table.columns[is_float])
    others = table.loc[:, ~is_float]
    numeric = {name: float for name, own in others.items() if infer_dtype(own) in ("decimal", "floating")}
    return pd.concat([floats, others.astype(numeric).infer_objects()], axis=1)[table.columns]


def last_of_each(
    key: sa.ColumnClause[Any], time: sa.ColumnClause[Any], query: sa.Select[Any]
) -> sa.Select[Any]:
    """Of the rows that a query selects, those with the latest time for their key."""
    ends = (
        query.with_only_columns(key.label("own"), sa.func.max(time).label("latest")).group_by(key).subquery()
    )
    return query.where(key == ends.c.own, time == ends.c.latest)
