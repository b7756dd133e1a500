"""The known samples that LOF compares with: a bounded choice, so that history does not slow scoring."""

from dataclasses import replace
from typing import Any

import numpy as np

from plantwatch.core.detection.fitting.examples import TEST, TRAINING, VALIDATION, Examples
from plantwatch.core.detection.scoring.lof import Lof, Reference
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.learning.metrics import area_under_roc
from plantwatch.core.samples import Floats

SWEEP = (3, 5, 10, 20)
LEAST_SHARE = 20  # points of a class
STRANGENESS = 1.5
STRAY = 2.5  # as an outlier factor
MOST_RARE_MODES = 4


def fit_reference(
    placed: Examples, dimensions: int, most: int, floor: float, neighbours: int | None, seed: int
) -> tuple[Reference, dict[str, Any]]:
    """The reference set, with the highest factors that held-out rows reach as its limits, and the sweep."""
    random = np.random.default_rng(seed)
    seen = replace(placed, x=placed.x[:, -dimensions:])
    points, _ = _thinned(*seen.of(TRAINING), most, random)
    held, held_codes = _thinned(
        *seen.of(*((VALIDATION, TEST) if TEST in placed.part else (TRAINING,))), most, random
    )
    tried = sorted({min(count, len(points) - 1) for count in ([neighbours] if neighbours else SWEEP)})
    candidates = [Lof.fit(points, count, floor) for count in tried]
    scores = _parting(candidates, held, random)
    best = candidates[int(np.argmax(np.round(scores, 3)))]

    factors, limits = best.factor(held), np.ones(placed.y.max() + 1)
    for code in np.unique(held_codes):
        limits[code] = np.quantile(factors[held_codes == code], 0.99)
    points, codes = _thinned(placed.x, placed.y, most, random)
    lof, normal = Lof.fit(points[:, -dimensions:], best.neighbours, floor), placed.x[placed.y == 0]
    for _ in range(MOST_RARE_MODES):
        # A mode that is a small share of the history gets fewer points than LOF has neighbours.
        strays = normal[lof.factor(normal[:, -dimensions:].astype(float)) > STRAY]
        if len(strays) < LEAST_SHARE:
            break
        added = random.permutation(strays)[: 2 * max(SWEEP)]
        points, codes = np.vstack([added, points]), np.concatenate([np.zeros(len(added), int), codes])
        lof = Lof.fit(points[:, -dimensions:], best.neighbours, floor)
    sweep = {
        "title": "AUROC against made-up strangers",
        "tried": tried,
        "scores": scores,
        "chosen": best.neighbours,
    }
    return Reference(lof, points, codes, limits), sweep


def _parting(candidates: list[Lof], known: Floats, random: np.random.Generator) -> list[float]:
    """How well each tells held-out samples from strangers.

    No real strangers are at hand. They are made by shuffling each coordinate of the known samples on its
    own and pushing them outwards: values that are nearly ordinary, in combinations that are not.
    """
    centre = known.mean(axis=0)
    both = np.vstack([known, centre + STRANGENESS * random.permuted(known - centre, axis=0)])
    return [area_under_roc(np.repeat([False, True], len(known)), lof.factor(both)) for lof in candidates]


def _thinned(x: Floats, y: Ints, most: int, random: np.random.Generator) -> tuple[Floats, Ints]:
    """About so many rows at most: an equal share for each class, and two for the first."""
    codes = np.unique(y)
    share = max(most // (len(codes) + 1), LEAST_SHARE)
    rows = [random.permutation(np.flatnonzero(y == code))[: share * (1 + (code == 0))] for code in codes]
    return x[np.concatenate(rows)].astype(float), y[np.concatenate(rows)]
