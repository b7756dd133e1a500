"""What a monitor would miss: tampering put into copies of quiet history, one tag at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from math import inf

import numpy as np
import pandas as pd

from plantwatch.core.detection.inputs import tag_values
from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.detection.periods import clock_of, continuous
from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Floats

SIZES = (0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 2.8, 4, 5.6, 8, 11, 16, 32, 64)
"""In standard deviations of the tag."""
TRIALS, NEEDED = 4, 3
"""Half of the trials go up and half down, so a size counts only if it is caught both ways."""
TRIAL_WINDOWS = 8
"""A trial lasts so many windows of k rows, or as few as 2 where the history is short."""
MOST_CANDIDATES = 40

Change = Callable[[Floats, Floats, int], Floats]
"""Takes a tag's values before and during a trial, and a sign. Gives what to put in place of the latter."""


@dataclass(frozen=True)
class Spot:
    """The least that is caught on one tag. None: nothing that was tried."""

    tag: str
    spread: float
    """Its standard deviation. 0: it never moved, so freezing or replaying it changes nothing."""
    bias: float | None
    """A step, in the tag's unit."""
    drift: float | None
    """A ramp, by how far it has gone at the end of a trial."""
    freeze_s: float | None
    replay_s: float | None
    """How long a held value, and a repeat of the tag's own past, last before an event opens."""


@dataclass(frozen=True)
class BlindSpots:
    spots: list[Spot]
    trial_s: float
    places: int
    """The different stretches of history that the trials used."""


def blind_spots(
    monitor: Monitor,
    history: pd.DataFrame | Sequence[pd.DataFrame],
    *,
    period_s: float | None = None,
    progress: Progress = silent,
) -> BlindSpots:
    """Per tag, the smallest bias, drift, freeze and replay that opens an event in 3 of 4 trials.

    `history` is normal operation, best from time that the monitor was not trained on. Trials run only where
    the untouched history raises no event.
    """
    runs = []
    for frame in [history] if isinstance(history, pd.DataFrame) else history:
        values, (times, period_s) = tag_values(frame, monitor.tags), clock_of(frame, period_s)
        runs += [values[rows] for rows in continuous(times, period_s, np.zeros(len(times)))]
    trials, step_s = _Trials(monitor, runs, period_s or 1.0), period_s or 1.0
    spots = []
    for column, tag in enumerate(monitor.tags):
        progress(column / len(monitor.tags), f"Tampering with {tag}")
        spread, scale = trials.spread(column)
        bias, drift = (
            trials.smallest(column, scale, shape)
            for shape in (np.ones(trials.rows), np.arange(1, trials.rows + 1) / trials.rows)
        )
        freeze, replay = (trials.duration(column, change) if spread else inf for change in (_freeze, _replay))
        lasting = (None if rows == inf else rows * step_s for rows in (freeze, replay))
        spots.append(Spot(tag, spread, bias, drift, *lasting))
    return BlindSpots(spots, trials.rows * step_s, len(trials.places))


def rows_needed(monitor: Monitor, windows: int = TRIAL_WINDOWS) -> int:
    """The length of a stretch that holds a trial of that many windows, and its lead."""
    rows = windows * monitor.k
    return max(monitor.memory + monitor.k, rows) + rows


class _Trials:
    """Quiet stretches of history, each a lead that warms the monitor up and then the rows of a trial."""

    def __init__(self, monitor: Monitor, runs: list[Floats], period_s: float) -> None:
        self._monitor, self._period_s = monitor, period_s
        for windows in (TRIAL_WINDOWS, TRIAL_WINDOWS // 2, 2):
            self.rows = windows * monitor.k
            quiet = (p for p in _candidates(runs, rows_needed(monitor, windows)) if self._opens(p) == inf)
            if places := list(islice(quiet, TRIALS)):
                self.places = places
                return
        raise InputError(
            f"The blind-spot map needs {rows_needed(monitor, 2):,} rows in a row of normal operation in "
            "which the model raises no event, and the history has none."
        )

    def spread(self, column: int) -> tuple[float, float]:
        """A tag's standard deviation, and the unit of its sizes: for a constant tag, 1% of its value."""
        values = np.concatenate([place[:, column] for place in self.places])
        values = values[np.isfinite(values)]
        if len(values) and np.ptp(values):
            return float(values.std()), float(values.std())
        return 0.0, 0.01 * (abs(float(values[0])) if len(values) and values[0] else 1.0)

    def smallest(self, column: int, scale: float, shape: Floats) -> float | None:
        """The least of SIZES that is caught, by bisection, in the tag's unit."""

        def caught(size: float) -> bool:
            misses = 0
            delays = self._delays(column, lambda _, own, sign: own + sign * size * scale * shape)
            for trial, delay in enumerate(delays, 1):
                misses += delay == inf
                if trial - misses == NEEDED or misses > TRIALS - NEEDED:
                    break
            return misses <= TRIALS - NEEDED

        low, high = 0, len(SIZES)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if caught(SIZES[middle]) else (middle + 1, high)
        return SIZES[low] * scale if low < len(SIZES) else None

    def duration(self, column: int, change: Change) -> float:
        """The rows after which enough trials have caught a change."""
        return sorted(self._delays(column, change))[NEEDED - 1]

    def _delays(self, column: int, change: Change) -> Iterator[float]:
        for trial, place in enumerate(islice(cycle(self.places), TRIALS)):
            copy, lead = place.copy(), len(place) - self.rows
            copy[lead:, column] = change(place[:lead, column], place[lead:, column], (-1) ** trial)
            yield self._opens(copy) - lead + 1

    def _opens(self, values: Floats) -> float:
        """The row at which the first event opens."""
        monitor, watch = self._monitor, self._monitor.watch()
        watch.tune(monitor.k, monitor.li, monitor.false_events_per_week, self._period_s)
        watch.judge(values)
        watch.finish()
        return min((episode.raised for episode in watch.take_closed()), default=inf)


def _freeze(before: Floats, during: Floats, _sign: int) -> Floats:
    return np.full_like(during, before[-1])


def _replay(before: Floats, during: Floats, _sign: int) -> Floats:
    return before[-len(during) :]


def _candidates(runs: list[Floats], rows: int) -> list[Floats]:
    """Stretches of that length, in an order whose every beginning is spread over the whole history."""
    stretches = [run[first : first + rows] for run in runs for first in range(0, len(run) - rows + 1, rows)]
    golden = np.arange(len(stretches)) * (5**0.5 - 1) / 2 % 1
    order = np.argsort(np.argsort(golden))
    return [stretches[i] for i in order[:MOST_CANDIDATES]]
