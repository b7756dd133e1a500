"""Why an event was raised: the tags behind it."""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring import Scorer
from plantwatch.core.samples import Floats


@dataclass(frozen=True)
class TagEvidence:
    tag: str
    weight: float
    """Its share of the evidence, from 0 to 1."""
    seen: float
    expected: float


def explain(model: Model, values: Floats, first: int, last: int) -> list[TagEvidence]:
    rows = values[first : last + 1]
    weights = (Scorer(model).score(rows).departure ** 2).reshape(-1, len(model.tags)).mean(axis=0) + 1e-12
    seen = np.where(np.isfinite(rows), rows, model.baseline.mean).mean(axis=0)
    return [
        TagEvidence(
            model.tags[t], float(weights[t] / weights.sum()), float(seen[t]), float(model.baseline.mean[t])
        )
        for t in np.argsort(-weights)
    ]
