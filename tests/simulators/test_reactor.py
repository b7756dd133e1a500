"""Reference values come from separately written equations and an interior-point solver."""

import casadi as ca
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from plantwatch import InputError, simulate
from plantwatch.core.simulators import estimator, nmpc
from plantwatch.core.simulators.reactor import RECOVERY_SAMPLES, STEADY_STATE, Reactor, _plant
from plantwatch.core.simulators.van_de_vusse import Conditions, advance, derivatives, on_arrays

START = (2.4, 1.1, 140, 140)


def after(samples, inputs, state=START, **conditions):
    state = ca.DM(state)
    for _ in range(samples):
        state = advance(state, inputs, Conditions(**conditions), substeps=8)
    return state.full().ravel()


def steps(reactor, count):
    rows, labels = zip(*(reactor.step() for _ in range(count)), strict=True)
    return dict(zip([tag.name for tag in reactor.tags], np.transpose(rows), strict=True)), list(labels)


def test_derivatives():
    expected = (6.545928, -1.071747, -20.289366, -3.467520)
    assert_allclose(derivatives(START, (85, -0.04), Conditions()).full().ravel(), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("samples", "inputs", "conditions", "expected"),
    [
        (1, (120, -2), {}, (2.601327, 1.032835, 139.285895, 139.531907)),
        (20, (120, -2), {}, (2.934739, 1.022126, 138.197262, 136.309924)),
        (20, (85, 0), {"cp_factor": 0.5}, (1.777788, 1.086890, 151.179997, 150.264534)),
        (20, (85, 0), {"k01_factor": 1.5}, (2.222996, 1.396559, 137.423808, 137.639431)),
    ],
)
def test_open_loop(samples, inputs, conditions, expected):
    assert_allclose(after(samples, inputs, **conditions), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "feed_temperature", "state"),
    [
        ((85, -0.04), 130, (2.433884, 1.107934, 139.981640, 139.941640)),
        ((14.19, -1113.5 / 866.88), 104.9, (2.139998, 1.090304, 114.194190, 112.909699)),
    ],
)
def test_steady_states(inputs, feed_temperature, state):
    assert_allclose(after(20, inputs, state, feed_temperature=feed_temperature), state, atol=1e-5)


def test_controller_finds_the_optimum():
    controller = nmpc.Controller((95, -1))
    assert_allclose(
        controller.step((2.6, 1.08, 140.5, 140.5, 5.1), iterations=20), (101.41297, -0.87927), atol=1e-3
    )
    assert controller.cost == pytest.approx(0.0242214, abs=1e-6)


def test_loop_without_noise_settles():
    plant = on_arrays(_plant())
    controller, watcher, state = nmpc.Controller((85, -0.04)), estimator.Estimator((*START, 5.1)), START
    for _ in range(300):
        command = controller.step(watcher.estimate)
        [state] = plant(state, command, Conditions())
        watcher.step(command, state)
    assert_allclose(state, (2.442164, 1.107269, 139.974893, 139.974893), atol=1e-3)
    assert_allclose(command, (85.5918, 0), atol=1e-3)


def test_an_estimate_out_of_bounds_moves_to_the_likeliest_point_inside(monkeypatch):
    def updated():
        watcher = estimator.Estimator((*STEADY_STATE, 5.1))
        watcher.step((85, 0), STEADY_STATE)
        watcher.step((85, 0), (4.5, 1.1, 140, 140))
        return watcher

    bounds = np.column_stack([estimator.LOWEST, estimator.HIGHEST])
    inside = updated().estimate
    monkeypatch.setattr(estimator, "HIGHEST", np.full(5, np.inf))
    free = updated()
    weights = np.linalg.inv(free._covariance.reshape(5, 5))
    nearest = minimize(
        lambda x: (x - free.estimate) @ weights @ (x - free.estimate), inside + 0.1, bounds=bounds
    )
    assert free.estimate[4] > 6.1
    assert_allclose(inside, nearest.x, atol=5e-3)
    assert not np.allclose(inside, free.estimate.clip(*bounds.T), atol=0.05)


