"""Reads a plant archive, trusting nothing in it."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from pydantic import ValidationError
from pydantic_core import from_json

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.errors import InputError
from plantwatch.core.learning.files import HEADER
from plantwatch.core.samples import Block
from plantwatch.core.service.transfer.archive_format import (
    EARLIEST,
    FORMAT,
    LATEST,
    MANIFEST,
    MODEL,
    NUMBER,
    SAMPLES,
    TRUTH,
    Manifest,
    ModelRecord,
    Truth,
)
from plantwatch.core.service.transfer.checksums import DamageError, verify
from plantwatch.core.service.transfer.imports import CELLS_PER_WRITE
from plantwatch.core.service.workspace import DATABASE
from plantwatch.core.store.samples import CHUNK_ROWS

MOST_BYTES = 2**40
"""Once unpacked."""
MOST_JSON_BYTES, MOST_JSON_VALUES, MOST_JSON_RECORDS = 2**29, 30_000_000, 3_000_000
"""Parsed, a value or a record takes many times the room of its text."""
SMALL_JSON_BYTES, SMALL_JSON_VALUES, MOST_JSON_RATIO, MOST_VALUES_PER_BYTE = 2**24, 1_000_000, 30, 2
"""Records pack to about a tenth, and to some bytes a value. A large text that packs far better is made to
fill the memory."""
SMALL_JSON_OBJECTS, LEAST_BYTES_PER_OBJECT = 200_000, 8
"""An object takes some 700 bytes once it is checked. A real one has an id and times, which pack badly."""


@contextmanager
def opened_zip(
    file: IO[bytes], name: str, room: Path | None = None, most_bytes: int = MOST_BYTES
) -> Iterator[ZipFile]:
    """A zip whose contents fit on the disk of `room`. Damage, whenever it is met, is an InputError."""
    try:
        with ZipFile(file) as archive:
            # zipfile reads no more of a member than the size that is stated for it.
            size = sum(member.file_size for member in archive.infolist())
            if size > most_bytes:
                raise InputError(f"{name} is too large: the limit is {most_bytes / 2**30:,g} GiB, unpacked.")
            if room and 1.1 * size > shutil.disk_usage(room).free:
                raise InputError(
                    f"The workspace's disk has too little room for {name}: "
                    f"it needs {1.1 * size / 1e6:,.0f} MB."
                )
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise InputError(f"{name} is locked with a password. Pack it again without one.")
            # zipfile unpacks the other methods without a bound on the memory.
            if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
                raise InputError(
                    f"{name} is packed in an unusual way. Pack it again as a plain zip (Deflate)."
                )
            yield archive
    except (BadZipFile, EOFError, NotImplementedError, UnicodeError, zlib.error) as error:
        raise InputError(f"{name} is not a zip file, or it is damaged or incomplete.") from error
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))[:80]} {first['msg'].removeprefix('Value error, ')}"
        raise InputError(f"{name} is damaged: {cause.strip().rstrip('.')}.") from error
    except DamageError as error:
        raise InputError(f"{name} is damaged: {error}.") from error


def is_from_plantwatch(file: IO[bytes]) -> bool:
    """Whether a file is a plant archive or a backup, whole or not."""
    try:
        with ZipFile(file) as archive:
            return not {MANIFEST, DATABASE}.isdisjoint(archive.namelist())
    except (BadZipFile, NotImplementedError, UnicodeError):
        return False
    finally:
        file.seek(0)


def check_is_archive(archive: ZipFile, name: str) -> None:
    if MANIFEST not in archive.namelist():
        is_backup = DATABASE in archive.namelist()
        advice = " It is a backup of a whole workspace, for `plantwatch restore`." if is_backup else ""
        raise InputError(f"{name} is not a plant archive.{advice}")


def read_manifest(archive: ZipFile, name: str) -> Manifest:
    """Also verifies the checksums of all that the archive holds."""
    check_is_archive(archive, name)
    content = _json(archive, MANIFEST)
    if isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > FORMAT:
        raise InputError(f"{name} was written by a newer Plantwatch. Upgrade to import it.")
    manifest = Manifest.model_validate(content)
    if manifest.format != 1:
        verify(archive)
    return manifest


def is_within_limits(text: bytes, packed_bytes: int) -> bool:
    """Whether a JSON text may be parsed."""
    records, values = text.count(b"{") + text.count(b"["), text.count(b",")
    plausible = records + values <= max(SMALL_JSON_VALUES, MOST_VALUES_PER_BYTE * packed_bytes)
    plausible &= text.count(b"{") <= max(SMALL_JSON_OBJECTS, packed_bytes // LEAST_BYTES_PER_OBJECT)
    fits = (
        len(text) <= _most_bytes(packed_bytes) and records <= MOST_JSON_RECORDS and values <= MOST_JSON_VALUES
    )
    return plausible and fits


def read_samples(archive: ZipFile, recording_id: int, tags: int) -> Iterator[Block]:
    """A recording, a transaction's worth at a time."""
    member, row_bytes = SAMPLES.format(recording_id), 8 * (1 + tags)
    rows, rest = divmod(_size(archive, member), row_bytes)
    truth = TRUTH.format(recording_id)
    runs = Truth.validate_python(_json(archive, truth)) if truth in archive.NameToInfo else []
    names, ends = np.array([name for name, _ in runs], object), np.cumsum([length for _, length in runs])
    if rest or (runs and ends[-1] != rows):
        raise DamageError(f"{member} has the wrong length")
    step, latest = CHUNK_ROWS * max(CELLS_PER_WRITE // ((tags + 1) * CHUNK_ROWS), 1), EARLIEST
    with archive.open(member) as file:
        for first in range(0, rows, step):
            numbers = np.arange(first, min(first + step, rows))
            if len(data := file.read(step * row_bytes)) != len(numbers) * row_bytes:
                raise DamageError(f"{member} has the wrong length")
            table = np.frombuffer(data, NUMBER).reshape(-1, 1 + tags)
            times, values = table[:, 0], table[:, 1:]
            if not (np.diff(times, prepend=latest, append=LATEST) > 0).all():
                raise DamageError(f"the times in {member} do not rise")
            latest = times[-1]
            known = names[np.searchsorted(ends, numbers, "right")] if runs else None
            yield Block(times, np.where(np.isfinite(values), values, np.nan), known)


def unpack_model(archive: ZipFile, record: ModelRecord, path: Path) -> Monitor:
    """Copy a model's file to `path`, and check that it is the model that the manifest describes."""
    size, packed_bytes = _size(archive, member := MODEL.format(record.id)), _packed_size(archive, member)
    if fits := size <= _plausible_bytes(packed_bytes):
        with archive.open(member) as packed, path.open("wb") as file:
            shutil.copyfileobj(packed, file)
    if not (fits and _is_plausible_model(path, packed_bytes)):
        raise DamageError(f"model {record.version} would take far more memory than a real one of its size")
    try:
        monitor = Monitor.load(path)
    except InputError as error:
        raise DamageError(str(error).replace(str(path), f"model {record.version}").rstrip(".")) from error
    if len(monitor.tags) != len(record.tag_ids) or not record.class_ids.keys() <= set(monitor.classes):
        raise DamageError(f"model {record.version} does not fit its tags and classes")
    return monitor


def _is_plausible_model(path: Path, packed_bytes: int) -> bool:
    """A model's file is a zip too. Loading it names any other damage."""
    with suppress(BadZipFile, EOFError, KeyError, RuntimeError, zlib.error), ZipFile(path) as model:
        members = model.infolist()
        if any(each.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for each in members):
            return False
        if sum(each.file_size for each in members) > _plausible_bytes(packed_bytes):
            return False
        return is_within_limits(model.read(f"{HEADER}.npy"), packed_bytes)
    return True


def _size(archive: ZipFile, member: str) -> int:
    try:
        return archive.getinfo(member).file_size
    except KeyError:
        raise DamageError(f"{member} is missing") from None


def _packed_size(archive: ZipFile, member: str) -> int:
    """A member may claim to be packed in more bytes than the whole file has."""
    return min(archive.getinfo(member).compress_size, archive.start_dir)


def _plausible_bytes(packed_bytes: int) -> int:
    return max(SMALL_JSON_BYTES, MOST_JSON_RATIO * packed_bytes)


def _most_bytes(packed_bytes: int) -> int:
    return min(_plausible_bytes(packed_bytes), MOST_JSON_BYTES)


def _json(archive: ZipFile, member: str) -> object:
    size, packed = _size(archive, member), _packed_size(archive, member)
    with archive.open(member) as file:
        if size > _most_bytes(packed) or not is_within_limits(text := file.read(size), packed):
            raise InputError(
                f"The archive's {member} is too large: the limits are {MOST_JSON_BYTES // 2**20} MiB, "
                f"{MOST_JSON_RECORDS:,} records and {MOST_JSON_VALUES:,} values, and for each packed byte "
                f"{MOST_JSON_RATIO} bytes, {MOST_VALUES_PER_BYTE} values "
                f"and 1/{LEAST_BYTES_PER_OBJECT} of a record."
            )
    try:
        return from_json(text)  # json.loads would first copy it, at up to four bytes a character
    except ValueError:
        raise DamageError(f"{member} is not JSON") from None
