"""The onset of an event in recorded rows, as a stream would have seen it."""

import numpy as np

from plantwatch.core.detection.events.signature import Onset
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import Baseline
from plantwatch.core.detection.scoring.intake import Intake
from plantwatch.core.samples import Floats

CONTEXT_ROWS = 256  # in which a tag may have frozen


def onset_at(
    signals: Floats, first: int, last: int, baseline: Baseline, rules: Rules, jumps: Floats | None
) -> Onset | None:
    """Of the rows `first` to `last`, without wild values. None if none of them can be judged."""
    start, intake = max(first - CONTEXT_ROWS, 0), Intake.start(baseline)
    rows = signals[start : min(last + 1, first + rules.ages[-1])]
    taken = list(intake.take_all(rows, baseline, rules, jumps))
    if not taken or not (is_own := np.concatenate([each.rows for each in taken]) >= first - start).any():
        return None if jumps is None else onset_at(signals, first, last, baseline, rules, None)
    values = baseline.in_units(np.concatenate([each.z for each in taken]))
    frozen = np.concatenate([each.frozen for each in taken])[is_own] > 1
    return Onset(values[~is_own][-rules.reference :], values[is_own], frozen.max(axis=0))
