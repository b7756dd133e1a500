import numpy as np
import pytest
from sqlalchemy import event

from plantwatch import InputError
from plantwatch.components.monitor.diagnosis import details
from plantwatch.core.errors import StorageError
from plantwatch.core.samples import Block
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.models import models
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import ModelVersion, Plant, Recording
from support.plants import START, add_pump, add_two_tanks, advance, by_hand, events_of, pump_rows


def stored_rows(workspace, stream):
    with workspace.store.read() as db:
        return samples.read(db, stream.recording.id, stream.plant.tag_ids)


def test_a_simulation_is_scored_stored_and_still_there_after_a_restart(any_workspace):
    plant_id = add_two_tanks(any_workspace)
    with by_hand(any_workspace) as service:
        stream = service.monitoring.streams[plant_id]
        advance(service, stream, 10)
        injected = stream.buffer.times[-1]
        stream.inject("F-1")
        advance(service, stream, 10)
        assert stream.snapshot.state(any_workspace.clock()) == "F-1"
        advance(service, stream, 30)
        assert [found.open for found in events_of(any_workspace, plant_id)] == [True]
    np.testing.assert_array_equal(stored_rows(any_workspace, stream).values, stream.buffer.values)
    with by_hand(any_workspace) as service:
        again = service.monitoring.streams[plant_id]
        advance(service, again, 10)
        assert again.buffer.times[0] > stream.buffer.times[-1]
    (found,) = events_of(any_workspace, plant_id)
    assert (catalogue(any_workspace, plant_id).name(found.class_id), found.open) == ("F-1", False)
    assert 0 < found.start - injected < 10


def test_a_stream_that_falls_silent_is_stale_but_a_paused_one_is_not(workspace):
    plant_id = add_two_tanks(workspace)
    with by_hand(workspace) as service:
        stream = service.monitoring.streams[plant_id]
        advance(service, stream, 1)
        assert [stream.snapshot.state(START + seconds) for seconds in (1, 60)] == ["normal", "stale"]
        stream.set_paused(True)
        assert stream.snapshot.state(START + 60) == "normal"


def test_injected_outliers_raise_nothing(workspace):
    plant_id = add_two_tanks(workspace)
    with by_hand(workspace) as service:
        stream = service.monitoring.streams[plant_id]
        for count in (1, 10, 40):
            advance(service, stream, 100)
            stream.scatter(count)
        advance(service, stream, 100)
        assert stream.confusion["outlier", "unknown"] == 51
    assert events_of(workspace, plant_id) == []


def test_replaying_again_or_seeking_never_doubles_an_event(any_workspace):
    plant_id, recording_id = add_pump(any_workspace, pump_rows(3000, [(2200, 2600)]), normal_rows=500)
    with by_hand(any_workspace) as service:
        for seek in (START + 2650, None, START + 2550):
            stream = service.monitoring.start_replay(plant_id, recording_id)
            if seek:
                stream.seek(seek)
            advance(service, stream, 3000)
            assert stream.source.ended and stream.snapshot.paused
    (found,) = events_of(any_workspace, plant_id)
    assert (found.mode, found.open) == ("replay", False)
    assert found.start == pytest.approx(START + 2200, abs=5)
    assert found.evidence[0]["tag_id"] == stream.plant.tag_ids[0]


def test_a_stopped_plant_raises_nothing_and_only_a_gap_of_hours_ends_an_event(workspace):
    block = pump_rows(2000, [(1200, 2000)])
    block.values[700:900] = 0
    plant_id, _ = add_pump(workspace, block, normal_rows=500)
    plant = workspace.store.get(Plant, plant_id)
    plant.stopped_tag_id, plant.stopped_below = plant.tag_ids[2], 1.0
    assessor = Assessor(plant, catalogue(workspace, plant_id), models.live_model(workspace, plant))
    block.times[1550:] += 86_400
    buffer = assessor.push(Block.join([block[:1350], block[1450:]]))
    assert set(buffer.label[700:900]) == {"stopped"}
    starts = [detection.start - START for detection in assessor.take_detections()]
    assert starts == pytest.approx([1200, 1550 + 86_400], abs=5)


def test_settings_reach_a_running_stream(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(900, [(700, 800)]), normal_rows=500)
    with by_hand(workspace) as service:
        stream = service.monitoring.start_replay(plant_id, recording_id)
        advance(service, stream, 100)
        plants.set_window(workspace, "test", plant_id, 400, 90)
        advance(service, stream, 800)
        assert (stream.snapshot.k, stream.snapshot.li) == (400, 90)
        assert stream.buffer.aop[-1] == pytest.approx(100 * 100 / 400, abs=3)
    for k, li in ((1, 50), (None, 50), (10.5, 50), (10, 0), (10, float("nan"))):
        with pytest.raises(InputError):
            plants.set_window(workspace, "test", plant_id, k, li)


def test_a_full_disk_is_reported_and_the_samples_wait(workspace):
    plant_id = add_two_tanks(workspace)
    engine = workspace.store.engine

    def no_room(connection, _record):
        connection.execute("PRAGMA max_page_count = 1")  # that is, what the file has now

    with by_hand(workspace) as service:
        stream = service.monitoring.streams[plant_id]
        event.listen(engine, "connect", no_room)
        engine.dispose()
        stream.inject("F-1")
        advance(service, stream, 2000)
        assert any("disk is full" in notice for notice in service.notices)
        assert stream.snapshot.state(workspace.clock()) == "normal"
        with pytest.raises(StorageError, match="disk is full"):
            add_pump(workspace, pump_rows(50_000))
        event.remove(engine, "connect", no_room)
        engine.dispose()
        advance(service, stream, 1)
        assert not service.monitoring.storage_problem
    assert (
        len(stored_rows(workspace, stream))
        == stream.rows
        == workspace.store.get(Recording, stream.recording.id).rows
    )
    assert len(events_of(workspace, plant_id)) == 1


def test_a_damaged_model_is_reported_and_its_plant_is_still_recorded(workspace):
    plant_id = add_two_tanks(workspace)
    file = workspace.folder("models") / workspace.store.get(ModelVersion, 1).file
    file.write_bytes(file.read_bytes()[:1000])
    with by_hand(workspace) as service:
        stream = service.monitoring.streams[plant_id]
        advance(service, stream, 10)
        assert "model 1 is damaged" in service.monitoring.problems[plant_id]
        assert stream.snapshot.state(workspace.clock()) == "not monitored"
        assert "Choose another model" in str(details(stream.snapshot, {}, [], 0, may_judge=True))
        assert len(stored_rows(workspace, stream)) == stream.rows


def test_an_error_in_one_plant_stops_no_other(workspace):
    tanks = add_two_tanks(workspace)
    pump, recording_id = add_pump(workspace, pump_rows(100))
    unreachable, _ = add_pump(workspace, pump_rows(100), "Other")
    with workspace.store.change("test", "break", unreachable) as (db, _):
        fetch(db, Plant, unreachable).source = {"kind": "smoke signals"}
    with by_hand(workspace) as service:
        broken, replay = (
            service.monitoring.streams[tanks],
            service.monitoring.start_replay(pump, recording_id),
        )
        broken.source.simulator = None
        advance(service, replay, 100)
        assert len(replay.buffer) == 100
        assert "failed" in broken.snapshot.problem and broken.snapshot.state(workspace.clock()) == "stale"
        assert list(service.monitoring.problems) == [unreachable]
