"""The folder that holds everything a site stores."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from diskcache import Cache, JSONDisk
from diskcache.core import MODE_PICKLE
from filelock import FileLock, Timeout
from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError, DBAPIError

from plantwatch.core.errors import InputError, StorageError
from plantwatch.core.store.claim import Claim
from plantwatch.core.store.database import Clock, Store, first_line

DATABASE_URL_VARIABLE = "PLANTWATCH_DATABASE_URL"
DATABASE = "plantwatch.db"


class Workspace:
    """Any number of processes may open one. Only one `Service` may run on it."""

    def __init__(self, path: Path | str, clock: Clock = time.time, database_url: str | None = None) -> None:
        self.path = Path(path).resolve()
        self.clock = clock
        self.database_url = database_url or os.environ.get(DATABASE_URL_VARIABLE)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._on_postgresql = self.folder("database") / "on-postgresql"
        if not self.database_url and self._on_postgresql.exists():
            raise InputError(
                f"This workspace keeps its data in PostgreSQL: set {DATABASE_URL_VARIABLE}. "
                f"To use SQLite here instead, without that data, delete {self._on_postgresql}"
            )
        sqlite = URL.create("sqlite", database=str(self.folder("database") / DATABASE))
        try:
            self.store = Store(self.database_url or sqlite, clock)
        except (ArgumentError, DBAPIError, ImportError) as error:
            raise InputError(f"The workspace's database cannot be opened: {first_line(error)}") from error

    def folder(self, name: str) -> Path:
        """A folder inside that only this user can read."""
        folder = self.path / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    @contextmanager
    def claim(self) -> Iterator[Claim]:
        """The sole right to run on this workspace. A process that dies loses it."""
        lock = FileLock(self.path / "service.lock", blocking=False, thread_local=False)
        with ExitStack() as held:
            try:
                held.enter_context(lock)
            except Timeout:
                problem = (
                    f"Another Plantwatch is running on {self.path}. Stop it, or choose another --workspace."
                )
                raise InputError(problem) from None
            claim = held.enter_context(closing(Claim(self.store.engine)))
            if self.store.engine.dialect.name == "postgresql":
                self._on_postgresql.touch()  # or a backup without the URL would save an empty SQLite
            yield claim

    @cached_property
    def cache(self) -> Cache:
        """JSON values that may be lost, shared between processes: the progress of jobs, computed figures."""
        return Cache(self.folder("cache"), disk=_NoPickleDisk, size_limit=2**28)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.close()
        if isinstance(error, DBAPIError):
            raise StorageError(f"The workspace's database cannot be used: {first_line(error)}.") from error

    def close(self) -> None:
        self.store.close()
        if "cache" in vars(self):
            self.cache.close()


class _NoPickleDisk(JSONDisk):
    """JSONDisk still unpickles a row that is marked as pickled, which would run its writer's code."""

    def get(self, key: Any, raw: bool) -> Any:
        return super().get(key, raw) if raw else None

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        return None if mode == MODE_PICKLE else super().fetch(mode, filename, value, read)
