import json

import numpy as np
import pytest

from plantwatch.core.learning.metrics import CURVE_POINTS, evaluate, roc


def test_scores_that_can_be_worked_out_by_hand():
    truth, second = np.array([0, 0, 0, 1, 1]), np.array([0.1, 0.4, 0.8, 0.8, 0.9])
    scores = json.loads(json.dumps(evaluate(truth, np.column_stack([1 - second, second]), "ab")))
    assert scores["confusion"] == [[2, 1], [0, 2]]
    assert np.allclose([scores["precision"], scores["recall"]], [[1, 2 / 3], [2 / 3, 1]])
    assert (scores["macro_f1"], scores["accuracy"]) == pytest.approx((0.8, 0.8))
    assert scores["roc"]["b"]["auc"] == pytest.approx(5.5 / 6)  # of six pairs, one is a tie


def test_a_long_curve_is_thinned_and_keeps_its_area():
    random = np.random.default_rng(0)
    positive = random.random(5000) < 0.3
    fpr, tpr, area = roc(positive, random.normal(positive))
    assert len(fpr) <= CURVE_POINTS
    assert np.trapezoid(tpr, fpr) == pytest.approx(area, abs=0.002)


def test_no_rows_score_nothing():
    scores = evaluate(np.empty(0, int), np.empty((0, 2)), "ab")
    assert (scores["f1"], scores["macro_f1"], scores["roc"]) == ([0, 0], 0, {})


def test_a_class_that_does_not_occur_has_no_curve_and_no_part_in_the_mean():
    scores = evaluate(np.array([0, 1]), np.eye(3)[:2], "abc")
    assert (list(scores["roc"]), scores["macro_f1"]) == (["a", "b"], 1)
