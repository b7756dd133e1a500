"""How hard the alarms work the operator, by the measures of EEMUA 191."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from plantwatch.core.samples import Floats
from plantwatch.core.store.alarms import Alarm, Annunciation
from plantwatch.core.store.schema import Plant

WINDOW_S = 600
GUIDE = 1
"""Alarms in a window that a console should average."""
FLOOD = 10
"""More than this in a window is a flood."""
STALE_S = 86_400
MOST_FREQUENT = 10

_OF_ALARM = Alarm.id == Annunciation.alarm_id


@dataclass(frozen=True)
class AlarmCount:
    alarm: Alarm
    plant: str
    announced: int
    repeats: int


@dataclass(frozen=True)
class Load:
    start: float
    end: float
    times: Floats
    """Of the annunciations, rising."""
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
    wanted = Alarm.mode == mode, Annunciation.raised_at.between(start, end), *_of_plant(plant_id)
    times = db.scalars(select(Annunciation.raised_at).join(Alarm, _OF_ALARM).where(*wanted))
    announced, repeats = func.count().label("announced"), func.sum(Annunciation.repeats).label("repeats")
    counts = (
        select(Annunciation.alarm_id, announced, repeats)
        .join(Alarm, _OF_ALARM)
        .where(*wanted)
        .group_by(Annunciation.alarm_id)
        .subquery()
    )
    ranked = (
        select(Alarm, Plant.name, counts.c.announced, counts.c.repeats)
        .join(counts, counts.c.alarm_id == Alarm.id)
        .join(Plant, Plant.id == Alarm.plant_id)
        .order_by((counts.c.announced + counts.c.repeats).desc(), Alarm.id)
        .limit(MOST_FREQUENT)
    )
    return Load(start, end, np.sort(times.all()), [AlarmCount(*row) for row in db.execute(ranked)])


def journal(
    db: Session, modes: Sequence[str], start: float, end: float, limit: int, plant_id: int | None = None
) -> list[tuple[Annunciation, Alarm, str]]:
    """The annunciations that stood during a period, newest first, each with its alarm and plant's name."""
    stood = Annunciation.raised_at <= end, func.coalesce(Annunciation.cleared_at, end) >= start
    query = (
        select(Annunciation, Alarm, Plant.name).join(Alarm, _OF_ALARM).join(Plant, Plant.id == Alarm.plant_id)
    )
    query = query.where(Alarm.mode.in_(modes), *stood, *_of_plant(plant_id))
    return [
        (row[0], row[1], row[2]) for row in db.execute(query.order_by(Annunciation.id.desc()).limit(limit))
    ]


def is_stale(alarm: Alarm, now: float) -> bool:
    return alarm.active and now - alarm.latest.raised_at > STALE_S


def main_mode(plants: Sequence[Plant]) -> str:
    """The alarms that the figures count: the live ones, unless there are only demo plants."""
    return "simulation" if any(p.demo for p in plants) and not any(p.source for p in plants) else "live"


def main_zone(plants: Sequence[Plant]) -> str:
    """The one time zone for a list of many plants: that of the live plants if they agree, or else UTC."""
    zones = {plant.zone or "UTC" for plant in plants if plant.source}
    return zones.pop() if len(zones) == 1 else "UTC"


def _of_plant(plant_id: int | None) -> list[ColumnElement[bool]]:
    return [] if plant_id is None else [Alarm.plant_id == plant_id]
