"""The historical database: which ranges of which recordings belong to which class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from plantwatch.core.samples import Floats
from plantwatch.core.store.schema import Event, Label, Recording, Verdict


class TimeRange(NamedTuple):
    """Of a recording, with both ends."""

    recording_id: int
    start: float
    end: float


@dataclass(frozen=True)
class LabelSpan:
    """A label, stored or only proposed."""

    recording_id: int
    start: float
    end: float
    class_id: int
    event_id: int | None = None
    verdict_id: int | None = None
    vouched: bool = False

    @property
    def is_confirmed(self) -> bool:
        """The expert has looked at these very rows, which a label on a long range does not show."""
        return self.vouched or self.event_id is not None


def all_spans(db: Session, plant_id: int) -> list[LabelSpan]:
    """Every label that was ever given and whose samples are kept, undone or not, oldest first."""
    return [LabelSpan(*row) for row in db.execute(_labels_of(plant_id))]


def standing_spans(db: Session, plant_id: int) -> list[LabelSpan]:
    """The labels that were neither undone nor corrected, oldest first."""
    query = (
        _labels_of(plant_id)
        .outerjoin(Verdict, Verdict.id == Label.verdict_id)
        .outerjoin(Event, Event.id == Label.event_id)
        .where(or_(Label.verdict_id.is_(None), ~Verdict.undone))
        .where(or_(Label.event_id.is_(None), Event.verdict_id == Label.verdict_id))
    )
    return [LabelSpan(*row) for row in db.execute(query)]


def _labels_of(plant_id: int) -> Select[int, float, float, int, int | None, int | None, bool]:
    return (
        select(
            Label.recording_id,
            Label.start,
            Label.end,
            Label.class_id,
            Label.event_id,
            Label.verdict_id,
            Label.vouched,
        )
        .join(Recording, Recording.id == Label.recording_id)
        .where(Recording.plant_id == plant_id, Recording.ready)
        .order_by(Label.id)
    )


def by_recording(spans: Iterable[LabelSpan]) -> dict[int, list[LabelSpan]]:
    """Each recording's, in the order given."""
    groups: dict[int, list[LabelSpan]] = {}
    for span in spans:
        groups.setdefault(span.recording_id, []).append(span)
    return groups


def add_spans(db: Session, spans: Iterable[LabelSpan], verdict_id: int | None = None) -> None:
    db.add_all(Label(**vars(replace(span, verdict_id=verdict_id))) for span in spans)


def spans_of(recording_id: int, times: Floats, class_ids: Sequence[int | None]) -> list[LabelSpan]:
    """A class for each row, as ranges. Rows with None get no label."""
    spans, first = [], 0
    for class_id, rows in groupby(class_ids):
        after = first + len(list(rows))
        if class_id is not None:
            spans.append(LabelSpan(recording_id, float(times[first]), float(times[after - 1]), class_id))
        first = after
    return spans


def ranges(spans: Sequence[LabelSpan], lead_s: float) -> list[list[float]]:
    """The spans with a lead before each, joined where they touch."""
    joined: list[list[float]] = []
    for span in sorted(spans, key=attrgetter("start")):
        if joined and span.start - lead_s <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], span.end)
        else:
            joined.append([span.start - lead_s, span.end])
    return joined


def paint(times: Floats, spans: Iterable[LabelSpan]) -> np.ndarray:
    """The class id of each row of one recording, 0 where it has none. Later spans cover earlier ones."""
    class_ids = np.zeros(len(times), dtype=np.int64)
    for span in spans:
        class_ids[np.searchsorted(times, span.start) : np.searchsorted(times, span.end, "right")] = (
            span.class_id
        )
    return class_ids


def flattened(spans: Sequence[LabelSpan]) -> list[LabelSpan]:
    """One recording's labels in time order, each cut back to where no newer one covers it."""
    edges = np.unique([[span.start, np.nextafter(span.end, np.inf)] for span in spans])
    owners = paint(edges[:-1], [replace(span, class_id=number) for number, span in enumerate(spans, 1)])
    flat, first = [], 0
    for owner, pieces in groupby(owners):
        after = first + len(list(pieces))
        if owner:
            start, end = float(edges[first]), float(np.nextafter(edges[after], -np.inf))
            flat.append(replace(spans[owner - 1], start=start, end=end))
        first = after
    return flat


def without(spans: Sequence[LabelSpan], others: Sequence[LabelSpan]) -> list[LabelSpan]:
    """What the others leave of these spans, by recording and in time order."""
    holes = by_recording(LabelSpan(each.recording_id, each.start, each.end, 0) for each in others)
    return [
        span
        for recording_id, own in sorted(by_recording(spans).items())
        for span in flattened([*own, *holes.get(recording_id, [])])
        if span.class_id
    ]


def within(spans: Sequence[LabelSpan], others: Sequence[LabelSpan]) -> list[LabelSpan]:
    """Likewise, what the others cover."""
    return without(spans, without(spans, others))
