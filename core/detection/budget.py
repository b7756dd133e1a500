"""The alert budget: the thresholds that keep false events below what the user accepts."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from plantwatch.core.detection.rules import WEEK_S, Rules
from plantwatch.core.samples import Floats

# The window for a faint departure. The budget is kept by the thresholds, and never by a longer window.
K, LI = 25, 60.0
ENOUGH_EVENTS = 3  # seeing none where three are allowed confirms the budget at 95%


class Thresholds(NamedTuple):
    change: float
    """For the strength of a change against the recent past."""
    departure: float
    """For a lasting departure, as a multiple of the limits."""


@dataclass(frozen=True)
class Budget:
    k: int
    li: float
    delay_s: float
    """From the first abnormal sample to the event, for a faint one. A gross change takes two rows."""
    promised: bool
    """Whether the trial was long enough to show that the budget is kept, and it was."""
    history_s: float
    """The length of the trial: later history, watched by a model that was fitted on the earlier."""
    measured_per_week: float | None
    """The events in that trial. None if the history was too short for one."""
    thresholds: Thresholds


@dataclass
class Calibration:
    """How high normal operation peaks."""

    rows: int
    changes: Floats
    departures: Floats
    """Each the highest first, and judged without the part of the history that it lies in."""
    upsets: Floats
    """The lasting departure of each stretch that was left out of the history."""
    trial_rows: int
    trial: Floats
    """(events, 2) the peaks of both kinds that each event of the trial reached. Infinite for a named one."""

    @classmethod
    def none(cls, rows: int = 1) -> Self:
        return cls(rows, np.empty(0), np.empty(0), np.empty(0), 0, np.empty((0, 2)))

    def thresholds(self, per_week: float, period_s: float, rules: Rules) -> Thresholds:
        allowed = per_week * self.rows * period_s / WEEK_S
        rank = max(allowed, rules.rank)
        change = _ranked(self.changes, rank - 1) + rules.slope * math.log(rank / allowed)
        # A count is a matter of chance, so the trial overrules only if it clearly broke the budget.
        expected = per_week * self.trial_rows * period_s / WEEK_S
        tolerated, (changes, departures) = expected + rules.chance * expected**0.5 + 1, self.trial.T
        change = max(change, rules.least_strength, _ranked(changes[np.isfinite(changes)], tolerated))
        # Lasting departures get a third of the budget. Their limits already lie far out.
        departure = max(
            _ranked(self.departures, allowed / 3), _ranked(departures[changes <= change], tolerated)
        )
        departure = max(departure, _ranked(self.upsets, allowed + 1))
        return Thresholds(change, float(np.clip(rules.departure_margin * departure, 1, rules.gross)))

    def budget(self, per_week: float, period_s: float, k: int, li: float, rules: Rules) -> Budget:
        thresholds, weeks = self.thresholds(per_week, period_s, rules), self.trial_rows * period_s / WEEK_S
        measured = int((self.trial > thresholds).any(axis=1).sum()) / weeks if weeks else None
        promised = measured is not None and per_week * weeks >= ENOUGH_EVENTS and measured <= per_week
        return Budget(
            k, li, math.ceil(k * li / 100) * period_s, promised, weeks * WEEK_S, measured, thresholds
        )


def _ranked(peaks: Floats, above: float) -> float:
    """The peak that has so many above it, or 0."""
    return float(np.sort(peaks)[-1 - int(above)]) if above < len(peaks) else 0.0
