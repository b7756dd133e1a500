import numpy as np

from plantwatch.core.service.loops import loops
from plantwatch.core.service.recordings import recordings
from plantwatch.core.simulators.pid_loop import PidLoop, run_loops
from plantwatch.core.store.schema import Plant
from support.duties import air_handler
from support.exports import imported
from support.plants import run_jobs


def test_downtime_is_no_fault_of_a_loop(workspace):
    (frame,) = run_loops([PidLoop()])
    frame = frame[["pv", "op", "sp"]].reset_index(drop=True).assign(speed=3000.0)
    frame = frame.reindex(range(3 * len(frame)), fill_value=0.0)
    frame["op"] = frame["op"].where(frame["speed"] > 0, 100)
    frame["pv"] = frame["pv"].where(frame["speed"] > 0, 30)  # an overload or a stop: only the speed tells
    frame["sp"] = frame["sp"][0]
    frame["pv"] += np.random.default_rng(0).normal(0, 0.01, len(frame))
    plant_id, recording_id = imported(workspace, {"unit.csv": frame.to_csv(index=False).encode()})

    def verdict():
        loops.start(workspace, "test", plant_id, recording_id, None)
        return run_jobs(workspace)[-1].result[0]["verdict"]

    assert verdict() == "saturated"
    recordings.set_stopped(workspace, "test", plant_id, workspace.store.get(Plant, plant_id).tag_ids[3], 500)
    assert verdict() == "healthy"


def test_a_ranking_forgets_removed_loops_and_recordings(workspace):
    unit = air_handler(days=3)
    file = {"ahu.csv": unit.add_prefix("A.").join(unit.add_prefix("B.")).to_csv().encode()}
    plant_id, recording_id = imported(workspace, file)
    loops.start(workspace, "test", plant_id, recording_id, None)
    run_jobs(workspace)
    loops.remove(workspace, "test", plant_id, "A")
    ranking = loops.latest(workspace, plant_id)
    assert [(each.place, each.loop.name, each.verdict) for each in ranking.loops] == [(1, "B", "healthy")]
    shown = loops.shown_rows(workspace, ranking.recording, ranking.loops[0])
    assert len(shown) > 500 and shown.values[:, 1].min() > 0
    recordings.remove(workspace, "test", plant_id, recording_id)
    assert loops.latest(workspace, plant_id) is None
