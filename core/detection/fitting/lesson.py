"""What to teach when an expert names a stretch of rows."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.detection.events.watch import Watch
from plantwatch.core.detection.model import Knowledge, Model
from plantwatch.core.detection.paper.model import PaperModel
from plantwatch.core.detection.scoring.intake import Intake
from plantwatch.core.samples import Floats, Marks
from plantwatch.core.states import NORMAL, RECOVERING, SHIFTED, UNKNOWN

SHORTEST_TAIL = 20  # rows; a shorter one is only what the features remember
TURNING_ROWS = 64  # at the end of an event, so that an early overshoot is not taken for its peak
PEAK = 0.95  # of the greatest distance from normal
WOBBLE, RETURNED = 0.2, 0.7  # of that too: how far a tail may go back up, and how far it must come down
MOST_OUTLIERS = 0.3  # of the named rows; more are the pattern itself


def lesson(
    model: Model | PaperModel, values: Floats, first: int, last: int, name: str
) -> NDArray[np.object_]:
    """A name or None for each row."""
    labels = model.names[Watch(model).judge(values).label]
    names = np.full(len(values), None, object)
    names[first : last + 1] = name
    is_upset = np.isin(labels, (UNKNOWN, RECOVERING))
    tail = np.logical_and.accumulate(is_upset[last + 1 :])
    before = labels[:first][-model.rules.reference :]
    was_outside = len(before) and np.isin(before, (UNKNOWN, SHIFTED)).mean() > 0.5  # so is what follows
    if name != NORMAL and not was_outside and tail.sum() >= SHORTEST_TAIL:
        names[last + 1 :][tail] = RECOVERING
        names[_turning_point(model, model.roles.signals(values), first, last) + 1 : last + 1] = RECOVERING

    if (
        isinstance(model, Model)
        and (wild := wild_rows(model, values))[first : last + 1].mean() <= MOST_OUTLIERS
    ):
        names[wild] = None
    return names


def wild_rows(model: Model, values: Floats) -> Marks:
    """Those that jump, and are not confirmed by the next ones."""
    signals, intake = model.roles.signals(values), Intake.start(model.baseline)
    is_wild = np.isfinite(values).sum(axis=1) > 0
    for taken in intake.take_all(signals, model.baseline, model.rules, model.changes.jumps):
        is_wild[taken.rows] = False
    return is_wild


def _turning_point(model: Knowledge, values: Floats, first: int, last: int) -> int:
    """The row from which the plant is steadily on its way back, or `last` if there is none.

    An event lasts until the tail is recognised, so its later rows may be tail already. Taught under
    its name, they would lend that name to the tail of every other event.
    """
    start = max(first + SHORTEST_TAIL, last - TURNING_ROWS)
    if start >= last:
        return last
    z = model.baseline.standardised(values[start : last + 1])[0] * model.baseline.relations.static.diagonal()
    distances = pd.Series(np.sqrt(np.nansum(z**2, axis=1))).rolling(5, center=True, min_periods=1).median()
    peak = int(np.flatnonzero(distances >= PEAK * distances.max())[-1])
    after = distances.to_numpy()[peak:]
    is_steady = (after <= np.minimum.accumulate(after) + WOBBLE * distances.max()).all()
    return start + peak if is_steady and after[-1] < RETURNED * after[0] else last
