"""How good a classifier's answers are, counted by sample. Classes are numbered from 0.

scikit-learn does the counting. It is imported on first use: scoring does without it, and so does learning
normal operation, which takes less time than that import.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

CURVE_POINTS = 200


def confusion(truth: Ints, guess: Ints, classes: int) -> Ints:
    """Counts (classes, classes): a row for each true class, a column for each guessed one."""
    from sklearn.metrics import confusion_matrix

    if not len(truth):
        return np.zeros((classes, classes), int)
    return confusion_matrix(np.asarray(truth, int), np.asarray(guess, int), labels=np.arange(classes))


def class_scores(counts: Ints) -> tuple[Floats, Floats, Floats]:
    """Each class's precision, recall and F1 from a confusion matrix; 0 where there is nothing to count."""
    from sklearn.metrics import precision_recall_fscore_support

    if not counts.any():
        return np.zeros(len(counts)), np.zeros(len(counts)), np.zeros(len(counts))
    truth, guess = np.indices(counts.shape).reshape(2, -1)
    return precision_recall_fscore_support(truth, guess, sample_weight=counts.ravel(), zero_division=0)[:3]


def macro_f1(counts: Ints) -> float:
    """The mean F1 of the classes that truly occur in a confusion matrix."""
    occurs = counts.any(axis=1)
    return float(class_scores(counts)[2][occurs].mean()) if occurs.any() else 0.0


def roc(positive: NDArray[np.bool_], scores: Floats) -> tuple[Floats, Floats, float]:
    """False and true positive rates as the threshold falls, and the area under them.

    Needs rows of both kinds. The area is exact; the curve is thinned to CURVE_POINTS.
    """
    from sklearn.metrics import roc_curve

    fpr, tpr, _ = roc_curve(positive, np.nan_to_num(scores), drop_intermediate=False)
    shown = np.unique(np.searchsorted(fpr + tpr, np.linspace(0, 2, CURVE_POINTS)))
    return fpr[shown], tpr[shown], area_under_roc(positive, scores)


def area_under_roc(positive: NDArray[np.bool_], scores: Floats) -> float:
    """The chance that a positive row scores above a negative one. A tie counts half."""
    scores, positive = np.nan_to_num(scores), np.asarray(positive, bool)
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def evaluate(truth: Ints, probabilities: Floats, classes: Sequence[str]) -> dict[str, Any]:
    """All of the above, ready for JSON. A class has a ROC curve if it and another one occur."""
    counts = confusion(truth, probabilities.argmax(axis=1), len(classes))
    precision, recall, f1 = class_scores(counts)
    curves = {}
    for number, name in enumerate(classes):
        if 0 < counts[number].sum() < len(truth):
            fpr, tpr, auc = roc(truth == number, probabilities[:, number])
            curves[name] = {"fpr": fpr.round(4).tolist(), "tpr": tpr.round(4).tolist(), "auc": auc}
    return {
        "classes": list(classes),
        "confusion": counts.tolist(),
        "precision": precision.tolist(),
        "recall": recall.tolist(),
        "f1": f1.tolist(),
        "macro_f1": macro_f1(counts),
        "accuracy": float(counts.trace() / max(len(truth), 1)),
        "roc": curves,
    }
