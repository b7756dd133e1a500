"""Habits of real data that must neither raise false events nor hide real ones."""

import numpy as np
import pandas as pd
import pytest

from plantwatch import Monitor
from support.signals import during, names, signals

ROWS, TRAINING = 4000, 3000


@pytest.fixture(scope="module")
def monitor():
    return Monitor().fit([signals(2000), signals(200, 1, level=-4)], ["normal", "leak"])


def several_modes():
    return signals(ROWS, load=np.repeat([0, 6, 15, 6], 1000))


def daily_cycle():
    return signals(ROWS, load=3 * np.sin(np.arange(ROWS) / 40))


def wandering():
    return signals(ROWS).assign(
        ambient=np.random.default_rng(1).normal(size=ROWS).cumsum() + np.arange(ROWS) / 10
    )


def rounded_and_held():
    frame = signals(ROWS).round({"level": 0})
    return frame.assign(speed=frame["speed"].iloc[::10].reindex(frame.index).ffill())


def on_off():
    running = np.arange(ROWS) // 130 % 2
    return signals(ROWS, load=4 * running).assign(pump=running, spare=0)


def gaps():
    frame = signals(ROWS).assign(dead=np.nan)
    frame.iloc[500:700] = np.nan
    return frame.mask(np.random.default_rng(1).random(frame.shape) < 0.05)


def bad_rows():
    frame = signals(ROWS)
    frame.iloc[100:TRAINING:100, 0] = 60
    frame.iloc[1000:1008] = -9999
    frame.iloc[1500, 1] = np.inf
    return frame


@pytest.mark.parametrize(
    "plant", [several_modes, daily_cycle, wandering, rounded_and_held, on_off, gaps, bad_rows]
)
def test_a_habit_raises_nothing_and_hides_nothing(plant):
    frame = plant()
    monitor, later = Monitor().fit(frame.iloc[:TRAINING]), frame.iloc[TRAINING:]
    assert monitor.events(later) == []
    assert (monitor.predict(later)["label"] == "normal").mean() > 0.98
    for change in during(1000, 200, 1000, 3), np.linspace(0, 4, 1000):
        faulty = later.assign(flow=later["flow"] + change)
        assert (monitor.predict(faulty)["label"].iloc[-50:] != "normal").all()
        assert max(each.end for each in monitor.events(faulty) + monitor.shifts(faulty)) >= later.index[-35]


def test_a_wandering_tag_that_runs_away_is_caught_in_the_end():
    frame = wandering()
    later = frame.iloc[TRAINING:].assign(ambient=lambda rows: rows["ambient"] + np.arange(1000) ** 2 / 500)
    monitor = Monitor().fit(frame.iloc[:TRAINING])
    assert (monitor.events(later) + monitor.shifts(later))[0].tags[0] == "ambient"


def test_running_between_two_modes_is_unknown():
    monitor = Monitor().fit([signals(1000), signals(1000, 1, load=30)])
    assert names(monitor.events(signals(200, 2, load=15))) == ["unknown"]


def test_a_short_new_normal_mode_is_learned():
    mode = {"load": 5, "speed": 3}
    monitor = Monitor().fit([signals(20_000), signals(80, 1, **mode)])
    assert monitor.events(signals(300, 2, **mode)) == []


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_pump_that_never_ran_stays_watched(unit):
    monitor = Monitor().fit(signals(500).assign(spare=0.0))
    (event,) = monitor.events(signals(300, 1).assign(spare=during(300, 100, 150, unit)))
    assert event.tags[0] == "spare"


def test_a_frozen_tag_is_an_event_and_no_bad_data(monitor):
    frame = signals(400, 2)
    frame.iloc[200:, 2] = frame.iloc[199, 2]
    (event,) = monitor.events(frame)
    assert (event.label, event.tags[0]) == ("unknown", "pressure")
    assert "bad data" not in set(monitor.predict(frame)["label"])


