"""Everything that is known of one event, for its card, its page and its report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.detection.events.signature import alike, likeness
from plantwatch.core.detection.origin.finding import OriginFinding, finding_of
from plantwatch.core.detection.origin.record import SEARCHED_VALUES
from plantwatch.core.detection.origin.signs import Sign
from plantwatch.core.detection.periods import Period
from plantwatch.core.detection.tampering import find_tampering
from plantwatch.core.samples import Block, Floats
from plantwatch.core.service.live.events import COMPARED_EVENTS, EXPLAINED_ROWS
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import TROUBLE, Catalogue
from plantwatch.core.service.plants.gaps import longest_step, with_gaps
from plantwatch.core.service.plants.labels import LabelSpan, paint, standing_spans
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.plants.truth import incidents
from plantwatch.core.service.review.event_labels import PATTERN, Pick, event_labels
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Event, Plant, PlantClass, Recording, Tag

MARGIN_ROWS = 30
"""Shown on each side of an event, at least."""
NORMAL_ROWS = 10_000
MOST_FINDINGS = 5


@dataclass(frozen=True)
class Reason:
    """A tag behind an event. Values are in its unit."""

    tag: Tag
    weight: float
    seen: float | None
    expected: float | None
    sign: str | None


@dataclass(frozen=True)
class Tampering:
    kind: str
    """"frozen" or "repeat"."""
    tags: list[Tag]
    start: float
    end: float
    original_start: float | None
    rows: Block
    """The stretch and its surroundings, in `tags`."""
    original: Block | None
    """What it repeats, likewise, moved in time to lie under it."""


@dataclass(frozen=True)
class EventDetail:
    plant: Plant
    recording: Recording
    event: Event
    catalogue: Catalogue
    rows: Block
    """The event and its surroundings in the plant's tags, thinned if long. Empty once they have expired."""
    normal: dict[int, tuple[float, float]]
    """The normal band, by tag id."""
    reasons: list[Reason]
    """Most telling first."""
    left_out: list[bool]
    """For each of `rows`, whether it is an outlier within the event, which a verdict does not teach."""
    closest: PlantClass | None
    example: Block | None
    """A labelled case of `closest`, moved in time to begin with the event."""
    tampering: list[Tampering]
    incidents: list[Period]
    """Those that the file itself marks among `rows`."""

    @property
    def finding(self) -> OriginFinding:
        """Where it comes from. A replay that only the longer search here has found counts too."""
        repeats = {
            tag.name: Sign.REPEATS for each in self.tampering if each.kind == "repeat" for tag in each.tags
        }
        return finding_of({reason.tag.name: reason.sign for reason in self.reasons} | repeats)

    @property
    def ranked_tags(self) -> list[Tag]:
        """The plant's tags, those behind the event first."""
        places = {reason.tag.id: place for place, reason in enumerate(self.reasons)}
        return sorted(self.plant.tags, key=lambda tag: places.get(tag.id, len(places)))


def event_detail(workspace: Workspace, event_id: int) -> EventDetail:
    with workspace.store.read() as db:
        event = fetch(db, Event, event_id)
        plant, recording = fetch(db, Plant, event.plant_id), fetch(db, Recording, event.recording_id)
        catalogue, spans = Catalogue(db, plant.id), standing_spans(db, plant.id)
        rows = _thinned(db, recording.id, plant, *surroundings(plant, event.start, event.end))
        marked = incidents(db, catalogue, recording, *surroundings(plant, event.start, event.end))
        closest = _closest(db, catalogue, event)
        if not any(catalogue[span.class_id] is closest for span in spans):
            closest = None  # its verdicts have been undone
        cases = [s for s in spans if catalogue[s.class_id] is closest and s.event_id != event.id]
        example = _example(db, plant, event, cases) if closest and closest.kind in TROUBLE else None
        normal_spans = [span for span in spans if catalogue[span.class_id].kind == NORMAL]
        tampering = _tampering(db, plant, event, _latest_rows(db, plant, normal_spans))
    tags = {tag.id: tag for tag in plant.tags}
    reasons = [
        Reason(tags[item["tag_id"]], item["weight"], item["seen"], item["expected"], item.get("sign"))
        for item in event.evidence or ()
        if item["tag_id"] in tags
    ]
    normal = {}
    if model := models.live_model(workspace, plant):
        bands = zip(model.tag_ids, *model.monitor.normal_band(), strict=True)
        normal = {tag_id: (float(low), float(high)) for tag_id, low, high in bands}
    left_out = _left_out(workspace, plant, event, rows.times)
    return EventDetail(
        plant,
        recording,
        event,
        catalogue,
        rows,
        normal,
        reasons,
        left_out,
        closest,
        example,
        tampering,
        marked,
    )


