import numpy as np

from plantwatch.core.service.loops import loops
from plantwatch.core.service.recordings import recordings
from plantwatch.core.simulators.pid_loop import PidLoop, run_loops
from plantwatch.core.store.schema import Plant
from support.exports import imported
from support.plants import run_jobs


def test_downtime_is_no_fault_of_a_loop(workspace):
    (frame,) = run_loops([PidLoop()])
    frame = frame[["pv", "op", "sp"]].reset_index(drop=True).assign(speed=3000.0)
    frame = frame.reindex(range(3 * len(frame)), fill_value=0.0)
    frame["pv"] += np.random.default_rng(0).normal(0, 0.01, len(frame))
    plant_id, recording_id = imported(workspace, {"unit.csv": frame.to_csv(index=False).encode()})

    def verdict():
        loops.start(workspace, "test", plant_id, recording_id, None)
        return run_jobs(workspace)[-1].result[0]["verdict"]

    assert verdict() != "healthy"
    recordings.set_stopped(workspace, "test", plant_id, workspace.store.get(Plant, plant_id).tag_ids[3], 500)
    assert verdict() == "healthy"
