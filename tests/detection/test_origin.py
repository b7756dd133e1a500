"""Where an event is said to come from."""

import numpy as np
import pandas as pd
import pytest

from plantwatch import Monitor, simulate
from plantwatch.core.detection.origin.finding import finding_of
from plantwatch.core.detection.origin.signs import Sign
from plantwatch.core.loops.naming import LoopTags
from support.signals import during, signals

ROWS, ONSET = 700, 400
ON = during(ROWS, ONSET, ROWS)
AGE = ON.cumsum()


@pytest.fixture(scope="module")
def monitor():
    return Monitor().fit(signals(3000))


def frozen(frame):
    return frame.assign(flow=frame["flow"].mask(ON > 0).ffill())


def replayed(frame):
    return frame.assign(flow=frame["flow"].mask(ON > 0, frame["flow"].shift(350)))


def test_two_tags_that_jump_in_one_row_are_the_process_though_one_stays_within_its_range():
    def pump(rows, seed, clog=0.0):
        load, noise = (
            1 + 0.08 * np.sin(np.arange(rows) / 90),
            np.random.default_rng(seed).normal(1, 0.005, (3, rows)),
        )
        values = noise * [load * (1 - 0.15 * clog), load**2 * (1 + 0.1 * clog), load]
        return pd.DataFrame(values.T, columns=["flow", "pressure", "speed"])

    event = Monitor().fit(pump(4000, 0)).events(pump(ROWS, 1, ON))[0]
    assert (event.start, event.origin) == (ONSET, "process")


CASES = {
    "a bias": (lambda seed: signals(ROWS, seed, flow=3 * ON), "sensor", Sign.JUMPED),
    "a drift": (lambda seed: signals(ROWS, seed, flow=AGE / 30), "sensor", Sign.DRIFTS),
    "noise": (
        lambda seed: signals(ROWS, seed, flow=ON * np.random.default_rng(seed).normal(0, 2, ROWS)),
        "sensor",
        Sign.NOISY,
    ),
    "a frozen reading": (lambda seed: frozen(signals(ROWS, seed)), "sensor", Sign.FROZEN),
    "a load that moves all tags": (lambda seed: signals(ROWS, seed, load=8 * ON), "process", Sign.MOVED),
    "a replay": (lambda seed: replayed(signals(ROWS, seed)), "tampering", None),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_each_kind_of_trouble_has_its_origin(monitor, case, seed):
    make, origin, sign = CASES[case]
    frame = make(seed)
    event = monitor.events(frame)[0]
    assert event.origin == origin
    if sign:
        first, last = frame.index.get_indexer([event.start, event.end])
        signs = {each.tag: each.sign for each in monitor.explain(frame, first, last)}
        assert signs["flow"] == sign


def test_a_reading_that_was_stuck_or_noisy_before_its_event_is_still_the_sensor(monitor):
    noisy = signals(ROWS, 1, flow=np.random.default_rng(7).normal(0, 2, ROWS))
    stuck = signals(ROWS, 1)
    stuck.iloc[397:, 0] = 13.0
    for frame, sign in (noisy, Sign.NOISY), (stuck, Sign.FROZEN):
        assert monitor.explain(frame, 400, 410)[0].sign == sign


def test_a_loop_that_begins_to_swing_is_a_matter_for_control_if_the_loop_is_known():
    names = {"flow": "FIC1.PV", "level": "FIC1.OP"}
    swing = 3 * ON * np.sin(AGE / 3), 3 * ON * np.cos(AGE / 3)
    history, frame = signals(3000), signals(ROWS, 1, flow=swing[0], level=swing[1])
    by_name = Monitor().fit(history.rename(columns=names))
    assert by_name.events(frame.rename(columns=names))[0].origin == "control"
    plain = Monitor().fit(history)
    assert plain.events(frame)[0].origin != "control"
    assert plain.events(frame, [LoopTags("feed", "flow", "level")])[0].origin == "control"


def test_the_two_tanks_leak_is_the_process_and_their_replay_is_tampering():
    monitor = Monitor().fit(simulate("two-tank", rows=2000, seed=1))
    origins = [monitor.events(simulate("two-tank", name, seed=2))[0].origin for name in ("F-1", "A-2")]
    assert origins == ["process", "tampering"]


def test_a_finding_names_the_tags_and_whom_to_call():
    finding = finding_of({"level": None, "flow {0}": "frozen"})
    assert finding.sentence == "Probably a failed or falsified reading: call Instruments."
    assert finding.supporting == "flow {0} stood still, while the other tags stayed as they were."
    assert finding.check == "Compare flow {0} with a local gauge or a sample."
    assert finding_of({"flow": "jumped", "level": "repeats"}).origin == "tampering"
    assert finding_of({"flow": "alone"}).origin is None
