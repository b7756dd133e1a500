"""Model files: a NumPy archive of arrays with a JSON manifest. Loading one never runs code."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Arrays

FORMAT = 2  # the first format has no checksum
HEADER = "plantwatch.json"
MOST_BYTES = 2 * 2**30  # once unpacked
MOST_HEADER_BYTES = 2**26  # JSON takes many times its size once parsed


class ModelFile(NamedTuple):
    manifest: dict[str, Any]
    arrays: Arrays
    format: int


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft to write to, which becomes `path` if all goes well. Otherwise the old file is untouched."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device.")
    draft = target.with_name(f".{uuid4().hex}.part")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_model(path: str | os.PathLike[str], kind: str, manifest: Mapping[str, Any], arrays: Arrays) -> None:
    """Write to exactly `path`, completely or not at all. The file is read back before it takes its place."""
    header = {"format": FORMAT, "kind": kind, "manifest": manifest, "sha256": _checksum(manifest, arrays)}
    encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as draft:
        with draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays, **{HEADER: encoded})
        try:
            read_model(draft, kind)
        except InputError as error:
            raise InputError(f"Cannot write {path}: what was written does not read back. {error}") from error


def read_model(path: str | os.PathLike[str], kind: str) -> ModelFile:
    """The manifest and the arrays that `write_model` was given, and the format that the file has."""
    try:
        with (
            Path(path).open("rb") as file,
            ZipFile(file) as packed,
            NpzFile(file, allow_pickle=False) as archive,
        ):
            if sum(member.file_size for member in packed.infolist()) > MOST_BYTES:
                raise InputError(f"{path} is larger than a model can be ({MOST_BYTES // 2**30} GB).")
            if packed.getinfo(f"{HEADER}.npy").file_size > MOST_HEADER_BYTES:
                raise InputError(
                    f"{path} has a larger manifest than a model can ({MOST_HEADER_BYTES >> 20} MB)."
                )
            header = json.loads(bytes(archive[HEADER]))
            if header["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer version of Plantwatch. Upgrade to open it.")
            if header["kind"] != kind:
                raise InputError(f"{path} holds a model of the kind {header['kind']!r}, not {kind!r}.")
            arrays = {name: archive[name] for name in archive if name != HEADER}
            if header["format"] > 1 and header["sha256"] != _checksum(header["manifest"], arrays):
                raise InputError(f"{path} is damaged: its content does not match its checksum.")
            return ModelFile(dict(header["manifest"]), arrays, header["format"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    except (
        BadZipFile,
        EOFError,
        KeyError,
        MemoryError,
        RuntimeError,
        TypeError,
        ValueError,
        zlib.error,
    ) as error:
        raise InputError(f"{path} is not a Plantwatch model, or it is damaged.") from error


def _checksum(manifest: Mapping[str, Any], arrays: Arrays) -> str:
    """Covers the content, so it also notices an array that was dropped or replaced in a sound zip file."""
    digest = hashlib.sha256(json.dumps(manifest).encode())
    for name in sorted(arrays):
        array = np.asarray(arrays[name])
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
