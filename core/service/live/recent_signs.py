"""Looks for replays and sick loops behind a stream's events, in its latest rows."""

from collections.abc import Mapping

import numpy as np

from plantwatch.core.detection.origin.record import signs_in
from plantwatch.core.detection.scoring.tail import Tail
from plantwatch.core.samples import Block
from plantwatch.core.service.live.detections import TELLING_TAGS, Detection, Evidence
from plantwatch.core.service.plants.described_loops import by_tag_id
from plantwatch.core.store.schema import Plant

KEPT_VALUES, LEAST_ROWS = 25_000, 300
"""An event's page searches much further back, in the store."""


class RecentSigns:
    def __init__(self, plant: Plant) -> None:
        self.tag_ids, self.loops = plant.tag_ids, by_tag_id(plant)
        columns = 1 + len(self.tag_ids)
        self._tail = Tail.of(np.empty((0, columns)), max(KEPT_VALUES // columns, LEAST_ROWS))
        self._rows = self._tail.rows
        self._found: dict[float, tuple[list[float], dict[str, str]]] = {}
        """For each open event: its signature when it was last examined, and the signs so far."""

    def under(self, plant: Plant) -> "RecentSigns":
        """For the plant's new settings. The rows are kept unless its tags have changed."""
        self.loops = by_tag_id(plant)
        return self if plant.tag_ids == self.tag_ids else RecentSigns(plant)

    def add(self, block: Block) -> None:
        if len(block):
            self._rows = self._tail.extended(np.column_stack((block.times, block.values)))

    def evidence(self, event: Detection) -> Evidence:
        """Its own, with these signs. It is examined whenever the model describes it anew, and at its end."""
        examined, signs = self._found.pop(event.raised, (None, {}))
        first, last = self._rows[:, 0].searchsorted((event.start, event.end)).tolist()
        if (event.signature != examined or not event.open) and 0 < first <= last < len(self._rows):
            tags, telling = list(map(str, self.tag_ids)), [str(item["tag_id"]) for item in event.evidence]
            signs = signs | signs_in(self._rows[:, 1:], tags, first, last, telling, self.loops)
        if event.open:
            self._found[event.raised] = event.signature, signs
        return with_signs(event.evidence, signs)


def with_signs(evidence: Evidence, signs: Mapping[str, str]) -> Evidence:
    """`signs` are by tag id, as text. A replayed tag may be far from the most telling, and is then added."""
    by_id = {str(item["tag_id"]): item for item in evidence}
    for tag_id in list(signs)[:TELLING_TAGS]:
        unranked = {"tag_id": int(tag_id), "weight": 0.0, "seen": None, "expected": None}
        by_id[tag_id] = by_id.get(tag_id, unranked) | {"sign": signs[tag_id]}
    return list(by_id.values())
