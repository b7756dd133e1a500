"""How hard the alarms work the operator, by the measures of EEMUA 191."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from plantwatch.core.samples import Floats
from plantwatch.core.service.alarms import journal
from plantwatch.core.store.alarms import Alarm, AlarmChange, Cause
from plantwatch.core.store.schema import Plant

WINDOW_S = 600
GUIDE = 1
"""Alarms in a window that a console should average."""
FLOOD = 10
"""More than this in a window is a flood."""
STALE_S = 86_400
MOST_FREQUENT = 10


@dataclass(frozen=True)
class AlarmCount:
    alarm: Alarm
    """As it was last raised."""
    announced: int
    repeats: int


@dataclass(frozen=True)
class Load:
    start: float
    end: float
    times: Floats
    """Of the calls, rising."""
    frequent: list[AlarmCount]

    @property
    def rate(self) -> float:
        """Per 10 minutes."""
        return len(self.times) * WINDOW_S / max(self.end - self.start, WINDOW_S)

    @property
    def latest(self) -> int:
        """In the last 10 minutes."""
        return int(np.sum(self.times > self.end - WINDOW_S))

    @property
    def floods(self) -> int:
        """Windows that overlap are one flood."""
        firsts, lasts = self.times[:-FLOOD], self.times[FLOOD:]
        flooded = lasts - firsts < WINDOW_S
        return int(flooded.any()) + int(np.sum(firsts[flooded][1:] > lasts[flooded][:-1]))


def load(db: Session, mode: str, start: float, end: float, plant_id: int | None = None) -> Load:
    row = journal.ROW
    scope = row.mode == mode, row.at.between(start, end), row.raised_at >= start
    own = [] if plant_id is None else [row.plant_id == plant_id]
    counted = row.change.in_([AlarmChange.RAISED, AlarmChange.CAME_BACK])
    by_cause: defaultdict[Cause, list[journal.Call]] = defaultdict(list)
    for call in journal.calls(journal.rows(db, *scope, *own, counted), end):
        by_cause[call.raised.cause].append(call)
    counts = [
        AlarmCount(calls[-1].raised, len(calls), sum(call.last.repeats for call in calls))
        for calls in by_cause.values()
    ]
    counts.sort(key=lambda tally: -tally.announced - tally.repeats)
    times = np.sort([call.raised.at for calls in by_cause.values() for call in calls])
    return Load(start, end, times, counts[:MOST_FREQUENT])


def is_stale(alarm: Alarm, now: float) -> bool:
    return alarm.active and now - alarm.raised_at > STALE_S


def main_mode(plants: Sequence[Plant]) -> str:
    """The alarms that the figures count: the live ones, unless there are only demo plants."""
    return "simulation" if any(p.demo for p in plants) and not any(p.source for p in plants) else "live"


def main_zone(plants: Sequence[Plant]) -> str:
    """The one time zone for a list of many plants: that of the live plants if they agree, or else UTC."""
    zones = {plant.zone or "UTC" for plant in plants if plant.source}
    return zones.pop() if len(zones) == 1 else "UTC"
