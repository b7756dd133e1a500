"""Writes a plant as one archive, piece by piece, so that neither memory nor a second copy limits its size."""

import json
import os
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.learning.files import replacing
from plantwatch.core.service.configuring.connections import saved_settings
from plantwatch.core.service.models import models
from plantwatch.core.service.transfer.archive_format import (
    FORMAT,
    MANIFEST,
    MODEL,
    MOST_JSON_BYTES,
    NUMBER,
    SAMPLES,
    TRUTH,
    Manifest,
)
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import (
    Card,
    Event,
    Label,
    ModelVersion,
    Plant,
    PlantClass,
    Recording,
    Tag,
    Verdict,
)


def export_plant(workspace: Workspace, actor: str, plant_id: int, path: str | os.PathLike[str]) -> None:
    """Write to exactly `path`, completely or not at all."""
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(archive_pieces(workspace, actor, plant_id))


def archive_pieces(workspace: Workspace, actor: str, plant_id: int) -> Iterator[bytes]:
    """The plant as of one moment, also while it is recorded. A model with a damaged file is left out."""
    with workspace.store.change(actor, "export plant") as (db, entry):
        entry.plant_id, entry.detail = plant_id, fetch(db, Plant, plant_id).name
    pieces = filter(None, _pieces(workspace, plant_id))
    return chain([next(pieces)], pieces)  # a refusal comes now, before anything has been sent


class _Spout:
    """A file for ZipFile to write to, emptied as it fills."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: bytes) -> int:
        self._pieces.append(bytes(piece))
        return len(piece)

    def flush(self) -> None:
        """Nothing is held back."""

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _pieces(workspace: Workspace, plant_id: int) -> Iterator[bytes]:
    spout: Any = _Spout()
    with workspace.store.read() as db, ZipFile(spout, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        if db.get_bind().dialect.name == "postgresql":  # SQLite's transactions always see one moment
            db.connection(execution_options={"isolation_level": "REPEATABLE READ"})
        records = _records(db, plant_id)
        records["models"] = [version for version in records["models"] if _is_whole(workspace, version)]
        manifest = Manifest.model_validate(records)
        if len(text := json.dumps(manifest.model_dump(), separators=(",", ":"))) > MOST_JSON_BYTES:
            raise InputError("This plant has too many events for an archive. Use `plantwatch backup`.")
        archive.writestr(MANIFEST, text)
        for version in records["models"]:
            archive.writestr(
                MODEL.format(version.id), (workspace.folder("models") / version.file).read_bytes()
            )
            yield spout.take()
        for recording in manifest.recordings:
            truth: list[tuple[str | None, int]] = []
            with archive.open(SAMPLES.format(recording.id), "w", force_zip64=True) as member:
                for block in samples.scan(db, recording.id, [tag.id for tag in manifest.tags]):
                    member.write(np.column_stack([block.times, block.values]).astype(NUMBER).tobytes())
                    if block.truth is None:
                        truth.append((None, len(block)))
                    else:
                        truth += [(name, len(list(run))) for name, run in groupby(block.truth)]
                    yield spout.take()
            if any(name is not None for name, _ in truth):
                archive.writestr(TRUTH.format(recording.id), json.dumps(truth))
    yield spout.take()


def _records(db: Session, plant_id: int) -> dict[str, Any]:
    def rows(table: Any, *conditions: Any) -> list[Any]:
        return list(db.scalars(select(table).where(*conditions).order_by(table.id)))

    plant = fetch(db, Plant, plant_id)
    ready = select(Recording.id).where(Recording.plant_id == plant_id, Recording.ready)
    own = {"tags": Tag, "classes": PlantClass, "verdicts": Verdict, "cards": Card, "models": ModelVersion}
    return {
        "format": FORMAT,
        "plant": plant,
        "source": saved_settings(db, plant),
        "recordings": rows(Recording, Recording.id.in_(ready)),
        "events": rows(Event, Event.recording_id.in_(ready)),
        "labels": rows(Label, Label.recording_id.in_(ready)),
        **{name: rows(table, table.plant_id == plant_id) for name, table in own.items()},  # type: ignore[attr-defined]
    }


def _is_whole(workspace: Workspace, version: ModelVersion) -> bool:
    try:
        models.load(workspace, version.id)
    except InputError:
        return False
    return True
