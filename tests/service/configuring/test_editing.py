import pytest
from sqlalchemy import event, func, select

from plantwatch import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import connections, plant_settings, tags
from plantwatch.core.service.configuring import removal_job as eraser
from plantwatch.core.service.configuring.removal import remove_plant
from plantwatch.core.service.configuring.wiring import Wire, pick, suggest
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.service.plants.plants import all_plants
from plantwatch.core.service.recordings.recordings import set_stopped
from plantwatch.core.sources.live import Signal
from plantwatch.core.store.database import all_tables
from plantwatch.core.store.schema import Plant
from support.plants import add_pump, add_two_tanks, advance, by_hand, events_of, pump_rows, run_jobs


def spans(workspace, plant_id):
    with workspace.store.read() as db:
        return standing_spans(db, plant_id)


def live_tag_ids(workspace, plant_id):
    return models.live_model(workspace, workspace.store.get(Plant, plant_id)).tag_ids


def test_name_zone_and_retention(workspace):
    plant_id, _ = add_pump(workspace, pump_rows(10))
    add_pump(workspace, pump_rows(10), "Other")
    plant_settings.edit_plant(workspace, "ann", plant_id, "  Feed   pump ", "Europe/Berlin")
    plant_settings.set_retention(workspace, "ann", plant_id, 30)
    for name, zone, cause in (("other", "UTC", "already"), ("", "UTC", "name"), ("New", "../x", "time zone")):
        with pytest.raises(InputError, match=cause):
            plant_settings.edit_plant(workspace, "ann", plant_id, name, zone)
    for days in (0, -1, float("nan"), "30"):
        with pytest.raises(InputError, match="retention"):
            plant_settings.set_retention(workspace, "ann", plant_id, days)
    plant = plant_settings.find_plant(workspace, "feed pump")
    assert (plant.name, plant.zone, plant.retention_days) == ("Feed pump", "Europe/Berlin", 30)


def test_tags_change_while_labels_stay_and_faults_are_still_caught(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(1000, [(800, 900)]), normal_rows=600)
    flow, pressure, current = workspace.store.get(Plant, plant_id).tag_ids
    labels = spans(workspace, plant_id)

    tags.edit_tag(workspace, "ann", plant_id, flow, TagInfo("FT-1", "m3/h", "Discharge"))
    tags.add_tag(workspace, "ann", plant_id, TagInfo("vibration"))
    assert run_jobs(workspace) == []
    tags.set_dropped(workspace, "ann", plant_id, [current], True)
    assert [job.error for job in run_jobs(workspace)] == [None]
    assert live_tag_ids(workspace, plant_id) == [flow, pressure]
    with by_hand(workspace) as service:
        advance(service, service.monitoring.start_replay(plant_id, recording_id), 1000)
    assert [found.evidence[0]["tag_id"] for found in events_of(workspace, plant_id)] == [flow]

    tags.set_dropped(workspace, "ann", plant_id, [current], False)
    run_jobs(workspace)
    assert live_tag_ids(workspace, plant_id) == [flow, pressure, current]
    assert spans(workspace, plant_id) == labels


def test_tag_changes_that_would_break_a_plant_are_refused(workspace):
    plant_id, _ = add_pump(workspace, pump_rows(10))
    other_id, _ = add_pump(workspace, pump_rows(10), "Other")
    ids = workspace.store.get(Plant, plant_id).tag_ids
    with pytest.raises(InputError, match="at least one tag"):
        tags.set_dropped(workspace, "ann", plant_id, ids, True)
    with pytest.raises(InputError, match="already a tag 'pressure'"):
        tags.edit_tag(workspace, "ann", plant_id, ids[0], TagInfo("pressure"))
    with pytest.raises(InputError, match="no such tag"):
        tags.edit_tag(workspace, "ann", other_id, ids[0], TagInfo("mine"))
    set_stopped(workspace, "ann", plant_id, ids[0], 1.0)
    with pytest.raises(InputError, match="stopped"):
        tags.set_dropped(workspace, "ann", plant_id, ids[:1], True)
    assert [tag.name for tag in workspace.store.get(Plant, plant_id).tags] == ["flow", "pressure", "current"]


def test_removal_leaves_nothing_and_takes_many_short_transactions(any_workspace, monkeypatch):
    workspace = any_workspace
    kept_id, _ = add_pump(workspace, pump_rows(300), "Kept", normal_rows=300)

    def contents():
        with workspace.store.read() as db:
            tables = [table for table in all_tables().sorted_tables if table.name not in ("audit", "jobs")]
            rows = {table.name: db.scalar(select(func.count()).select_from(table)) for table in tables}
        return rows, set(workspace.folder("models").iterdir())

    before = contents()
    plant_id, _ = add_pump(workspace, pump_rows(20_480), normal_rows=300)
    with workspace.store.write() as db:
        connections.park(db, plant_id, {"kind": "mqtt", "url": "mqtt://127.0.0.1:1"})
    waiting = models.retrain(workspace, "ann", plant_id)
    with pytest.raises(InputError, match="Nothing was removed"):
        remove_plant(workspace, "ann", plant_id, "Kept")
    remove_plant(workspace, "ann", plant_id, "Pump")
    assert jobs.status(workspace, waiting).state == "cancelled"

    monkeypatch.setattr(eraser, "BYTES_PER_DELETE", 100_000)  # two chunks
    statements = []
    event.listen(workspace.store.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    assert [job.error for job in run_jobs(workspace)] == [None]
    assert sum(text.startswith("DELETE FROM chunks") for text in statements) == 5
    assert contents() == before
    assert [plant.id for plant in all_plants(workspace)] == [kept_id]


def test_a_running_stream_lets_go_of_a_removed_plant(workspace, caplog):
    plant_id = add_two_tanks(workspace)
    with pytest.raises(InputError, match="demo"):
        tags.add_tag(workspace, "ann", plant_id, TagInfo("extra"))
    with by_hand(workspace) as service:
        advance(service, service.monitoring.streams[plant_id], 50)
        remove_plant(workspace, "ann", plant_id, "Two tanks")
        service.monitoring.refresh()
        assert service.monitoring.streams == {}
        run_jobs(workspace)
        service.monitoring.refresh()
        assert service.monitoring.plants == {}
    assert caplog.records == []


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("Pump Flow", "site/unit#pump/flow/value"),
        ("FT101.PV", "nsu=urn:a;s=Area.FT101.PV"),
        ("tank 2 level", "site/tank_2/level"),
        ("level", ""),  # two signals fit
        ("FT10", ""),
    ],
)
def test_signals_are_suggested_by_name(name, address):
    signals = [
        Signal("site/unit#pump/flow/value", "flow"),
        Signal("nsu=urn:a;s=Area.FT101.PV", "PV"),
        Signal("site/tank_1/level", "level"),
        Signal("site/tank_2/level", "level"),
    ]
    assert suggest([Wire(name), Wire("flow", "kept")], signals) == [Wire(name, address), Wire("flow", "kept")]


def test_picked_signals_get_names_of_their_own():
    signals = [Signal("a/level", "level"), Signal("b/level", "level"), Signal("c", "c", readable=False)]
    assert pick(pick([], signals), signals) == [Wire("level", "a/level"), Wire("b/level", "b/level")]
