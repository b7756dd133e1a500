"""What a release stored must open in every later one. The files in format-* are never written again."""

import json
import shutil
import sqlite3
from contextlib import closing
from inspect import signature
from pkgutil import resolve_name

import pytest
from alembic import command
from sqlalchemy import URL, MetaData, create_engine, func, select, text, update

from plantwatch.core.service.alarms import journal
from plantwatch.core.service.jobs.kinds import KINDS
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.plants import recordings
from plantwatch.core.service.review import ongoing, review
from plantwatch.core.service.site import accounts, audit
from plantwatch.core.service.site.backup import restore
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import migration_config
from plantwatch.core.store.schema import Chunk, Plant, Recording
from support.files import FIRST, first_backup
from support.live import live_service, run, wired
from support.plants import START, Clock, advance, by_hand, events_of, pump_rows, run_jobs

LATER = [FIRST.with_name(f"format-{number}") for number in ("0011", "0012")]
"""Written by support/new_format.py."""


def assert_whole(workspace):
    """A pump with two events: one was named and has been learned, the other is under review."""
    plant, known = workspace.store.get(Plant, 1), catalogue(workspace, 1)
    assert [(tag.name, tag.unit) for tag in plant.tags] == [
        ("flow", "L/min"),
        ("pressure", "bar"),
        ("current", "A"),
    ]
    with workspace.store.read() as db:
        rows = samples.read(db, 1, plant.tag_ids)
    assert (len(rows), rows.times[0]) == (1400, START)
    assert rows.values[700:800, 0].mean() == pytest.approx(22, abs=0.5)
    assert [known.name(event.named_id) for event in events_of(workspace, 1)] == ["Low flow", "unknown"]
    assert known.named("Low flow").advice == "Check the strainer."
    assert len(review.open_cards(workspace, 1)) == 1
    for version in (2, 3):  # the stored model, then one that is trained on the stored labels
        with by_hand(workspace) as service:
            stream = service.monitoring.start_replay(1, 1)
            advance(service, stream, 790)
            assert (stream.assessor.model.version, *stream.buffer.label[[600, -1]]) == (
                version,
                "normal",
                "Low flow",
            )
        models.retrain(workspace, "test", 1)
        run_jobs(workspace)


def test_a_workspace_of_the_first_format_opens(tmp_path):
    with Workspace(shutil.copytree(FIRST / "workspace", tmp_path / "workspace")) as workspace:
        assert accounts.authenticate(workspace, "admin", "first format").role == "admin"
        assert [entry.actor for entry, _ in audit.entries(workspace, "give verdict")] == ["admin"]
        assert_whole(workspace)


def test_a_backup_of_the_first_format_is_restored(any_workspace, tmp_path):
    assert restore(any_workspace, first_backup(tmp_path / "first.zip")) == []
    assert_whole(any_workspace)


