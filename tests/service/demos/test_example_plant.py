"""What the manual says that a newcomer will find in the boiler house."""

import pytest

from plantwatch.core.service.demos import example_plant
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings import novelty, recordings, similar
from plantwatch.core.simulators.boiler_house import FOULING_DAY
from plantwatch.core.store.schema import Plant
from support.plants import run_jobs

DAY_S = 86400


def test_the_search_finds_the_blockage_that_nobody_logged_and_the_soot_is_a_shift(workspace):
    plant_id = example_plant.add(workspace, "test")
    assert [job.error for job in run_jobs(workspace)] == [None]
    plant, (recording,) = workspace.store.get(Plant, plant_id), plants.recordings(workspace, plant_id)
    first, last = recordings.extent(recording)
    logged = recordings.sweep(workspace, plant, recording.id, plant.tag_ids, first, last).incidents
    job_id = similar.start(workspace, "test", plant, TimeRange(recording.id, logged[0].start, logged[0].end))
    novelty.keep_up(workspace, "test", plant, recording)
    assert [job.error for job in run_jobs(workspace)] == [None, None]

    best = similar.result(workspace, plant, job_id).found[1:3]
    assert sorted((each.where.start - first) / DAY_S for each in best) == pytest.approx(
        [32.06, 43.5], abs=0.02
    )
    trend = novelty.trend(workspace, plant, recording, first, last)
    for blockage in (logged[0], logged[-1]):
        assert any(blockage.start <= start <= blockage.end for start, _, _ in trend.events)
    assert first + FOULING_DAY * DAY_S < trend.shifts[-1].start
