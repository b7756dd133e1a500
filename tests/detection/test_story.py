"""The main story on the two tanks, as one continuous stream."""

import numpy as np
import pandas as pd
import pytest

from plantwatch import Monitor, simulate
from plantwatch.core.detection.events.signature import alike
from plantwatch.core.simulators.runs import record, simulator, training_runs
from support.signals import names


@pytest.fixture(scope="module")
def first_lessons():
    runs = training_runs("two-tank", ["normal", "F-1", "A-1"])
    return runs, [run["label"] for run in runs]


@pytest.fixture(scope="module")
def first_monitor(first_lessons):
    return Monitor().fit(*first_lessons)


def play(plant, watch, scenario):
    """The rows of the next 300 s, their scores and their episodes."""
    frame = record(plant, 300, {0: scenario}).drop(columns="label")
    return frame, watch.push(frame.to_numpy()), watch.take_closed()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_new_events_are_raised_once_named_and_then_known(first_lessons, first_monitor, seed):
    (runs, labels), monitor = map(list, first_lessons), first_monitor
    plant, watch = simulator("two-tank", seed), monitor.watch()
    assert play(plant, watch, "normal")[2] == []
    before, scores, episodes = play(plant, watch, "F-1")
    assert "F-1" in scores.label[:10]
    assert names(episodes) == ["F-1"]

    for scenario, most_examples in ("F-2", 1), ("A-2", 2):
        for examples in range(most_examples + 1):
            frame, scores, (episode,) = play(plant, watch, scenario)
            run, before = pd.concat([before, frame], ignore_index=True), frame
            if examples and episode.label == scenario:
                break
            assert episode.label == "unknown"
            assert scores.aop.max() >= monitor.li
            assert not examples or episode.closest == scenario
            start = watch.rows - len(run)
            runs.append(run)
            labels.append(monitor.lesson(run, episode.first - start, episode.last - start, scenario))
            monitor = Monitor().fit(runs, labels, previous=monitor)
            watch.switch(monitor, frame.to_numpy()[-monitor.memory :])
        assert episode.label == scenario
    assert names(play(plant, watch, "A-1")[2]) == ["A-1"]
    # F-2 was taught from within the tail of F-1.
    assert names(monitor.events(simulate("two-tank", "F-2", seed))) == ["F-2"]


def test_a_recurrence_is_alike_and_another_scenario_is_not(first_monitor):
    plant, watch = simulator("two-tank", 4), first_monitor.watch()
    first, other, again = (play(plant, watch, name)[2][0].signature for name in ("F-2", "F-5", "F-2"))
    assert alike(first, again)
    assert not alike(first, other)


def test_a_lesson_leaves_out_context_and_spikes_and_teaches_the_tail(first_monitor):
    run = simulate("two-tank", "F-2", seed=5, onset=200)
    run.iloc[220, 1] = 5
    (event,) = first_monitor.events(run)
    lesson = first_monitor.lesson(run, *run.index.get_indexer([event.start, event.end]), "leak 2")
    assert lesson.iloc[:198].isna().all()
    assert lesson.iloc[220] is None
    assert set(lesson.iloc[203:220]) == set(lesson.iloc[222:238]) == {"leak 2"}
    assert set(lesson.iloc[280:400]) == {"recovering"}


def test_a_new_model_takes_over_an_open_episode(first_monitor):
    values = simulate("two-tank", "F-2", seed=5, onset=200)[first_monitor.tags].to_numpy()
    straight, switched = first_monitor.watch(), first_monitor.watch()
    expected = straight.push(values)
    switched.push(values[:230])
    assert names(switched.open) == ["unknown"]
    switched.switch(first_monitor, values[230 - first_monitor.memory : 230])
    assert switched.push(values[230:]).label.tolist() == expected.label[230:].tolist()
    assert [(e.first, e.last) for e in switched.take_closed()] == [
        (e.first, e.last) for e in straight.take_closed()
    ]


def test_fresh_normal_runs_raise_nothing(first_monitor):
    assert not any(first_monitor.events(simulate("two-tank", seed=seed)) for seed in range(10))


def test_no_dead_tag_hides_a_leak(first_monitor):
    run = simulate("two-tank", "F-1", seed=5)
    for tag in first_monitor.tags:
        assert first_monitor.events(run.assign(**{tag: np.nan}))[0].label in ("F-1", "unknown")
