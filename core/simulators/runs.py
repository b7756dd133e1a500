"""Whole runs of a simulated plant, as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress, silent
from plantwatch.core.simulators.base import Simulator
from plantwatch.core.states import NORMAL

START = "2025-01-01"
MOST_ROWS = 10_000_000


@dataclass(frozen=True)
class SimulatedPlant:
    """Where a simulator lives, and how its runs are laid out unless the caller says otherwise."""

    home: str
    rows: int
    onsets: tuple[int, int]
    """The fewest and the most normal rows before the scenario."""
    tail: int = 0
    """The rows that it takes to recover from a scenario that ends by itself."""


PLANTS = {
    "two-tank": SimulatedPlant(
        "plantwatch.core.simulators.two_tank:TwoTank", rows=600, onsets=(150, 250), tail=1100
    ),
    "reactor": SimulatedPlant("plantwatch.core.simulators.reactor:Reactor", rows=1000, onsets=(0, 0)),
}


def simulator(plant: str, seed: int = 0, **options: Any) -> Simulator:
    """A plant in normal operation, to be stepped. The options are those of its class."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0, not {seed!r}.")
    return resolve_name(_plant(plant).home)(seed=seed, **options)


def simulate(
    plant: str,
    scenario: str = NORMAL,
    seed: int = 0,
    *,
    rows: int | None = None,
    onset: int | None = None,
    size: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """One run: a column per tag, and the true state in "label".

    The scenario begins at row `onset`. By default the two tanks run for 600 rows with an onset
    between 150 and 250, and the reactor for 1,000 rows with the fault there from the start.
    """
    layout, running = _plant(plant), simulator(plant, seed, **options)
    rows = layout.rows if rows is None else rows
    if not 1 <= rows <= MOST_ROWS:
        raise InputError(f"A run has 1 to {MOST_ROWS:,} rows, not {rows:,}.")
    if onset is None:
        drawn = int(np.random.default_rng([seed, 1]).integers(*layout.onsets, endpoint=True))
        onset = drawn * min(rows, layout.rows) // layout.rows
    if not 0 <= onset < rows:
        raise InputError(f"The onset must be a row from 0 to {rows - 1:,}, not {onset:,}.")
    return record(running, rows, {onset: scenario}, size)


def record(running: Simulator, rows: int, script: Mapping[int, str], size: Any = None) -> pd.DataFrame:
    """Step a plant, and inject each scenario of the script at its row."""
    values, labels = np.empty((rows, len(running.tags))), []
    for row in range(rows):
        if row in script:
            running.inject(script[row], size)
        values[row], label = running.step()
        labels.append(label)
    times = pd.date_range(START, periods=rows, freq=pd.Timedelta(seconds=running.period_s), name="time")
    return pd.DataFrame(values, times, [tag.name for tag in running.tags]).assign(label=labels)


def training_runs(
    plant: str, states: Sequence[str], *, runs: int = 8, seed: int = 0, progress: Progress = silent
) -> list[pd.DataFrame]:
    """What a demo plant is first taught: `runs` runs of each state, laid out as by `simulate`.

    A scenario that ends by itself is followed through its whole tail, and in every second run it
    begins during the tail of one of the states given. A scenario with sizes goes through them.
    """
    layout, random = _plant(plant), np.random.default_rng([seed, 2])
    events = [state for state in states if state != NORMAL]
    frames: list[pd.DataFrame] = []
    for state in states:
        for run in range(runs):
            progress(len(frames) / (len(states) * runs), f"Simulating {state}")
            running = simulator(plant, int(random.integers(2**32, 2**63)))
            onset = int(random.integers(*layout.onsets, endpoint=True))
            script, rows = {onset: state}, layout.rows
            if state != NORMAL and layout.tail:
                if run % 2:
                    script[onset] = events[run // 2 % len(events)]
                    onset += int(random.integers(layout.tail // 8, layout.tail // 2))
                    script[onset] = state
                rows = onset + layout.tail
            sizes = running.scenarios[state].sizes if state in running.scenarios else ()
            size = sizes[round(run * (len(sizes) - 1) / max(runs - 1, 1))] if sizes else None
            frames.append(record(running, rows, script, size))
    return frames


def _plant(name: str) -> SimulatedPlant:
    if name not in PLANTS:
        raise InputError(f"There is no simulated plant {name!r}. Choose from {', '.join(PLANTS)}.")
    return PLANTS[name]
