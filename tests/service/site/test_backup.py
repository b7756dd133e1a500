import shutil
from types import SimpleNamespace

import pytest
from sqlalchemy import delete, select, update

from plantwatch import InputError
from plantwatch.core.errors import StorageError
from plantwatch.core.service.models import models
from plantwatch.core.service.site import accounts, audit, tokens
from plantwatch.core.service.site.backup import backup, restore
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import all_tables
from plantwatch.core.store.schema import Chunk, Plant, Recording
from support.files import FIRST, corrupt_table, first_backup, members, repacked
from support.plants import add_pump, advance, by_hand, pump_rows


def contents(workspace):
    with workspace.store.read() as db:
        rows = {t.name: db.execute(select(t).order_by(t.c.id)).all() for t in all_tables().sorted_tables}
    return rows, {file.name: file.read_bytes() for file in workspace.folder("models").iterdir()}


def test_a_running_workspace_goes_round_through_either_database(any_workspace, tmp_path):
    with Workspace(tmp_path / "first") as first, by_hand(first) as service:
        plant_id, recording_id = add_pump(first, pump_rows(900, [(700, 800)]), normal_rows=500)
        accounts.add_user(first, "test", "admin", "admin", "long enough")
        advance(service, service.monitoring.start_replay(plant_id, recording_id), 900)
        assert backup(first, tmp_path / "a.zip") == []
        original = contents(first)
    restore(any_workspace, tmp_path / "a.zip")
    backup(any_workspace, tmp_path / "b.zip")
    with Workspace(tmp_path / "last") as last:
        restore(last, tmp_path / "b.zip")
        assert contents(last) == original
        assert original[0]["events"] and models.live_model(last, last.store.get(Plant, plant_id))
    assert add_pump(any_workspace, pump_rows(10), "Next") == (plant_id + 1, recording_id + 1)
    with pytest.raises(InputError, match="nothing is overwritten"):
        restore(any_workspace, tmp_path / "a.zip")


@pytest.mark.parametrize("keep_tokens", [False, True])
def test_a_restore_revives_no_access_that_may_have_been_ended(any_workspace, tmp_path, keep_tokens):
    with Workspace(tmp_path / "first") as first:
        accounts.add_user(first, "test", "ada", "admin", "long enough")
        cookie = accounts.sign_in(first, accounts.Person("ada", "admin"))
        secret = tokens.add_token(first, "ada", "Leaked", "expert")
        backup(first, tmp_path / "a.zip")
    assert restore(any_workspace, tmp_path / "a.zip", **{"keep_tokens": True} if keep_tokens else {}) == []
    assert accounts.signed_in(any_workspace, cookie) is None
    assert accounts.authenticate(any_workspace, "ada", "long enough").role == "admin"
    assert bool(tokens.bearer(any_workspace, secret)) == keep_tokens
    assert len(audit.entries(any_workspace, "Leaked, on restoring")) == (not keep_tokens)


def test_a_damaged_backup_is_refused(workspace, tmp_path):
    add_pump(workspace, pump_rows(5000))
    backup(workspace, file := tmp_path / "backup.zip")
    whole = file.read_bytes()
    for damaged in (whole[:-200], whole[:5000] + bytes(100) + whole[5100:], b""):
        file.write_bytes(damaged)
        with Workspace(tmp_path / "new") as new:
            with pytest.raises(InputError, match="damaged"):
                restore(new, file)
            assert not any(contents(new)[0].values())


def assert_refused(path, cause):
    with Workspace(path.with_name("new")) as new:
        with pytest.raises(InputError, match=cause):
            restore(new, path)
        rows, files = contents(new)
        assert not any(rows.values()) and not files


def test_a_sound_zip_that_lacks_a_part_is_refused(workspace, tmp_path):
    add_pump(workspace, pump_rows(300), normal_rows=300)
    backup(workspace, file := tmp_path / "backup.zip")
    (model,) = (name for name in members(file) if name.startswith("models/"))
    for change, cause in (
        ({"plantwatch.db": b""}, "plantwatch.db does not match its checksum"),
        ({model: None}, "npz is missing"),
        ({"SHA256SUMS": None}, "SHA256SUMS is missing"),
    ):
        assert_refused(repacked(file, tmp_path / "x.zip", change), cause)


