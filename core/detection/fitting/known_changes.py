"""Large changes that are normal all the same: they recur in the history, or an expert vouches for them."""

from dataclasses import replace

import numpy as np

from plantwatch.core.detection.fitting.history import History
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.changes import Changes, evidence_of, strength_of
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

OTHER_TIMES = 2  # at which a change must have occurred as well
LEAST = 0.5  # as a strength: anything fainter needs no explaining
MOST_VALUES = 1_000_000  # rows × contrasts that are searched, the strongest first


def known_changes(rows: Ints, contrasts: Floats, history: History, rules: Rules) -> tuple[Floats, Floats]:
    """From the contrasts at these rows: the known changes, and the strength of every row of the history.

    For the strengths, the history is dealt out in turns to two halves, and each is explained by the other.
    """
    evidence, is_vouched, occasions = (
        evidence_of(contrasts),
        history.confirmed[rows],
        rows // (4 * rules.reference),
    )
    strengths, is_odd = np.zeros(len(history.z), np.float32), occasions // 2 % 2 == 1
    for half in is_odd, ~is_odd:
        known = _cover(evidence[~half], occasions[~half], is_vouched[~half], rules)
        strengths[rows[half]] = strength_of(contrasts[half], known, LEAST)
    strengths[history.confirmed] = 0
    return _cover(evidence, occasions, is_vouched, rules), strengths


def also_vouched(changes: Changes, contrasts: Floats, rules: Rules) -> Changes:
    """With further known ones that explain these contrasts, unless earlier verdicts do."""
    earlier = changes.known[len(changes.known) - changes.vouched :]
    new = evidence_of(contrasts[strength_of(contrasts, earlier, LEAST) > 2 * LEAST])
    added = _cover(new, np.zeros(len(new), int), np.ones(len(new), bool), rules)
    return replace(changes, known=np.vstack([changes.known, added]), vouched=changes.vouched + len(added))


def _cover(evidence: Floats, occasions: Ints, is_vouched: Marks, rules: Rules) -> Floats:
    """A few rows that stand for all. The least well covered is tried next, so a rare start is not lost."""
    own = np.abs(evidence).sum(axis=1, dtype=float)
    searched = np.lexsort((-own, ~is_vouched))[: MOST_VALUES // evidence.shape[1]]
    evidence, own, left = evidence[searched].astype(float), own[searched], own[searched]
    occasions, is_vouched = occasions[searched], is_vouched[searched]
    columns = np.ascontiguousarray(evidence.T)
    known: list[int] = []
    for _ in range(2 * rules.known_changes if len(own) else 0):
        row = int((left + 1e3 * (is_vouched & (left > LEAST))).argmax())
        if left[row] <= LEAST or len(known) == rules.known_changes:
            break
        # Only where this row has evidence is a distance from it other than that from none.
        shown = columns[evidence[row] != 0]
        apart, left[row] = own + (np.abs(shown - shown[:, [row]]) - np.abs(shown)).sum(axis=0), 0
        elsewhere = occasions[(apart < own[row] / 2) & (np.abs(occasions - occasions[row]) > 1)]
        if is_vouched[row] or len(np.unique(elsewhere)) >= OTHER_TIMES:
            known.append(row)
            np.minimum(left, apart, out=left)
    return evidence[known]
