"""Writes a plant as one archive, piece by piece, so that neither memory nor a second copy limits its size."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.learning.files import replacing
from plantwatch.core.samples import Block
from plantwatch.core.service.configuring.connections import saved_settings
from plantwatch.core.service.models import models
from plantwatch.core.service.transfer.archive_format import (
    ALARMS,
    EARLIEST,
    FORMAT,
    MANIFEST,
    MODEL,
    NUMBER,
    SAMPLES,
    TRUTH,
    Manifest,
)
from plantwatch.core.service.transfer.archive_reading import is_within_limits, opened_zip
from plantwatch.core.service.transfer.archived_alarms import alarm_lines
from plantwatch.core.service.transfer.checksums import Packer, verify
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.notes import Note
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
    """Write to exactly `path`, completely or not at all. The file is read back before it takes its place."""
    with replacing(path) as draft, draft.open("w+b") as file:
        file.writelines(archive_pieces(workspace, actor, plant_id))
        with opened_zip(file, f"What was written to {path}") as archive:
            verify(archive)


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
        packer = Packer(archive)
        text = json.dumps(manifest.model_dump(by_alias=True), separators=(",", ":")).encode()
        packer.add(MANIFEST, [text])
        if not is_within_limits(text, archive.getinfo(MANIFEST).compress_size):
            raise InputError("This plant has too many events for an archive. Use `plantwatch backup`.")
        for version in records["models"]:
            packer.add(MODEL.format(version.id), [(workspace.folder("models") / version.file).read_bytes()])
            yield spout.take()
        for recording in manifest.recordings:
            truth: list[tuple[str | None, int]] = []
            blocks = samples.scan(db, recording.id, [tag.id for tag in manifest.tags])
            with closing(packer.adding(SAMPLES.format(recording.id), _rows(blocks, truth))) as steps:
                yield from (spout.take() for _ in steps)
            if any(name is not None for name, _ in truth):
                packer.add(TRUTH.format(recording.id), [json.dumps(truth).encode()])
        packer.add(ALARMS, alarm_lines(db, plant_id))
        packer.finish()
    yield spout.take()


def _rows(blocks: Iterable[Block], truth: list[tuple[str | None, int]]) -> Iterator[bytes]:
    """Their runs of truth are added to `truth` on the way."""
    latest = EARLIEST
    for block in blocks:
        if block.times[0] <= latest:
            raise InputError("The plant's stored samples are damaged: their times do not rise.")
        latest = block.times[-1]
        if block.truth is None:
            truth.append((None, len(block)))
        else:
            truth += [(name, len(list(run))) for name, run in groupby(block.truth)]
        yield np.column_stack([block.times, block.values]).astype(NUMBER).tobytes()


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
        "notes": rows(Note, Note.event_id.in_(select(Event.id).where(Event.recording_id.in_(ready)))),
        **{name: rows(table, table.plant_id == plant_id) for name, table in own.items()},  # type: ignore[attr-defined]
    }


def _is_whole(workspace: Workspace, version: ModelVersion) -> bool:
    try:
        models.load(workspace, version.id)
    except InputError:
        return False
    return True
