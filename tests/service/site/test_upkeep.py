import pytest

from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.review import review
from plantwatch.core.service.site.upkeep import Upkeep
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Event, Plant, Recording
from support.plants import START, Clock, add_pump, pump_rows


def test_retention_spares_labels_events_files_and_the_latest_rows(any_workspace):
    block = pump_rows(60_000)
    live, recording_id = add_pump(any_workspace, block, kind="live")
    imported, file_id = add_pump(any_workspace, block, "From a file")
    leak = Description("Leak", "fault")
    review.label_range(any_workspace, "test", live, recording_id, START + 10_000, START + 11_000, leak)
    with any_workspace.store.change("test", "prepare") as (db, _):
        times = {"start": START + 30_000, "end": START + 30_100, "raised": START + 30_010}
        db.add(
            Event(plant_id=live, recording_id=recording_id, mode="live", open=False, confidence=1, **times)
        )
        for plant_id in (live, imported):
            fetch(db, Plant, plant_id).retention_days = 0.1
    any_workspace.clock.now += 10**9  # a wrong clock takes nothing more away
    Upkeep(any_workspace).tidy()
    with any_workspace.store.read() as db:
        kept = set(samples.read(db, recording_id, [1]).times - START)
        assert len(samples.read(db, file_id, [4])) == 60_000
    assert kept >= {*range(9_000, 12_000), *range(29_000, 31_000), *range(60_000 - 8640, 60_000)}
    assert not kept & {0, 20_000, 40_000, 48_000}
    recording = any_workspace.store.get(Recording, recording_id)
    assert (recording.rows, recording.start) == (len(kept), START + min(kept))


@pytest.mark.parametrize(("jump_s", "words"), [(3600, "3,600 s forward"), (-90, "90 s back")])
def test_a_jump_of_the_clock_is_shown_for_a_while(workspace, jump_s, words):
    steady = Clock(0)
    upkeep = Upkeep(workspace, steady)

    def noticed_after(wall_s, steady_s):
        workspace.clock.now += wall_s
        steady.now += steady_s
        upkeep.check()
        return any(words in notice for notice in upkeep.notices)

    assert not noticed_after(500, 500)
    assert noticed_after(jump_s, 0)
    assert not noticed_after(4000, 4000)
