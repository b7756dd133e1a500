"""Makes a new plant of an archive, whole or not at all. Every record gets a new id."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from math import inf
from typing import Any
from uuid import uuid4
from zipfile import ZipFile

from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block, TagInfo
from plantwatch.core.service.configuring.connections import park
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.models import models, sharing
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import BUILT_IN, Catalogue
from plantwatch.core.service.plants.plants import unused_name
from plantwatch.core.service.review.taught import Taught
from plantwatch.core.service.transfer.archive_format import SAMPLES, Archived, Manifest, Numbered
from plantwatch.core.service.transfer.archive_reading import (
    opened_zip,
    read_manifest,
    read_samples,
    unpack_model,
)
from plantwatch.core.service.transfer.archived_alarms import store_alarms
from plantwatch.core.service.transfer.checksums import DamageError
from plantwatch.core.service.transfer.imports import Draft
from plantwatch.core.service.transfer.plant_imports import given_file
from plantwatch.core.simulators.runs import simulator
from plantwatch.core.sources.live import check_settings
from plantwatch.core.store.database import PAUSE_S, fetch
from plantwatch.core.store.notes import Note
from plantwatch.core.store.schema import Card, Event, Job, Label, ModelVersion, Plant, PlantClass, Verdict


class Ids(dict[int | None, Any]):
    """New ids by the archive's. None stays None."""

    def __missing__(self, old: int | None) -> None:
        if old is not None:
            raise DamageError("it refers to a record that it does not hold")


def run(task: Task) -> dict[str, int]:
    draft, folder = Draft(task), task.workspace.folder("models")
    with given_file(task) as (file, name), opened_zip(file, name, folder) as archive, ExitStack() as undo:
        task.progress(0.01, "Checking the archive")
        manifest = read_manifest(archive, name)
        _check_demo(manifest)
        source = _checked_source(manifest)
        task.progress(0.02, "Checking the models")
        # Under these names, upkeep removes what a killed import leaves.
        drafts = [folder / f".{uuid4().hex}.part" for _ in manifest.models]
        stored: list[dict[str, Any]] = [{"file": f"{uuid4().hex}.npz"} for _ in manifest.models]
        for record, path, fields in zip(manifest.models, drafts, stored, strict=True):
            undo.callback(path.unlink, missing_ok=True)
            undo.callback((folder / fields["file"]).unlink, missing_ok=True)
            fields["report"] = unpack_model(archive, record, path).report

        with task.workspace.store.read() as db:
            plant_name = task.params["name"] or unused_name(db, manifest.plant.name)
        infos = [TagInfo(tag.name, tag.unit, tag.description) for tag in manifest.tags]
        plant = draft.add_plant(plant_name, infos, manifest.plant.period_s, manifest.plant.zone)
        recordings = _store_samples(task, draft, archive, manifest, plant)

        result = {"plant_id": plant.id}
        with draft.conclude("import plant", shares=True) as (db, entry):
            plant = fetch(db, Plant, plant.id)
            new_ids = _store_records(db, manifest, plant, recordings, stored)
            store_alarms(db, archive, plant.id, new_ids, entry.at)
            if source:
                park(db, plant.id, source)
            if plant.model_id is None and Taught.read(db, plant, Catalogue(db, plant.id)).has_normal:
                jobs.retrain(db, task.workspace, task.job.actor, plant.id, "Imported without a model")
            entry.detail = f"{name}: {len(manifest.labels):,} labels, {len(manifest.models):,} models"
            fetch(db, Job, task.job.id).result = result  # whoever sees the job done needs it at once
            for path, fields in zip(drafts, stored, strict=True):
                path.replace(folder / fields["file"])
            if plant.type:
                live = models.read(db, task.workspace, plant.model_id) if plant.model_id else None
                sharing.share(db, plant, live, task.workspace.clock())
                sharing.revisit(db, task.workspace, task.job.actor, plant.type)
        undo.pop_all()
    return result


def _check_demo(manifest: Manifest) -> None:
    """A demo plant goes on running on its simulator, which must fit it."""
    if name := manifest.plant.demo:
        watched = [tag.name for tag in manifest.tags if not tag.dropped]
        if name not in demos.definitions() or watched != [tag.name for tag in simulator(name).tags]:
            raise DamageError("it is of a demo plant that this version does not have")


def _checked_source(manifest: Manifest) -> dict[str, Any] | None:
    if manifest.source is None:
        return None
    try:
        settings, _ = check_settings(given := manifest.source.model_dump(), {})
    except InputError as error:
        raise DamageError(f"its source's settings are wrong. {str(error).rstrip('.')}") from error
    return {name: settings[name] for name in given}


