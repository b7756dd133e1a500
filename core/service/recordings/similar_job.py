"""Searches all of a plant's recordings for a range's like, a piece at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block, Floats
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.recordings.similar import MATCHES
from plantwatch.core.similar.framing import Framing
from plantwatch.core.similar.pattern import USUAL_WINDOWS, Pattern
from plantwatch.core.similar.scan import scan
from plantwatch.core.similar.track import Track
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant, Recording

PIECE_VALUES = 4_000_000


class _Archive:
    """A plant's samples, in the tags that are searched."""

    def __init__(self, task: Task) -> None:
        self._workspace, self._tag_ids = task.workspace, task.params["tag_ids"]
        self.period_s = task.workspace.store.get(Plant, task.plant_id).period_s
        self.recordings = plants.recordings(task.workspace, task.plant_id)
        self.rows = sum(recording.rows for recording in self.recordings)

    def read(self, within: TimeRange, limit: int | None = None) -> Block:
        with self._workspace.store.read() as db:
            return samples.read(db, within.recording_id, self._tag_ids, within.start, within.end, limit)

    def track(self, block: Block) -> Track:
        return Track(block.times, list(block.values.T), self.period_s)

    def window(self, sought: TimeRange, framing: Framing) -> Floats:
        around_s = framing.lead * self.period_s
        block = self.read(TimeRange(sought.recording_id, sought.start - around_s, sought.end + around_s))
        track = self.track(block)
        return track.read(track.steps[block.times.searchsorted(sought.start)] - framing.lead, framing.length)

    def spread(self, length: int) -> Iterator[Floats]:
        """Windows from all over the history."""
        count = min(USUAL_WINDOWS, 2 * self.rows // length + 1)
        ends = np.cumsum([recording.rows for recording in self.recordings])
        for row in (np.arange(count) + 0.5) * self.rows / count:
            recording = self.recordings[at := int(ends.searchsorted(row))]
            first, last = recordings.extent(recording)
            room_s = max(last - first - length * self.period_s, 0)
            start = first + room_s * (1 - (ends[at] - row) / recording.rows)
            if len(block := self.read(TimeRange(recording.id, float(start), last), length)):
                yield self.track(block).read(0, length)

    def pieces(self, recording: Recording, length: int) -> Iterator[tuple[Block, int]]:
        """Each with the number of its new rows. They overlap, so that any window lies whole in one."""
        rows, piece = max(PIECE_VALUES // len(self._tag_ids), 2 * length), Block.empty(len(self._tag_ids))
        whole = TimeRange(recording.id, *recordings.extent(recording))
        for block in recordings.blocks(self._workspace, self._tag_ids, whole, rows):
            piece = Block.join([piece[-length:], Block(block.times, block.values)])
            yield piece, len(block)


def run(task: Task) -> dict[str, Any]:
    archive, asked = _Archive(task), TimeRange(*task.params["sought"])
    if not len(own := archive.read(asked)):
        raise InputError("There are no samples in that range.")
    sought = TimeRange(asked.recording_id, float(own.times[0]), float(own.times[-1]))
    framing = archive.track(own).framing(0, len(own) - 1)
    pattern = Pattern(framing, archive.window(sought, framing), archive.spread(framing.length))
    candidates, searched = [], 0
    for recording in archive.recordings:
        for piece, new_rows in archive.pieces(recording, framing.length):
            task.progress(searched / archive.rows, recording.name)
            first, after = (
                piece.times.searchsorted(sought.start),
                piece.times.searchsorted(sought.end, "right"),
            )
            excluded = (
                (int(first), int(after) - 1)
                if recording.id == sought.recording_id and first < after
                else None
            )
            for score, *rows in scan(pattern, archive.track(piece), MATCHES, excluded):
                candidates.append((score, TimeRange(recording.id, *piece.times[rows].tolist())))
            searched += new_rows
    found: dict[TimeRange, float | None] = {sought: None}
    for score, where in sorted(candidates, reverse=True):
        if len(found) <= MATCHES and not any(_overlap(where, other) for other in found):
            found[where] = score
    weights = zip(task.params["tag_ids"], pattern.tag_weights.tolist(), strict=True)
    return {
        "found": [[*where, score] for where, score in found.items()],
        "weights": sorted((pair for pair in weights if pair[1]), key=lambda pair: -pair[1]),
    }


def _overlap(one: TimeRange, other: TimeRange) -> bool:
    return one.recording_id == other.recording_id and one.start <= other.end and other.start <= one.end
