"""Looking back: past events, and what the historical database holds of each class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from sqlalchemy import Select, func, select, tuple_
from sqlalchemy.orm import Session, defer

from plantwatch.core.errors import InputError
from plantwatch.core.service.live.events import BORROWED_NAME, UNDER_REVIEW
from plantwatch.core.service.plants.classes import Catalogue, shared_names
from plantwatch.core.service.plants.labels import LabelSpan, paint, standing_spans
from plantwatch.core.service.review import notes
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL, SHIFTED, UNKNOWN
from plantwatch.core.store.schema import Event, Plant, PlantClass, Verdict

PAGE_SIZE = 25
BATCH_SIZE = 1000
STATUSES = {
    "under review": UNDER_REVIEW,
    "named by an expert": Event.verdict_id.is_not(None),
    "named by the model": Event.verdict_id.is_(None) & Event.class_id.is_not(None),
    "named from another plant": BORROWED_NAME,
    "follow-up not closed": Event.id.in_(notes.unfinished()),
}

_NAMED_ID = func.coalesce(Verdict.class_id, Event.class_id)


@dataclass(frozen=True)
class Filter:
    """None lets all through."""

    named: str | None = None
    """A class's id as text, a kind such as "attack", "unknown", or "shifted" for every shift."""
    status: str | None = None
    """One of STATUSES."""
    recording_id: int | None = None
    since: float | None = None
    before: float | None = None


@dataclass(frozen=True)
class EventPage:
    events: list[Event]
    """Latest first."""
    total: int
    number: int
    """From 0."""

    @property
    def is_last(self) -> bool:
        return (self.number + 1) * PAGE_SIZE >= self.total


@dataclass(frozen=True)
class Holding:
    """What the historical database has of one class."""

    state: PlantClass
    spans: list[LabelSpan]
    """Newest first."""
    labelled_s: float
    """Less what newer labels cover."""
    events: int


def find_events(workspace: Workspace, plant_id: int, wanted: Filter, page: int = 0) -> EventPage:
    """A page beyond the last gives the last."""
    with workspace.store.read() as db:
        query = _matching(db, plant_id, wanted)
        total = db.scalar(query.with_only_columns(func.count(Event.id)).order_by(None)) or 0
        page = max(min(page, (total - 1) // PAGE_SIZE), 0)
        ids = db.scalars(query.with_only_columns(Event.id).offset(page * PAGE_SIZE).limit(PAGE_SIZE)).all()
        return EventPage(list(db.scalars(query.where(Event.id.in_(ids)))), total, page)


def events_after(
    workspace: Workspace,
    last_id: int,
    limit: int,
    *,
    shifts: bool,
    plant_id: int | None = None,
    mode: str | None = None,
    since: float | None = None,
    unfinished: bool = False,
) -> list[Event]:
    """The next events or shifts of any plant, in the order in which they were stored."""
    query = select(Event).options(defer(Event.signature)).where(Event.id > last_id, Event.is_shift == shifts)
    if plant_id is not None:
        query = query.where(Event.plant_id == workspace.store.get(Plant, plant_id).id)
    if mode:
        query = query.where(Event.mode == mode)
    if since is not None:
        query = query.where(Event.open | (Event.end >= since))
    if unfinished:
        query = query.where(Event.id.in_(notes.unfinished()))
    with workspace.store.read() as db:
        return list(db.scalars(query.order_by(Event.id).limit(limit)))


def event_batches(workspace: Workspace, plant_id: int, wanted: Filter) -> Iterator[list[Event]]:
    """All that match. The filter is checked at once, and no transaction stays open between batches."""
    with workspace.store.read() as db:
        query = _matching(db, plant_id, wanted).limit(BATCH_SIZE)

    def batches(rest: Select[Any]) -> Iterator[list[Event]]:
        while True:
            with workspace.store.read() as db:
                batch = list(db.scalars(rest))
            if not batch:
                return
            yield batch
            rest = query.where(tuple_(Event.start, Event.id) < (batch[-1].start, batch[-1].id))

    return batches(query)


def holdings(workspace: Workspace, plant: Plant) -> list[Holding]:
    """Normal, and every class that has labels or events, or that its type shares."""
    counted = select(_NAMED_ID, func.count()).select_from(Event).outerjoin(Verdict)
    with workspace.store.read() as db:
        catalogue, spans = Catalogue(db, plant.id), standing_spans(db, plant.id)
        events = dict(db.execute(counted.where(Event.plant_id == plant.id).group_by(_NAMED_ID)).all())
        shared = shared_names(db, plant.id)
    seconds = _labelled_seconds(spans, plant.period_s)
    found = []
    for state in catalogue.classes:
        ids = catalogue.ids_of(state.id)
        own = [span for span in reversed(spans) if span.class_id in ids]
        held = Holding(state, own, sum(seconds[i] for i in ids), sum(events.get(i, 0) for i in ids))
        if held.spans or held.events or state.name == NORMAL or state.name.casefold() in shared:
            found.append(held)
    return found


def _matching(db: Session, plant_id: int, wanted: Filter) -> Select[Any]:
    query = select(Event).outerjoin(Verdict).options(defer(Event.signature)).where(Event.plant_id == plant_id)
    if wanted.named == UNKNOWN:
        query = query.where(_NAMED_ID.is_(None), ~Event.is_shift)
    elif wanted.named == SHIFTED:
        query = query.where(Event.is_shift)
    elif wanted.named:
        catalogue = Catalogue(db, plant_id)
        ids = [i for i in catalogue.by_id if wanted.named in (str(catalogue[i].id), catalogue[i].kind)]
        query = query.where(_NAMED_ID.in_(ids))
    if wanted.status:
        if wanted.status not in STATUSES:
            raise InputError(f"The status is one of: {', '.join(STATUSES)}.")
        query = query.where(STATUSES[wanted.status])
    if wanted.recording_id is not None:
        query = query.where(Event.recording_id == wanted.recording_id)
    if wanted.since is not None:
        query = query.where(Event.end >= wanted.since)
    if wanted.before is not None:
        query = query.where(Event.start < wanted.before)
    return query.order_by(Event.start.desc(), Event.id.desc())


def _labelled_seconds(spans: Sequence[LabelSpan], period_s: float) -> Counter[int]:
    """By class id."""
    seconds: Counter[int] = Counter()
    by_recording = attrgetter("recording_id")
    for _, group in groupby(sorted(spans, key=by_recording), key=by_recording):
        own = list(group)
        edges = np.unique([edge for span in own for edge in (span.start, span.end + period_s)])
        for class_id, width in zip(paint(edges[:-1], own).tolist(), np.diff(edges).tolist(), strict=True):
            seconds[class_id] += width
    return seconds
