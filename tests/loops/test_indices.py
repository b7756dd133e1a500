import numpy as np
import pytest
from scipy.signal import lfilter

from plantwatch import InputError
from plantwatch.core.loops.indices import harris_index, moving_std, time_at_limit
from plantwatch.core.loops.pca import Pca


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize(("pole", "delay"), [(0.0, 1), (0.5, 1), (0.9, 1), (0.9, 3), (0.95, 10)])
def test_harris_index_of_a_first_order_error_is_known(pole, delay):
    error = lfilter([1], [1, -pole], noise(40_000))
    assert harris_index(error, delay) == pytest.approx(1 - pole ** (2 * delay), abs=0.03)


def test_harris_index_is_one_under_minimum_variance_control():
    error = lfilter([1, 0.8, 0.6], [1], noise(20_000))
    assert harris_index(error, delay=3) > 0.98
    assert harris_index(error, delay=1) == pytest.approx(1 / (1 + 0.8**2 + 0.6**2), abs=0.03)


def test_harris_index_counts_an_offset_and_skips_missing_values():
    error = noise(20_000) + 1
    error[::500] = np.nan
    assert harris_index(error) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("error", [[], [1, 2, 3], np.ones(500), np.full(500, np.nan)])
def test_harris_index_is_nan_without_evidence(error):
    assert np.isnan(harris_index(error))


def test_moving_std_looks_only_back_and_skips_missing_values():
    result = moving_std([1, 3, 5, np.nan, 5, 5], window=3)
    assert result == pytest.approx([np.nan, 2**0.5, 2, 2**0.5, 0, 0], nan_ok=True)


def test_moving_std_treats_each_tag_alone():
    values = noise(50, 2) * [1, 100] + 1e6
    assert moving_std(values, 10)[-1] == pytest.approx(values[-10:].std(axis=0, ddof=1))


def test_a_clipped_sine_spends_a_third_of_its_time_at_each_limit():
    values = np.clip(np.sin(np.linspace(0, 20 * np.pi, 60_000)), -0.5, 0.5)
    assert time_at_limit(values, -0.5, 0.5) == pytest.approx((1 / 3, 1 / 3), abs=0.002)
    assert time_at_limit([0, 50, np.nan, 100, 104], 0, 100) == (0.25, 0.5)


def plant(rows, seed):
    """Six tags that follow two causes, three each."""
    return np.repeat(noise(rows, 2, seed=seed), 3, axis=1) + 0.1 * noise(rows, 6, seed=seed + 1)


def test_one_normal_row_in_a_hundred_passes_each_pca_limit():
    model = Pca.fit(plant(5_000, seed=0))
    scores = model.score(plant(50_000, seed=2))
    assert len(model.variances) == 2
    assert np.mean(scores.t2 > model.t2_limit) == pytest.approx(0.01, abs=0.004)
    assert np.mean(scores.spe > model.spe_limit) == pytest.approx(0.01, abs=0.004)


def test_pca_tells_a_broken_relation_from_a_large_move_and_names_the_tags():
    model = Pca.fit(plant(5_000, seed=0))
    scores = model.score([[0, 0, 0, 0, 1.5, 0], [5, 5, 5, 0, 0, 0]])
    assert list(scores.spe > model.spe_limit) == [True, False]
    assert list(scores.t2 > model.t2_limit) == [False, True]
    assert scores.spe[0] == pytest.approx(1.5**2 * 2 / 3, rel=0.05)
    assert scores.t2[1] == pytest.approx(25, rel=0.05)
    assert scores.spe_contributions[0].argmax() == 4
    assert scores.t2_contributions[1, :3].sum() > 0.99 * scores.t2[1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: harris_index(noise(100), delay=0), "delay"),
        (lambda: moving_std(noise(100), 1), "window"),
        (lambda: time_at_limit([1], 5, 5), "low limit"),
        (lambda: Pca.fit(noise(100, 1)), "two tags"),
        (lambda: Pca.fit(noise(3, 5)), "complete rows"),
        (lambda: Pca.fit(np.ones((50, 3))), "constant"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
