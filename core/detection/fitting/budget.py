"""The alert budget: the window that keeps false events below what the user accepts."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.window import CLOSING

WEEK_S = 7 * 24 * 3600
LI = 60.0
WINDOWS = (10, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 300)
CAUTIOUS_K = 25  # the least where the history is too short to tell
ENOUGH_EVENTS = 3  # seeing none where three are allowed confirms the budget at 95%


@dataclass(frozen=True)
class Budget:
    k: int
    li: float
    delay_s: float
    """From the first abnormal sample to the event, if all that follow are abnormal too."""
    promised: bool
    """Whether the held-out history was long enough to show that the budget is kept."""
    history_s: float


def plan(flags: NDArray[np.bool_], false_events_per_week: float, period_s: float) -> Budget:
    """The shortest window that keeps the budget, given which held-out normal rows were flagged."""
    history_s = len(flags) * period_s
    allowed = false_events_per_week * history_s / WEEK_S
    is_long = allowed >= ENOUGH_EVENTS
    windows = [k for k in WINDOWS if is_long or k >= CAUTIOUS_K]
    # The count is itself a matter of chance, so it must stay clear of the budget by its own spread.
    kept = next((k for k in windows if (n := count_events(flags, k, LI)) + 2 * n**0.5 <= allowed), None)
    k = kept or windows[-1]
    return Budget(k, LI, math.ceil(k * LI / 100) * period_s, is_long and kept is not None, history_s)


def count_events(flags: NDArray[np.bool_], k: int, li: float) -> int:
    """How often the flags open an episode."""
    totals = np.cumsum(np.concatenate([np.zeros(k, bool), flags]))
    shares = 100 * (totals[k:] - totals[:-k]) / k
    is_open = shares[(shares >= li) | (shares < CLOSING * li)] >= li
    return int((np.diff(is_open, prepend=False) & is_open).sum())
