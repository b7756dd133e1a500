"""A simulated fleet of chillers, which hold the temperature of their water. No two are the same."""

import numpy as np
import pandas as pd

from benchmarks.fleet_pumps import FAULT_ROWS, ONSET, lagged

FAULTS = ("fouled condenser", "low charge", "low cooling flow", "low chilled flow", "worn compressor")
OTHER_FAULTS = ("air in the circuit", "excess oil", "supply thermometer low")
"""Never taught, so they must stay unknown."""
NOISE = {
    "supply": 0.05,
    "return": 0.05,
    "cooling in": 0.08,
    "cooling out": 0.08,
    "evaporating": 0.1,
    "condensing": 0.15,
    "subcooling": 0.15,
    "oil": 0.2,
    "power": 0.01,
}
"""In kelvin, or as a share of the rating."""


class Chiller:
    """Ratings differ tenfold, loads and surfaces twofold, set points by 5 K and each tag's noise fourfold."""

    faults = (*FAULTS, *OTHER_FAULTS)

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.rating, self.set_point = 100 * 10 ** random.uniform(0, 1), random.uniform(5, 10)
        self.load, self.swing = random.uniform(0.5, 1), random.uniform(0.01, 0.05)
        self.tower, self.approaches = random.uniform(20, 30), random.uniform(2, 4, 2)
        self.noise = np.array(list(NOISE.values())) * 2 ** random.uniform(-1, 1, len(NOISE))

    def run(self, fault=None, rows=ONSET + FAULT_ROWS):
        """A row a second. A fault builds up from ONSET in 2 to 15 s, to 0.6 to 1.6 times its usual size."""
        random, size = self.random, self.random.uniform(0.6, 1.6)
        grown = size * lagged(np.arange(rows) >= ONSET, random.uniform(2, 15))
        fouled, low, cooling, chilled, worn, air, oil, bias = (
            grown * (fault == name) for name in self.faults
        )
        demand, weather = lagged(random.normal(size=(2, rows + 500)), 80)[:, 500:] * np.sqrt(160)

        load, inlet = self.load * (1 + self.swing * demand), self.tower + 0.3 * weather
        supply = self.set_point + 1.5 * lagged(bias, 10)  # the controller believes its thermometer
        evaporating = supply - self.approaches[0] * load * (1 + 0.5 * low + 0.2 * chilled + 0.1 * oil)
        outlet = inlet + 5 * load * (1 + 0.04 * worn) / (1 - 0.25 * cooling)
        condensing = outlet + self.approaches[1] * load * (1 + 0.9 * fouled - 0.2 * low) + 2.5 * air
        power = load * (condensing - evaporating) / 30 * (1 + 0.15 * worn + 0.03 * oil)
        columns = [
            supply - 1.5 * bias,
            supply + 5 * load / (1 - 0.25 * lagged(chilled, 10)),
            inlet,
            outlet,
            evaporating,
            condensing,
            4 + 2 * load - 2 * low + 2.5 * air + 0.5 * cooling,
            35 + 0.4 * condensing + lagged(3 * worn + 4 * oil, 30),
            power,
        ]
        values = np.column_stack(columns) + random.normal(size=(rows, len(NOISE))) * self.noise
        values[:, -1] *= self.rating
        return pd.DataFrame(values, pd.date_range("2026-01-01", periods=rows, freq="s"), list(NOISE))
