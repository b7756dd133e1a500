"""A heating loop that is off at night, and a thermostat. A row a minute."""

import numpy as np
import pandas as pd


def air_handler(
    days=5, hours=None, parked=0.0, ramp=1, setback=0, lag=10, rest=21, rest_lag=40, gain=6, **trouble
):
    """While it is off the output goes to `parked`, stays with None, or is left to the controller with "auto".

    With a `setback` it is never off.
    """
    random, rows = np.random.default_rng(0), []
    air, reset, load, op, valve = 18.0, 40.0, 0.0, 0.0, 40.0
    for minute in range(days * 1440):
        start, stop = (6, 19) if hours is None else hours[minute // 1440]
        day = start * 60 <= minute % 1440 < stop * 60
        load = 0.995 * load + 0.1 * random.normal()
        pv, sp = air + 0.05 * random.normal(), 18.0 - setback * (not day)
        if day or setback or parked == "auto":
            reset = np.clip(reset + 0.6 * (sp - pv), 0, 100)
            op = np.clip(reset + gain * (sp - pv), 0, 100)
        elif parked is not None:
            op += np.clip(parked - op, -100 / ramp**1.5, 100 / ramp**1.5)
        if day or setback:
            valve = op if abs(op - valve) > trouble.get("stick", 0) else valve
            wave = trouble.get("wave", 0) * np.sin(minute / 8)
            demand = trouble.get("demand", 0) * max(np.sin((minute % 1440 - 360) / 250), 0)
            air += (10 + trouble.get("capacity", 0.2) * valve + 0.5 * load + wave - demand - air) / lag
        else:
            air += (rest - air) / rest_lag
        rows.append((pv, op, sp))
    return pd.DataFrame(rows, pd.date_range("2026-02-02", periods=len(rows), freq="min"), ["pv", "op", "sp"])


def thermostat(rows=2000, on=100.0, stages=1, outside=15, drift=0):
    random, found = np.random.default_rng(0), []
    room, running = 20.0, np.zeros(stages)
    for minute in range(rows):
        pv, aims = room + 0.02 * random.normal(), 20 - 0.3 * np.arange(stages)
        running = np.where(pv < aims - 0.3, 1, np.where(pv > aims + 0.3, 0, running))
        room += (outside + drift * np.sin(minute / 230) + 10 * running.mean() - room) / 120
        found.append((pv, on * running.mean(), 20.0))
    return pd.DataFrame(found, columns=["pv", "op", "sp"])
