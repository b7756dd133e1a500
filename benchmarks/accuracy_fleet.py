"""Shared classes: a fault is named on one plant, and must be recognised on the others of its type.

Each plant learns only its own normal. A case is the first event that it raised after the fault began.
"""

from collections import Counter
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy_field import EARLY, records
from benchmarks.fleet_pumps import ONSET
from plantwatch import Monitor, simulate
from plantwatch.core.detection.events.shared import LENT, LentCase, LentCases, look_at
from plantwatch.core.simulators import two_tank

PLANTS = 30
OUTCOMES = "named", "misnamed", "unknown", "not raised"
TANK_FAULTS, OTHER_TANK_FAULTS = ("F-1", "A-1", "F-2", "A-2", "F-3"), ("F-4", "F-5")


class Case(NamedTuple):
    plant: object
    name: str
    monitor: Monitor
    values: np.ndarray
    onset: int

    def events(self, lent=()):
        watch = self.monitor.watch()
        watch.borrow(LentCases(list(lent)))
        watch.judge(self.values)
        watch.finish()
        return sorted(watch.take_closed(), key=lambda event: event.raised)

    def first_event(self, lent=()):
        return next((event for event in self.events(lent) if event.raised >= self.onset), None)

    def look(self):
        event = self.first_event()
        return event and look_at(self.monitor.model, self.values, event.first, event.last)

    def lent(self, taught):
        """`taught` has pairs of another plant's case and its look."""
        tags = self.monitor.tags
        return [
            LentCase(look.in_tags(c.monitor.tags, tags), c.name, LENT + c.name) for c, look in taught if look
        ]

    def outcome(self, taught):
        if (event := self.first_event(self.lent(taught))) is None:
            return "not raised"
        return {LENT + self.name: "named", "unknown": "unknown"}.get(event.label, "misnamed")


def simulated(build, seed):
    for number in range(PLANTS):
        plant = build([seed, number])
        monitor = Monitor().fit(plant.run(rows=3000))
        for name in plant.faults:
            yield Case(number, name, monitor, plant.run(name).to_numpy(), ONSET)


def tanks(seed):
    """The tanks' area, the level's set point and each instrument's noise differ."""
    for number in range(PLANTS):
        random = np.random.default_rng([seed, number])
        noise = {tag: size * 2 ** random.uniform(-1, 1.5) for tag, size in two_tank.SIGNALS.items()}
        build = {
            "AREA": two_tank.AREA * 2 ** random.uniform(-0.5, 1),
            "SET_POINT": random.uniform(0.35, 0.55),
        }
        with patch.multiple(two_tank, SIGNALS=noise, **build):
            runs = [
                simulate("two-tank", name, int(random.integers(2**32)), rows=rows, onset=1000)
                for name, rows in (("normal", 2500), *((n, 1200) for n in (*TANK_FAULTS, *OTHER_TANK_FAULTS)))
            ]
        normal, *faults = (run[800:] for run in runs)  # by then the controller has found its set point
        monitor = Monitor().fit(normal.drop(columns="label"))
        for run in faults:
            yield Case(number, run["label"].iloc[200], monitor, run[monitor.tags].to_numpy(), 200)


def named_on_one(cases, faults, teachers=10):
    """Each of the first plants in turn names its one case of every fault. Means over those and the faults."""
    cases, taught_ones, strangers = list(cases), Counter(), Counter()
    for teacher in range(teachers):
        taught = [(case, case.look()) for case in cases if case.plant == teacher and case.name in faults]
        for case in cases:
            if case.plant != teacher:
                (taught_ones if case.name in faults else strangers)[case.outcome(taught)] += 1
    return {
        f"{outcome}, of {PLANTS - 1}": round(taught_ones[outcome] / teachers / len(faults), 1)
        for outcome in OUTCOMES
    } | {"untaught faults given a name": strangers["misnamed"] / strangers.total()}


def wells(folder):
    """Each well in turn is left out, and borrows from all cases of the others."""
    cases, paths = [], sorted(folder.rglob("wells-faults/*.parquet"))
    for record, path in zip(records(folder, "wells-faults"), paths, strict=True):
        onset = record.incidents[0, 0]
        monitor = record.taught(Monitor, int(0.6 * onset))
        values = record.frame[monitor.tags].to_numpy()
        cases.append(Case(path.name.partition("_")[0], record.truth[onset], monitor, values, onset))
    looks = [(case, case.look()) for case in cases]
    outcomes, is_wrong = Counter(), []
    for case in cases:
        taught = [(other, look) for other, look in looks if other.plant != case.plant]
        outcomes[case.outcome(taught)] += 1
        for event in case.events(case.lent(taught)):
            is_right = event.label == LENT + case.name and event.raised >= case.onset - EARLY
            is_wrong.append(event.label != "unknown" and not is_right)
    counts = {f"{outcome}, of {len(cases)}": outcomes[outcome] for outcome in OUTCOMES}
    return counts | {"of all events, wrongly named": f"{sum(is_wrong)} of {len(is_wrong)}"}
