import pytest
from sqlalchemy import select

from plantwatch import InputError
from plantwatch.core.service.models import models
from plantwatch.core.service.site import accounts
from plantwatch.core.service.site.backup import backup, restore
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import all_tables
from plantwatch.core.store.schema import Plant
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