def test_coarser_rounding_than_in_training_raises_nothing():
    def with_twin(frame):
        return frame.assign(twin=frame["flow"] + np.random.default_rng(0).normal(0, 0.005, len(frame)))

    monitor = Monitor().fit(with_twin(signals(2000)))
    assert monitor.events(with_twin(signals(1000, 1)).round({"twin": 0})) == []


def test_a_single_row_that_breaks_a_relation_is_not_normal_though_it_is_in_range(monitor):
    frame = signals(200, 2)
    frame.iloc[100] = [11, 9, 10, 10]
    assert np.flatnonzero(monitor.predict(frame)["label"] != "normal").tolist() == [100]
    assert monitor.events(frame) == []


@pytest.mark.parametrize("rows", [range(100, 400, 20), range(100, 400, 3), range(100, 400, 2)])
@pytest.mark.parametrize("tags", [1, 4])
def test_spikes_are_unknown_but_raise_nothing(monitor, rows, tags):
    frame, random, rows = signals(500, 2), np.random.default_rng(0), list(rows)[:60]
    frame.iloc[rows, :tags] += (-1) ** np.arange(len(rows))[:, None] * random.uniform(
        5, 30, (len(rows), tags)
    )
    labels = monitor.predict(frame)["label"]
    assert monitor.events(frame) == []
    assert np.flatnonzero(labels != "normal").tolist() == rows


def test_scatter_that_goes_on_is_an_event(monitor):
    noise = during(600, 100, 600) * np.random.default_rng(0).normal(0, 30, 600)
    assert names(monitor.events(signals(600, 2, flow=noise))) == ["unknown"]


def test_a_short_gap_neither_flags_nor_resets(monitor):
    frame = signals(400, 2, level=during(400, 200, 300, -4))
    frame.iloc[100:103, 0] = frame.iloc[250:253] = np.nan
    labels = monitor.predict(frame.drop(frame.index[50:52]))["label"].reindex(frame.index)
    assert set(labels.iloc[52:200]) == {"normal"}
    assert labels.iloc[249:254].tolist() == ["leak", "bad data", "bad data", "bad data", "leak"]
    assert names(monitor.events(frame)) == ["leak"]


def test_a_dead_tag_is_never_plainly_normal_and_does_not_end_monitoring(monitor):
    frame = signals(500, 2, level=during(500, 200, 300, -4))
    frame.iloc[50:, 3] = np.nan
    scores = monitor.watch().push(frame.to_numpy())
    assert scores.masked == ["speed"]
    assert set(scores.label[60:200]) == {"bad data"}
    assert set(scores.closest[60:200]) == {"normal"}
    assert names(monitor.events(frame)) == ["leak"]


def test_without_data_there_is_no_verdict(monitor):
    for value in np.nan, np.inf, 3.4e38:
        frame = pd.DataFrame(value, range(100), monitor.tags)
        assert set(monitor.predict(frame)["label"]) == {"bad data"}
        assert monitor.events(frame) == []


def test_a_further_example_makes_a_class_better_known():
    def leak(size, seed):
        return signals(300, seed, level=during(300, 100, 200, -size), flow=during(300, 100, 200, size / 2))

    runs, labels = [signals(2000), leak(2, 1).iloc[100:200]], ["normal", "leak"]
    (event,) = Monitor().fit(runs, labels).events(leak(200, 2))
    assert (event.label, event.closest) == ("unknown", "leak")
    better = Monitor().fit([*runs, leak(200, 2).iloc[100:200]], [*labels, "leak"])
    assert [names(better.events(leak(size, 3))) for size in (2, 200)] == [["leak"]] * 2


def test_something_new_during_a_known_fault_is_its_own_event(monitor):
    frame = signals(600, 2, level=during(600, 100, 600, -4), speed=during(600, 300, 600, 40))
    known, new = monitor.events(frame)
    assert (known.label, new.label) == ("leak", "unknown")
    assert frame.index.get_loc(new.start) == pytest.approx(300, abs=3)