def surroundings(plant: Plant, start: float, end: float) -> tuple[float, float]:
    """A range with enough on each side to see it begin and end."""
    margin_s = plant.period_s * max(MARGIN_ROWS, round((end - start) / plant.period_s / 2))
    return start - margin_s, end + margin_s


def _closest(db: Session, catalogue: Catalogue, event: Event) -> PlantClass | None:
    """The class that an expert gave to a like event, which the model may not have known, or the model's."""
    named = select(Event).where(Event.plant_id == event.plant_id, Event.verdict_id.is_not(None))
    like = [
        other
        for other in db.scalars(named.order_by(Event.id.desc()).limit(COMPARED_EVENTS))
        if other is not event
        and event.class_id is None
        and catalogue[other.named_id or 0].kind in TROUBLE
        and alike(event.signature, other.signature)
    ]
    likest = max(like, key=lambda other: likeness(event.signature, other.signature), default=None)
    class_id = likest.named_id if likest else event.class_id or event.closest_id
    return None if class_id is None else catalogue[class_id]


def _example(db: Session, plant: Plant, event: Event, cases: Sequence[LabelSpan]) -> Block | None:
    """The longest case. Outliers cut an event's label into pieces, so those are joined again."""
    pieces: dict[object, list[LabelSpan]] = {}
    for span in cases:
        pieces.setdefault(span.event_id or span, []).append(span)
    if not pieces:
        return None
    case = max(pieces.values(), key=lambda spans: spans[-1].end - spans[0].start)
    shift = event.start - case[0].start
    start, end = surroundings(plant, event.start, event.end)
    return _moved(_thinned(db, case[0].recording_id, plant, start - shift, end - shift), shift)


def _left_out(workspace: Workspace, plant: Plant, event: Event, times: Floats) -> list[bool]:
    end = min(event.end, event.start + EXPLAINED_ROWS * plant.period_s)
    if not (inside := (times >= event.start) & (times <= end)).any():
        return inside.tolist()
    spans = event_labels(workspace, plant.id, Pick(event.id, end=end), tail_rows=0)
    taught = paint(times, [span for span in spans if span.class_id == PATTERN]) != 0
    return (inside & ~taught).tolist()


def _tampering(db: Session, plant: Plant, event: Event, normal: Block) -> list[Tampering]:
    earlier_s = max(SEARCHED_VALUES // len(plant.tags), EXPLAINED_ROWS) * plant.period_s
    _, until = surroundings(plant, event.start, min(event.end, event.start + EXPLAINED_ROWS * plant.period_s))
    block = samples.read(db, event.recording_id, plant.tag_ids, event.start - earlier_s, until)
    first, after = np.searchsorted(block.times, event.start), np.searchsorted(block.times, event.end, "right")
    if after <= first:
        return []
    names = [str(column) for column in range(len(plant.tags))]
    findings = find_tampering(as_frame(block, names), int(first), int(after) - 1, as_frame(normal, names))
    found = []
    for finding in findings[:MOST_FINDINGS]:
        columns = [int(name) for name in finding.tags]
        own = Block(block.times, block.values[:, columns])
        start, end = float(block.times[finding.first]), float(block.times[finding.last])
        shown, source, original = surroundings(plant, start, end), None, None
        if finding.original_first is not None:
            source = float(block.times[finding.original_first])
            original = _moved(own, start - source).between(*shown)
        tags = [plant.tags[column] for column in columns]
        found.append(Tampering(finding.kind, tags, start, end, source, own.between(*shown), original))
    return found


def _latest_rows(db: Session, plant: Plant, spans: Sequence[LabelSpan]) -> Block:
    blocks, wanted = [Block.empty(len(plant.tags))], NORMAL_ROWS
    for span in reversed(spans):
        blocks.append(samples.read(db, span.recording_id, plant.tag_ids, span.start, span.end, wanted))
        if (wanted := wanted - len(blocks[-1])) <= 0:
            break
    return Block.join(blocks)


def _thinned(db: Session, recording_id: int, plant: Plant, start: float, end: float) -> Block:
    """A range as at most 2,000 rows. A longer one is drawn from its lowest and highest values in turn."""
    bins = samples.envelope(db, recording_id, plant.tag_ids, start, end)
    times, values = bins.starts, bins.low
    if not np.array_equal(bins.starts, bins.ends):
        times = np.column_stack([bins.starts, bins.ends]).ravel()
        values = np.stack([bins.low, bins.high], axis=1).reshape(-1, len(plant.tags))
    return with_gaps(Block(times, values), longest_step(plant, bins.starts))


def _moved(block: Block, by_s: float) -> Block:
    return Block(block.times + by_s, block.values)
