"""Plants of our own making, each with one habit that makes a monitor cry wolf or go blind."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from plantwatch import Monitor

TAGS, NOISE = 8, 0.1
TRAINING_ROWS, TEST_ROWS, DAY = 6000, 3000, 288  # a row every five minutes
ROWS = TRAINING_ROWS + TEST_ROWS
ONSET = 1000


def process(random, load=0.0):
    """Tags that follow three hidden causes, the first of which carries `load`."""
    causes = lfilter([0.3], [1, -0.9], random.normal(size=(ROWS, 3)), axis=0) * 0.5
    causes[:, 0] += load
    mixing = random.uniform(0.5, 1, (3, TAGS)) * random.choice([-1, 1], (3, TAGS))
    return causes @ mixing + random.normal(0, NOISE, (ROWS, TAGS))


def several_modes(random):
    return process(random, np.repeat(np.resize([0, 6, 15, 6, 0, 15], 18), ROWS // 18))


def modes_once_each(random):
    return process(random, np.repeat([0, 6, 15, 6, 0, 15], [2000] * 3 + [1000] * 3))


def daily_cycle(random):
    return process(random, 3 * np.sin(2 * np.pi * np.arange(ROWS) / DAY))


def slow_drift(random):
    values = process(random)
    values[:, -2:] += np.cumsum(random.normal(0, 0.05, (ROWS, 2)), axis=0)
    return values


def rounded_and_held(random):
    values = process(random)
    values[:, 1:4] = np.round(values[:, 1:4] * 2) / 2
    values[:, -2:] = np.repeat(values[::10, -2:], 10, axis=0)
    return values


def on_off(random):
    running = np.cumsum(random.random(ROWS) < 0.01) % 2
    values = process(random, 4 * running)
    return np.column_stack([values, running, running * (values[:, 1] + 20), np.zeros(ROWS)])


def gaps(random):
    values = process(random)
    values[random.random(values.shape) < 0.02] = np.nan
    values[2000:2300] = values[4000:5000, 3] = np.nan
    return values


def bad_rows(random):
    values = process(random)
    values[random.integers(TRAINING_ROWS, size=40), random.integers(TAGS, size=40)] += random.normal(
        0, 20, 40
    )
    values[3000:3008] = -9999
    return values


PLANTS = (
    process,
    several_modes,
    modes_once_each,
    daily_cycle,
    slow_drift,
    rounded_and_held,
    on_off,
    gaps,
    bad_rows,
)


def faults(test, random):
    """Copies of the test rows with something wrong in the first tag from ONSET on. Its spread is 0.5."""
    offset, drift, frozen, spiked = (test.copy() for _ in range(4))
    offset.iloc[ONSET:, 0] += 2
    drift.iloc[ONSET:, 0] += np.linspace(0, 4, TEST_ROWS - ONSET)
    frozen.iloc[ONSET:, 0] = test.iloc[:ONSET, 0].dropna().iloc[-1]
    rows = np.arange(ONSET, TEST_ROWS, 15)
    spiked.iloc[rows, 0] += random.choice([-1, 1], len(rows)) * random.uniform(1, 10, len(rows))
    return {"offset": offset, "drift": drift, "frozen": frozen}, spiked


def made_plant(new, plant, seeds=3):
    counts = []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(plant(random), pd.date_range("2025-01-01", periods=ROWS, freq="5min"))
        monitor, test = new().fit(frame.iloc[:TRAINING_ROWS]), frame.iloc[TRAINING_ROWS:]
        faulty, spiked = faults(test, random)
        count = {
            "false alarms": (monitor.predict(test)["label"] == "unknown").mean() / seeds,
            "false events": len(monitor.events(test)),
            "events from spikes": len(monitor.events(spiked)),
        }
        for name, rows in faulty.items():
            lasts = any(each.end >= test.index[-40] for each in monitor.events(rows) + monitor.shifts(rows))
            count[f"{name} on show at the end, of {seeds}"] = int(lasts)
        counts.append(count)
    return {name: sum(count[name] for count in counts) for name in counts[0]}


def budget_kept(false_events_per_week, weeks=12):
    """A plant at a row a minute, with harmless upsets of any length. Half is taught, and half replayed."""
    random, rows = np.random.default_rng(0), 2 * weeks * 7 * 1440
    values = random.normal(size=(rows, 6))
    for start in random.integers(rows, size=rows // 2500):
        values[start : start + int(random.exponential(6)) + 1, random.integers(6)] += 5
    frame = pd.DataFrame(values, pd.date_range("2025-01-01", periods=rows, freq="min"))
    monitor = Monitor(false_events_per_week=false_events_per_week).fit(frame.iloc[: rows // 2])
    budget, events = monitor.budget(), monitor.events(frame.iloc[rows // 2 :])
    return {
        "in its trial": budget.measured_per_week,
        "promised": budget.promised,
        "false events a week": len(events) / weeks,
    }
