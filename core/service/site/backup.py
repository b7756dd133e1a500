"""A whole workspace in one zip file: an SQLite copy of its database, and its model files."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile
from zlib import error as ZlibError

from sqlalchemy import URL, func, insert, select
from sqlalchemy.exc import DatabaseError

from plantwatch.core.errors import InputError
from plantwatch.core.learning.files import replacing
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import Store, all_tables
from plantwatch.core.store.schema import ModelVersion

DATABASE = "plantwatch.db"


def backup(workspace: Workspace, path: Path) -> list[str]:
    """One consistent moment of a workspace, also of a running one. Names the model files it lacks."""
    with replacing(path) as draft, TemporaryDirectory(dir=draft.parent) as scratch:
        draft.chmod(0o600)  # it holds the sources' passwords
        with closing(_sqlite(scratch)) as copy:
            _copy(workspace.store, copy)
            files = [workspace.folder("models") / name for name in _model_files(copy)]
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.write(Path(scratch, DATABASE), DATABASE)
            for file in filter(Path.is_file, files):
                archive.write(file, f"models/{file.name}")
    return [file.name for file in files if not file.is_file()]


def restore(workspace: Workspace, path: Path) -> None:
    """Fill an empty workspace from a backup, whichever database either of them uses."""
    with workspace.store.read() as db:
        if any(
            db.execute(select(1).select_from(table).limit(1)).first() for table in all_tables().sorted_tables
        ):
            raise InputError(
                f"{workspace.path} is in use. Restore into a new --workspace: nothing is overwritten."
            )
    try:
        with workspace.claim(), ZipFile(path) as archive, TemporaryDirectory(dir=workspace.path) as scratch:
            archive.extract(DATABASE, scratch)
            with closing(_sqlite(scratch)) as copy:  # which brings an older format up to date
                for name in {f"models/{name}" for name in _model_files(copy)} & set(archive.namelist()):
                    target = workspace.folder("models") / Path(name).name
                    with archive.open(name) as stored, replacing(target) as draft, draft.open("wb") as file:
                        shutil.copyfileobj(stored, file)
                _copy(copy, workspace.store)
    except (BadZipFile, ZlibError, KeyError, DatabaseError) as error:
        raise InputError(f"{path} is damaged, or is not a Plantwatch backup.") from error


def _sqlite(folder: str) -> Store:
    return Store(URL.create("sqlite", database=str(Path(folder, DATABASE))))


def _model_files(store: Store) -> list[str]:
    with store.read() as db:
        return list(db.scalars(select(ModelVersion.file)))


def _copy(source: Store, target: Store) -> None:
    """Every row as of one moment, in one transaction."""
    with source.engine.connect() as reader, target.write() as db:
        if reader.dialect.name == "postgresql":  # SQLite's transactions always see one moment
            reader.execution_options(isolation_level="REPEATABLE READ")
        for table in all_tables().sorted_tables:
            for rows in reader.execute(select(table).execution_options(yield_per=64)).mappings().partitions():
                db.connection().execute(insert(table), [dict(row) for row in rows])
            if target.engine.dialect.name == "postgresql":
                db.execute(
                    select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id)))
                )
