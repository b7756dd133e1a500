"""What happened in a shift, or in any other period: events, alarms, verdicts, and the time in each state."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from math import inf
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session, defer

from plantwatch.core.detection.periods import LONGEST_GAP_ROWS
from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms import alarm_load
from plantwatch.core.service.alarms.conditions import NO_DATA, NOT_JUDGED
from plantwatch.core.service.plants.classes import STOPPED, Catalogue
from plantwatch.core.service.plants.stretches import stretches
from plantwatch.core.service.site.upkeep import DAY_S
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import BAD_DATA, NORMAL, UNKNOWN
from plantwatch.core.store import samples
from plantwatch.core.store.alarms import Alarm, Annunciation
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Chunk, Event, ModelVersion, Plant, Recording, Verdict

LONGEST_DAYS = 366
MOST_LISTED = 500
"""Rows in one list of a report. Counts and times take in all of them."""
RECENT_S = 120


class NamedState(NamedTuple):
    name: str
    kind: str


NO_EVENT, GAP = NamedState("no event", NORMAL), NamedState(NO_DATA, BAD_DATA)
UNJUDGED, UNRECORDED = NamedState(NOT_JUDGED, "waiting"), NamedState("before the record begins", "waiting")


class Spell(NamedTuple):
    """From `start` up to `end`."""

    start: float
    end: float
    state: NamedState

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class PlantPeriod:
    plant: Plant
    catalogue: Catalogue
    ahead_s: float
    """How far a simulation's clock has run ahead. Its period is moved by as much."""
    spells: list[Spell]
    """They fill the period. Empty for a plant that has never been monitored."""
    events: list[Event]
    verdicts: list[Verdict]

    @property
    def seconds(self) -> dict[NamedState, float]:
        """The longest first."""
        seconds: defaultdict[NamedState, float] = defaultdict(float)
        for spell in self.spells:
            seconds[spell.state] += spell.seconds
        return dict(sorted(seconds.items(), key=lambda item: -item[1]))

    @property
    def gaps(self) -> list[Spell]:
        return [spell for spell in self.spells if spell.state == GAP]


@dataclass(frozen=True)
class PeriodReport:
    start: float
    end: float
    made_at: float
    plants: list[PlantPeriod]
    mode: str
    """Of the alarms."""
    load: alarm_load.Load
    alarms: list[tuple[Annunciation, Alarm, str]]
    silenced: list[tuple[Alarm, str]]
    """Shelved or out of service when the report is made, each with its plant's name."""


def checked(start: float, end: float, now: float) -> tuple[float, float]:
    """The part of a period that has passed."""
    if end <= start:
        raise InputError("The period must end after it begins.")
    if start >= now:
        raise InputError("That period has not begun yet.")
    if start < 0:
        raise InputError("A report cannot begin before 1970.")
    end = min(end, now)
    if end - start > LONGEST_DAYS * DAY_S:
        raise InputError(f"A report covers at most {LONGEST_DAYS} days.")
    return start, end


def period(workspace: Workspace, start: float, end: float, plant_id: int | None = None) -> PeriodReport:
    """Of one plant, or of all that are monitored. Demo plants are left out where there are live ones."""
    now = workspace.clock()
    start, end = checked(start, end, now)
    with workspace.store.read() as db:
        plants = (
            [fetch(db, Plant, plant_id)] if plant_id else db.scalars(select(Plant).order_by(Plant.id)).all()
        )
        mode = alarm_load.main_mode(plants)
        chosen = [p for p in plants if plant_id or (p.source if mode == "live" else p.demo)]
        silent = Alarm.out_of_service | Alarm.shelved_until.is_not(None)
        silenced = select(Alarm, Plant.name).join(Plant, Plant.id == Alarm.plant_id).where(silent)
        silenced = silenced.where(Alarm.mode == mode, Plant.id.in_([plant.id for plant in chosen]))
        return PeriodReport(
            start,
            end,
            now,
            [_of_plant(db, plant, start, end, now) for plant in chosen],
            mode,
            alarm_load.load(db, mode, start, end, plant_id),
            alarm_load.journal(db, [mode], start, end, MOST_LISTED + 1, plant_id),
            [(alarm, name) for alarm, name in db.execute(silenced)],
        )


