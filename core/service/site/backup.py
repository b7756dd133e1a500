"""A whole workspace in one zip file: an SQLite copy of its database, its model files, and checksums."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from json import JSONDecodeError
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import URL, RowMapping, Table, delete, func, select, update
from sqlalchemy.exc import DatabaseError

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.errors import InputError, StorageError
from plantwatch.core.learning.files import replacing
from plantwatch.core.service.transfer import checksums
from plantwatch.core.service.transfer.archive_reading import opened_zip
from plantwatch.core.service.transfer.checksums import DamageError, Packer
from plantwatch.core.service.workspace import DATABASE, Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.copying import copy_rows, reserve_ids
from plantwatch.core.store.database import SYSTEM, Store, all_tables, first_line
from plantwatch.core.store.schema import AuditEntry, Chunk, ModelVersion, Plant, Recording
from plantwatch.core.store.users import Login, Token

WITHOUT_CHECKSUMS = "0001"
"""The database format of the release whose backups have none."""


def backup(workspace: Workspace, path: Path, *, skip_damaged: bool = False) -> list[str]:
    """One consistent moment of a workspace, also of a running one, read back before it takes its place.

    Says what it lacks. Damaged samples are refused unless they are to be skipped, so that a good backup is
    not replaced with a worse one. A model can be trained again, so a damaged one is only left out.
    """
    lacking: list[str] = []

    def is_whole(table: Table, row: RowMapping) -> bool:
        try:
            if table is Chunk.__table__:
                samples.unpack(row)
        except samples.DamagedSamples as damage:
            if not skip_damaged:
                raise InputError(
                    f"{damage} Nothing was saved. To save the rest, add --skip-damaged."
                ) from None
            lacking.append(f"{damage} They are left out.")
            return False
        return True

    with replacing(path) as draft, TemporaryDirectory(dir=draft.parent) as scratch:
        draft.chmod(0o600)  # it holds the sources' passwords
        _check_room(workspace, draft.parent)
        with closing(_sqlite(scratch, shared=False)) as copy:
            try:
                copy_rows(workspace.store, copy, is_whole)
            except (DatabaseError, JSONDecodeError) as error:
                raise StorageError(f"The workspace's database is damaged: {first_line(error)}.") from error
            if lacking:
                _recount(copy)
            files, faults = _whole_models(copy, workspace.folder("models"))
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            packer = Packer(archive)
            packer.add(DATABASE, _pieces(Path(scratch, DATABASE)))
            for file in files:
                packer.add(f"models/{file.name}", _pieces(file))
            packer.finish()
        with draft.open("rb") as written, opened_zip(written, f"What was written to {path}") as archive:
            checksums.verify(archive)
    return lacking + faults


def restore(workspace: Workspace, path: Path, *, keep_tokens: bool = False) -> list[str]:
    """Fill an empty workspace from a backup, whichever database either of them uses. Says what it lacks.

    A backup cannot know which tokens and sign-ins were ended after it was made, so all are ended.
    """
    with workspace.store.read() as db:
        if any(
            db.execute(select(1).select_from(table).limit(1)).first() for table in all_tables().sorted_tables
        ):
            raise InputError(
                f"{workspace.path} is in use. Restore into a new --workspace: nothing is overwritten."
            )
    with (
        workspace.claim(),
        path.open("rb") as packed,
        opened_zip(packed, str(path), workspace.path) as archive,
        TemporaryDirectory(dir=workspace.path) as scratch,
    ):
        if DATABASE not in archive.namelist():
            raise InputError(f"{path} is damaged, or is not a Plantwatch backup.")
        if has_checksums := checksums.LIST in archive.namelist():
            checksums.verify(archive)
        archive.extractall(scratch)
        if _sound_format(Path(scratch, DATABASE)) != WITHOUT_CHECKSUMS and not has_checksums:
            raise DamageError(f"{checksums.LIST} is missing")
        try:
            with closing(_sqlite(scratch)) as copy:  # which brings an older format up to date
                files, lacking = _whole_models(copy, Path(scratch, "models"))
                lacking += _damaged_samples(copy)
                _reserve_removed_plants(copy)
                _end_access(copy, workspace.clock(), keep_tokens=keep_tokens)
                for file in files:
                    with replacing(workspace.folder("models") / file.name) as draft:
                        file.replace(draft)
                if workspace.store.engine.dialect.name != "sqlite":
                    copy_rows(copy, workspace.store)
                    return lacking
        except (DatabaseError, JSONDecodeError) as error:
            raise DamageError(f"its database cannot be read ({first_line(error)})") from error
        _move_in(Path(scratch, DATABASE), workspace.store)
    return lacking


def _sqlite(folder: str, *, shared: bool = True) -> Store:
    return Store(URL.create("sqlite", database=str(Path(folder, DATABASE))), shared=shared)


def _pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, 2**20), b"")


def _check_room(workspace: Workspace, folder: Path) -> None:
    """For the copy of the database, and the zip beside it."""
    with workspace.store.read() as db:
        stored = db.scalar(select(func.sum(func.length(Chunk.data) + func.length(Chunk.outline)))) or 0
    needed = 2 * stored + sum(file.stat().st_size for file in workspace.folder("models").glob("*.npz"))
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The backup needs {needed / 1e6:,.0f} MB while it is made, and {folder} has "
            f"{free / 1e6:,.0f} MB. Free some, or choose another disk."
        )


def _whole_models(store: Store, folder: Path) -> tuple[list[Path], list[str]]:
    """The files in `folder` that load, and a sentence on each other model."""
    with store.read() as db:
        versions = db.execute(select(ModelVersion.file, ModelVersion.version, Plant.name).join(Plant)).all()
    files, faults = [], []
    for name, version, plant in versions:
        try:
            Monitor.load(file := folder / Path(name).name)
            files.append(file)
        except InputError:
            faults.append(f"Model {version} of {plant} is left out: its file is damaged or missing.")
    return files, faults


def _recount(store: Store) -> None:
    rows = select(func.coalesce(func.sum(Chunk.rows), 0)).where(Chunk.recording_id == Recording.id)
    with store.write() as db:
        db.execute(update(Recording).values(rows=rows.scalar_subquery()))


def _sound_format(database: Path) -> str:
    """Read without a `Store`, which would make a new workspace of an empty file."""
    try:
        with closing(sqlite3.connect(database)) as connection:
            stored = connection.execute("SELECT version_num FROM alembic_version").fetchone()
            if stored and connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",):
                return stored[0]
    except sqlite3.DatabaseError:
        pass
    raise DamageError("its database is empty or corrupt")


def _damaged_samples(store: Store) -> list[str]:
    """An older backup took them along unseen."""
    found = []
    with store.engine.connect() as connection:
        for chunk in connection.execute(select(Chunk).execution_options(yield_per=16)).mappings():
            try:
                samples.unpack(chunk)
            except samples.DamagedSamples as damage:
                found.append(str(damage))
    return found


def _reserve_removed_plants(store: Store) -> None:
    """An older backup forgot their ids, by which the audit log still knows them."""
    with store.write() as db:
        last = db.scalar(select(func.max(AuditEntry.plant_id))) or 0
        reserve_ids(db.connection(), all_tables().tables["plants"], last)


def _end_access(store: Store, now: float, *, keep_tokens: bool) -> None:
    with store.write() as db:
        db.execute(delete(Login))
        for token in [] if keep_tokens else db.scalars(select(Token)).all():
            detail = f"{token.name}, on restoring a backup"
            db.add(AuditEntry(at=now, actor=SYSTEM, action="revoke token", detail=detail))
            db.delete(token)


def _move_in(database: Path, store: Store) -> None:
    """Put a file in the place of an SQLite store's own, which takes no further room."""
    store.close()
    target = Path(str(store.engine.url.database))
    if target.with_name(f"{target.name}-wal").exists():  # it goes with the last connection
        raise StorageError(f"Another program has {target} open. Close it, and restore again.")
    with replacing(target) as draft:
        shutil.move(database, draft)
