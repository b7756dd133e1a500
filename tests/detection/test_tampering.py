import numpy as np
import pandas as pd
import pytest

from plantwatch import InputError, simulate
from plantwatch.core.detection.tampering import TamperSign, find_tampering


def tanks(scenario, seed, decimals, rows=600):
    run = simulate("two-tank", scenario, seed, rows=rows, onset=300)
    shifts = {"l1": 0, "l2": 0, "P1": -4, "P2": -4, "Qp": 3, "Up": 3, "Qo": 3}
    return run.round({tag: decimals + shift for tag, shift in shifts.items()})


def plant(seed, rows=3000):
    """Noisy tags, and all the kinds that stand still or repeat themselves in all innocence."""
    random, time = np.random.default_rng(seed), np.arange(rows)
    running = random.random(rows // 100).repeat(100) > 0.5
    return pd.DataFrame(
        {
            "flow": random.normal(50, 1, rows),
            "level": random.normal(0, 1, rows).cumsum().round(1),
            "coarse": random.normal(0, 0.6, rows).round(),
            "held": random.normal(0, 1, rows // 20).repeat(20),
            "cycle": np.sin(time % 48 * np.pi / 24),
            "daily": (10 * np.sin(time * np.pi / 72) + random.normal(0, 0.2, rows)).round(),
            "running": running,
            "pumped": running * random.normal(30, 1, rows),
            "set": 7.0,
        }
    )


@pytest.mark.parametrize("decimals", [12, 4])
def test_the_replay_attack_is_found_beside_its_original(decimals):
    normal = tanks("normal", 9, decimals, rows=2000)
    found = find_tampering(tanks("A-2", 0, decimals), 305, 360, normal)
    assert found == [TamperSign("repeat", ["l1", "l2", "P1", "P2"], 300, 339, 250)]


@pytest.mark.parametrize("decimals", [12, 4, 3, 2])
@pytest.mark.parametrize("scenario", ["normal", "F-1", "F-2"])
def test_honest_tanks_raise_nothing_however_they_are_rounded(scenario, decimals):
    assert (
        find_tampering(tanks(scenario, 1, decimals), 300, 599, tanks("normal", 9, decimals, rows=2000)) == []
    )


@pytest.mark.parametrize("seed", range(1, 6))
def test_rounded_held_and_cyclic_tags_raise_nothing(seed):
    assert find_tampering(plant(seed), 1000, 2999, plant(0)) == []


def test_frozen_tags_are_found_but_not_a_pump_that_stays_off():
    frame = plant(1)
    frame.loc[2000:2099, ["flow", "level"]] = [50.0, 500.0]
    frame.loc[2050, "flow"] = np.nan
    frame.loc[300:, ["pumped", "running"]] = [0.0, False]
    assert find_tampering(frame, 2030, 2200, plant(0)) == [
        TamperSign("frozen", ["flow", "level"], 2000, 2099)
    ]
    assert find_tampering(frame, 2100, 2200, plant(0)) == []


def test_a_rounded_copy_with_a_gap_is_found():
    frame = plant(1)
    frame.loc[2500:2579, "flow"] = frame.loc[100:179, "flow"].round(2).to_numpy()
    frame.loc[2530:2533, "flow"] = np.nan
    assert find_tampering(frame, 2505, 2590, plant(0)) == [TamperSign("repeat", ["flow"], 2500, 2579, 100)]


def test_a_recording_played_in_a_loop_is_found():
    frame = plant(1)
    frame.loc[2000:2199, "level"] = np.tile(frame.loc[1980:1999, "level"], 10)
    assert find_tampering(frame, 2000, 2199, plant(0)) == [TamperSign("repeat", ["level"], 2000, 2199, 1980)]


def test_dead_tags_and_tiny_frames_are_no_evidence():
    assert find_tampering(plant(1).assign(flow=np.nan), 100, 400, plant(0).assign(level=np.nan)) == []
    assert find_tampering(plant(1), 0, 0, plant(0)) == []
    with pytest.raises(InputError, match="not among"):
        find_tampering(plant(1), 10, 3000, plant(0))
