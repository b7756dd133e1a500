"""Events and labelled samples as text, a piece at a time, so that an export may be of any size."""

import json
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.core.samples import Block, Floats
from plantwatch.core.service.live.origin import origin_of
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.labels import LabelSpan, paint, ranges, standing_spans
from plantwatch.core.service.plants.plants import recordings
from plantwatch.core.service.plants.stretches import as_frame
from plantwatch.core.service.review import notes
from plantwatch.core.service.review.history import Filter, event_batches
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.spreadsheets import write_csv
from plantwatch.core.states import SHIFTED
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Event, Plant

EVENT_FIELDS = (
    *("id", "start", "end", "duration_s", "open", "name", "kind", "named_by"),
    *("diagnosis", "confidence", "mode", "recording", "tags", "shift", "size", "settled", "found_late"),
    *("origin", "status", "owner", "work_order", "notes", "learned_on"),
)
BATCH_VALUES = 200_000


def events_csv(workspace: Workspace, plant: Plant, wanted: Filter) -> Iterator[str]:
    def flat(event: dict[str, Any]) -> dict[str, Any]:
        return event | {
            "tags": "; ".join(tag["name"] for tag in event["tags"]),
            "notes": "\n".join("{at} {by}: {text}".format(**note) for note in event["notes"]),
        }

    batches = _described(workspace, plant, wanted)
    return _csv(EVENT_FIELDS, (pd.DataFrame(map(flat, batch)) for batch in batches))


def events_json(workspace: Workspace, plant: Plant, wanted: Filter) -> Iterator[str]:
    """An array with an event on each line. Its tags come with what was seen and what was expected."""
    events = chain.from_iterable(_described(workspace, plant, wanted))
    lines = ((",\n" if i else "\n") + json.dumps(event, ensure_ascii=False) for i, event in enumerate(events))
    return chain("[", lines, ["\n]\n"])


def samples_csv(workspace: Workspace, plant: Plant, class_id: int | None = None) -> Iterator[str]:
    """Every labelled sample, or those of one class."""
    known = catalogue(workspace, plant.id)
    wanted = set(known.by_id) if class_id is None else known.ids_of(class_id)
    with workspace.store.read() as db:
        spans = standing_spans(db, plant.id)

    def frames() -> Iterator[pd.DataFrame]:
        for recording in reversed(recordings(workspace, plant.id)):
            own = [span for span in spans if span.recording_id == recording.id]
            for block in _blocks(workspace, plant, [span for span in own if span.class_id in wanted]):
                class_ids = paint(block.times, own)
                kept = np.isin(class_ids, list(wanted))
                frame = pd.DataFrame(block.values[kept])
                frame.insert(0, "time", _iso(block.times[kept], plant.zone))
                labels = pd.Series(class_ids[kept]).map({i: known.name(i) for i in wanted})
                yield frame.assign(label=labels, recording=recording.name)

    return _csv(["time", *(tag.name for tag in plant.tags), "label", "recording"], frames())


def _blocks(workspace: Workspace, plant: Plant, spans: list[LabelSpan]) -> Iterator[Block]:
    rows = max(BATCH_VALUES // len(plant.tags), samples.CHUNK_ROWS)
    for start, end in ranges(spans, plant.period_s):
        while True:
            with workspace.store.read() as db:
                block = samples.read(db, spans[0].recording_id, plant.tag_ids, start, end, rows)
            yield block
            if len(block) < rows:
                break
            start = float(np.nextafter(block.times[-1], np.inf))


def _described(workspace: Workspace, plant: Plant, wanted: Filter) -> Iterator[list[dict[str, Any]]]:
    tags = {tag.id: tag for tag in plant.tags}

    def describe(events: list[Event]) -> list[dict[str, Any]]:
        known = catalogue(workspace, plant.id)
        sources = {recording.id: recording.name for recording in recordings(workspace, plant.id)}
        follow_ups = notes.of_events(workspace, (event.id for event in events))
        starts, ends = (_iso(t, plant.zone) for t in np.array([(e.start, e.end) for e in events]).T)
        return [
            {
                "id": event.id,
                "start": start,
                "end": end,
                "duration_s": round(event.end - event.start + plant.period_s, 6),
                "open": event.open,
                "name": known.name(event.named_id) if event.named_id else known.kind_of(event),
                "kind": known.kind_of(event),
                "named_by": event.verdict.actor if event.verdict else None,
                "diagnosis": SHIFTED if event.is_shift else known.name(event.class_id),
                "confidence": round(event.confidence, 3),
                "mode": event.mode,
                "recording": sources.get(event.recording_id),
                "tags": [
                    {"name": tag.name, "unit": tag.unit, "seen": item["seen"], "expected": item["expected"]}
                    for item in event.evidence or ()
                    if (tag := tags.get(item["tag_id"]))
                ],
                "shift": event.is_shift,
                "size": event.size and round(event.size, 2),
                "settled": event.settled,
                "found_late": event.found_at is not None,
                "origin": origin_of(event),
                **_follow_up(follow_ups[event.id], plant.zone),
                "learned_on": event.learned_on,
            }
            for event, start, end in zip(events, starts, ends, strict=True)
        ]

    return map(describe, event_batches(workspace, plant.id, wanted))


def _follow_up(work: notes.FollowUp, zone: str | None) -> dict[str, Any]:
    """A note's time is the server's, so it has an offset even where the plant's times have none."""
    written = [note for note in work.notes if note.text]
    times = _iso(np.array([note.at for note in written]), zone or "UTC") if written else []
    return {
        **{name: getattr(work, name) or None for name in notes.FIELDS},
        "notes": [
            {"at": at, "by": note.actor, "text": note.text} for note, at in zip(written, times, strict=True)
        ],
    }


def _iso(times: Floats, zone: str | None) -> list[str]:
    """ISO 8601 with the plant's offset, or with none where its times are a file's own clock."""
    index = pd.DatetimeIndex(as_frame(Block(times, np.empty((len(times), 0))), []).index).tz_convert(zone)
    return [moment.isoformat() for moment in index.to_pydatetime()]


def _csv(names: Iterable[str], frames: Iterable[pd.DataFrame]) -> Iterator[str]:
    def text(frame: pd.DataFrame) -> str:
        write_csv(frame, buffer := StringIO(newline=""), index=False)
        return buffer.getvalue()

    columns = list(names)
    yield (header := text(pd.DataFrame(columns=columns)))
    for frame in frames:
        yield text(frame.set_axis(columns, axis="columns")).removeprefix(header)
