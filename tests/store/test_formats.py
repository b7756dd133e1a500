"""What a release stored must open in every later one. The files in format-0001 are never written again."""

import shutil

import pytest
from alembic import command
from sqlalchemy import URL, MetaData, create_engine, func, select, text, update

from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.review import review
from plantwatch.core.service.site import accounts, audit
from plantwatch.core.service.site.backup import restore
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import migration_config
from plantwatch.core.store.schema import Chunk, Plant, Recording
from support.files import FIRST, first_backup
from support.plants import START, advance, by_hand, events_of, pump_rows, run_jobs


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
