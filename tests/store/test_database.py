from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from plantwatch import InputError
from plantwatch.core.service.plants import plants
from plantwatch.core.service.site import audit
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import all_tables, fetch
from plantwatch.core.store.schema import Plant
from support.plants import add_pump, by_hand, pump_rows


def test_the_migrations_build_the_schema(any_workspace):
    with any_workspace.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []


def test_sqlite_is_told_to_put_each_commit_on_the_disk(workspace):
    with workspace.store.read() as db:
        assert [db.scalar(text(f"PRAGMA {name}")) for name in ("synchronous", "fullfsync")] == [2, 1]


def test_a_change_and_its_audit_entry_stand_or_fall_together(any_workspace):
    plant_id, _ = add_pump(any_workspace, pump_rows(10))
    plants.set_window(any_workspace, "expert", plant_id, 20, 70)
    with pytest.raises(ZeroDivisionError), any_workspace.store.change("x", "break", plant_id) as (db, _):
        fetch(db, Plant, plant_id).k = 99
        db.flush()
        raise ZeroDivisionError
    (entry, plant), _ = audit.entries(any_workspace)
    assert (entry.actor, entry.action, entry.detail, plant) == (
        "expert",
        "set window",
        "k = 20, Li = 70%",
        "Pump",
    )
    assert entry.at == any_workspace.clock()
    assert any_workspace.store.get(Plant, plant_id).k == 20
    assert len(audit.entries(any_workspace, "70%")) == 1
    assert audit.entries(any_workspace, "k%L") == []


def test_changes_to_one_plant_take_turns(any_workspace):
    plant_id, _ = add_pump(any_workspace, pump_rows(10))

    def count_up(_):
        with any_workspace.store.change("test", "count", plant_id) as (db, _):
            plant = fetch(db, Plant, plant_id)
            plant.k = (plant.k or 0) + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, range(40)))
    assert any_workspace.store.get(Plant, plant_id).k == 40


@pytest.mark.parametrize("plant_id", [5, -1, 10**30, "1", None])
def test_a_missing_record_is_a_clear_error(any_workspace, plant_id):
    with pytest.raises(InputError, match="no such plant"):
        any_workspace.store.get(Plant, plant_id)


def test_a_workspace_from_a_newer_version_is_refused_untouched(tmp_path):
    with Workspace(tmp_path) as workspace, workspace.store.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    with pytest.raises(InputError, match="newer Plantwatch"):
        Workspace(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_a_damaged_database_is_a_clear_error(tmp_path):
    (tmp_path / "database").mkdir()
    (tmp_path / "database" / "plantwatch.db").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="cannot be opened: file is not a database"):
        Workspace(tmp_path)


def test_a_wrong_database_url_does_not_show_its_password(postgres, tmp_path):
    with pytest.raises(InputError, match="does not exist") as caught:
        Workspace(tmp_path, database_url=postgres.replace("@", ":hush-hush@") + "/absent")
    assert "hush" not in str(caught.value)


def test_a_workspace_that_has_run_on_postgresql_is_not_opened_without_its_url(postgres_url, tmp_path):
    with Workspace(tmp_path, database_url=postgres_url) as opened, opened.claim():
        pass
    with pytest.raises(InputError, match="set PLANTWATCH_DATABASE_URL"):
        Workspace(tmp_path)
    (tmp_path / "database" / "on-postgresql").unlink()
    Workspace(tmp_path).close()


def test_a_second_service_is_refused_until_the_first_stops(any_workspace, tmp_path):
    folder = tmp_path / "elsewhere" if any_workspace.database_url else any_workspace.path
    with Workspace(folder, database_url=any_workspace.database_url) as second:
        with by_hand(any_workspace) as first:
            with pytest.raises(InputError, match="Another Plantwatch is running"), by_hand(second):
                pass
            first.monitoring.save()
        with by_hand(second) as service:
            assert service.monitoring.plants == {}


def drop_connections(workspace):
    """What a restart of PostgreSQL does to its clients."""
    with workspace.store.engine.connect() as connection:
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        connection.execute(
            text(f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {others}")
        )
    workspace.store.close()


def test_the_lock_is_taken_again_after_postgresql_restarts_or_known_to_be_lost(postgres_url, tmp_path):
    first, second = (Workspace(tmp_path / name, database_url=postgres_url) for name in "ab")
    with first, second, first.claim() as claim:
        drop_connections(second)
        for _ in range(2):
            claim.renew()
        assert not claim.lost
        with pytest.raises(InputError, match="running on this database"), second.claim():
            pass
        drop_connections(second)
        with second.claim():
            for _ in range(2):
                claim.renew()
        assert claim.lost


def test_an_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 26, 0))
    with pytest.raises(InputError, match=r"needs 3\.34"):
        Workspace(tmp_path)


def test_the_cache_never_unpickles(workspace):
    from diskcache import Cache

    workspace.cache.set("key", [1, "two"])
    assert workspace.cache.get("key") == [1, "two"]
    with Cache(workspace.folder("cache")) as pickling:
        pickling.set(bytes(workspace.cache.disk.put("key")[0]), {"a", "set"})
    assert workspace.cache.get("key") is None
