"""What an engineer does with a recording: look through it, find a row, take over its labels, remove it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, nextafter
from typing import TypeVar

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from plantwatch.core.detection.periods import Period, Runs
from plantwatch.core.errors import InputError
from plantwatch.core.positions import read_range
from plantwatch.core.samples import Block, Floats
from plantwatch.core.service.plants import settings
from plantwatch.core.service.plants.classes import IGNORED, Catalogue, Description
from plantwatch.core.service.plants.gaps import longest_step, with_gaps
from plantwatch.core.service.plants.labels import LabelSpan, TimeRange, add_spans, flattened, standing_spans
from plantwatch.core.service.plants.truth import incidents, kind_in_file, truth_periods
from plantwatch.core.service.review import review, upsets
from plantwatch.core.service.review.teaching import Confirmed, teach
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.transfer import imports
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Chunk, Event, Label, Plant, Recording, Tag

BINS = 1200
MOST_MARKS = 300
MOST_CLASSES = 100

Mark = TypeVar("Mark", LabelSpan, Period)


@dataclass(frozen=True)
class Sweep:
    """A range of a recording, reduced for a figure."""

    start: float
    end: float
    times: Floats
    values: Floats
    """(points, tags) with every peak, and a row of NaN in each gap."""
    labels: list[LabelSpan]
    """As they count: none overlaps another."""
    stops: list[Period]
    events: list[Event]
    incidents: list[Period]
    """Those that the file itself marks."""
    upsets: list[Period]
    """What the live model left out of the normal labels."""


def is_dated(recording: Recording) -> bool:
    """A file without times is stored as periods counted from 0."""
    return recording.start != 0


def get(workspace: Workspace, plant_id: int, recording_id: int) -> Recording:
    with workspace.store.read() as db:
        recording = fetch(db, Recording, recording_id, plant_id)
    if not (recording.ready and recording.rows):
        raise InputError("That recording has no samples yet.")
    return recording


def extent(recording: Recording) -> tuple[float, float]:
    return recording.start or 0.0, recording.end or 0.0


def labels(workspace: Workspace, plant_id: int, recording_id: int) -> list[LabelSpan]:
    """Oldest first."""
    with workspace.store.read() as db:
        return [span for span in standing_spans(db, plant_id) if span.recording_id == recording_id]


def sweep(
    workspace: Workspace, plant: Plant, recording_id: int, tag_ids: list[int], start: float, end: float
) -> Sweep:
    stop_ids = [plant.stopped_tag_id] if plant.stopped_tag_id in plant.tag_ids else []
    in_view = Event.recording_id == recording_id, Event.start <= end, Event.end >= start
    with workspace.store.read() as db:
        outline = samples.envelope(db, recording_id, [*tag_ids, *filter(None, stop_ids)], start, end, BINS)
        by_length = select(Event).where(*in_view).order_by(Event.start - Event.end).limit(MOST_MARKS)
        events = list(db.scalars(by_length))
        marked = incidents(db, Catalogue(db, plant.id), fetch(db, Recording, recording_id), start, end)
    stops = Runs(longest_step(plant, outline.starts))
    if stop_ids and plant.stopped_below is not None:
        stops.add(outline.starts, outline.high[:, -1] < plant.stopped_below)
    drawn = _line(plant, outline)
    spans = flattened(labels(workspace, plant.id, recording_id))
    shown = [span for span in spans if span.start <= end and span.end >= start]
    left_out = [
        each
        for each in upsets.unanswered(workspace, plant.id, plant.model_id).values()
        if each.recording_id == recording_id and each.start <= end and each.end >= start
    ]
    stopped = [period for period in stops.periods if period.name == str(True)]
    return Sweep(
        start,
        end,
        drawn.times,
        drawn.values[:, : len(tag_ids)],
        longest(shown),
        longest(stopped),
        events,
        longest(marked),
        longest([Period(each.start, each.end, "left out") for each in left_out]),
    )


def reduced(workspace: Workspace, plant: Plant, tag_ids: list[int], within: TimeRange, bins: int) -> Block:
    """As the times and values of a `Sweep`."""
    with workspace.store.read() as db:
        return _line(
            plant, samples.envelope(db, within.recording_id, tag_ids, within.start, within.end, bins)
        )


def _line(plant: Plant, outline: samples.Envelope) -> Block:
    times, values = outline.starts, outline.low
    if not np.array_equal(outline.low, outline.high, equal_nan=True):
        times = np.repeat(times, 2)
        values = np.stack([outline.low, outline.high], axis=1).reshape(len(times), -1)
    return with_gaps(Block(times, values), longest_step(plant, outline.starts))


def blocks(
    workspace: Workspace, tag_ids: list[int], within: TimeRange, rows: int = samples.CHUNK_ROWS
) -> Iterator[Block]:
    """Each in a read of its own: one long read would keep the database from tidying its log."""
    start = within.start
    while True:
        with workspace.store.read() as db:
            block = samples.read(db, within.recording_id, tag_ids, start, within.end, rows)
        if not len(block):
            return
        yield block
        start = nextafter(block.times[-1], inf)


def typed_range(
    workspace: Workspace, plant: Plant, recording: Recording, start: str | None, end: str | None
) -> tuple[float, float]:
    """Two times or row numbers, as the user typed them."""

    def time_of_row(row: int) -> float:
        chunks = select(Chunk.start, Chunk.rows).where(Chunk.recording_id == recording.id).order_by(Chunk.end)
        with workspace.store.read() as db:
            starts, sizes = zip(*db.execute(chunks), strict=True)
            chunk = int(np.searchsorted(np.cumsum(sizes), row, "right"))
            rows = row - sum(sizes[:chunk]) + 1
            return float(
                samples.read(db, recording.id, plant.tag_ids[:1], starts[chunk], limit=rows).times[-1]
            )

    return read_range(start, end, plant.zone, recording.rows, time_of_row)


def adopt_truth(
    workspace: Workspace, actor: str, plant_id: int, recording_id: int, confirmed: Confirmed = ()
) -> list[str]:
    """Make labels of a file's label column, with a verdict for each name, and give the names."""
    recording = get(workspace, plant_id, recording_id)
    by_name: dict[str, list[TimeRange]] = {}
    with workspace.store.read() as db:
        for period in truth_periods(db, recording_id):
            where = TimeRange(recording_id, period.start, period.end)
            by_name.setdefault(clean_name(period.name[:80], "label"), []).append(where)
    with teach(workspace, actor, "take over labels", plant_id, confirmed) as (db, change):
        label_by_name(db, workspace, actor, plant_id, by_name)
        change.detail = f"{', '.join(by_name)} from {recording.name}"
        change.reason = f"Labels of {recording.name}"
    return list(by_name)