def _of_plant(db: Session, plant: Plant, start: float, end: float, now: float) -> PlantPeriod:
    known = Catalogue(db, plant.id)
    given = select(Verdict).where(Verdict.plant_id == plant.id, Verdict.given_at.between(start, end))
    verdicts = list(db.scalars(given.order_by(Verdict.id)))
    monitored = Recording.plant_id == plant.id, Recording.kind.in_(Recording.MONITORED), Recording.rows > 0
    recordings = db.scalars(select(Recording).where(*monitored)).all()
    if not recordings:
        return PlantPeriod(plant, known, 0, [Spell(start, end, GAP)] if plant.source else [], [], verdicts)
    latest = max(recording.end or -inf for recording in recordings)
    ahead_s = latest - now if plant.demo and latest - now > RECENT_S > now - end else 0
    start, end = start + ahead_s, end + ahead_s
    during = Event.recording_id.in_([r.id for r in recordings]), Event.start < end, Event.end >= start
    events = list(
        db.scalars(select(Event).options(defer(Event.signature)).where(*during).order_by(Event.start))
    )

    layers = [Spell(-inf, min(recording.start or inf for recording in recordings), UNRECORDED)]
    recorded = [spell for recording in recordings for spell in _recorded(db, plant, recording.id, start, end)]
    layers += [*recorded, *_unjudged(db, plant, start, end)]
    layers += [Spell(e.start, e.end + plant.period_s, _state(known, e)) for e in events]
    # The next rows are on their way, so the moments since the latest are no gap.
    if 0 < end - latest <= (LONGEST_GAP_ROWS + 1) * plant.period_s:
        end = max(min(end, latest + plant.period_s), start + plant.period_s)
    return PlantPeriod(plant, known, ahead_s, _painted(layers, start, end), events, verdicts)


def _recorded(db: Session, plant: Plant, recording_id: int, start: float, end: float) -> list[Spell]:
    """The stretches that have samples. A short gap counts as recorded, as it does for the model."""
    longest_s = LONGEST_GAP_ROWS * plant.period_s
    spells: list[Spell] = []
    for first, last, running in _pieces(db, plant, recording_id, start - longest_s, end + longest_s):
        state = NO_EVENT if running else NamedState(STOPPED, STOPPED)
        if spells and first - spells[-1].end < longest_s:
            if spells[-1].state == state:
                first = spells.pop().start
            else:
                spells[-1] = spells[-1]._replace(end=first)
        spells.append(Spell(first, last + plant.period_s, state))
    return spells


def _pieces(
    db: Session, plant: Plant, recording_id: int, start: float, end: float
) -> Iterator[tuple[float, float, bool]]:
    """Unbroken rows as first time, last time and whether the plant ran. Most chunks need not be read."""

    def read(first: float, last: float) -> Iterator[tuple[float, float, bool]]:
        for block in samples.scan(db, recording_id, plant.tag_ids, first, last):
            for rows, running in stretches(plant, block):
                yield float(block.times[rows][0]), float(block.times[rows][-1]), running

    if plant.stopped_below is not None:
        yield from read(start, end)
        return
    near = Chunk.recording_id == recording_id, Chunk.end >= start, Chunk.start <= end
    chunks = select(Chunk.start, Chunk.end, Chunk.rows).where(*near).order_by(Chunk.end)
    for first, last, rows in db.execute(chunks).all():
        missing_rows = (last - first) / plant.period_s + 1 - rows
        yield from [(first, last, True)] if missing_rows < LONGEST_GAP_ROWS else read(first, last)


def _unjudged(db: Session, plant: Plant, start: float, end: float) -> list[Spell]:
    """Before a live plant's first model, and while its alarm says that the model does not work."""
    if plant.demo:
        return []
    first_model = db.scalar(
        select(func.min(ModelVersion.trained_at)).where(ModelVersion.plant_id == plant.id)
    )
    cleared_at = func.coalesce(Annunciation.cleared_at, end)
    alarmed = (
        select(Annunciation.raised_at, cleared_at)
        .join(Alarm, Alarm.id == Annunciation.alarm_id)
        .where(Alarm.plant_id == plant.id, Alarm.cause == NOT_JUDGED, cleared_at >= start)
    )
    return [
        Spell(first, last, UNJUDGED) for first, last in [(-inf, first_model or inf), *db.execute(alarmed)]
    ]


def _state(known: Catalogue, event: Event) -> NamedState:
    state = known[event.named_id] if event.named_id else None
    if state is None:
        return NamedState(UNKNOWN, UNKNOWN)
    suspected = state.kind == "attack" and not event.verdict
    return NamedState(f"consistent with {state.name}" if suspected else state.name, state.kind)


def _painted(layers: list[Spell], start: float, end: float) -> list[Spell]:
    """Later layers cover earlier ones, except that only time without an event can be unjudged."""
    edges = np.unique(np.clip([start, end, *(edge for layer in layers for edge in layer[:2])], start, end))
    states = list(dict.fromkeys([GAP, NO_EVENT, *(layer.state for layer in layers)]))
    painted = np.zeros(len(edges) - 1, dtype=int)
    for layer in layers:
        covered = painted[slice(*np.searchsorted(edges, layer[:2]))]
        covered[covered == states.index(NO_EVENT) if layer.state == UNJUDGED else ...] = states.index(
            layer.state
        )
    spells, place = [], 0
    for state, run in groupby(painted.tolist()):
        after = place + len(list(run))
        spells.append(Spell(float(edges[place]), float(edges[after]), states[state]))
        place = after
    return spells
