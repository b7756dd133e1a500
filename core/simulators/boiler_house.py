"""Eight weeks of a boiler house that heats a site, from late winter into spring, with a few incidents.

It is a heat balance with lags, made to be explored as a history. It is not stepped, and models no real plant.
"""

import numpy as np
import pandas as pd

from plantwatch.core.samples import Floats, TagInfo
from plantwatch.core.states import NORMAL

PERIOD_S = 120
DAY_ROWS = 86400 // PERIOD_S
DAYS = 56
QUIET_DAYS = 21
"""Nothing happens in these first ones."""
START = "2025-02-03"
WATER_KWH_PER_M3_K = 1.163
GAS_KWH_PER_M3 = 10.0

TAGS = {
    TagInfo("T_supply", "°C", "Supply temperature, controlled by the weather"): 0.15,
    TagInfo("T_return", "°C", "Return temperature"): 0.15,
    TagInfo("flow", "m³/h", "Circulating water"): 0.3,
    TagInfo("dp_pump", "bar", "Pressure across the pump and its strainer"): 0.012,
    TagInfo("gas", "m³/h", "Gas to the burner"): 0.5,
    TagInfo("T_flue", "°C", "Flue gas temperature"): 0.6,
    TagInfo("O2", "%", "Oxygen in the flue gas"): 0.05,
    TagInfo("gas_meter", "m³", "Gas used in all"): 0.0,
    TagInfo("T_outside", "°C", "Outside temperature"): 0.1,
}
"""Each with the standard deviation of its noise."""

STRAINER, HUNTING, BIAS, REPLAY = "blocked strainer", "burner hunting", "return sensor off", "replay attack"
INCIDENTS = (
    (STRAINER, 24.42, 3.0, 1.0, True),
    (BIAS, 29.55, 5.0, 1.0, True),
    (STRAINER, 32.06, 2.6, 0.6, False),
    (HUNTING, 36.60, 4.0, 1.0, True),
    (REPLAY, 39.45, 3.0, 1.0, True),
    (STRAINER, 43.50, 3.3, 1.4, True),
)
"""A name, the day, the hours that it lasts, its strength, and whether anybody wrote it down."""
FOULING_DAY = 47
"""From then on soot builds up, and the flue gas creeps warmer."""


def history(seed: int = 0) -> pd.DataFrame:
    """A column per tag, and in "label" what the plant's log says."""
    random, days = np.random.default_rng(seed), np.arange(DAYS * DAY_ROWS) / DAY_ROWS
    strength = {name: np.zeros(len(days)) for name, *_ in INCIDENTS}
    log = np.full(len(days), NORMAL, object)
    for name, day, hours, size, is_logged in INCIDENTS:
        rows = (days >= day) & (days < day + hours / 24)
        strength[name][rows], log[rows] = size, name if is_logged else NORMAL

    def wander(hours: float) -> Floats:
        """With a standard deviation of 1."""
        return _lagged(random.normal(size=len(days)), hours, 0) * np.sqrt(2 * hours * 3600 / PERIOD_S)

    hour = days % 1 * 24
    outside_c = 2 + 5 * days / DAYS + 4 * np.cos((hour - 15) * np.pi / 12) + 1.8 * _lagged(wander(20), 3, 0)
    by_day = _lagged(((hour >= 6) & (hour < 21)).astype(float), 0.4, 0)  # at night the rooms are set back
    cold_k = 22 - _lagged(outside_c, 1, outside_c[0])
    load_kw = cold_k * (24 + 12 * by_day) + 8 * wander(0.7)
    hunting = strength[HUNTING] * np.sin(2 * np.pi * days * 24 / 0.45)
    blockage = _lagged(strength[STRAINER], 0.1, 0)
    supply_c = 52 + 0.9 * cold_k + 5 * by_day + 2.5 * hunting
    free_flow = 16 + 0.02 * load_kw
    flow = free_flow * (1 - 0.2 * blockage)
    fired_kw = load_kw / 0.92 + 90 * hunting
    soot_k = 3.5 * np.maximum(days - FOULING_DAY, 0)
    gas = fired_kw / GAS_KWH_PER_M3 * (1 + soot_k / 2000)
    columns = [
        supply_c,
        supply_c - 2 * hunting - load_kw / (WATER_KWH_PER_M3_K * flow) + 5 * strength[BIAS],
        flow,
        0.5 + 0.03 * free_flow + 0.3 * blockage,
        gas,
        85 + 0.07 * fired_kw + soot_k,
        5.2 - 0.002 * fired_kw,
        418_000 + np.cumsum(gas) * PERIOD_S / 3600,
        outside_c,
    ]
    values = np.column_stack(columns) + random.normal(size=(len(days), len(TAGS))) * list(TAGS.values())
    replayed = np.flatnonzero(strength[REPLAY])
    values[replayed, :7] = values[replayed - DAY_ROWS, :7]  # yesterday's readings, but for meter and weather
    times = pd.date_range(START, periods=len(days), freq=f"{PERIOD_S}s", name="time", tz="UTC")
    return pd.DataFrame(values.round(3), times, [tag.name for tag in TAGS]).assign(label=log)


def _lagged(values: Floats, hours: float, start: float) -> Floats:
    """Through a first-order lag."""
    from scipy.signal import lfilter

    kept = np.exp(-PERIOD_S / (hours * 3600))
    return start + lfilter([1 - kept], [1, -kept], values - start)
