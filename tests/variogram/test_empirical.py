import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import geostat_assess as ga


@pytest.mark.parametrize("name", ["matheron", "cressie", "drift", "directional", "narrow"])
def test_lags_equal_gstat(meuse, r_answers, name):
    case = r_answers["empirical"][name]
    lags = ga.empirical_variogram(meuse.X, np.log(meuse.y), **case["options"]).lags
    assert_array_equal(lags.pairs, case["pairs"])
    assert_allclose(lags.distance, case["distance"], rtol=1e-10)
    assert_allclose(lags.semivariance, case["semivariance"], rtol=1e-10)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_pairs_split_over_tasks_are_each_counted_once(n_jobs):
    rng = np.random.default_rng(0)
    points, values = rng.uniform(0, 100, (4001, 2)), rng.normal(size=4001)
    distances = pdist(points)
    near = distances <= 10
    lag, squares = (distances[near] // 2).astype(int), pdist(values[:, None])[near] ** 2
    lags = ga.empirical_variogram(points, values, cutoff=10, n_lags=5, n_jobs=n_jobs).lags
    assert_array_equal(lags.pairs, np.bincount(lag))
    assert_allclose(lags.semivariance, np.bincount(lag, squares) / np.bincount(lag) / 2)


@pytest.mark.parametrize("spacing", [1, 0.1, 30.48])
def test_lags_are_closed_on_the_right(spacing):
    points = np.c_[np.arange(10) * spacing, np.zeros(10)]
    lags = ga.empirical_variogram(points, np.arange(10), cutoff=3 * spacing, n_lags=3).lags
    assert list(lags.pairs) == [9, 8, 7]
    assert_allclose(lags.semivariance, [0.5, 2, 4.5])


def test_a_cutoff_below_the_spacing_is_refused(meuse):
    with pytest.raises(ga.InputError, match=r"cutoff=5.*43\.9"):
        ga.empirical_variogram(meuse.X, meuse.y, cutoff=5)


def test_adding_a_covariate_to_the_values_leaves_the_residual_variogram(meuse):
    plain, added = (
        ga.empirical_variogram(meuse.X, np.log(meuse.y) + k * meuse.X.dist, drift=["dist"]).lags
        for k in (0, 100)
    )
    assert_allclose(added.semivariance, plain.semivariance, rtol=1e-9)
