"""A simulated fleet of centrifugal pumps under flow control, no two of which are the same."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

FAULTS = ("blocked strainer", "worn impeller", "bearing damage", "throttled discharge", "flow meter high")
OTHER_FAULTS = ("leak", "motor winding")
"""Never taught, so they must stay unknown."""
NOISE = {
    "flow": 0.008,
    "suction": 0.01,
    "discharge": 0.006,
    "speed": 0.001,
    "current": 0.008,
    "bearing": 0.003,
    "vibration": 0.04,
}
"""As a share of each tag's usual value."""
ONSET, FAULT_ROWS = 300, 200


class Pump:
    """Sizes differ tenfold, the set point from 60 to 100% of the rating, and each tag's noise fourfold."""

    faults = (*FAULTS, *OTHER_FAULTS)

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.size, self.head = 10 ** random.uniform(0, 1), random.uniform(3, 12)
        self.set_point, self.static = random.uniform(0.6, 1), random.uniform(0.2, 0.6)
        self.swing, self.ambient = random.uniform(0.01, 0.05), random.uniform(10, 35)
        self.noise = np.array(list(NOISE.values())) * 2 ** random.uniform(-1, 1, len(NOISE))

    def run(self, fault=None, rows=ONSET + FAULT_ROWS):
        """A row a second. A fault builds up from ONSET in 2 to 15 s, to 0.6 to 1.6 times its usual size."""
        random, on = self.random, dict.fromkeys(self.faults, 0.0)
        if fault:
            on[fault] = lagged(np.arange(rows) >= ONSET, random.uniform(2, 15)) * random.uniform(0.6, 1.6)
        strainer, worn, bearing, throttled, meter, leak, winding = on.values()

        def wander(seconds):
            return lagged(random.normal(size=rows + 500), seconds)[500:] * np.sqrt(2 * seconds)

        # The controller takes some seconds to bring the measured flow back to its set point.
        upset = 0.08 * (meter - worn - throttled - strainer / 2) + np.zeros(rows)
        measured = self.set_point * (1 + self.swing * wander(60) + upset - lagged(upset, 8))
        delivered = measured / (1 + 0.12 * meter)
        flow = delivered * (1 + 0.15 * leak)
        suction = 1.5 + 0.02 * wander(90) - (0.2 + 0.5 * strainer) * flow**2
        discharge = 1.5 + self.head * (self.static + (1 - self.static) * (1 + 0.4 * throttled) * delivered**2)
        rise = (discharge - suction) / self.head
        speed = np.sqrt((rise / (1 - 0.12 * worn) + 0.3 * flow**2) / 1.3)
        power = (0.45 * speed**3 + 0.55 * flow * speed**2) * (1 + 0.03 * bearing + 0.12 * winding)
        columns = [
            20 * self.size * measured,
            suction,
            discharge,
            2950 * speed,
            self.size * self.head * (0.2 + power),
            self.ambient + 25 + lagged(15 * (power - power[0]) + 12 * bearing, 40) + 0.2 * wander(120),
            2 * speed**2 * (1 + 0.9 * bearing + 0.3 * strainer + 0.15 * worn),
        ]
        values = np.column_stack(columns)
        values += random.normal(size=values.shape) * self.noise * values[:ONSET].mean(axis=0)
        return pd.DataFrame(values, pd.date_range("2026-01-01", periods=rows, freq="s"), list(NOISE))


def lagged(values, seconds):
    kept = np.exp(-1 / seconds)
    return lfilter([1 - kept], [1, -kept], values)
