"""When a recording has had rows, and whether the plant ran. Retention and later rules change none of it."""

from collections.abc import Iterator
from itertools import chain
from math import inf, nextafter
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from plantwatch.core.detection.periods import LONGEST_GAP_ROWS, continuous
from plantwatch.core.store import former, samples
from plantwatch.core.store.schema import Chunk, OldStretch, Plant, Recording


class Covered(NamedTuple):
    """The times of the first and the last of rows that have no long gap between them."""

    start: float
    end: float
    running: bool


def covered(db: Session, plant: Plant, recording: Recording, start: float, end: float) -> list[Covered]:
    """Those that reach into the range, cut to it. Monitored rows go by the stopped rule of their time."""
    near = OldStretch.recording_id == recording.id, OldStretch.end >= start, OldStretch.start <= end
    old = select(OldStretch.start, OldStretch.end, OldStretch.running).where(*near).order_by(OldStretch.end)
    since = max(start, nextafter(noted_to(db, recording.id), inf))
    joined: list[Covered] = []
    for first, last, running in chain(db.execute(old).all(), _stored(db, plant, recording, since, end)):
        before = joined[-1] if joined else None
        if before and before.running == running and first - before.end <= LONGEST_GAP_ROWS * plant.period_s:
            first = joined.pop().start
        joined.append(Covered(max(first, start), min(last, end), running))
    return joined


def noted_to(db: Session, recording_id: int) -> float:
    """The time up to which `OldStretch` stands for the rows."""
    latest = db.scalar(select(func.max(OldStretch.end)).where(OldStretch.recording_id == recording_id))
    return -inf if latest is None else latest


def first_time(db: Session, recording: Recording) -> float:
    """Of all the rows that it has had."""
    own = select(OldStretch.start).where(OldStretch.recording_id == recording.id).order_by(OldStretch.end)
    return min((time for time in (db.scalar(own.limit(1)), recording.start) if time is not None), default=inf)


def _stored(db: Session, plant: Plant, recording: Recording, start: float, end: float) -> Iterator[Covered]:
    for until, settings in former.since(db, plant.id, start if recording.monitored else inf):
        if start > end:
            return
        part = start, min(until, end)
        if settings.stopped_tag_id is None or settings.stopped_below is None:
            yield from _without_rule(db, plant, recording.id, *part)
        else:
            yield from _read(db, plant, recording.id, *part, settings.stopped_tag_id, settings.stopped_below)
        start = nextafter(until, inf)


def _without_rule(
    db: Session, plant: Plant, recording_id: int, start: float, end: float
) -> Iterator[Covered]:
    """Most chunks need not be read."""
    near = Chunk.recording_id == recording_id, Chunk.end >= start, Chunk.start <= end
    chunks = select(Chunk.start, Chunk.end, Chunk.rows).where(*near).order_by(Chunk.end)
    for first, last, rows in db.execute(chunks).all():
        missing_rows = (last - first) / plant.period_s + 1 - rows
        if missing_rows < LONGEST_GAP_ROWS and start <= first and last <= end:
            yield Covered(first, last, True)
        else:
            yield from _read(
                db, plant, recording_id, max(first, start), min(last, end), plant.tag_ids[0], -inf
            )


def _read(
    db: Session, plant: Plant, recording_id: int, start: float, end: float, tag_id: int, below: float
) -> Iterator[Covered]:
    for block in samples.scan(db, recording_id, [tag_id], start, end):
        running = ~(block.values[:, 0] < below)
        for rows in continuous(block.times, plant.period_s, running):
            yield Covered(
                float(block.times[rows][0]), float(block.times[rows][-1]), bool(running[rows.start])
            )
