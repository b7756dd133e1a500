import numpy as np
import pandas as pd
import pytest

from plantwatch import InputError, simulate
from plantwatch.core.simulators.runs import record, training_runs
from plantwatch.core.simulators.two_tank import SCENARIOS, TwoTank, flow


@pytest.mark.parametrize(
    ("scenario", "onset", "levels", "read", "pumped"),
    [
        ("normal", 40, (0.509230, 0.091447), (0.509230, 0.091447), 5.0822e-5),
        ("F-1", 40, (0.410787, 0.104615), (0.410787, 0.104615), 1.1806e-4),
        ("A-1", 40, (0.239577, 0.099095), (0.499317, 0.099095), 4.9591e-5),
        ("F-2", 40, (0.453735, 0.014982), (0.453735, 0.014982), 8.2819e-5),
        ("A-2", 160, (0.290364, 0.067234), (0.509157, 0.091212), 5.1278e-5),
    ],
)
def test_reference_values_at_the_end_of_each_scenario(scenario, onset, levels, read, pumped):
    plant = TwoTank(start="warm", noise=False)
    run = record(plant, onset + 40, {onset: scenario})
    assert plant.levels == pytest.approx(levels, abs=1e-5)
    assert tuple(run.iloc[-1][["l1", "l2"]]) == pytest.approx(read, abs=1e-5)
    assert run["Qp"].iloc[-41:-1].mean() == pytest.approx(pumped, rel=1e-4)


def test_reference_values_from_a_cold_start():
    levels = simulate("two-tank", rows=80, start="cold", noise=False)[["l1", "l2"]].to_numpy()
    assert levels[[39, 79]] == pytest.approx(np.array([[0.419714, 0.109002], [0.492551, 0.098281]]), abs=1e-5)


def test_reference_values_in_open_loop():
    path = [(0.5, 0.1)]
    for _ in range(5000):
        path.append(flow(*path[-1], 5e-5, 0.0, 1.0))
    assert path[30] == pytest.approx((0.42164352, 0.16133400), abs=1e-6)
    assert path[-1] == pytest.approx((0.19651470, 0.09809719), abs=1e-6)


def test_a_default_run_has_real_instruments_a_random_onset_and_a_tail():
    runs = [simulate("two-tank", "F-2", seed) for seed in range(5)]
    onsets = [int((run["label"] == "F-2").argmax()) for run in runs]
    assert len(set(onsets)) > 1 and min(onsets) >= 150 and max(onsets) <= 250
    assert list(runs[0]) == ["Qp", "l1", "l2", "Qo", "Up", "Ub", "P1", "P2", "label"]
    assert list(runs[0]["label"]) == ["normal"] * onsets[0] + ["F-2"] * 40 + ["recovering"] * (
        560 - onsets[0]
    )
    pd.testing.assert_frame_equal(runs[3], simulate("two-tank", "F-2", 3))


def test_the_papers_variables_meter_the_leaks():
    run = simulate("two-tank", "F-2", variables="paper")
    assert list(run) == ["Qp", "l1", "l2", "Qo", "Qf1", "Qf2", "label"]
    assert ((run["Qf2"] > 5e-5) == (run["label"] == "F-2")).all()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_scenario_shows_and_is_normal_again_only_once_the_plant_is(scenario):
    run = simulate("two-tank", scenario, rows=2200, onset=400)
    signals = run[["Qp", "l1", "l2", "P1", "Qo"]]
    low, high = signals[:400].min(), signals[:400].max()
    outside = ((signals < low - 0.1 * (high - low)) | (signals > high + 0.1 * (high - low))).any(axis=1)
    assert outside[run["label"] == scenario].mean() > 0.2
    assert not outside[run["label"] == "normal"].any()
    assert run["label"].iloc[-1] == "normal"


def test_a_scenario_can_begin_in_a_tail_or_cut_another_short():
    labels = record(TwoTank(), 200, {0: "A-1", 100: "A-1", 110: "F-2", 120: "normal"})["label"]
    assert (
        list(labels) == ["A-1"] * 40 + ["recovering"] * 60 + ["A-1"] * 10 + ["F-2"] * 10 + ["recovering"] * 80
    )


def test_training_runs_hold_only_the_states_asked_for_and_events_that_begin_in_a_tail():
    runs = training_runs("two-tank", ["normal", "F-1", "A-1"], runs=2)
    pairs = {pair for run in runs for pair in zip(run["label"], run["label"].iloc[1:], strict=False)}
    assert len(runs) == 6
    assert {label for label, _ in pairs} == {"normal", "F-1", "A-1", "recovering"}
    assert {("normal", "A-1"), ("recovering", "A-1"), ("recovering", "normal")} <= pairs


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"plant": "boiler"}, "boiler"),
        ({"scenario": "F-9"}, "F-9"),
        ({"seed": -1}, "seed"),
        ({"rows": 0}, "rows"),
        ({"onset": 600}, "onset"),
        ({"size": 2}, "size"),
        ({"variables": "all"}, "variables"),
        ({"start": "hot"}, "start"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**{"plant": "two-tank"} | arguments)
