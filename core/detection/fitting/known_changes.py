"""Large changes that are normal all the same: those that recur in the history, or that an expert vouches for."""

import numpy as np

from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.changes import distances
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

OTHER_TIMES = 2  # at which a change must have occurred as well
MOST_VALUES = 1_500_000  # rows × contrasts that are searched, the strongest first


def known_changes(rows: Ints, evidence: Floats, history: History, rules: Rules) -> tuple[Floats, Floats]:
    """From the evidence at these rows: a few that stand for the known changes, and what they leave of each row's.

    The row that is least well covered is tried next, so that a rare start is not lost among common ones.
    """
    strengths = np.zeros(len(history.z), np.float32)
    strengths[rows] = np.abs(evidence).sum(axis=1)
    is_vouched = history.confirmed[rows]
    order = np.lexsort((-strengths[rows], ~is_vouched))
    searched = np.sort(order[: MOST_VALUES // evidence.shape[1]])
    rest = np.setdiff1d(order, searched)
    found, at, left = (
        evidence[searched].astype(float),
        rows[searched],
        strengths[rows[searched]].astype(float),
    )
    own, is_untried, known = left.copy(), np.ones(len(at), bool), []
    occasions = at // (4 * rules.reference)
    for _ in range(3 * rules.known_changes if len(at) else 0):
        row = int(((left + 1e3 * is_vouched[searched] * (left > 0.5)) * is_untried).argmax())
        if left[row] * is_untried[row] <= 0.5 or len(known) == rules.known_changes:
            break
        apart, is_untried[row] = distances(found, found[row : row + 1])[:, 0], False
        near = np.flatnonzero((apart < own[row] / 2) & (np.abs(occasions - occasions[row]) > 1))
        near = near[apart[near].argsort()]
        nearest = near[np.sort(np.unique(occasions[near], return_index=True)[1])]
        if history.confirmed[at[row]] or len(nearest) >= OTHER_TIMES:
            known.append(row)
            # A change is not explained by itself, but by its like at other times.
            apart[row] = 0 if history.confirmed[at[row]] else apart[nearest[OTHER_TIMES - 1]]
            np.minimum(left, apart, out=left)
    strengths[at] = left
    if known and len(rest):
        nearest_known = distances(evidence[rest], found[known]).min(axis=1)
        strengths[rows[rest]] = np.minimum(strengths[rows[rest]], nearest_known)
    return found[known], strengths
