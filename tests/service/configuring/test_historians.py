import json
import time
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from plantwatch.cli import plantwatch
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.configuring import connections, past
from plantwatch.core.service.configuring.connections import Access
from plantwatch.core.service.configuring.first_model import recorded
from plantwatch.core.service.configuring.plant_settings import find_plant
from plantwatch.core.service.configuring.wiring import Wire, wires_of
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.plants import add_recording, recordings
from plantwatch.core.service.review import review
from plantwatch.core.service.transfer.archive_format import SourceRecord
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Job, Plant
from support.broker import wait_for
from support.historians import PUMP_TAGS
from support.plants import add_pump, by_hand, events_of, pump_rows, run_jobs

WIRES = [Wire(tag, tag) for tag in PUMP_TAGS]


@pytest.fixture
def logged(site, workspace):
    """Ten hours, a row a minute, until now."""
    workspace.clock.now = time.time()
    times, values = (time.time() // 60 - np.arange(600)[::-1]) * 60, pump_rows(600).values
    site.add_long_table()
    site.log(times, values)
    return np.c_[times, values]


def watch(service, workspace, plant_id, rows):
    def has_stored():
        workspace.clock.now = time.time()
        service.monitoring.tick()
        service.monitoring.save()
        service.alarms.check()
        return recorded(workspace, workspace.store.get(Plant, plant_id)).rows == rows

    wait_for(has_stored)


def test_one_step_gives_the_period_the_columns_and_the_past(site, logged, workspace):
    access = Access(site.settings, "hunter2")
    plant_id = connections.add_live_plant(workspace, "ann", "Pump", access, WIRES, None, history_days=None)
    (job,), plant = run_jobs(workspace), workspace.store.get(Plant, plant_id)
    assert (job.error, plant.period_s, plant.source["tag_column"]) == (None, 60, "tag")
    (recording,) = recordings(workspace, plant_id)
    assert recording.name.startswith("History, 20") and past.latest(workspace, plant_id)[1] == recording.id
    with workspace.store.read() as db:
        block = samples.read(db, recording.id, plant.tag_ids)
    np.testing.assert_array_equal(np.c_[block.times, block.values], logged)
    assert "hunter2" not in json.dumps([plant.source, job.params]) and plant.secrets["password"] == "hunter2"
    kept = SourceRecord.model_validate(plant.source).model_dump()
    assert plant.source.keys() - kept.keys() == {"allow_unencrypted", "client_certificate", "rebirth"}


def test_a_fetch_that_cannot_work_says_why_and_leaves_nothing(site, logged, workspace):
    with pytest.raises(InputError, match="at most 5 days"):
        connections.add_live_plant(workspace, "ann", "P", Access(site.settings), WIRES, 0.01, history_days=6)
    plant_id = connections.add_live_plant(workspace, "ann", "P", Access(site.settings), WIRES)
    for days in (None, -1, float("nan"), 1e9):
        with pytest.raises(InputError, match="above 0"):
            past.fetch_history(workspace, "ann", plant_id, days)
    for damage, cause in [("TRUNCATE readings", "no good readings"), ("DROP TABLE readings", "has no table")]:
        site.run(damage)
        job_id = past.fetch_history(workspace, "ann", plant_id)
        run_jobs(workspace)
        assert cause in workspace.store.get(Job, job_id).error
    assert recordings(workspace, plant_id) == []


def test_a_fault_while_the_server_was_stopped_is_found_late_and_one_that_it_sees_is_not(site, workspace):
    plant_id, _ = add_pump(workspace, pump_rows(600), normal_rows=600)
    times = int(time.time()) - 2000 + np.arange(2000)
    values = pump_rows(2000, [(900, 960), (1950, 2000)], seed=1).values
    site.add_long_table()
    site.log(times[:1], values[:1])
    wires = [replace(wire, address=wire.name) for wire in wires_of(workspace.store.get(Plant, plant_id))]
    connections.connect(workspace, "ann", plant_id, Access(site.settings | {"wait_s": 300}), wires)

    for first, after in [(1, 500), (500, 2000)]:
        with by_hand(workspace) as service:
            watch(service, workspace, plant_id, first)
        site.log(times[first:after], values[first:after])
    with by_hand(workspace) as service:
        watch(service, workspace, plant_id, 2000)
        watch(service, workspace, plant_id, 2000)
        details = {alarm.event_id: alarm.detail for alarm in service.alarms.board.live}
    missed, seen = events_of(workspace, plant_id)
    assert (missed.start, missed.open, seen.start, seen.open) == (times[900], False, times[1950], True)
    assert missed.found_at > times[-1] and seen.found_at is None
    assert details[missed.id].startswith("Found late, ") and "late" not in details[seen.id]
    with workspace.store.read() as db:
        block = samples.read(db, missed.recording_id, workspace.store.get(Plant, plant_id).tag_ids)
    np.testing.assert_array_equal(np.c_[block.times, block.values], np.c_[times, values])


def test_live_monitoring_begins_where_the_fetched_history_ends(site, workspace):
    times = (time.time() // 60 - np.arange(2000)[::-1]) * 60
    values = pump_rows(2000, [(1993, 1997)]).values
    values[1000:, 2] += 1  # the plant has shifted since its normal time
    site.add_long_table()
    site.log(times[:1990], values[:1990])
    workspace.clock.now = times[1989] + 1
    plant_id = connections.add_live_plant(
        workspace, "ann", "P", Access(site.settings), WIRES, 60, history_days=2
    )
    run_jobs(workspace)
    (history,), normal = recordings(workspace, plant_id), catalogue(workspace, plant_id).built_in("normal")
    review.label_range(workspace, "ann", plant_id, history.id, times[0], times[999], normal.id)
    assert [job.error for job in run_jobs(workspace)] == [None]
    with workspace.store.write() as db:
        live = add_recording(db, plant_id, "Live data", "live")
        samples.append(db, live.id, db.get(Plant, plant_id).tag_ids, Block(times, values)[1989:1991])
    site.log(times[1990:], values[1990:])
    with by_hand(workspace) as service:
        watch(service, workspace, plant_id, 11)
    shift, fault = sorted(events_of(workspace, plant_id), key=lambda event: event.start)
    assert (shift.is_shift, shift.open, shift.start) == (True, True, times[1991])
    assert (fault.is_shift, fault.start, fault.recording_id) == (False, times[1993], live.id)


def test_the_command_connects_a_table_and_a_folder(site, logged, workspace, tmp_path):
    def connect(*arguments):
        given = ["plant", "connect", *map(str, arguments), "--workspace", str(workspace.path)]
        return CliRunner().invoke(plantwatch, given, catch_exceptions=False).output

    site.run("CREATE TABLE other (x int)")
    login = ["--user", "postgres", "--allow-unencrypted"]
    with pytest.raises(InputError, match="--table can be 'other', 'readings'"):
        connect("Pump", site.url, *login)
    assert "3 tags, 600 rows at 60 s" in connect("Pump", site.url, *login, "--table", "readings", "--days", 1)
    with pytest.raises(InputError, match="No signals were found"):
        connect("Other", site.url, *login, "--table", "readings", "--under", "no such tag")
    (folder := tmp_path / "drop").mkdir()
    np.savetxt(folder / "a.csv", logged, "%.3f", ",", header="timestamp,flow,pressure,current", comments="")
    assert "3 tags, 600 rows at 60 s" in connect("Drop", folder, "--days", 1)
    assert find_plant(workspace, "Drop").source["kind"] == "folder"
