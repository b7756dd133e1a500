"""What to teach when an expert names a stretch of rows."""

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring import Scorer
from plantwatch.core.samples import Floats
from plantwatch.core.states import NORMAL, RECOVERING


def lesson(model: Model, values: Floats, first: int, last: int, name: str) -> NDArray[np.object_]:
    scored = Scorer(model, detailed=True).score(values)
    names = np.full(len(values), None, object)
    names[first : last + 1] = name
    if name != NORMAL:
        tail = np.logical_and.accumulate(
            np.isin(model.names[scored.label[last + 1 :]], ("unknown", RECOVERING))
        )
        names[last + 1 :][tail] = RECOVERING
    names[scored.outlier] = None
    return names
