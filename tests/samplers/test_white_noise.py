import numpy as np
import pytest
from scipy import stats

from geostat_assess.samplers.white_noise import _normal_pair, white_noise

COUNT = 2**20


@pytest.fixture(scope="module")
def draws():
    """Two successive draws from one stream."""
    stream = np.random.default_rng(0)
    return np.array([white_noise(stream, COUNT) for _ in range(2)], float)


def test_the_values_are_normal_far_into_both_tails(draws):
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 85), np.inf]
    expected = np.diff(stats.norm.cdf(edges)) * draws.size
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 0.001


@pytest.mark.parametrize("power", [1, 2])
def test_values_and_their_squares_are_uncorrelated_at_every_lag(draws, power):
    first, second = np.fft.rfft(stats.zscore(draws**power, axis=1))
    within, between = np.fft.irfft([first * first.conj(), first * second.conj()]) / COUNT**0.5
    within[COUNT // 2] /= 2**0.5  # at this lag each product is counted twice
    assert np.abs(np.r_[within[1:], between]).max() < 6


def test_the_series_agree_with_the_formula_of_box_and_muller():
    random = np.random.default_rng(1).integers(2**64, size=500, dtype=np.uint64)
    bits = np.r_[random, np.array([0, 2**31, 2**33], np.uint64)]
    radius = np.sqrt(-2 * np.log(((bits >> 33) + 0.5) / 2**31))
    angle = bits.astype(np.int32) * np.pi / 2**32
    wanted = radius * [np.where(bits & 2**32, -1, 1) * np.cos(angle), np.sin(angle)]
    np.testing.assert_allclose(np.transpose([_normal_pair(b) for b in bits]), wanted, atol=3e-6)


@pytest.mark.parametrize("count", [0, 1, 7])
def test_any_number_of_values_can_be_drawn(count):
    assert white_noise(np.random.default_rng(0), count).shape == (count,)