def _store_samples(task: Task, draft: Draft, archive: ZipFile, manifest: Manifest, plant: Plant) -> Ids:
    ids, tag_ids, done = Ids(), plant.tag_ids, 0
    total = sum(info.file_size for info in archive.infolist() if info.filename.startswith(SAMPLES.format("")))
    for recording in manifest.recordings:
        empty = Block.empty(len(tag_ids))
        ids[recording.id] = draft.add_recording(plant.id, recording.name, tag_ids, empty, kind=recording.kind)
        last = -inf
        for block in read_samples(archive, recording.id, len(tag_ids)):
            last = block.times[-1]
            task.progress(0.05 + 0.9 * done / total, "Storing the samples")
            draft.extend(ids[recording.id], tag_ids, block)
            done += block.times.nbytes + block.values.nbytes
            time.sleep(PAUSE_S)
        # The first format has no checksums, but it holds the rows of each of its events.
        if manifest.format == 1 and any(
            e.start > last for e in manifest.events if e.recording_id == recording.id
        ):
            raise DamageError(f"{SAMPLES.format(recording.id)} ends before its events")
    return ids


def _store_records(
    db: Session, manifest: Manifest, plant: Plant, recordings: Ids, model_files: Sequence[dict[str, Any]]
) -> dict[str, Ids]:
    own, tags = (
        {"plant_id": plant.id},
        Ids(zip((tag.id for tag in manifest.tags), plant.tag_ids, strict=True)),
    )
    for tag, record in zip(plant.tags, manifest.tags, strict=True):
        tag.address, tag.dropped, tag.role = record.address, record.dropped, record.role
        tag.type_tag = record.type_tag
    classes = _store_classes(db, manifest, plant)
    verdicts = _insert(db, Verdict, manifest.verdicts, [own] * len(manifest.verdicts), class_id=classes)
    cards = _insert(db, Card, manifest.cards, [own] * len(manifest.cards))
    of_models = [
        own
        | fields
        | {
            "tag_ids": [tags[tag_id] for tag_id in model.tag_ids],
            "class_ids": {name: classes[class_id] for name, class_id in model.class_ids.items()},
            # A model outlives a recording that it was trained on.
            "trained_on": [(recordings[old], *span) for old, *span in model.trained_on if old in recordings],
            "upsets": [
                (recordings[old], start, end, [tags[tag_id] for tag_id in tag_ids])
                for old, start, end, tag_ids in model.upsets or ()
                if old in recordings
            ],
        }
        for model, fields in zip(manifest.models, model_files, strict=True)
    ]
    versions = _insert(db, ModelVersion, manifest.models, of_models)
    of_events = [
        own
        | {
            "open": False,
            "model_id": versions.get(event.model_id),
            "evidence": [_remapped(item, tag_id=tags) for item in event.evidence or ()],
        }
        for event in manifest.events
    ]
    references = {"recording_id": recordings, "class_id": classes, "verdict_id": verdicts}
    events = _insert(db, Event, manifest.events, of_events, closest_id=classes, card_id=cards, **references)
    _insert(db, Label, manifest.labels, [{}] * len(manifest.labels), event_id=events, **references)
    _insert(db, Note, manifest.notes, [own] * len(manifest.notes), event_id=events)

    old = manifest.plant
    loops = None if old.loops is None else [_remapped(one, pv=tags, op=tags, sp=tags) for one in old.loops]
    settings = _remapped(old, stopped_tag_id=tags) | {"model_id": versions.get(old.model_id), "loops": loops}
    for field, value in (settings | {"name": plant.name}).items():
        setattr(plant, field, value)
    return {"event": events, "class": classes, "tag": tags}


def _store_classes(db: Session, manifest: Manifest, plant: Plant) -> Ids:
    named = [state for state in manifest.classes if state.name not in BUILT_IN]
    ids = _insert(db, PlantClass, named, [{"plant_id": plant.id, "merged_into": None}] * len(named))
    known = Catalogue(db, plant.id)
    ids.update(
        {state.id: known.built_in(state.name).id for state in manifest.classes if state.name in BUILT_IN}
    )
    for state in named:
        known.by_id[ids[state.id]].merged_into = ids[state.merged_into]
    return ids


def _insert(
    db: Session, table: Any, records: Sequence[Numbered], changes: Sequence[dict[str, Any]], **references: Ids
) -> Ids:
    """Add records in their order, each with its `changes`. `references` has the new ids by field."""
    rows = [_remapped(record, **references) | change for record, change in zip(records, changes, strict=True)]
    db.add_all(added := [table(**row) for row in rows])
    db.flush()
    return Ids((record.id, new.id) for record, new in zip(records, added, strict=True))


def _remapped(record: Archived, **references: Ids) -> dict[str, Any]:
    fields = record.model_dump(exclude={"id"})
    return fields | {name: ids[fields[name]] for name, ids in references.items()}
