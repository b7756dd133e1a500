import json

import numpy as np
import pytest
from sklearn import metrics

from plantwatch.core.learning.metrics import evaluate


@pytest.mark.parametrize("decimals", [1, 9])
def test_agrees_with_scikit_learn_also_on_ties(decimals):
    random = np.random.default_rng(0)
    truth = random.integers(3, size=2000)
    chances = (random.random((2000, 3)) + 0.3 * np.eye(3)[truth]).round(decimals)
    guess = chances.argmax(axis=1)
    scores = json.loads(json.dumps(evaluate(truth, chances, "abc")))
    assert scores["confusion"] == metrics.confusion_matrix(truth, guess).tolist()
    expected = metrics.precision_recall_fscore_support(truth, guess)[:3]
    assert np.allclose([scores["precision"], scores["recall"], scores["f1"]], expected)
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(truth, guess, average="macro"))
    curve = scores["roc"]["b"]
    assert curve["auc"] == pytest.approx(metrics.roc_auc_score(truth == 1, chances[:, 1]))
    assert np.trapezoid(curve["tpr"], curve["fpr"]) == pytest.approx(curve["auc"], abs=0.002)


def test_a_class_that_does_not_occur_has_no_curve_and_no_part_in_the_mean():
    scores = evaluate(np.array([0, 1]), np.eye(3)[:2], "abc")
    assert (list(scores["roc"]), scores["macro_f1"]) == (["a", "b"], 1)
