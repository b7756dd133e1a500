"""Has it happened before? Asks similar_job.py, says what is known of each match, and labels them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.plants.labels import (
    LabelSpan,
    TimeRange,
    by_recording,
    flattened,
    standing_spans,
)
from plantwatch.core.service.plants.truth import incidents
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_detail import surroundings
from plantwatch.core.service.review.event_labels import TAUGHT_EVENTS, Pick
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Event, Job, Plant, Recording, Tag

KIND = "similar"
MATCHES = TAUGHT_EVENTS - 1
"""With the range itself, as many as one verdict learns from."""
MOST_VALUES = 5_000_000
"""Rows times tags, of the range that is looked for."""
ONSET_ROWS = 2000
"""Of a longer event, the beginning is looked for."""
DRAWN_BINS = 300


@dataclass(frozen=True)
class Likeness:
    """The range that was looked for, or a match of it."""

    where: TimeRange
    recording: Recording
    score: float | None
    """None for the range itself."""
    event: Event | None
    """One that began there, and covers a good part of it. A verdict goes to that."""
    class_id: int | None
    """What most of it is labelled as."""
    in_file: str | None
    """An incident that the file itself marks there."""


@dataclass(frozen=True)
class Likenesses:
    found: list[Likeness]
    """The range itself, then its matches, best first."""
    weights: list[tuple[Tag, float]]
    """The tags that moved, with their share of the score, greatest first."""
    searched_rows: int


def onset_of(workspace: Workspace, plant: Plant, event_id: int) -> TimeRange:
    with workspace.store.read() as db:
        event = fetch(db, Event, event_id, plant.id)
    return TimeRange(
        event.recording_id, event.start, min(event.end, event.start + ONSET_ROWS * plant.period_s)
    )


def start(
    workspace: Workspace, actor: str, plant: Plant, sought: TimeRange, tag_ids: Sequence[int] = ()
) -> int:
    """Queue a search of all the plant's recordings, and give its job's id."""
    first, last = recordings.extent(recordings.get(workspace, plant.id, sought.recording_id))
    sought = TimeRange(sought.recording_id, max(sought.start, first), min(sought.end, last))
    if not sought.start <= sought.end:
        raise InputError("There are no samples in that range.")
    chosen = [tag.id for tag in plant.tags if (tag.id in tag_ids if tag_ids else tag.role != "recorded")]
    if not chosen:
        raise InputError("None of those tags is recorded any more.")
    if (sought.end - sought.start) / plant.period_s > (most := MOST_VALUES // len(chosen)):
        raise InputError(f"With {len(chosen):,} tags, a range of at most {most:,} rows can be looked for.")
    history = [[each.id, each.rows] for each in plants.recordings(workspace, plant.id)]
    question = {"sought": list(sought), "tag_ids": chosen, "history": history}
    with workspace.store.write() as db:
        return jobs.ask(db, workspace, actor, KIND, "Searching the history", plant.id, **question).id


def result(workspace: Workspace, plant: Plant, job_id: int) -> Likenesses | None:
    """None unless the job is done. Matches in recordings that have since been removed are left out."""
    kept = {each.id: each for each in plants.recordings(workspace, plant.id)}
    with workspace.store.read() as db:
        job = fetch(db, Job, job_id, plant.id)
        if job.kind != KIND or not job.result:
            return None
        if job.params["sought"][0] not in kept:
            raise InputError("That recording has been removed.")
        labels = {key: flattened(spans) for key, spans in by_recording(standing_spans(db, plant.id)).items()}
        found, known = [], Catalogue(db, plant.id)
        for *place, score in job.result["found"]:
            if recording := kept.get((where := TimeRange(*place)).recording_id):
                labelled = _labelled(plant, labels.get(recording.id, []), where)
                marked = [each.name for each in incidents(db, known, recording, where.start, where.end)]
                event = _event(db, plant, where)
                found.append(Likeness(where, recording, score, event, labelled, next(iter(marked), None)))
    tags = {tag.id: tag for tag in plant.tags}
    weights = [(tags[tag_id], weight) for tag_id, weight in job.result["weights"] if tag_id in tags]
    return Likenesses(found, weights, sum(rows for _, rows in job.params["history"]))


def window(workspace: Workspace, plant: Plant, tags: Sequence[Tag], case: Likeness) -> Block:
    """A case with its surroundings, reduced for a figure."""
    around = TimeRange(case.recording.id, *surroundings(plant, case.where.start, case.where.end))
    return recordings.reduced(workspace, plant, [tag.id for tag in tags], around, DRAWN_BINS)


def label(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    ticked: Sequence[Pick | TimeRange],
    answer: review.Answer,
    confirmed: Confirmed = (),
) -> int:
    """One verdict, and so one retraining and one Undo, for all. Its events leave their cards."""
    if not ticked:
        raise InputError("Tick the cases that are the same.")
    picks = list(dict.fromkeys(each for each in ticked if isinstance(each, Pick)))
    ranges = [each for each in ticked if isinstance(each, TimeRange)]
    return review.give_verdict(workspace, actor, plant_id, picks, answer, confirmed, ranges)


def _shared_s(plant: Plant, one: TimeRange, other: TimeRange | Event | LabelSpan) -> float:
    return max(min(one.end, other.end) - max(one.start, other.start) + plant.period_s, 0)


def _event(db: Session, plant: Plant, where: TimeRange) -> Event | None:
    length_s = _shared_s(plant, where, where)
    began = (
        Event.recording_id == where.recording_id,
        Event.start.between(where.start - length_s / 2, where.end),
    )
    events = db.scalars(select(Event).where(*began).order_by(Event.id))
    best = max(events, key=lambda event: _shared_s(plant, where, event), default=None)
    return best if best and _shared_s(plant, where, best) >= length_s / 4 else None


def _labelled(plant: Plant, spans: list[LabelSpan], where: TimeRange) -> int | None:
    covered: dict[int, float] = {}
    for span in spans:
        covered[span.class_id] = covered.get(span.class_id, 0) + _shared_s(plant, where, span)
    return next(
        (key for key, seconds in covered.items() if 2 * seconds > _shared_s(plant, where, where)), None
    )
