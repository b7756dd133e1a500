"""Files that a browser sends, kept in the workspace until they are imported.

An upload is announced first, so that one past the limits is refused before a byte is sent, and then arrives
in pieces. Its files are stored under numbers: no text from a browser ever becomes part of a path.
"""

import io
import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any
from uuid import uuid4

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from plantwatch.core.errors import InputError
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.tables.limits import MAX_BYTES

MOST_FILES = 1000
PIECE_BYTES = 8 * 2**20
KEPT_S = 86_400
LONGEST_NAME = 200
_MANIFEST = "files.json"


class UploadGone(InputError):
    """It has been imported, or forgotten."""


@dataclass(frozen=True)
class Upload:
    folder: Path
    names: list[str]
    sizes: list[int]

    @property
    def title(self) -> str:
        more = len(self.names) - 1
        return f"{self.names[0]} and {more:,} more" if more else self.names[0]

    @contextmanager
    def opened(self) -> Iterator[list[IO[bytes]]]:
        """The files, under the names that the user knows."""
        with ExitStack() as stack:
            yield [stack.enter_context(self.one(number)) for number in range(len(self.names))]

    @contextmanager
    def one(self, number: int) -> Iterator[IO[bytes]]:
        path = self.folder / str(number)
        if path.stat().st_size != self.sizes[number]:
            raise InputError(f"{self.names[number]} has not arrived whole. Upload it again.")
        with io.FileIO(path) as raw:
            raw.name = self.names[number]
            yield io.BufferedReader(raw)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class _AnnouncedFile(BaseModel):
    name: str
    size: int = Field(ge=0, strict=True)


_ANNOUNCEMENT: TypeAdapter[list[_AnnouncedFile]] = TypeAdapter(
    Annotated[list[_AnnouncedFile], Field(min_length=1, fail_fast=True)]
)


def announce(workspace: Workspace, files: Any) -> str:
    """Make room for files, given as dicts of a name and a size, and give the upload's key."""
    try:
        files = _ANNOUNCEMENT.validate_python(files)
    except ValidationError:
        raise InputError("Choose at least one file.") from None
    if len(files) > MOST_FILES:
        raise InputError(f"Too many files: {len(files):,}; the limit is {MOST_FILES:,}.")
    names, sizes = [plain_name(file.name) for file in files], [file.size for file in files]
    if 0 in sizes:
        raise InputError(f"{names[sizes.index(0)]} is empty.")
    if sum(sizes) > MAX_BYTES:
        raise InputError(
            f"Too large: the limit is {MAX_BYTES / 2**30:g} GiB at a time. "
            "Export a shorter time or fewer tags."
        )
    folder = workspace.folder("uploads") / uuid4().hex
    if 3 * sum(sizes) > shutil.disk_usage(folder.parent).free:
        raise InputError("The server's disk has too little room to import this.")
    folder.mkdir()
    for number in range(len(files)):
        (folder / str(number)).touch()
    (folder / _MANIFEST).write_text(json.dumps({"names": names, "sizes": sizes}), encoding="utf-8")
    return folder.name


def receive(workspace: Workspace, key: str, number: int, offset: int, stream: IO[bytes]) -> None:
    """Store a piece of a file. Pieces come in order, and one may be sent again."""
    upload, piece = find(workspace, key), stream.read(PIECE_BYTES + 1)
    if not 0 <= number < len(upload.sizes):
        raise InputError("The upload has no such file.")
    path = upload.folder / str(number)
    room = min(upload.sizes[number] - offset, PIECE_BYTES)
    if not 0 <= offset <= path.stat().st_size or len(piece) > room:
        raise InputError(f"{upload.names[number]} does not match what was announced. Upload it again.")
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(piece)


def find(workspace: Workspace, key: str) -> Upload:
    if re.fullmatch("[0-9a-f]{32}", str(key)):
        folder = workspace.folder("uploads") / key
        with suppress(FileNotFoundError):
            return Upload(folder, **json.loads((folder / _MANIFEST).read_text(encoding="utf-8")))
    raise UploadGone("This upload has been imported already, or is more than a day old.")


def remove_forgotten(workspace: Workspace) -> None:
    for folder in workspace.folder("uploads").iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEPT_S:
                shutil.rmtree(folder)


def plain_name(name: str) -> str:
    last = re.split(r"[/\\]", name)[-1]
    return "".join(filter(str.isprintable, last[-LONGEST_NAME:])).strip() or "file"
