import numpy as np
import pytest
from sklearn.neighbors import LocalOutlierFactor

from plantwatch.core.detection.paper.cluster import in_cluster
from plantwatch.core.detection.scoring.gaussian import Gaussian, residual_weights
from plantwatch.core.detection.scoring.lof import Lof


def test_lof_agrees_with_scikit_learn():
    points, new = np.random.default_rng(0).normal(size=(2, 200, 3)) * [[[1]], [[3]]]
    expected = -LocalOutlierFactor(7, novelty=True).fit(points).score_samples(new)
    np.testing.assert_allclose(Lof.fit(points, 7, floor=0).factor(new), expected, rtol=1e-6)


def test_repeated_values_do_not_break_lof():
    points = np.random.default_rng(0).normal(size=(500, 2)).round()
    assert Lof.fit(points, 5, floor=0.25).factor(points + 0.01).max() < 10


def test_a_trail_is_a_cluster_and_scatter_is_not():
    trail = np.linspace([0, 0, 0], [40, 20, 0], 40)
    scatter = np.random.default_rng(0).uniform(50, 150, (40, 3))
    assert in_cluster(np.vstack([trail, scatter[:10]]), 2.5).tolist() == [True] * 40 + [False] * 10
    assert not in_cluster(scatter, 2.5).any()


def test_a_tag_is_predicted_only_from_those_that_tell():
    covariance = np.array([[1, 0.8, 0.01], [0.8, 1, 0], [0.01, 0, 1]])
    assert residual_weights(covariance, 3, 0.01)[:, 0] == pytest.approx(np.array([1, -0.8, 0]) / 0.6)


def test_missing_values_become_their_conditional_means():
    gaussian = Gaussian(np.linalg.inv([[1, 0.8], [0.8, 1]]))
    completed = gaussian.complete(np.array([[2, np.nan], [np.nan, np.nan], [1, 3]]))
    np.testing.assert_allclose(completed, [[2, 1.6], [0, 0], [1, 3]])
