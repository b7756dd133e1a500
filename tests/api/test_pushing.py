"""Samples that are pushed to the API."""

from datetime import UTC, datetime

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.core.samples import Block
from plantwatch.core.service.configuring import connections, tags
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.sources.pushed import Pushed
from plantwatch.core.store import samples
from support.live import NORMAL_ROWS, run
from support.plants import START, add_pump, pump_rows


def sample(at, **values):
    return {"time": datetime.fromtimestamp(START + at, UTC).isoformat(), "values": values}


def rows(first, after, drop=0):
    chosen = zip(range(first, after), NORMAL_ROWS[first:after].tolist(), strict=True)
    return {"samples": [sample(at, flow=f - drop, pressure=p, current=c) for at, (f, p, c) in chosen]}


def stored(api, plant_id=1):
    snapshot = api.service.monitoring.snapshot(plant_id)
    with api.service.store.read() as db:
        return samples.read(db, snapshot.recording.id, snapshot.plant.tag_ids)


def test_a_fault_in_pushed_samples_is_raised_and_silence_is_too(api, workspace, tmp_path):
    add_pump(workspace, pump_rows(600), normal_rows=600)
    assert "does not take pushed" in api.post("/plants/1/samples", rows(1, 2), 400)["error"]
    assert api.send("PUT", "/plants/1/push", json={"every_s": 30})["source"] == "push"
    for first in range(1, 240, 30):
        run(api.service, 30, step=10)
        api.post("/plants/1/samples", rows(first, first + 30, drop=8 * (first > 150)), 202)
    run(api.service, 3)
    plant = api.get("/plants/1")
    assert (plant["state"], plant["open_event_ids"]) == ("unknown", [1])
    assert [alarm["name"] for alarm in api.get("/alarms/journal")["items"]] == ["Unknown event"]

    with api.service.monitoring.halted(1):  # as a restart would
        pass
    receipt = api.post("/plants/1/samples", rows(231, 243, drop=8), 202)
    assert receipt == {"taken": 2, "skipped": 10, "stored_until": "2027-01-15T08:04:00Z"}
    run(api.service, 120, step=2)
    assert stored(api).times.tolist() == [START + at for at in range(1, 243)]
    assert "No data" in [alarm["name"] for alarm in api.get("/alarms")["items"]]
    api.post("/plants/1/samples", rows(243, 250), 202)  # old rows do not speak for the plant
    run(api.service, 1)
    assert (api.get("/plants/1")["state"], len(stored(api))) == ("stale", 249)
    export_plant(workspace, "ann", 1, tmp_path / "pump.zip")
    connections.disconnect(workspace, "ann", 1)
    run(api.service, 1)
    api.post("/plants/1/samples", rows(360, 361), 400)


def test_a_new_plant_takes_all_of_a_request_or_none(api, workspace):
    named = [{"name": "flow", "unit": "L/min"}, {"name": "pump on"}, {"name": "old"}]
    api.post("/plants", {"name": "Mill", "period_s": 1, "tags": named}, 201)
    for dropped in (True, False, True):
        tags.set_dropped(workspace, "ann", 1, [3], dropped)
    run(api.service, 10)
    good = sample(5, flow=1.5, old=0, **{"pump on": True})
    for wrong, cause in (
        (sample(6, flwo=1), 'no tag "flwo"'),
        (sample(6, flow="high"), "flow"),
        (sample(6, flow=float("inf")), "finite"),
        (sample(3600, flow=1), "ahead"),
        (sample(-START, flow=1), "2000"),
    ):
        assert cause in api.post("/plants/1/samples", {"samples": [good, wrong]}, 400)["error"]
    assert api.post("/plants/1/samples", {"samples": [sample(6, flow=None), good, good]}, 202)["taken"] == 2
    run(api.service, 1)
    np.testing.assert_array_equal(stored(api).values, [[1.5, 1], [np.nan, np.nan]])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.floats(0, 40), min_size=1, max_size=8), max_size=6))
def test_rows_rise_on_the_grid_and_hold_no_later_or_stale_value(batches):
    source, blocks = Pushed(1, 2.0, 2.0, lambda: START + 40), [Block.empty(1)]
    for number, batch in enumerate(batches):
        times = START + np.array(batch)
        source.push(Block(times, times[:, None]), None)
        blocks.append(source.read(START + 8 * number))
    found = Block.join([*blocks, source.read(START + 42)])
    ages = found.times - found.values[:, 0]
    assert (np.diff(found.times) > 0).all() and not (found.times % 2).any()
    assert (ages > -1e-5).all() and (ages < 6).all() and bool(len(found)) == bool(batches)