def test_the_reason_is_given_in_units(monitor):
    frame = signals(300, 2, pressure=during(300, 100, 200, 5))
    first, *others = monitor.explain(frame, 100, 199)
    assert (first.tag, first.seen, first.expected) == (
        "pressure",
        pytest.approx(15, abs=1),
        pytest.approx(10, abs=0.2),
    )
    assert first.weight + sum(other.weight for other in others) == pytest.approx(1)


def test_a_tag_that_is_measured_now_and_then_is_not_dead_in_between():
    frame = signals(3000)
    frame.iloc[np.arange(3000) % 30 > 0, 3] = np.nan
    monitor = Monitor().fit(frame.iloc[:2000])
    assert (monitor.predict(frame.iloc[2000:])["label"] == "normal").mean() > 0.99
    assert monitor.predict(frame.iloc[2000:].assign(speed=np.nan))["label"].iloc[-1] == "bad data"


def test_a_wandering_tag_that_leaps_and_comes_back_is_one_event_and_never_normal_between():
    frame = wandering()
    monitor, later = Monitor().fit(frame.iloc[:TRAINING]), frame.iloc[TRAINING:]
    later = later.assign(ambient=later["ambient"] + during(1000, 200, 700, 2000))
    (event,) = monitor.events(later)
    assert event.start == later.index[200]
    labels = monitor.predict(later)["label"]
    assert set(labels.iloc[200:700]) == {"unknown", "shifted"}
    assert set(labels.iloc[720:]) == {"normal"}


def moved(seed, shift):
    """Three quiet tags, of which the first follows `shift`."""
    noise = np.random.default_rng(seed).normal(size=(len(shift), 3)) * 0.05
    return pd.DataFrame(noise + np.outer(shift, [1, 0, 0]))


@pytest.fixture(scope="module")
def swinging():
    return Monitor().fit(moved(0, np.sin(np.arange(3000) / 20)))


@pytest.mark.parametrize("swing", [0.1, 1], ids=["hovering", "crossing"])
def test_a_drift_at_its_limit_is_one_event(swinging, swing):
    shift = np.linspace(0, 8, 6000) + swing * np.sin(np.arange(6000) / 20)
    assert len(swinging.events(moved(1, shift))) == 1


def test_a_marginal_event_swallows_no_strong_one(swinging):
    shift = np.interp(np.arange(1000), [100, 400], [0, 1.2 * limit_of(swinging)]) + during(1000, 600, 660, 40)
    marginal, strong = swinging.events(moved(2, shift))
    assert marginal.start < 400
    assert (strong.start, strong.end) == pytest.approx((600, 660), abs=3)


def limit_of(monitor):
    ramp = np.linspace(0, 20, 2000)
    return ramp[monitor.events(moved(1, ramp))[0].start]


def test_a_plateau_after_an_overshoot_is_taught_as_the_fault(monitor):
    size = np.interp(np.arange(700), [100, 130, 160, 400, 440, 700], [0, 33, 30, 30, 12, 8])
    lesson = monitor.lesson(signals(700, 2, speed=size), 100, 440, "race")
    assert set(lesson.iloc[100:400]) == {"race"}
    assert set(lesson.iloc[420:]) == {"recovering"}


@pytest.mark.parametrize(("history", "step"), [(2000, 8), (150_000, 8), (150_000, 3.5)])
def test_a_short_example_of_a_normal_mode_is_enough(history, step):
    runs = [signals(history), signals(200, 1, level=-4), signals(100, 2, speed=step)]
    monitor = Monitor().fit(runs, ["normal", "leak", "normal"])
    assert monitor.events(signals(300, 3, speed=step)) == []
    assert names(monitor.events(signals(300, 4, level=-4))) == ["leak"]
