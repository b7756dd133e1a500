"""Which tags to look at first: those that stand out in a range, or that differ between two."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from sqlalchemy import select

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block, Floats
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Event, Plant, Recording, Tag

BINS = 200
SAMPLED_ROWS = 2000
SAMPLED_PLACES = 40
PERCENTILES = np.arange(1, 100) / 100
"""Without the extremes, so that one wild value makes no difference."""


@dataclass(frozen=True)
class TagDifference:
    tag: Tag
    size: float
    """How far its values have moved on average, in spreads of the other period. NaN if one has none."""
    mean: float
    other_mean: float


@dataclass(frozen=True)
class Contrast:
    """Two periods, each as a sample of its rows in the plant's tags."""

    rows: Block
    other_rows: Block
    differences: list[TagDifference]
    """The greatest first."""


def named(tags: list[Tag], text: str | None) -> list[Tag]:
    """Those whose name or description holds all the words of a term. Commas separate terms.

    A tag whose name is a term comes first. The others keep their order.
    """
    terms = [term.split() for term in (text or "").casefold().split(",") if term.strip()] or [[]]
    texts = ((tag, f"{tag.name} {tag.description}".casefold()) for tag in tags)
    found = [tag for tag, own in texts if any(all(word in own for word in term) for term in terms)]
    return sorted(found, key=lambda tag: tag.name.casefold().split() not in terms)


def standing_out(
    workspace: Workspace, plant: Plant, recording: Recording, start: float, end: float
) -> list[Tag]:
    """Those behind the range's events, then by how far they stray from the recording's usual values."""
    in_view = Event.recording_id == recording.id, Event.start <= end, Event.end >= start
    longest = select(Event.evidence).where(*in_view).order_by(Event.start - Event.end)
    with workspace.store.read() as db:
        seen = samples.envelope(db, recording.id, plant.tag_ids, start, end, BINS)
        blamed = dict.fromkeys(plant.tag_ids, 0.0)
        for evidence in db.scalars(longest.limit(recordings.MOST_MARKS)):
            for reason in (evidence or [])[:3]:
                blamed[reason["tag_id"]] = blamed.get(reason["tag_id"], 0) + reason["weight"]
    middle, spread = _usual(workspace, plant, recording)
    departures = pd.DataFrame(np.abs((seen.low + seen.high) / 2 - middle))
    # Near the greatest, but not that of a lone spike.
    strays = np.nan_to_num(_ratio(departures.quantile(0.985).to_numpy(), spread), nan=-1)
    order = np.lexsort(np.array([-strays, [-blamed[tag_id] for tag_id in plant.tag_ids]]))
    return [plant.tags[place] for place in order]


def neighbour(plant: Plant, recording: Recording, period: TimeRange) -> TimeRange:
    """As long a time just before, or just after if the recording has more of that."""
    first, last = recordings.extent(recording)
    length_s = period.end - period.start + plant.period_s
    if min(period.start - first, length_s) >= min(last - period.end, length_s):
        return TimeRange(recording.id, max(period.start - length_s, first), period.start - plant.period_s)
    return TimeRange(recording.id, period.end + plant.period_s, min(period.end + length_s, last))


def compare(workspace: Workspace, plant: Plant, period: TimeRange, other: TimeRange) -> Contrast:
    recording, _ = (recordings.get(workspace, plant.id, each.recording_id) for each in (other, period))
    rows, other_rows = _sample(workspace, plant, period), _sample(workspace, plant, other)
    if not (len(rows) and len(other_rows)):
        raise InputError(f"There are no samples in the {'other period' if len(rows) else 'selected range'}.")
    tables = pd.DataFrame(rows.values), pd.DataFrame(other_rows.values)
    own, others = (table.quantile(PERCENTILES.tolist()).to_numpy() for table in tables)
    # The other period may be short and calm by chance, so the recording's spread sets a floor.
    spread = np.fmax(_spread(tables[1]), _usual(workspace, plant, recording)[1] / 4)
    sizes = _ratio(np.abs(own - others).mean(axis=0), spread)
    means = (table.mean().tolist() for table in tables)
    differences = [TagDifference(*each) for each in zip(plant.tags, sizes.tolist(), *means, strict=True)]
    return Contrast(rows, other_rows, sorted(differences, key=lambda each: -np.nan_to_num(each.size, nan=-1)))


def _usual(workspace: Workspace, plant: Plant, recording: Recording) -> tuple[Floats, Floats]:
    """(tags,) each: the median and the spread over the whole recording."""
    key = f"usual values of {recording.id} with {recording.rows:.2g} rows of {plant.tag_ids}"
    if (usual := workspace.cache.get(key)) is None:
        whole = TimeRange(recording.id, *recordings.extent(recording))
        table = pd.DataFrame(_sample(workspace, plant, whole).values)
        spread = _spread(table)
        usual = [table.median().tolist(), np.where(spread > 0, spread, table.std()).tolist()]
        workspace.cache.set(key, usual)
    return np.array(usual[0]), np.array(usual[1])


def _spread(table: pd.DataFrame) -> Floats:
    """A standard deviation that outliers do not sway."""
    low, high = table.quantile([0.16, 0.84]).to_numpy()
    return (high - low) / 2


def _ratio(departure: Floats, spread: Floats) -> Floats:
    """At most 100, which is what any movement of a constant tag gives."""
    return departure / np.fmax(spread, departure / 100 + np.finfo(float).tiny)


def _sample(workspace: Workspace, plant: Plant, period: TimeRange) -> Block:
    """A short period whole, and of a long one some rows from all over it."""
    recording_id, start, end = period
    with workspace.store.read() as db:
        if end - start <= SAMPLED_ROWS * plant.period_s:
            return samples.read(db, recording_id, plant.tag_ids, start, end)
        parts = [Block.empty(len(plant.tags))]
        for first, after in pairwise(np.linspace(start, end, SAMPLED_PLACES + 1).tolist()):
            block = samples.read(db, recording_id, plant.tag_ids, first, after, samples.CHUNK_ROWS)
            parts.append(block[np.arange(0, len(block), len(block) * SAMPLED_PLACES // SAMPLED_ROWS + 1)])
    return Block.join(parts)
