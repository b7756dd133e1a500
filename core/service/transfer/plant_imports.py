"""Starting the jobs that make a plant of an archive, of a public data set, or of files on this machine.

A path is taken only from commands and Python. A page has nothing but uploads.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, Any

from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.plants.plants import free_name
from plantwatch.core.service.transfer import file_imports, uploads
from plantwatch.core.service.transfer.archive_reading import check_is_archive, is_from_plantwatch, opened_zip
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Job
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.public import SETS

ARCHIVE, DATASET = "import_plant", "open_dataset"
AnyPath = str | os.PathLike[str]


def start_archive(workspace: Workspace, actor: str, path: AnyPath, name: str = "") -> int:
    """Queue the import of an archive, and give the job's id. Without a `name` the plant keeps its own."""
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise InputError(f"There is no file {path}.")
    return _submit(workspace, actor, ARCHIVE, f"Importing {file.name}", name, path=str(file))


def start_dataset(workspace: Workspace, actor: str, dataset: str, folder: AnyPath, name: str = "") -> int:
    """Queue the opening of "tep", "skab" or "batadal" from a folder, and give the job's id."""
    if dataset not in SETS:
        raise InputError(f"There is no public data set {dataset!r}. Choose from {', '.join(SETS)}.")
    place = {"dataset": dataset, "folder": str(Path(folder).expanduser().resolve())}
    return _submit(workspace, actor, DATASET, f"Opening {SETS[dataset].title}", name, **place)


def start_files(
    workspace: Workspace, actor: str, name: str, paths: Sequence[AnyPath], options: ReadOptions | None = None
) -> int:
    """Queue a new plant from historian files, and give the job's id."""
    with workspace.store.read() as db:
        name = free_name(db, name)
    params = {"upload": upload_files(workspace, paths), "options": (options or ReadOptions()).model_dump()}
    return _submit(workspace, actor, file_imports.IMPORT, f"Importing {name}", name, **params)


def upload_files(workspace: Workspace, paths: Sequence[AnyPath]) -> str:
    """Copy files into an upload, and give its key."""
    files = [Path(path) for path in paths]
    key = uploads.announce(workspace, [{"name": file.name, "size": file.stat().st_size} for file in files])
    for number, file in enumerate(files):
        with file.open("rb") as stream:
            for offset in range(0, file.stat().st_size, uploads.PIECE_BYTES):
                uploads.receive(workspace, key, number, offset, BytesIO(stream.read(uploads.PIECE_BYTES)))
    return key


def start_upload(workspace: Workspace, actor: str, key: str, name: str = "") -> int:
    """Queue an uploaded zip, which is an archive or holds one public data set, and give the job's id."""
    upload = uploads.find(workspace, key)
    try:
        if (dataset := _dataset_in(upload)) is None:
            return _submit(workspace, actor, ARCHIVE, f"Importing {upload.title}", name, upload=key)
        title = f"Opening {SETS[dataset].title}"
        return _submit(workspace, actor, DATASET, title, name, dataset=dataset, upload=key)
    except InputError:
        upload.remove()
        raise


def start_new_plant(workspace: Workspace, actor: str, key: str) -> Job:
    """Queue what an upload calls for: the import of an exported plant, or else the preview of files."""
    with uploads.find(workspace, key).opened() as files:
        is_plant = any(map(is_from_plantwatch, files))
    if is_plant:
        return workspace.store.get(Job, start_upload(workspace, actor, key))
    return workspace.store.get(Job, file_imports.start_preview(workspace, actor, key, None))


def import_job(workspace: Workspace, job_id: int) -> Job:
    if (job := workspace.store.get(Job, job_id)).kind not in (ARCHIVE, DATASET):
        raise InputError("There is no such import.")
    return job


@contextmanager
def given_file(task: Task) -> Iterator[tuple[IO[bytes], str]]:
    """A job's file and its name. An upload is removed afterwards, however the job went."""
    if "path" in task.params:
        with (path := Path(task.params["path"])).open("rb") as file:
            yield file, path.name
        return
    upload = uploads.find(task.workspace, task.params["upload"])
    try:
        with upload.opened() as files:
            yield files[0], upload.names[0]
    finally:
        upload.remove()


def _dataset_in(upload: uploads.Upload) -> str | None:
    """None for a plant archive."""
    if len(upload.names) > 1:
        raise InputError("Give one zip file at a time.")
    with upload.opened() as (file,), opened_zip(file, upload.title, upload.folder) as archive:
        if is_from_plantwatch(file):
            check_is_archive(archive, upload.title)  # the rest is read in a worker, away from the monitoring
            return None
        members = [PurePosixPath(member) for member in archive.namelist()]
    found = [key for key, known in SETS.items() if any(member.match(known.marker) for member in members)]
    if not found:
        titles = ", ".join(known.title for known in SETS.values())
        raise InputError(f"{upload.title} is neither a plant archive nor one of these data sets: {titles}.")
    if len(found) > 1:
        titles = " and ".join(SETS[key].title for key in found)
        raise InputError(f"{upload.title} holds {titles}. Pack each into a zip of its own.")
    return found[0]


def _submit(workspace: Workspace, actor: str, kind: str, title: str, name: str, **params: Any) -> int:
    if name := name.strip():
        with workspace.store.read() as db:
            name = free_name(db, name)
    return jobs.submit(workspace, actor, kind, title, None, name=name, **params)
