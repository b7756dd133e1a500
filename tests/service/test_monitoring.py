import numpy as np
import pytest
from sqlalchemy import event

from plantwatch import InputError
from plantwatch.core.errors import StorageError
from plantwatch.core.samples import Block
from plantwatch.core.service.knowledge import models, plants
from plantwatch.core.service.knowledge.classes import catalogue
from plantwatch.core.service.running.assessor import Assessor
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import ModelVersion, Plant, Recording
from support.plants import START, add_pump, add_two_tanks, advance, by_hand, events_of, pump_rows


def stored_rows(workspace, feed):
    with workspace.store.read() as db:
        return samples.read(db, feed.recording.id, feed.plant.tag_ids)


def test_a_simulation_is_scored_stored_and_still_there_after_a_restart(any_workspace):
    plant_id = add_two_tanks(any_workspace)
    with by_hand(any_workspace) as service:
        feed = service.monitoring.feeds[plant_id]
        advance(service, feed, 10)
        injected = feed.tape.times[-1]
        feed.inject("F-1")
        advance(service, feed, 10)
        assert feed.state(any_workspace.clock()) == "F-1"
        advance(service, feed, 30)
        assert [found.open for found in events_of(any_workspace, plant_id)] == [True]
    np.testing.assert_array_equal(stored_rows(any_workspace, feed).values, feed.tape.values)
    with by_hand(any_workspace) as service:
        again = service.monitoring.feeds[plant_id]
        advance(service, again, 10)
        assert again.tape.times[0] > feed.tape.times[-1]
    (found,) = events_of(any_workspace, plant_id)
    assert (catalogue(any_workspace, plant_id).name(found.class_id), found.open) == ("F-1", False)
    assert 0 < found.start - injected < 10


def test_a_feed_that_falls_silent_is_stale_but_a_paused_one_is_not(workspace):
    plant_id = add_two_tanks(workspace)
    with by_hand(workspace) as service:
        feed = service.monitoring.feeds[plant_id]
        advance(service, feed, 1)
        assert [feed.state(START + seconds) for seconds in (1, 60)] == ["normal", "stale"]
        feed.pace.playing = False
        assert feed.state(START + 60) == "normal"


def test_injected_outliers_raise_nothing(workspace):
    plant_id = add_two_tanks(workspace)
    with by_hand(workspace) as service:
        feed = service.monitoring.feeds[plant_id]
        for count in (1, 10, 40):
            advance(service, feed, 100)
            feed.scatter(count)
        advance(service, feed, 100)
        assert feed.confusion["outlier", "unknown"] == 51
    assert events_of(workspace, plant_id) == []


def test_replaying_again_or_seeking_never_doubles_an_event(any_workspace):
    plant_id, recording_id = add_pump(any_workspace, pump_rows(3000, [(2200, 2600)]), normal_rows=500)
    with by_hand(any_workspace) as service:
        for seek in (START + 2650, None, START + 2550):
            feed = service.monitoring.start_replay(plant_id, recording_id)
            if seek:
                feed.seek(seek)
            advance(service, feed, 3000)
            assert feed.source.ended and not feed.pace.playing
    (found,) = events_of(any_workspace, plant_id)
    assert (found.origin, found.open) == ("replay", False)
    assert found.start == pytest.approx(START + 2200, abs=5)
    assert found.evidence[0]["tag_id"] == feed.plant.tag_ids[0]


def test_a_stopped_plant_raises_nothing_and_a_long_gap_ends_an_event(workspace):
    block = pump_rows(2000, [(1200, 1600)])
    block.values[700:900] = 0
    plant_id, _ = add_pump(workspace, block, normal_rows=500)
    plant = workspace.store.get(Plant, plant_id)
    plant.stopped_tag_id, plant.stopped_below = plant.tag_ids[2], 1.0
    assessor = Assessor(plant, catalogue(workspace, plant_id), models.live_model(workspace, plant))
    tape = assessor.push(Block.join([block[:1350], block[1450:]]))
    assert set(tape.label[700:900]) == {"stopped"}
    starts = [sighting.start - START for sighting in assessor.take_sightings()]
    assert starts == pytest.approx([1200, 1450], abs=5)


def test_settings_reach_a_running_feed(workspace):
    plant_id, recording_id = add_pump(workspace, pump_rows(900, [(700, 800)]), normal_rows=500)
    with by_hand(workspace) as service:
        feed = service.monitoring.start_replay(plant_id, recording_id)
        advance(service, feed, 100)
        plants.set_window(workspace, "test", plant_id, 400, 90)
        advance(service, feed, 800)
    assert events_of(workspace, plant_id) == []
    for k, li in ((1, 50), (None, 50), (10.5, 50), (10, 0), (10, float("nan"))):
        with pytest.raises(InputError):
            plants.set_window(workspace, "test", plant_id, k, li)


def test_a_full_disk_is_reported_and_the_samples_wait(workspace):
    plant_id = add_two_tanks(workspace)
    engine = workspace.store.engine

    def no_room(connection, _record):
        connection.execute("PRAGMA max_page_count = 1")  # that is, what the file has now

    with by_hand(workspace) as service:
        feed = service.monitoring.feeds[plant_id]
        event.listen(engine, "connect", no_room)
        engine.dispose()
        feed.inject("F-1")
        advance(service, feed, 2000)
        assert any("disk is full" in notice for notice in service.notices)
        assert feed.state(workspace.clock()) == "normal"
        with pytest.raises(StorageError, match="disk is full"):
            add_pump(workspace, pump_rows(50_000))
        event.remove(engine, "connect", no_room)
        engine.dispose()
        advance(service, feed, 1)
        assert not service.monitoring.storage_problem
    assert (
        len(stored_rows(workspace, feed))
        == feed.rows
        == workspace.store.get(Recording, feed.recording.id).rows
    )
    assert len(events_of(workspace, plant_id)) == 1


def test_a_damaged_model_is_reported_and_its_plant_is_still_recorded(workspace):
    plant_id = add_two_tanks(workspace)
    file = workspace.folder("models") / workspace.store.get(ModelVersion, 1).file
    file.write_bytes(file.read_bytes()[:1000])
    with by_hand(workspace) as service:
        feed = service.monitoring.feeds[plant_id]
        advance(service, feed, 10)
        assert "model 1 is damaged" in service.monitoring.problems[plant_id]
        assert feed.state(workspace.clock()) == "not monitored"
        assert len(stored_rows(workspace, feed)) == feed.rows


def test_an_error_in_one_plant_stops_no_other(workspace):
    tanks = add_two_tanks(workspace)
    pump, recording_id = add_pump(workspace, pump_rows(100))
    unreachable, _ = add_pump(workspace, pump_rows(100), "Other")
    with workspace.store.change("test", "break", unreachable) as (db, _):
        fetch(db, Plant, unreachable).source = {"kind": "smoke signals"}
    with by_hand(workspace) as service:
        broken, replay = service.monitoring.feeds[tanks], service.monitoring.start_replay(pump, recording_id)
        broken.source.simulator = None
        advance(service, replay, 100)
        assert len(replay.tape) == 100
        assert "failed" in broken.problem and broken.state(workspace.clock()) == "stale"
        assert list(service.monitoring.problems) == [unreachable]
