"""Names that other plants have lent."""

from itertools import cycle, groupby, islice
from unittest.mock import patch

import numpy as np
import pytest

from benchmarks import accuracy_fleet, fleet_pumps
from benchmarks.accuracy_fleet import Case
from plantwatch import Monitor
from plantwatch.core.detection.events.shared import LENT, LentCase, LentCases
from support.plants import pump_rows


def test_lent_cases_name_events_on_another_pump_and_change_nothing_else():
    teacher, pupil = pumps = fleet_pumps.Pump(1), fleet_pumps.Pump(2)
    first, second = (Monitor().fit(pump.run(rows=1500)) for pump in pumps)
    lent = [
        LentCase(Case(1, name, first, teacher.run(name).to_numpy(), 300).look(), name, LENT + name)
        for name in fleet_pumps.FAULTS
    ]
    for name in (*fleet_pumps.FAULTS[1:4], "motor winding"):
        for creep in (5, 15):  # of the bearing's temperature, which goes on after the fault has ended
            values = np.concatenate([pupil.run(name, rows=700), pupil.run(rows=600)])
            values[450:, -2] += np.linspace(0, creep, 850)
            alone, helped = (Case(2, name, second, values, 0).events(cases) for cases in ((), lent))
            assert [(e.raised, e.last) for e in helped] == [(e.raised, e.last) for e in alone]
            expected = LENT + name if name in fleet_pumps.FAULTS else "unknown"
            assert (alone[0].label, helped[0].label) == ("unknown", expected)


@pytest.fixture(scope="module")
def tanks():
    """Four plants' cases, of which two classes are much alike."""
    return list(islice(accuracy_fleet.tanks(5), 28))


def labels_of(case, lent, meanwhile=lambda watch, rows: None):
    """Those that its first event bears, one after another."""
    watch, labels = case.monitor.watch(), []
    watch.borrow(LentCases(lent))
    watch.judge(case.values[: case.onset])
    for rows in range(case.onset + 2, len(case.values), 2):
        watch.judge(case.values[rows - 2 : rows])
        meanwhile(watch, case.values[:rows])
        labels += [(event.raised, event.label) for event in watch.open]
    return [label for label, _ in groupby(label for raised, label in labels if raised == labels[0][0])]


def test_a_name_is_borrowed_on_tanks_that_differ(tanks):
    taught = [(case, case.look()) for case in tanks[:5]]
    outcomes = [case.outcome(taught) for case in tanks[7:]]
    assert (outcomes.count("named") >= 12, outcomes.count("misnamed")) == (True, 0)


def test_a_name_is_borrowed_once_however_the_likeness_changes(tanks):
    lent = tanks[7].lent([(case, case.look()) for case in tanks[:2]])
    answers = cycle([None, None, (lent[0].label, 0.9), None, (lent[1].label, 0.9)])
    with patch.object(LentCases, "likest", side_effect=answers):
        assert labels_of(tanks[7], lent) == ["unknown", lent[0].label]


def test_a_borrowed_name_outlasts_a_new_model_and_news_of_other_classes_but_not_its_case(tanks):
    case = tanks[7 + 2]
    lent = case.lent([(each, each.look()) for each in tanks[:5]])

    def renew(watch, rows):
        before = [event.label for event in watch.open]
        if len(rows) % 20 == 0:
            watch.switch(case.monitor, rows)
            assert [event.label for event in watch.open] == before
            watch.borrow(LentCases(lent[1:]))

    def withdraw(watch, rows):
        if len(rows) == case.onset + 60:
            watch.borrow(LentCases([each for each in lent if each.name != case.name]))

    assert labels_of(case, lent, renew) == [LENT + case.name]
    assert labels_of(case, lent, withdraw) == [LENT + case.name, "unknown"]


def test_a_fault_of_a_few_rows_is_named():
    teacher, pupil = (
        Case(seed, "drop", Monitor().fit(pump_rows(1500, seed=seed).values), rows, 300)
        for seed in (1, 2)
        for rows in [pump_rows(500, [(300, 308)], seed + 10).values]
    )
    assert pupil.outcome([(teacher, teacher.look())]) == "named"
