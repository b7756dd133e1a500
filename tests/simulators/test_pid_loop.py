from dataclasses import replace

import numpy as np
import pytest

from plantwatch.core.simulators.pid_loop import PidLoop, run_loops


def test_a_loop_settles_below_its_ultimate_gain_and_cycles_above_it():
    loop = PidLoop(noise=0.001, drift=0)
    gain, period = loop.ultimate_gain()
    calm, wild = run_loops([replace(loop, controller_gain=gain * share) for share in (0.95, 1.05)])
    assert calm.pv.std() < 0.1 < 5 < wild.pv.std()
    assert 2 * len(wild) / np.diff(wild.pv > 50).sum() == pytest.approx(period, rel=0.1)


@pytest.mark.parametrize("slides", [True, False])
def test_a_sticking_valve_trails_the_output_and_jumps_by_its_slip(slides):
    (record,) = run_loops([PidLoop(stick_band=4, slip=0.5, slides=slides, set_point_drift=2)])
    moves = record.valve.diff().abs()
    assert (record.op - record.valve).abs().max() == pytest.approx(3, abs=0.05)
    assert moves[(moves > 0) & (moves.shift() == 0)].min() == pytest.approx(2, abs=0.1)
