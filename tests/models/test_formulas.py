"""Each model against its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import geostat_assess as ga
from geostat_assess.models import base
from geostat_assess.models.gwr import GeographicallyWeightedRegression
from geostat_assess.models.indicator import IndicatorKriging
from geostat_assess.models.inverse_distance import InverseDistance

TARGETS = np.random.default_rng(1).uniform(0, 1000, (40, 3))


@pytest.fixture(scope="module")
def samples(gaussian_field):
    X, y = gaussian_field(120, seed=0)
    covariate = np.random.default_rng(0).uniform(0, 1000, len(y))
    return np.c_[X, covariate], y + covariate * X.x.to_numpy() / 3e5


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(base, "_PIECE_ENTRIES", 1000)


@pytest.mark.parametrize("neighbors", [None, 1, 7])
def test_inverse_distance_is_shepards_mean(samples, neighbors):
    X, y = samples
    distances = cdist(TARGETS[:, :2], X[:, :2])
    weights = distances**-1.5 * (distances.argsort().argsort() < (neighbors or len(y)))
    predicted = InverseDistance(1.5, neighbors).fit(X, y).predict(TARGETS)
    assert_allclose(predicted, weights @ y / weights.sum(axis=1))


@pytest.mark.parametrize(("model", "count"), [(InverseDistance(), 32), (ga.NearestNeighbor(), 1)])
def test_many_close_targets_each_get_their_own_nearest_samples(samples, model, count):
    X, y = samples
    targets = np.random.default_rng(2).uniform(-200, 1200, (40_000, 2))
    distances, nearest = KDTree(X[:, :2]).query(targets, range(1, count + 1))
    expected = np.average(y[nearest], axis=1, weights=distances**-2)
    assert_allclose(model.fit(X, y).predict(targets), expected, atol=1e-12)


def weighted_least_squares(X, y, target, bandwidth):
    roots = np.exp(-(cdist(X[:, :2], [target[:2]])[:, 0] ** 2) / bandwidth**2 / 4)
    return np.polyval(np.polyfit(X[:, 2], y, 1, w=roots), target[2])


def test_gwr_is_weighted_least_squares(samples):
    model = GeographicallyWeightedRegression(bandwidth=150, ridge=1e-10).fit(*samples)
    expected = [weighted_least_squares(*samples, target, 150) for target in TARGETS]
    assert_allclose(model.predict(TARGETS), expected, atol=1e-7)


@pytest.mark.parametrize(("loss", "power"), [("absolute", 1), ("squared", 2)])
def test_gwr_bandwidth_minimises_the_leave_one_out_error(samples, loss, power):
    X, y = samples

    def error(bandwidth):
        predicted = [
            weighted_least_squares(np.delete(X, row, 0), np.delete(y, row), X[row], bandwidth)
            for row in range(len(y))
        ]
        return np.mean(np.abs(predicted - y) ** power)

    best = GeographicallyWeightedRegression(loss=loss).fit(X, y).bandwidth_
    assert error(best) <= min(error(best * factor) for factor in (0.7, 0.9, 1.1, 2, 5))


def test_gwr_far_from_all_samples_is_the_global_regression(samples):
    X, y = samples
    predicted = (
        GeographicallyWeightedRegression().fit(X, y).predict(TARGETS + np.array([1e6, 0, 0]))
    )
    assert_allclose(predicted, np.polyval(np.polyfit(X[:, 2], y, 1), TARGETS[:, 2]))


def test_gwr_gives_a_locally_constant_term_its_global_slope(samples):
    X = np.c_[samples[0][:, :2], samples[0][:, 0] > 500]
    model = GeographicallyWeightedRegression(bandwidth=30).fit(X, 2 + 3 * X[:, 2])
    assert_allclose(model.predict([[100, 500, 1]]), 5)


@pytest.mark.parametrize("neighbors", [None, 12])
def test_indicator_kriging_is_ordered_and_kriges_its_own_indicator(samples, neighbors):
    X, y = samples
    model = IndicatorKriging(1.2, neighbors=neighbors).fit(X, y)
    kriging = ga.OrdinaryKriging(transform="none", fit_method="matheron", neighbors=neighbors)
    expected = kriging.fit(X, 1.0 * (y > 1.2)).predict(TARGETS).clip(0, 1)
    assert_allclose(model.predict_exceedance(TARGETS, 1.2), expected, atol=1e-12)

    steps = np.r_[y.min() - 1, np.sort(y)]
    curves = np.array([model.predict_exceedance(TARGETS[:8], step) for step in steps])
    assert (np.diff(curves, axis=0) <= 1e-12).all()
    assert_allclose(curves[[0, -1]], [[1] * 8, [0] * 8], atol=1e-12)
    # The mean of a distribution is the integral of its exceedance probability.
    assert_allclose(model.predict(TARGETS[:8]), steps[0] + np.diff(steps) @ curves[:-1])


def test_indicator_kriging_beyond_all_samples_says_so(samples):
    model = IndicatorKriging(99).fit(*samples)
    assert not model.predict_exceedance(TARGETS, 99).any()
    assert "one side of 99" in model.notes_[0]
