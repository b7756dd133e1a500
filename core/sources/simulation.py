"""A simulated plant as a source."""

from collections import deque

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.simulators.base import Simulator
from plantwatch.core.sources.base import Link
from plantwatch.core.sources.pace import Pace

OUTLIER = "outlier"
"""The truth of a row that was replaced by an outlier."""
OUTLIER_SPAN = 50


class Simulation:
    link = Link()

    def __init__(self, simulator: Simulator, start: float, speed: float = 1.0, seed: int = 0) -> None:
        self.simulator = simulator
        self.pace = Pace(simulator.period_s, speed)
        self._start = start
        self._rows = 0
        self._random = np.random.default_rng(seed)
        self._spoil: deque[bool] = deque()
        self._largest = np.zeros(len(simulator.tags))

    def scatter(self, count: int) -> None:
        """Replace `count` of the next 50 rows by values outside every tag's range, as paper 1 does."""
        if not 1 <= count <= OUTLIER_SPAN:
            raise InputError(f"Inject between 1 and {OUTLIER_SPAN} outliers.")
        self._spoil = deque([True, *(self._random.permutation(OUTLIER_SPAN - 1) < count - 1)])

    def read(self, now: float) -> Block:
        rows = self.pace.due(now)
        values, truth = np.empty((rows, len(self._largest))), np.empty(rows, dtype=object)
        for row in range(rows):
            values[row], truth[row] = self.simulator.step()
            np.maximum(self._largest, np.abs(values[row]), out=self._largest)
            if self._spoil and self._spoil.popleft():
                sides = self._random.choice([-1, 1], len(self._largest))
                values[row] = self._largest * sides * self._random.uniform(1.2, 2.5, len(sides))
                truth[row] = OUTLIER
        times = self._start + np.arange(self._rows, self._rows + rows) * self.simulator.period_s
        self._rows += rows
        return Block(times, values, truth)

    def close(self) -> None:
        """Nothing is held open."""
