"""What a user should know about a table before training on it."""

from collections import defaultdict

import numpy as np
import pandas as pd

from plantwatch.core.samples import Floats
from plantwatch.core.tables.grid import HOLD_STEPS
from plantwatch.core.tables.table import Finding, counted, listed

_FROZEN_ROWS = 30
_MEANINGS = {
    "empty": "no good value",
    "constant": "one value throughout",
    "frozen": "a long stretch without the usual movement",
    "counter": "values that only rise, like a counter or a totaliser",
}


def check_data(frame: pd.DataFrame, period_s: float | None) -> list[Finding]:
    ailing = defaultdict(list)
    missing = {}
    for tag in frame.columns:
        values = frame[tag].to_numpy()
        bad = np.isnan(values)
        good = values[~bad] if bad.any() else values
        ailing[_ailment(good)].append(tag)
        if 0 < len(good) < len(values):
            missing[tag] = len(values) - len(good)
    findings = _gaps(frame.index, period_s)
    if missing:
        worst = tuple(sorted(missing, key=lambda tag: -missing[tag]))
        message = f"{counted(sum(missing.values()), 'value')} blank or bad, in {listed(worst)}."
        findings.append(Finding("missing", message, worst, sum(missing.values())))
    for kind, meaning in _MEANINGS.items():
        if tags := tuple(ailing[kind]):
            message = f"{counted(len(tags), 'tag')} with {meaning}: {listed(tags)}."
            findings.append(Finding(kind, message, tags, len(tags), "drop"))
    return findings


def _ailment(values: Floats) -> str:
    if not len(values):
        return "empty"
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if not rises + falls:
        return "constant" if len(values) > 1 else ""
    if rises >= 10 and falls <= rises / 20 and (values[1:][steps < 0] <= values[:-1][steps < 0] / 2).all():
        return "counter"  # it may be reset now and then
    if rises + falls < 10 or len(steps) - rises - falls < _FROZEN_ROWS:
        return ""
    ends = np.r_[np.flatnonzero(steps), len(steps)]
    runs = np.diff(ends, prepend=-1)
    # Resting at zero or at an end of its range is what a stopped pump or a shut valve does.
    resting = np.isin(values[ends], (0, values.min(), values.max()))
    longest = runs[~resting].max(initial=0)
    return "frozen" if longest >= max(_FROZEN_ROWS, 20 * np.quantile(runs, 0.9)) else ""


def _gaps(index: pd.Index, period_s: float | None) -> list[Finding]:
    if not isinstance(index, pd.DatetimeIndex) or not period_s:
        return []
    steps = np.diff(index.asi8) / 1e6
    regular = np.mean(np.abs(steps - period_s) <= period_s / 4) >= 0.8
    gaps = np.count_nonzero(steps > (1.5 if regular else HOLD_STEPS) * period_s)
    if not gaps:
        return []
    at = int(np.argmax(steps))
    message = f"{counted(int(gaps), 'gap')}; the longest from {index[at]} to {index[at + 1]}."
    return [Finding("gaps", message, count=int(gaps))]