def test_a_postgresql_database_of_the_first_format_is_upgraded(postgres_url, tmp_path):
    folder = shutil.copytree(FIRST / "workspace", tmp_path / "workspace")
    stored = create_engine(URL.create("sqlite", database=str(folder / "database" / "plantwatch.db")))
    engine, config, tables = create_engine(postgres_url), migration_config(), MetaData()
    with stored.connect() as reader, engine.begin() as writer:
        config.attributes["connection"] = writer
        command.upgrade(config, "0001")
        tables.reflect(writer, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            for row in reader.execute(select(table)).mappings():
                writer.execute(table.insert(), dict(row))
            writer.execute(select(func.setval(f"{table.name}_id_seq", func.max(table.c.id))))
    for opened in (stored, engine):
        opened.dispose()
    with Workspace(folder, database_url=postgres_url) as workspace:
        assert accounts.authenticate(workspace, "admin", "first format").role == "admin"
        assert_whole(workspace)
        with workspace.store.write() as db:  # both counters at the end of 32 bits
            db.execute(text("SELECT setval('chunks_id_seq', 2147483647)"))
            db.execute(update(Recording).values(rows=2**31 - 1))
            samples.append(db, 1, [1, 2, 3], pump_rows(1410)[1400:])
            assert (db.scalar(select(func.max(Chunk.id))), db.get(Recording, 1).rows) == (2**31, 2**31 + 9)


def test_a_plant_archive_of_the_first_format_opens(workspace):
    plant_imports.start_archive(workspace, "test", FIRST / "plant.zip")
    assert [job.error for job in run_jobs(workspace)] == [None]
    assert_whole(workspace)


def test_what_the_first_format_had_left_to_do_is_done(tmp_path):
    """Queued jobs, a verdict on an event that still went on, and a demo's first model, as it stored them."""
    folder = shutil.copytree(FIRST / "workspace", tmp_path / "workspace")
    queued = {
        "preview": {"picks": [[2, None, None]], "answer": "fault", "revision": 1},
        "backtest": {"recording_id": 1, "horizon_s": None},
        "train": {},
    }
    lessons = {n: {"event_id": n, "verdict_id": 2, "start": None, "end": None} for n in (1, 99)}
    with closing(sqlite3.connect(folder / "database" / "plantwatch.db")) as db, db:
        db.executemany(
            "INSERT INTO jobs (plant_id, kind, title, actor, state, submitted_at, interruptions, params) "
            "VALUES (1, ?, 'Left over', 'admin', 'queued', 0, 0, ?)",
            [(kind, json.dumps(params)) for kind, params in queued.items()],
        )
        db.executemany(
            "INSERT INTO settings (key, value) VALUES (?, ?)",
            [(f"unfinished lesson {n}", json.dumps(pick)) for n, pick in lessons.items()],
        )
        db.execute("UPDATE plants SET demo = 'two-tank'")
        db.execute("UPDATE models SET reason = 'First model' WHERE version = 1")
    with Workspace(folder) as workspace:
        assert [version.founding for version in models.versions(workspace, 1)] == [False, True]
        assert [(job.kind, job.error) for job in run_jobs(workspace)] == [(kind, None) for kind in queued]
        for _ in range(2):
            ongoing.teach_ended(workspace)
        (taught,) = audit.entries(workspace, "teach the rest")
        assert taught[0].detail == "Low flow (fault) for event 1"


def test_every_kind_of_job_that_the_first_format_stored_has_its_function():
    kinds = "backtest blind_spots demo experiment import_plant import_upload inspect_upload loops"
    for kind in [*kinds.split(), "open_dataset", "preview", "remove_plant", "train"]:
        assert list(signature(resolve_name(KINDS[kind])).parameters) == ["task"]


@pytest.mark.parametrize("later", LATER, ids=lambda folder: folder.name)
def test_a_workspace_of_a_later_format_opens_and_its_leak_goes_on(later, tmp_path):
    folder = shutil.copytree(later / "workspace", tmp_path / "workspace")
    with Workspace(folder, Clock(START + 260)) as workspace:
        assert accounts.authenticate(workspace, "admin", "later format").role == "admin"
        (before,) = events_of(workspace, 2)
        with live_service(workspace) as service:
            service.monitoring.streams[2].source.flow_drop = 8
            run(service, 50, 5)
            assert [(a.name, a.state) for a in service.alarms.board.live] == [("Leak", "acknowledged")]
        (after,) = events_of(workspace, 2)
        assert (after.open, after.raised, after.end) == (True, before.raised, START + 310)
        with wired():
            assert_whole(workspace)


def test_a_stored_fleet_still_shares_its_case(tmp_path):
    with Workspace(shutil.copytree(LATER[1] / "workspace", tmp_path / "workspace")) as workspace:
        with wired(), by_hand(workspace) as service:
            advance(service, service.monitoring.start_replay(3, recordings(workspace, 3)[0].id), 900)
        (event,) = events_of(workspace, 3)
        assert (catalogue(workspace, 3).name(event.class_id), event.learned_on) == ("Leak", "Leaking pump")


@pytest.mark.parametrize("later", LATER, ids=lambda folder: folder.name)
def test_the_plant_archives_of_a_later_format_open(later, workspace):
    for name in ("plant.zip", "live-plant.zip"):
        plant_imports.start_archive(workspace, "test", later / name)
        assert [job.error for job in run_jobs(workspace)] == [None]
    assert_whole(workspace)
    assert [catalogue(workspace, 2).name(event.named_id) for event in events_of(workspace, 2)] == ["Leak"]
    with workspace.store.read() as db:
        answered = journal.rows(db, journal.ROW.change == "acknowledged")
    assert [(row.plant_id, row.name, row.actor) for row in answered] == [(2, "Leak", "admin")]
