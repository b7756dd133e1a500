"""Names that other plants have lent."""

import numpy as np

from benchmarks import fleet_pumps
from benchmarks.accuracy_fleet import Case
from plantwatch import Monitor
from plantwatch.core.detection.events.shared import LENT, LentCase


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
