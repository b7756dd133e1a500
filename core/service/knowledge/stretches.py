"""Where a recording is one continuous stretch of a running plant, and how a model is shown one."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from plantwatch.core.samples import Block
from plantwatch.core.store.schema import Plant

LONGEST_GAP_ROWS = 10
"""After a longer gap, what came before says nothing about what follows."""


def stretches(plant: Plant, block: Block) -> list[tuple[slice, bool]]:
    """Splits rows of the plant's tags at long gaps and stops. Each part comes with whether the plant ran."""
    running = np.ones(len(block), dtype=bool)
    if plant.stopped_below is not None and plant.stopped_tag_id in (tag_ids := plant.tag_ids):
        running = ~(block.values[:, tag_ids.index(plant.stopped_tag_id)] < plant.stopped_below)
    breaks = (np.diff(block.times) > LONGEST_GAP_ROWS * plant.period_s) | (running[1:] != running[:-1])
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(block)] if len(block) else []
    return [(slice(first, after), bool(running[first])) for first, after in pairwise(edges)]


def as_frame(block: Block, names: Sequence[str]) -> pd.DataFrame:
    """The rows under a DatetimeIndex in UTC."""
    times = pd.to_datetime(np.round(block.times * 1e6).astype(np.int64), unit="us", utc=True)
    return pd.DataFrame(block.values, index=times.rename("time"), columns=list(names), copy=False)
