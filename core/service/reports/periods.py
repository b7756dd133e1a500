"""What happened in a shift, or in any other period: events, alarms, verdicts, and the time in each state."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from plantwatch.core.detection.periods import LONGEST_GAP_ROWS
from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms import alarm_load, journal
from plantwatch.core.service.alarms.conditions import NO_DATA, NOT_JUDGED
from plantwatch.core.service.plants import coverage
from plantwatch.core.service.plants.classes import STOPPED, TROUBLE
from plantwatch.core.service.reports.handover import Handover, handover
from plantwatch.core.service.reports.past_events import NamedState, PastEvent, past_events, past_verdicts
from plantwatch.core.service.site.upkeep import DAY_S
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import BAD_DATA, NORMAL, SHIFTED, UNKNOWN
from plantwatch.core.store import former
from plantwatch.core.store.alarms import Alarm
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import AuditEntry, ModelVersion, OldStretch, Plant, Recording

LONGEST_DAYS = 366
MOST_LISTED = 500
"""Rows in one list of a report. Counts and times take in all of them."""
RECENT_S = 120
FILES = "files"
"""The mode of a report on a plant that has never been monitored."""


NO_EVENT, GAP = NamedState("no event", NORMAL), NamedState(NO_DATA, BAD_DATA)
UNJUDGED, UNRECORDED = NamedState(NOT_JUDGED, "waiting"), NamedState("before the record begins", "waiting")
IN_FILES = NamedState("in its files", "waiting")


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
    plant_id: int
    name: str
    """The plant's, at the period's end."""
    ahead_s: float
    """How far a simulation's clock has run ahead. Its period is moved by as much."""
    spells: list[Spell]
    """They fill the period."""
    events: list[PastEvent]
    verdicts: list[AuditEntry]
    shifts: list[PastEvent] = field(default_factory=list)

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
    """"live", "simulation" or FILES."""
    load: alarm_load.Load
    calls: list[journal.Call]
    """Those that stood at some time in the period."""
    silences: list[journal.Silence]
    handover: Handover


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
    """Of one plant, or of all that had been monitored by its end. Live plants leave the demo plants out."""
    now = workspace.clock()
    start, end = checked(start, end, now)
    with workspace.store.read() as db:
        plants = (
            [fetch(db, Plant, plant_id)] if plant_id else db.scalars(select(Plant).order_by(Plant.id)).all()
        )
        watched = {mode: _watched(db, mode, end, plant_id) for mode in Recording.MONITORED}
        mode = next((mode for mode, ids in watched.items() if ids), "live")
        if plant_id and not any(watched.values()):
            mode = _mode_of(db, plants[0])
        changes = journal.of_period(db, mode, start, end, plant_id)
        chosen = [plant for plant in plants if plant_id or plant.id in watched[mode]]
        return PeriodReport(
            start,
            end,
            now,
            [_of_plant(db, plant, mode, changes, start, end, now) for plant in chosen],
            mode,
            alarm_load.load(db, mode, start, end, plant_id),
            journal.calls(changes, end),
            journal.silences(changes, start),
            handover(db, [plant.id for plant in chosen], changes, start, end),
        )


def _watched(db: Session, mode: str, end: float, plant_id: int | None) -> set[int]:
    """The plants that had rows or alarms in that mode by then, whatever has become of their sources."""
    had_rows = (Recording.start <= end) | Recording.id.in_(
        select(OldStretch.recording_id).where(OldStretch.start <= end)
    )
    recorded = select(Recording.plant_id).where(Recording.kind == mode, had_rows)
    alarmed = select(journal.ROW.plant_id).where(journal.ROW.mode == mode, journal.ROW.at <= end)
    return {found for found in db.scalars(recorded.union(alarmed)) if plant_id in (None, found)}


def _mode_of(db: Session, plant: Plant) -> str:
    """For a period before any monitoring. A plant that has files is reported from them."""
    has_files = db.scalar(
        select(Recording.id).where(Recording.plant_id == plant.id, Recording.kind == "file")
    )
    return "simulation" if plant.demo else FILES if has_files else "live"


