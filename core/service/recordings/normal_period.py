"""Labelling a period as normal, in whichever of a plant's recordings it lies."""

from collections.abc import Sequence

from plantwatch.core.service.configuring.first_model import label_normal
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.labels import TimeRange
from plantwatch.core.service.recordings.recordings import extent, is_dated, typed_range
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Plant


def call_period_normal(
    workspace: Workspace, actor: str, plant_id: int, period: Sequence[str], confirmed: Confirmed = ()
) -> int:
    """`period` is two times, or two rows of the longest recording. Says how many rows that is."""
    found, ranges = plants.recordings(workspace, plant_id), []
    if longest := max(found, key=lambda each: each.rows, default=None):
        start, end = typed_range(workspace, workspace.store.get(Plant, plant_id), longest, *period)
        for each in found:
            first, last = extent(each)
            shares_its_clock = each is longest or (is_dated(each) and is_dated(longest))
            if shares_its_clock and first <= end and last >= start:
                ranges.append(TimeRange(each.id, max(first, start), min(last, end)))
    return label_normal(workspace, actor, plant_id, ranges, confirmed, "rows lie in that period")
