"""Where a recording is one continuous stretch of a running plant, and how a model is shown one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from plantwatch.core.detection.periods import continuous
from plantwatch.core.samples import Block
from plantwatch.core.store.schema import Plant


def stretches(plant: Plant, block: Block) -> list[tuple[slice, bool]]:
    """Splits rows of the plant's tags at long gaps and stops. Each part comes with whether the plant ran."""
    running = np.ones(len(block), dtype=bool)
    if plant.stopped_below is not None and plant.stopped_tag_id in (tag_ids := plant.tag_ids):
        running = ~(block.values[:, tag_ids.index(plant.stopped_tag_id)] < plant.stopped_below)
    if len(block) == 1:  # as live rows come
        return [(slice(0, 1), bool(running[0]))]
    return [(rows, bool(running[rows.start])) for rows in continuous(block.times, plant.period_s, running)]


def as_frame(block: Block, names: Sequence[str]) -> pd.DataFrame:
    """The rows under a DatetimeIndex in UTC."""
    times = pd.to_datetime(np.round(block.times * 1e6).astype(np.int64), unit="us", utc=True)
    return pd.DataFrame(block.values, index=times.rename("time"), columns=list(names), copy=False)
