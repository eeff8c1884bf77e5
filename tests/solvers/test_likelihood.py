import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga
from geostat_assess.solvers.whitening import Factorizer, Trend

PARTS = [ga.Structure("spherical", 1, 300, 40, 0.3), ga.Structure("gaussian", 0.5, 90)]
COVARIANCE = ga.Variogram(0.1, PARTS).compiled()
POINTS = np.random.default_rng(0).uniform(0, 1000, (70, 2))
NOISE = np.linspace(0, 0.5, 70)


@pytest.mark.parametrize("neighbors", [None, 69])
def test_the_factor_inverts_the_covariance_if_no_neighbour_is_left_out(neighbors):
    matrix = COVARIANCE.between(POINTS, POINTS) + np.diag(NOISE)
    whitener, inverse = Factorizer(POINTS, neighbors)(COVARIANCE, NOISE), np.linalg.inv(matrix)
    assert_allclose(whitener.transposed(whitener.whiten(np.eye(70))), inverse, atol=1e-10)
    assert_allclose(whitener.precisions(), inverse.diagonal())
    assert np.log(whitener.variances).sum() == pytest.approx(np.linalg.slogdet(matrix)[1])


@pytest.mark.parametrize("difference", [1, 0.1, 1e-3, 1e-6])
def test_the_trend_stays_accurate_as_two_terms_come_to_coincide(difference):
    first, second, values = np.random.default_rng(1).normal(size=(3, 70))
    whitener = Factorizer(POINTS, None)(COVARIANCE, NOISE)
    trend = Trend.fit(whitener, np.c_[np.ones(70), first, first + difference * second])
    apart = whitener.whiten(np.c_[np.ones(70), first, second])
    expected = np.linalg.lstsq(apart, whitener.whiten(values))[0]
    assert_allclose(trend.residuals(values), whitener.whiten(values) - apart @ expected, atol=1e-8)
    assert trend.coefficients(values)[2] * difference == pytest.approx(expected[2], rel=1e-7)


def test_pickled_factors_share_their_neighbour_lists():
    factorize = Factorizer(POINTS, 10)
    whiteners = [factorize(COVARIANCE, NOISE * k) for k in (1, 2)]
    expected = whiteners[1].transposed(NOISE)
    first, second = pickle.loads(pickle.dumps(whiteners))
    assert first.columns is second.columns
    assert_array_equal(second.transposed(NOISE), expected)
