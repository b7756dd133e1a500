"""A simulated fleet of heat exchangers, whose valves hold the product's temperature. No two are the same."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.fleet_pumps import FAULT_ROWS, ONSET

FAULTS = ("fouling", "blocked tubes", "cold supply", "worn valve", "thermometer high")
OTHER_FAULTS = ("tube leak", "open bypass")
"""Never taught, so they must stay unknown."""
NOISE = {
    "product flow": 0.008,
    "product in": 0.1,
    "product out": 0.1,
    "pressure drop": 0.01,
    "water flow": 0.008,
    "water in": 0.1,
    "water out": 0.1,
    "valve": 0.002,
}
"""In kelvin, or as a share of the rating."""
WARM_UP_ROWS = 300


class Exchanger:
    """Ratings differ tenfold, surfaces and lags twofold, set points by 15 K and each tag's noise fourfold."""

    faults = (*FAULTS, *OTHER_FAULTS)

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.size, self.surface = 10 ** random.uniform(0, 1), random.uniform(1.5, 3)
        self.set_point, self.lag_s = random.uniform(45, 60), random.uniform(6, 12)
        self.load, self.swing = random.uniform(0.5, 0.8), random.uniform(0.01, 0.04)
        self.noise = np.array(list(NOISE.values())) * 2 ** random.uniform(-1, 1, len(NOISE))

    def run(self, fault=None, rows=ONSET + FAULT_ROWS):
        """A row a second. A fault builds up from ONSET in 2 to 15 s, to 0.6 to 1.6 times its usual size."""
        random, seconds = self.random, np.arange(-WARM_UP_ROWS, rows)
        on = {name: np.zeros(len(seconds)) for name in self.faults}
        if fault:
            grown = -np.expm1(-np.maximum(seconds - ONSET + 1, 0) / random.uniform(2, 15))
            on[fault] = grown * random.uniform(0.6, 1.6)
        fouled, blocked, cold, worn, high, leak, bypass = on.values()

        def wander(lag_s):
            return lfilter([np.sqrt(2 / lag_s)], [1, 1 / lag_s - 1], random.normal(size=len(seconds)))

        noise = random.normal(size=(len(seconds), len(NOISE))) * self.noise
        flow = self.load * (1 + self.swing * wander(60)) * (1 - 0.1 * blocked)
        through = flow * (1 - 0.15 * bypass)
        inlet, supply = 20 + 0.3 * wander(120), 90 + 0.4 * wander(90) - 6 * cold
        surface, drop = self.surface * (1 - 0.35 * fouled), through**2 * (1 + 0.6 * blocked + 0.1 * fouled)
        outlet, back, valve, integral, values = self.set_point, 50.0, 0.4, 0.4, np.empty_like(noise)
        for at in range(len(seconds)):
            water = 1.2 * valve + 0.12 * worn[at]
            heat = (supply[at] - inlet[at]) / (1 / surface[at] + 0.5 / through[at] + 0.5 / water)
            outlet += (inlet[at] + heat / flow[at] - outlet) / self.lag_s
            back += (supply[at] - heat / water - back) / self.lag_s
            product = flow[at], inlet[at], outlet + 3 * high[at], drop[at]
            values[at] = noise[at] + (*product, water + 0.08 * leak[at], supply[at], back, valve)
            error = self.set_point - values[at, 2]
            integral = min(max(integral + 0.001 * error, 0.05), 1)
            valve = min(max(integral + 0.01 * error, 0.05), 1)
        values = values[WARM_UP_ROWS:] * (20 * self.size, 1, 1, 1, 20 * self.size, 1, 1, 100)
        return pd.DataFrame(values, pd.date_range("2026-01-01", periods=rows, freq="s"), list(NOISE))
