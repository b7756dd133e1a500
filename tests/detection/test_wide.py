"""The short cuts for very many tags give what the plain way gives."""

import numpy as np
from scipy.linalg import block_diag

from plantwatch.core.detection.scoring import gaussian
from plantwatch.core.detection.scoring.classes import Space
from plantwatch.core.detection.scoring.gaussian import Gaussian


def test_gaps_that_are_solved_apart(monkeypatch):
    random = np.random.default_rng(0)
    precision = block_diag(*(np.cov(random.normal(size=(tags, 50))) for tags in (4, 6, 3)))
    rows = random.normal(size=(5, 13))
    rows[1:4, [0, 1, 5, 10, 11, 12]] = np.nan
    at_once = Gaussian(precision).complete(rows)
    monkeypatch.setattr(gaussian, "MOST_GAPS", 2)
    np.testing.assert_allclose(Gaussian(precision).complete(rows), at_once, atol=1e-12)


def test_discriminants_from_fewer_rows_than_features():
    random, y = np.random.default_rng(0), np.repeat([0, 1], 10)
    features, unsure = random.normal(size=(20, 60)) + y[:, None], random.random(60)
    few = Space.fit(features, y, np.ones(2), unsure, tags=30)
    many = Space.fit(np.tile(features, (4, 1)), np.tile(y, 4), np.ones(2), unsure, tags=30)
    np.testing.assert_allclose(few.axes, many.axes, atol=1e-5)