def test_a_backup_without_checksums_is_checked_by_its_content(tmp_path):
    path, whole = tmp_path / "x.zip", (FIRST / "workspace/database/plantwatch.db").read_bytes()
    for database in (b"", whole[: len(whole) // 2], whole[:16384] + bytes(16384) + whole[32768:]):
        assert_refused(first_backup(path, {"plantwatch.db": database}), "empty or corrupt")
    without = {name: None for name in members(path) if name.startswith("models/")}
    with Workspace(tmp_path / "new") as new:
        lacking = restore(new, first_backup(path, without))
    assert [text[:7] for text in sorted(lacking)] == ["Model 1", "Model 2"]


@pytest.mark.parametrize("checksum", [Chunk.checksum, None], ids=["flipped", "cut in the first format"])
def test_damaged_samples_do_not_replace_a_good_backup(any_workspace, tmp_path, checksum):
    _, recording_id = add_pump(any_workspace, pump_rows(5000))
    backup(any_workspace, file := tmp_path / "backup.zip")
    good = file.read_bytes()
    with any_workspace.store.write() as db:
        data = db.get(Chunk, 2).data
        data = data[:-32] if checksum is None else data[:-1] + b"\1"
        db.execute(update(Chunk).where(Chunk.id == 2).values(data=data, checksum=checksum))
    with pytest.raises(InputError, match=r"2,048 stored rows .* --skip-damaged"):
        backup(any_workspace, file)
    assert file.read_bytes() == good
    assert len(backup(any_workspace, file, skip_damaged=True)) == 1
    with Workspace(tmp_path / "new") as new:
        assert restore(new, file) == []
        assert new.store.get(Recording, recording_id).rows == 5000 - 2048


def test_a_damaged_model_is_left_out_and_named(workspace, tmp_path):
    add_pump(workspace, pump_rows(300), normal_rows=300)
    next(workspace.folder("models").iterdir()).write_bytes(b"PK")
    (lack,) = backup(workspace, tmp_path / "backup.zip")
    with Workspace(tmp_path / "new") as new:
        assert restore(new, tmp_path / "backup.zip") == [lack]
    assert lack.startswith("Model 1 of Pump")


def test_a_corrupt_database_is_one_clear_line(tmp_path):
    with Workspace(tmp_path / "site") as site:
        add_pump(site, pump_rows(5000))
    corrupt_table(tmp_path / "site", "chunks")
    with pytest.raises(StorageError, match="malformed"), Workspace(tmp_path / "site") as site:
        backup(site, tmp_path / "backup.zip")
    assert [file.name for file in tmp_path.iterdir()] == ["site"]


def test_the_ids_of_removed_records_stay_used(any_workspace, tmp_path):
    with Workspace(tmp_path / "first") as first:
        add_pump(first, pump_rows(10), "Kept")
        add_pump(first, pump_rows(10), "Removed")
        with first.store.write() as db:
            db.execute(delete(Plant).where(Plant.name == "Removed"))
        backup(first, tmp_path / "a.zip")
    restore(any_workspace, tmp_path / "a.zip")
    backup(any_workspace, tmp_path / "b.zip")
    with Workspace(tmp_path / "last") as last:
        restore(last, tmp_path / "b.zip")
        assert [add_pump(site, pump_rows(10), "Next") for site in (any_workspace, last)] == [(3, 3)] * 2


def test_too_little_room_is_said_before_the_work(any_workspace, tmp_path, monkeypatch):
    add_pump(any_workspace, pump_rows(50_000))
    backup(any_workspace, file := tmp_path / "backup.zip")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2e6))
    with pytest.raises(InputError, match="needs 3 MB"):
        backup(any_workspace, file)
    assert_refused(file, "too little room")
