"""The states alone, with no service and no database."""

import random
from contextlib import suppress

import pytest

from plantwatch import InputError
from plantwatch.core.service.alarms import journal
from plantwatch.core.service.alarms.annunciator import Annunciator
from plantwatch.core.service.alarms.conditions import Condition, shifted
from plantwatch.core.store.alarms import Cause
from support.plants import Clock


def event(what, occurrence):
    return Condition(Cause(1, "live", what), what.split()[0], what, "high", "", occurrence=occurrence)


class Panel:
    def __init__(self):
        self.clock, self.rows = Clock(), []
        self.alarms = Annunciator([], 0, self.clock, self.rows.append)

    def show(self, *present, ended=()):
        self.clock.now += 1
        self.alarms.follow(present, ended, {1: "Pump"}, lambda _: False)
        return sorted((alarm.occurrence, alarm.state) for alarm in self.alarms if alarm.state != "normal")

    def __getitem__(self, occurrence):
        return next(alarm for alarm in self.alarms if alarm.occurrence == occurrence)


def test_events_that_are_open_together_have_an_alarm_each():
    panel, events = (
        Panel(),
        [event(*pair) for pair in zip(["unknown"] * 2 + ["fault 1"] * 2, "abcd", strict=True)],
    )
    panel.show(*events)
    panel.alarms.acknowledge(panel["a"], "olga")
    panel.alarms.acknowledge(panel["c"], "olga")
    assert panel.show(events[0], events[3]) == [
        ("a", "acknowledged"),
        ("b", "returned"),
        ("d", "unacknowledged"),
    ]


def test_a_shelf_covers_later_events_of_a_class_but_no_other_unknown_event():
    panel = Panel()
    panel.show(event("unknown", "a"), event("fault 1", "b"))
    for occurrence in "ab":
        panel.alarms.shelve(panel[occurrence], "olga", 3600, "")
    assert panel.show(event("unknown", "c"), event("fault 1", "d")) == [
        ("a", "shelved"),
        ("c", "unacknowledged"),
        ("d", "shelved"),
    ]
    panel.alarms.take_out_of_service(panel["c"], "olga", "Commissioning")
    assert ("e", "out of service") in panel.show(event("unknown", "e"))


def test_a_shift_is_one_advisory_that_calls_again_when_it_has_grown():
    panel = Panel()
    panel.show(shifted(1, "live", "a", "flow is 3% up"))
    panel.alarms.acknowledge(panel["a"], "olga")
    assert panel.show(shifted(1, "live", "a", "flow is 4% up")) == [("a", "acknowledged")]
    assert (panel["a"].detail, len(panel.rows)) == ("flow is 4% up", 2)
    assert panel.show(shifted(1, "live", "b", "flow is 9% up")) == [("b", "unacknowledged")]


@pytest.mark.parametrize("seed", range(20))
def test_whatever_happens_the_journal_gives_the_states_and_no_trouble_goes_unlisted(seed):
    chance, panel, present, active_s = random.Random(seed), Panel(), [], 0
    for step in range(300):
        pause_s = chance.choice([0, 5, 700])
        active_s += (pause_s + 1) * sum(alarm.active for alarm in panel.alarms)
        panel.clock.now += pause_s
        new = [event(chance.choice(["unknown", "fault 1", "attack 2"]), f"{step}{n}") for n in "ab"]
        present = [c for c in present if chance.random() < 0.7] + new[: chance.random() < 0.4]
        panel.show(*present, ended=new[1:][: chance.random() < 0.2])
        for condition in present:
            alike = [alarm for alarm in panel.alarms if alarm.cause == condition.cause and alarm.active]
            assert any(alarm.occurrence == condition.occurrence or alarm.silenced for alarm in alike)
        if alarms := list(panel.alarms):
            alarm, act = chance.choice(alarms), chance.randrange(10)
            with suppress(InputError):
                if act < 4 and alarm.waiting:
                    panel.alarms.acknowledge(alarm, "olga")
                elif act == 4:
                    panel.alarms.shelve(alarm, "olga", 900, "")
                elif act == 5:
                    panel.alarms.take_out_of_service(alarm, "olga", "Repair")
                elif act > 5:
                    panel.alarms.restore(alarm, "olga")
        last = {row.alarm_id: row for row in panel.rows}
        assert {a for a in last.values() if a.state != "normal"} == {
            a for a in panel.alarms if a.state != "normal"
        }
    assert sum(call.active_s for call in journal.calls(panel.rows, panel.clock())) == active_s
