import numpy as np
import pytest

from plantwatch.core.detection.quantiles import quantiles


@pytest.mark.parametrize("shape", [(1,), (7,), (1, 3), (50, 4), (20, 2, 5)])
@pytest.mark.parametrize("shares", [0.0, 0.5, 0.995, 1.0, (0.03, 0.97)])
def test_they_are_numpys_and_leave_the_values_alone(shape, shares):
    values = np.random.default_rng(0).normal(size=shape).round(1)
    before = values.copy()
    np.testing.assert_allclose(quantiles(values, shares), np.quantile(values, shares, axis=0), strict=True)
    np.testing.assert_array_equal(values, before)
