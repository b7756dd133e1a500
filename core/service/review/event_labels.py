"""The labels that naming an event would give: which of its rows are taught, and as what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.service.live.events import EXPLAINED_ROWS
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.plants.labels import LabelSpan, spans_of
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL, RECOVERING, UNKNOWN
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import (
    Event,
    Plant,
    PlantClass,
)

PATTERN = -1
"""Among labels, stands for the class that the expert will choose."""
SHARED = -2
"""Likewise, on rows that an earlier event covers too. They may be taught as trouble, but never as normal."""
TAIL_ROWS = 2000
CLEARANCE_ROWS = 30
"""On each side of an event within a shift, for its first signs and its way back."""
EXAMINED_VALUES = 250_000
"""At each end of an event. What lies between is taught whole, to spare the monitoring's process."""
TAUGHT_EVENTS = 25
"""Of a card with more, all get the name, and so many are learned from."""


@dataclass(frozen=True)
class Pick:
    """An event as the expert saw it."""

    event_id: int
    verdict_id: int | None = None
    """The verdict that it had then. If it has another now, somebody else was quicker."""
    start: float | None = None
    end: float | None = None
    """The trimmed range. None: the event's own."""


def event_labels(
    workspace: Workspace, plant_id: int, pick: Pick, tail_rows: int = TAIL_ROWS
) -> list[LabelSpan]:
    """What naming an event would teach: PATTERN on its rows, outliers aside, and a recovery on its tail."""
    with workspace.store.read() as db:
        plant, event = fetch(db, Plant, plant_id), fetch(db, Event, pick.event_id, plant_id)
        start = event.start if pick.start is None else pick.start
        end = event.end if pick.end is None else pick.end
        if not len(samples.read(db, event.recording_id, plant.tag_ids, event.start, event.end, limit=1)):
            return []  # its samples have expired, but it can still be named
        check_range(db, plant, event.recording_id, start, end)
        if end < event.start or start > event.end:
            raise InputError("The trimmed range lies outside the event.")
        spans = []
        if not event.is_shift and (model := models.live_model(workspace, plant)):
            later = select(func.min(Event.start)).where(Event.recording_id == event.recording_id)
            following = db.scalar(later.where(Event.start > event.end))
            tail_s = tail_rows * plant.period_s if tail_rows and _may_recover(db, plant, event, model) else 0
            until = min(end + tail_s, (following or float("inf")) - plant.period_s)
            examine = partial(_examined, db, plant, event, model)
            edge_s = max(EXAMINED_VALUES // len(model.tag_ids), EXPLAINED_ROWS) * plant.period_s
            if end - start <= 2 * edge_s:
                spans = examine(start, end, until)
            else:
                middle = LabelSpan(event.recording_id, start + edge_s, end - edge_s, PATTERN)
                spans = [
                    *examine(start, middle.start, middle.start),
                    middle,
                    *examine(middle.end, end, until),
                ]
    if not any(span.class_id == PATTERN for span in spans):
        spans = [LabelSpan(event.recording_id, start, end, PATTERN)]
    return [replace(span, event_id=event.id) for span in spans]


def _may_recover(db: Session, plant: Plant, event: Event, model: models.PlantModel) -> bool:
    """Within a shift, the abnormal rows after an event are no recovery, and must not be taught as one."""
    around = Event.start <= event.end, or_(Event.open, Event.end >= event.start)
    shifts = select(Event.id).where(Event.recording_id == event.recording_id, Event.is_shift, *around)
    if event.settled or db.scalar(shifts.limit(1)) is not None:
        return False
    # A replay that begins within a shift does not store it, but the rows before the event show it.
    lead_s = model.monitor.memory * plant.period_s
    before = samples.read(
        db, event.recording_id, model.tag_ids, event.start - lead_s, event.start - plant.period_s
    )
    if not len(before):
        return True
    return (model.monitor.predict(as_frame(before, model.monitor.tags))["label"] == UNKNOWN).mean() < 0.5


def _examined(
    db: Session, plant: Plant, event: Event, model: models.PlantModel, start: float, end: float, until: float
) -> list[LabelSpan]:
    if not len(samples.read(db, event.recording_id, plant.tag_ids, start, end, limit=1)):
        return []  # this end of a long range lies in a gap
    excerpt = model.excerpt(db, plant, event.recording_id, start, end, until)
    taught = model.monitor.lesson(excerpt.frame, excerpt.first, excerpt.last, "pattern")
    class_ids = {"pattern": PATTERN, RECOVERING: Catalogue(db, plant.id).built_in(RECOVERING).id}
    rows = zip(excerpt.block.times, taught, strict=True)
    # What the expert trimmed off may be the fault going on, so it is no recovery either.
    labels = [None if end < time <= event.end else class_ids.get(name) for time, name in rows]
    return spans_of(event.recording_id, excerpt.block.times, labels)


def verdict_labels(workspace: Workspace, plant_id: int, picks: Sequence[Pick]) -> list[LabelSpan]:
    """Those of the latest picks, and of any that the expert took the trouble to trim."""
    ranked = sorted(picks, key=lambda pick: ((pick.start, pick.end) != (None, None), pick.event_id))
    picked = {pick.event_id for pick in picks}
    taught = (event_labels(workspace, plant_id, pick) for pick in ranked[-TAUGHT_EVENTS:])
    return [span for spans in taught if spans for span in _apart(workspace, spans, picked)]


def _apart(workspace: Workspace, spans: list[LabelSpan], picked: set[int]) -> list[LabelSpan]:
    """One event's labels without the events that began during it: the verdict says nothing of those."""
    with workspace.store.read() as db:
        own = fetch(db, Event, spans[0].event_id or 0)
        known, period_s = Catalogue(db, own.plant_id), fetch(db, Plant, own.plant_id).period_s
        meeting = Event.recording_id == own.recording_id, Event.start <= spans[-1].end, Event.end >= own.start
        others = [
            other
            for other in db.scalars(select(Event).where(*meeting, ~Event.is_shift))
            if other.id not in picked and not (other.verdict and known[other.verdict.class_id].kind == NORMAL)
        ]
    clearance_s = CLEARANCE_ROWS * period_s * own.is_shift
    for other in others:
        start, end = other.start - clearance_s, other.end + clearance_s
        is_earlier = other.start <= own.start and not own.is_shift
        pieces = []
        for span in spans:
            pieces.append(replace(span, end=min(span.end, start - period_s)))
            if is_earlier and span.class_id in (PATTERN, SHARED):
                pieces.append(
                    replace(span, start=max(span.start, start), end=min(span.end, end), class_id=SHARED)
                )
            pieces.append(replace(span, start=max(span.start, end + period_s)))
        spans = [piece for piece in pieces if piece.start <= piece.end]
    return spans


def as_class(spans: Sequence[LabelSpan], state: PlantClass) -> list[LabelSpan]:
    """The labels for the chosen class. Only faults and attacks have a recovery."""
    kept = [span for span in spans if span.class_id == PATTERN or state.kind in TROUBLE]
    return [replace(span, class_id=state.id) if span.class_id in (PATTERN, SHARED) else span for span in kept]


def check_range(db: Session, plant: Plant, recording_id: int, start: float, end: float) -> None:
    if not start <= end:
        raise InputError("The range must start before it ends.")
    if not len(samples.read(db, recording_id, plant.tag_ids, start, end, limit=1)):
        raise InputError("There are no samples in that range.")
