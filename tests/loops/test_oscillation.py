import numpy as np
import pytest
from scipy.signal import lfilter

from plantwatch.core.loops.oscillation import find_oscillation

ROWS = np.arange(2_000)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=len(ROWS))


@pytest.mark.parametrize("period", [3.5, 12, 47.3, 400])
def test_the_period_of_a_noisy_drifting_sine_is_found(period):
    signal = np.sin(2 * np.pi * ROWS / period) + 0.5 * noise() + ROWS / 100
    signal[::37] = np.nan
    found = find_oscillation(signal)
    assert found.sustained
    assert found.period == pytest.approx(period, rel=0.03)
    assert found.regularity > 5


def test_a_square_wave_has_the_period_of_its_fundamental():
    assert find_oscillation(ROWS % 80 < 40).period == pytest.approx(80, rel=0.01)


def test_a_resonance_persists_as_its_poles_say():
    radius, period = 0.98, 20
    found = find_oscillation(lfilter([1], [1, -2 * radius * np.cos(2 * np.pi / period), radius**2], noise()))
    assert found.period == pytest.approx(period, rel=0.05)
    assert found.persistence == pytest.approx(radius ** (1.25 * period), abs=0.12)


@pytest.mark.parametrize("pole", [0, 0.9, 1])
def test_noise_does_not_oscillate(pole):
    found = [find_oscillation(lfilter([1], [1, -pole], noise(seed))) for seed in range(20)]
    assert not any(each and each.sustained for each in found)


@pytest.mark.parametrize("signal", [[], np.ones(100), ROWS, np.full(100, np.nan)])
def test_a_signal_without_swings_has_no_oscillation(signal):
    assert find_oscillation(signal) is None