def test_statistics_of_normal_runs():
    rows = []
    for seed in range(3):
        reactor = Reactor(seed)
        rows += [(reactor.step()[0][2], *reactor.state[1:3]) for _ in range(1000)]
    flow, product, temperature = np.transpose(rows)
    assert flow.mean() == pytest.approx(85.6, abs=4)  # it follows the feed, which is drawn only 40 times
    assert product.mean() == pytest.approx(1.1, abs=0.005)
    assert temperature.mean() == pytest.approx(139.98, abs=0.1)
    assert_allclose([flow.std(), product.std(), temperature.std()], (17.1, 0.037, 0.53), rtol=0.12)
    assert np.abs(np.diff(flow)).mean() == pytest.approx(7.8, rel=0.08)


@pytest.mark.parametrize(("band", "stuck"), [(1, 0.33), (5, 0.86), (10, 0.96)])
def test_share_of_samples_with_the_valve_stuck(band, stuck):
    reactor = Reactor(seed=band)
    reactor.inject("stiction", band)
    flows = [(reactor.step(), reactor._flow)[1] for _ in range(600)]
    assert np.mean(np.diff(flows) == 0) == pytest.approx(stuck, abs=0.05)


@pytest.mark.parametrize(("factor", "error"), [(0.5, -0.49), (2, 0.51)])
def test_a_wrong_rate_leaves_a_prediction_error(factor, error):
    run = simulate("reactor", "k01-mismatch", rows=300, size=factor)
    assert run["CB_error"].iloc[100:].mean() == pytest.approx(error, abs=0.04)


@pytest.mark.parametrize(
    ("scenario", "size"),
    [
        ("stiction", 50),
        ("tuning", 1),
        ("cp-mismatch", 0.2),
        ("k01-mismatch", 10),
        ("cold-feed", 50),
        ("sensor-bias", 50),
    ],
)
def test_the_worst_faults_keep_the_limits_and_end_with_a_repair(scenario, size):
    reactor = Reactor(seed=1)
    reactor.inject(scenario, size)
    during, labels = steps(reactor, 200)
    commands = np.column_stack([during["F"], during["q"]])
    assert labels == [scenario] * 200
    assert np.isfinite(list(during.values())).all()
    assert ((commands >= nmpc.LOWEST_INPUTS) & (commands <= nmpc.HIGHEST_INPUTS)).all()
    assert (np.abs(np.diff(commands, axis=0)) <= nmpc.LARGEST_MOVES * 1.0001).all()

    reactor.inject("normal")
    assert steps(reactor, RECOVERY_SAMPLES)[1] == ["recovering"] * RECOVERY_SAMPLES
    later, labels = steps(reactor, 100)
    assert labels == ["normal"] * 100
    assert later["CB"].mean() == pytest.approx(1.1, abs=0.04)


def test_a_run_is_repeatable_and_untouched_before_its_fault():
    normal = simulate("reactor", seed=4, rows=60)
    faulty = simulate("reactor", "tuning", seed=4, rows=60, onset=30, flow_meter=False)
    assert {"CB", "T", "F", "label"} <= set(faulty)
    assert set(normal) - set(faulty) == {"F_meter"}
    assert faulty.iloc[:30].equals(normal.iloc[:30].drop(columns="F_meter"))
    assert (faulty["F"].iloc[30:] != normal["F"].iloc[30:]).all()


@pytest.mark.parametrize(
    ("scenario", "size", "words"),
    [
        ("rust", None, "no scenario 'rust'"),
        ("stiction", -1, "from 0.1 to 50"),
        ("cp-mismatch", float("nan"), "not nan"),
        ("cp-mismatch", "big", "not 'big'"),
        ("tuning", (2, 3), "moves"),
        ("tuning", (3, 1.5), "moves"),
        ("tuning", (3, 2, 1), "not \\(3, 2, 1\\)"),
    ],
)
def test_a_bad_injection_changes_nothing(scenario, size, words):
    reactor = Reactor()
    reactor.inject("k01-mismatch")
    with pytest.raises(InputError, match=words):
        reactor.inject(scenario, size)
    assert reactor.step()[1] == "k01-mismatch"
