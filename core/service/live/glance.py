"""What the Overview says of a plant's latest rows: their novelty, and the most unusual tag."""

from dataclasses import dataclass
from math import isfinite

import numpy as np

from plantwatch.core.service.live.detections import Detection
from plantwatch.core.service.live.scored_rows import ScoredRows
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.store.samples import align
from plantwatch.core.store.schema import Plant

ROWS = 300
ROWS_A_POINT = 4
JUDGED_ROWS = 15
"""Their median picks the most unusual tag, which would otherwise change with every row."""


@dataclass(frozen=True)
class Glance:
    novelty: list[float | None]
    """Oldest first, each the peak of a few rows. None where nothing was scored."""
    span_s: float
    tag_id: int | None = None
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    """The most unusual tag, if one can be named, with its normal band."""


def glance(
    plant: Plant, model: PlantModel | None, rows: ScoredRows, cause: Detection | None = None
) -> Glance:
    """The tag is the one behind the `cause`, or else the watched one farthest from the middle of its band."""
    rows = rows[-ROWS:]
    peaks = np.fmax.reduceat(rows.novelty, np.arange(0, len(rows), ROWS_A_POINT)).tolist()
    trend = [round(peak, 2) if isfinite(peak) else None for peak in peaks], len(rows) * plant.period_s
    if model is None or not len(rows) or not isfinite(rows.novelty[-1]):
        return Glance(*trend)
    latest = align(rows.values[-JUDGED_ROWS:], plant.tag_ids, model.tag_ids)
    values, (low, high) = np.median(latest, axis=0), model.monitor.normal_band()
    distance = np.abs(2 * values - low - high) / np.maximum(high - low, 1e-30)
    # A pump that is on or off is at an edge of its band all day.
    is_switch = ((latest == latest.min(axis=0)) | (latest == latest.max(axis=0))).all(axis=0)
    is_watched = np.array([role == "watched" for role in model.monitor.roles.values()])
    counts = is_watched & np.isfinite(distance) & ~(is_switch & (values >= low) & (values <= high))
    blamed = [each["tag_id"] for each in (cause.evidence if cause else ()) if each["tag_id"] in model.tag_ids]
    if not (blamed or counts.any()):
        return Glance(*trend)
    at = model.tag_ids.index(int(blamed[0])) if blamed else int(np.where(counts, distance, -1).argmax())
    return Glance(*trend, model.tag_ids[at], float(values[at]), float(low[at]), float(high[at]))
