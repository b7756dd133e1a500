"""What to teach when an expert names a stretch of rows."""

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.model import RECOVERING_CODE, Model
from plantwatch.core.detection.scoring import Scorer
from plantwatch.core.samples import Floats
from plantwatch.core.states import NORMAL, RECOVERING, UNKNOWN

SHORTEST_TAIL = 20  # rows; a shorter one is only what the features remember
MOST_OUTLIERS = 0.3  # of the named rows; more are the pattern itself


def lesson(model: Model, values: Floats, first: int, last: int, name: str) -> NDArray[np.object_]:
    """A name or None for each row."""
    scored = Scorer(model, detailed=True).score(values)
    names = np.full(len(values), None, object)
    names[first : last + 1] = name
    is_upset = np.isin(model.names[scored.label], (UNKNOWN, RECOVERING)) & (scored.label != RECOVERING_CODE)
    tail = np.logical_and.accumulate(is_upset[last + 1 :])
    if name != NORMAL and tail.sum() >= SHORTEST_TAIL:
        names[last + 1 :][tail] = RECOVERING

    # The jump with which a pattern begins is part of it.
    outliers = scored.outlier & (np.arange(len(values)) != first)
    if outliers[first : last + 1].mean() <= MOST_OUTLIERS:
        names[outliers] = None
    return names
