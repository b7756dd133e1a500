import pytest
from sqlalchemy import select

from plantwatch import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import connections, first_model, tags
from plantwatch.core.service.configuring.connections import Access
from plantwatch.core.service.configuring.wiring import Wire, wires_of
from plantwatch.core.service.plants.plants import all_plants
from plantwatch.core.sources.certificates import new_identity
from plantwatch.core.store.database import all_tables
from plantwatch.core.store.schema import Plant
from support.broker import free_port
from support.opcua_server import LOGIN, OpcUaServer, address
from support.plants import add_pump, pump_rows, run_jobs

LEVEL = [Wire("level", address("Level"))]


@pytest.fixture(scope="module")
def server():
    with OpcUaServer() as running:
        yield running


@pytest.fixture
def settings(server):
    return {"kind": "opcua", "url": server.url, "username": LOGIN[0], "certificate": server.certificate}


def test_a_stored_password_goes_to_the_same_recipient_only(any_workspace, server, settings):
    workspace = any_workspace
    plant_id = connections.add_live_plant(workspace, "ann", "Tank", Access(settings, LOGIN[1]), LEVEL)
    server.logins.clear()
    connections.connect(workspace, "ann", plant_id, Access(settings | {"hold_s": 60}), LEVEL)
    assert server.logins == [LOGIN]
    for change in (
        {"url": f"{server.url}/other"},
        {"certificate": new_identity("Other", "urn:other")[0]},
        {"certificate": ""},
        {"allow_unencrypted": True},
        {"username": "other"},
    ):
        with pytest.raises(InputError, match="Type the password again"):
            connections.try_source(workspace, Access(settings | change), plant_id)
    assert server.logins == [LOGIN]

    def tables_with_password():
        with workspace.store.read() as db:
            tables = all_tables().sorted_tables
            rows = [(table.name, row) for table in tables for row in db.execute(select(table)).mappings()]
        return [(name, key) for name, row in rows for key, value in row.items() if LOGIN[1] in str(value)]

    assert tables_with_password() == [("plants", "secrets")]
    connections.disconnect(workspace, "ann", plant_id)
    assert tables_with_password() == []


def test_nothing_is_stored_unless_the_test_passes(workspace, settings):
    for access, wires, period_s, cause in (
        (Access(settings, "wrong"), LEVEL, 1, "password"),
        (Access(settings | {"url": f"127.0.0.1:{free_port()}"}), LEVEL, 1, "Nothing accepts"),
        (Access(settings | {"certificate": ""}), LEVEL, 1, "pin"),
        (Access(settings | {"certificate": new_identity("Other", "urn:other")[0]}), LEVEL, 1, "certificate"),
        (Access(settings), [], 1, "at least one"),
        (Access(settings), LEVEL * 2, 1, "already a tag"),
        (Access(settings), [Wire("level", "a/topic")], 1, "node id"),
        (Access(settings), LEVEL, None, "period"),
    ):
        with pytest.raises(InputError, match=cause):
            connections.add_live_plant(workspace, "ann", "Tank", access, wires, period_s)
    assert all_plants(workspace) == []


def test_a_plant_from_a_file_drops_only_what_it_is_told_to(workspace, settings):
    plant_id, _ = add_pump(workspace, pump_rows(300), normal_rows=300)
    flow, pressure, current = wires_of(workspace.store.get(Plant, plant_id))
    wires = [Wire("flow", address("Flow"), tag_id=flow.tag_id), Wire("pressure", address("Level")), current]
    wires.append(Wire("running", address("Running")))
    access = Access(settings, LOGIN[1])
    with pytest.raises(InputError, match="No signal is given for 'current'"):
        connections.connect(workspace, "ann", plant_id, access, wires)
    assert [tag.address for tag in workspace.store.get(Plant, plant_id).tags] == [None] * 3

    connections.connect(workspace, "ann", plant_id, access, wires, drop_others=True)
    plant = workspace.store.get(Plant, plant_id)
    assert [tag.name for tag in plant.tags] == ["flow", "pressure", "running"]
    assert plant.tag_ids[:2] == [flow.tag_id, pressure.tag_id]
    assert "addresses" not in plant.source
    assert [(job.kind, job.error) for job in run_jobs(workspace)] == [("train", None)]
    with pytest.raises(InputError, match="a signal"):
        tags.set_dropped(workspace, "ann", plant_id, [current.tag_id], False)
    with pytest.raises(InputError, match="a signal"):
        tags.add_tag(workspace, "ann", plant_id, TagInfo("more"))


def test_a_few_rows_cannot_be_called_normal(workspace):
    plant_id, _ = add_pump(workspace, pump_rows(99), kind="live")
    with pytest.raises(InputError, match="Only 99 live rows"):
        first_model.call_normal(workspace, "ann", plant_id)


def test_a_mistyped_address_is_named_on_connecting(workspace, settings):
    wires, doubts = [*LEVEL, Wire("flow", address("Flwo"))], []
    connections.add_live_plant(
        workspace, "ann", "Tank", Access(settings, LOGIN[1]), wires, warn=doubts.append
    )
    assert doubts == ["The source answers, but gave no value for 'flow'. Check the address."]


def test_a_plant_gets_no_more_tags_than_a_model_watches(workspace, settings):
    wires = [Wire(f"T{number}", address(number)) for number in range(1001)]
    with pytest.raises(InputError, match="1,000 tags"):
        connections.add_live_plant(workspace, "ann", "Tank", Access(settings, LOGIN[1]), wires)