def label_by_name(
    db: Session, workspace: Workspace, actor: str, plant_id: int, by_name: dict[str, list[TimeRange]]
) -> None:
    """A verdict for each of a file's names, within `teach`."""
    if not 0 < len(by_name) <= MOST_CLASSES:
        raise InputError(f"The file has {len(by_name):,} different labels; 1 to {MOST_CLASSES} can be taken.")
    for name, ranges in by_name.items():
        known = Catalogue(db, plant_id)
        new = Description(name, kind_in_file(known, name))
        state = known.named(name) or (known.built_in(IGNORED) if new.kind == IGNORED else None)
        verdict, state = review.add_verdict(db, workspace, actor, plant_id, state.id if state else new)
        add_spans(db, [LabelSpan(*each, state.id) for each in ranges], verdict.id)


def set_stopped(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    tag_id: int | None,
    below: float | None,
    confirmed: Confirmed = (),
) -> None:
    """The plant counts as stopped while that tag is below the limit. With no tag it never does."""
    below = None if tag_id is None else settings.checked(settings.StoppedBelow, below)
    with teach(workspace, actor, "set stopped rule", plant_id, confirmed) as (db, change):
        plant = fetch(db, Plant, plant_id)
        change.detail = "none" if tag_id is None else f"{fetch(db, Tag, tag_id, plant_id).name} < {below:g}"
        plant.stopped_tag_id, plant.stopped_below = tag_id, below
        change.reason = "Stopped rule changed"


def remove(
    workspace: Workspace, actor: str, plant_id: int, recording_id: int, confirmed: Confirmed = ()
) -> None:
    """Remove an imported file with its labels and events."""
    with teach(workspace, actor, "remove recording", plant_id, confirmed) as (db, change):
        recording = fetch(db, Recording, recording_id, plant_id)
        if recording.kind != "file" or not recording.ready:
            raise InputError("Only an imported file can be removed.")
        recording.ready, change.detail = False, recording.name
        for table in (Label, Event):
            db.execute(delete(table).where(table.recording_id == recording_id))
        change.reason = f"{recording.name} removed"
    imports.erase(workspace, recording_id)


def longest(marks: list[Mark]) -> list[Mark]:
    """As many as a figure can show, in time order."""
    kept = sorted(marks, key=lambda mark: mark.start - mark.end)[:MOST_MARKS]
    return sorted(kept, key=lambda mark: mark.start)
