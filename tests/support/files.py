"""Stored files of earlier formats, zips with a member changed, and corrupt databases."""

import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

FIRST = Path(__file__).parents[1] / "store" / "format-0001"


def corrupt_table(workspace_path, table):
    """Overwrites the table's first page, as a failing disk would."""
    path = workspace_path / "database" / "plantwatch.db"
    with closing(sqlite3.connect(path)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
        (size,) = connection.execute("PRAGMA page_size").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(source, target, changes):
    """A sound zip of the members of `source`, with other contents for some. None leaves one out."""
    contents = (members(source) if source else {}) | changes
    with ZipFile(target, "w", ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            if content is not None:
                archive.writestr(name, content)
    return target


def first_backup(target, changes=None):
    """The workspace of the first format, packed as that release's `plantwatch backup` did."""
    contents = {f"models/{file.name}": file.read_bytes() for file in (FIRST / "workspace/models").iterdir()}
    contents["plantwatch.db"] = (FIRST / "workspace/database/plantwatch.db").read_bytes()
    return repacked(None, target, contents | (changes or {}))
