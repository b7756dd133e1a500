"""A small plant whose four tags follow two hidden causes."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

TAGS = ["flow", "level", "pressure", "speed"]
MIXING = np.array([[1.0, 0.8, 0.2, -0.6], [0.1, -0.5, 1.0, 0.7]])


def signals(rows, seed=0, load=0.0, **offsets):
    """Each tag has a spread of about 0.5. `load` is added to the first cause, and `offsets` to tags."""
    random = np.random.default_rng(seed)
    causes = lfilter([0.3], [1, -0.8], random.normal(size=(rows, 2)), axis=0)
    causes[:, 0] += load
    values = 10 + causes @ MIXING + random.normal(0, 0.1, (rows, len(TAGS)))
    frame = pd.DataFrame(values, pd.date_range("2025-01-01", periods=rows, freq="min"), TAGS)
    return frame.assign(**{tag: frame[tag] + offset for tag, offset in offsets.items()})


def during(rows, start, end, size=1.0):
    """`size` from row `start` up to `end`, and 0 elsewhere."""
    return size * ((np.arange(rows) >= start) & (np.arange(rows) < end))


def names(events):
    return [event.label for event in events]
