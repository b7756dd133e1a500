"""The reactor's cascade in the slot of a Monitor, as the live demo runs it, on shorter training runs."""

import numpy as np
import pandas as pd
import pytest

from plantwatch import InputError, Monitor, simulate
from plantwatch.core.loops import reactor_training
from plantwatch.core.loops.reactor_diagnosis import diagnose
from plantwatch.core.loops.reactor_training import CLASSES, demo_runs, reactor_cascade

PATHS = {
    "normal": {"abnormal": False, "recovering": False},
    "stiction": {"abnormal": True, "valve": True},
    "tuning": {"abnormal": True, "valve": False, "tuning": True},
    "cp-mismatch": {"abnormal": True, "valve": False, "tuning": False, "parameter": True},
    "k01-mismatch": {"abnormal": True, "valve": False, "tuning": False, "parameter": False},
}


def fitted(runs, **options):
    frames, labels = [run.drop(columns="label") for run in runs], [run["label"] for run in runs]
    return Monitor(classifier=reactor_cascade()).fit(frames, labels, **options)


def starting(scenario, seed=1):
    size = 0.5 if scenario == "k01-mismatch" else None  # the short training leaves milder ones in doubt
    return simulate("reactor", scenario, seed, rows=450, onset=150, size=size).drop(columns="label")


@pytest.fixture(scope="module")
def runs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reactor_training, "DEMO_OPENING_ROWS", 500)
        patch.setattr(reactor_training, "DEMO_FAULT_ROWS", 350)
        patch.setattr(reactor_training, "DEMO_REPAIRED_ROWS", 150)
        return demo_runs()


@pytest.fixture(scope="module")
def monitor(runs, tmp_path_factory):
    path = tmp_path_factory.mktemp("reactor") / "model"
    fitted(runs).save(path)
    return Monitor.load(path)


@pytest.mark.parametrize("scenario", CLASSES)
def test_each_class_takes_its_path(monitor, scenario):
    found = diagnose(monitor, starting(scenario))
    taken = [step for step in found.steps if step.answer is not None]
    assert found.label == scenario
    assert {step.name: step.answer for step in taken} == PATHS[scenario]
    assert all((step.probability > 0.5) == step.answer for step in taken)
    path = [step.probability if step.answer else 1 - step.probability for step in taken]
    assert found.confidence == pytest.approx(np.prod(path))


def test_live_samples_get_the_same_labels(monitor):
    frame = starting("cp-mismatch").iloc[:300]
    assert [monitor.step(row).label for row in frame.to_numpy()] == monitor.predict(frame)["label"].tolist()


def test_untaught_trouble_is_unknown_until_it_is_named_and_becomes_a_stage(monitor, runs):
    frame = starting("cold-feed")
    found = diagnose(monitor, frame)
    assert (found.label, found.confidence) == ("unknown", None)
    assert not any(step.answer is not None for step in found.steps)

    named = frame.assign(label=monitor.lesson(frame, 150, 449, "cold feed"))
    found = diagnose(fitted([*runs[::3], named], previous=monitor), starting("cold-feed", seed=2))
    assert found.label == "cold feed"
    assert (found.steps[0].question, found.steps[0].answer) == ("Is it cold feed?", True)


@pytest.mark.parametrize("rows", [0, 1, 300])
def test_dead_data_is_never_healthy(monitor, rows):
    frame = starting("normal").iloc[:rows].copy()
    frame.iloc[-20:] = np.nan
    found = diagnose(monitor, frame)
    assert found.label == "bad data"
    assert [step.probability for step in found.steps] == [None] * 5


def test_only_a_cascade_has_a_path():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    with pytest.raises(InputError, match="not a cascade"):
        diagnose(Monitor().fit(frame), frame)
