"""Gaps in rows that are drawn."""

import numpy as np

from plantwatch.core.detection.periods import LONGEST_GAP_ROWS
from plantwatch.core.samples import Block, Floats
from plantwatch.core.store.schema import Plant


def with_gaps(block: Block, longest_step_s: float) -> Block:
    """A row of NaN in each longer gap, so that no line is drawn across it."""
    gaps = np.flatnonzero(np.diff(block.times) > longest_step_s)
    times = np.insert(block.times, gaps + 1, block.times[gaps])
    return Block(times, np.insert(block.values, gaps + 1, np.nan, axis=0))


def longest_step(plant: Plant, times: Floats) -> float:
    steps = np.diff(times)
    return max(LONGEST_GAP_ROWS * plant.period_s, 3 * float(np.median(steps)) if len(steps) else 0)