def _of_plant(
    db: Session, plant: Plant, mode: str, changes: list[Alarm], start: float, end: float, now: float
) -> PlantPeriod:
    verdicts = past_verdicts(db, plant.id, start, end)
    then = former.since(db, plant.id, inf if mode == FILES else end)[0][1]
    kind = "file" if mode == FILES else mode
    own = Recording.plant_id == plant.id, Recording.kind == kind, Recording.ready, Recording.rows > 0
    recordings = db.scalars(select(Recording).where(*own)).all()
    if not recordings:
        return PlantPeriod(plant.id, then.name, 0, [Spell(start, end, UNRECORDED)], [], verdicts)
    latest = max(recording.end or -inf for recording in recordings)
    ahead_s = latest - now if plant.demo and latest - now > RECENT_S > now - end else 0
    start, end = start + ahead_s, end + ahead_s
    found = past_events(db, plant, then, [recording.id for recording in recordings], start, end, ahead_s)
    events, shifts = [e for e in found if not e.is_shift], [e for e in found if e.is_shift]

    layers = [Spell(-inf, min(coverage.first_time(db, recording) for recording in recordings), UNRECORDED)]
    recorded = [spell for recording in recordings for spell in _recorded(db, plant, recording, start, end)]
    if mode == FILES:  # a backtest may have covered any part of them, so no time counts as free of events
        recorded = [s._replace(state=IN_FILES) if s.state == NO_EVENT else s for s in recorded]
    layers += [*recorded, *_unjudged(db, plant, changes, end)]
    layers += [Spell(e.start, e.end, e.state) for e in (*shifts, *events)]
    return PlantPeriod(plant.id, then.name, ahead_s, _painted(layers, start, end), events, verdicts, shifts)


def _recorded(db: Session, plant: Plant, recording: Recording, start: float, end: float) -> list[Spell]:
    """The stretches that have samples. A short gap counts as recorded, as it does for the model.

    So does one that is still short at the end of a monitored period, whatever becomes of it.
    """
    longest_s = LONGEST_GAP_ROWS * plant.period_s
    found = coverage.covered(db, plant, recording, start - longest_s - plant.period_s, end)
    follows = [*(stretch.start for stretch in found), end if recording.monitored else inf][1:]
    return [
        Spell(
            first,
            following if following - last <= longest_s else last + plant.period_s,
            NO_EVENT if running else NamedState(STOPPED, STOPPED),
        )
        for (first, last, running), following in zip(found, follows, strict=True)
    ]


def _unjudged(db: Session, plant: Plant, changes: list[Alarm], end: float) -> list[Spell]:
    """Before a live plant's first model, and while its alarm says that the model does not work."""
    if plant.demo:
        return []
    first_model = db.scalar(
        select(func.min(ModelVersion.trained_at)).where(ModelVersion.plant_id == plant.id)
    )
    own = [row for row in changes if row.plant_id == plant.id and row.what == NOT_JUDGED]
    untils = [*(row.at for row in own), end][1:]
    alarmed = [(row.at, until) for row, until in zip(own, untils, strict=True) if row.active]
    return [Spell(first, last, UNJUDGED) for first, last in [(-inf, first_model or inf), *alarmed]]


def _painted(layers: list[Spell], start: float, end: float) -> list[Spell]:
    """Later layers cover earlier ones, except that only time without an event can be unjudged.

    An event or a shift may outlast a gap, and does not cover it. Nor does a shift cover a stop.
    """
    edges = np.unique(np.clip([start, end, *(edge for layer in layers for edge in layer[:2])], start, end))
    states = list(dict.fromkeys([GAP, NO_EVENT, *(layer.state for layer in layers)]))
    painted = np.zeros(len(edges) - 1, dtype=int)
    for layer in layers:
        covered = painted[slice(*np.searchsorted(edges, layer[:2]))]
        where: Any = covered == states.index(NO_EVENT) if layer.state == UNJUDGED else ...
        if layer.state.kind == SHIFTED:
            where = np.isin(covered, [at for at, state in enumerate(states) if state in (NO_EVENT, IN_FILES)])
        elif layer.state.kind in (*TROUBLE, UNKNOWN):
            where = covered != states.index(GAP)
        covered[where] = states.index(layer.state)
    spells, place = [], 0
    for state, run in groupby(painted.tolist()):
        after = place + len(list(run))
        spells.append(Spell(float(edges[place]), float(edges[after]), states[state]))
        place = after
    return spells
