"""Two samples 100 apart under an exponential model, whose answers can be worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0, [ga.Structure("exponential", partial_sill=1, scale=100)])
POINTS = [[0, 0], [100, 0]]


def kriging(transform="none", **options):
    return ga.OrdinaryKriging(variogram=VARIOGRAM, transform=transform, **options)


def test_between_the_samples():
    mean, sd = kriging().fit(POINTS, [10, 20]).predict([[50, 0], [25, 0]], return_std=True)
    assert_allclose([mean, sd**2], [[15, 12.576141], [0.470878, 0.358497]], atol=1e-6)


@pytest.mark.parametrize("neighbors", [None, 1])
@pytest.mark.parametrize("transform", ["none", "log", "log10", "normal-score"])
def test_on_a_sample(transform, neighbors):
    model = kriging(transform, neighbors=neighbors).fit(POINTS, [10, 20])
    assert_allclose(model.predict([[0, 0]], return_std=True), [[10], [0]], atol=0)
    assert [model.predict_exceedance([[0, 0]], t)[0] for t in (5, 10)] == [1, 0]
    assert model.predict_quantiles([[0, 0]], [0.05, 0.95]).tolist() == [[10, 10]]


def test_replicates_merge_with_a_note():
    model = kriging().fit([*POINTS, [0, 0]], [10, 20, 14])
    assert model.predict([[50, 0]])[0] == pytest.approx(16)
    assert "rows 0, 2" in " ".join(model.notes_)


@pytest.mark.parametrize("trend", ["global", "local"])
@pytest.mark.parametrize("neighbors", [1, 2, 3, 50])
def test_replicates_stay_finite_in_any_window(neighbors, trend):
    model = kriging(neighbors=neighbors, trend=trend).fit([*POINTS, [0, 0]], [10, 20, 14])
    assert np.isfinite(model.predict([[50, 0], [0, 0]], return_std=True)).all()


def test_measurement_error_is_filtered_out():
    mean, sd = kriging().fit(POINTS, [10, 20], error_variance=0.25).predict([[0, 0]], True)
    assert_allclose([mean[0], sd[0] ** 2], [11.417040, 0.214574], atol=1e-6)


def test_replicates_with_errors_equal_the_unmerged_system():
    x, values, errors = np.array([0, 100, 0]), [10, 20, 14], [0.1, 0.3, 0.5]
    matrix = np.exp(-abs(x - x[:, None]) / 100) + np.diag(errors)
    right = np.r_[np.exp(-abs(x - 30) / 100), 1]
    solved = np.linalg.solve(np.block([[matrix, np.ones((3, 1))], [np.ones(3), 0]]), right)
    model = kriging().fit(np.c_[x, 0 * x], values, error_variance=errors)
    mean, sd = model.predict([[30, 0]], return_std=True)
    assert_allclose([mean[0], sd[0] ** 2], [solved[:3] @ values, 1 - solved @ right])


def test_lognormal_median_mean_and_probability():
    model, target = kriging("log").fit(POINTS, [10, 40]), [[50, 0]]
    assert model.predict_quantiles(target, [0.5])[0, 0] == pytest.approx(20)
    assert model.predict(target)[0] == pytest.approx(25.3093, abs=1e-4)
    assert model.predict_exceedance(target, 50)[0] == pytest.approx(0.090889, abs=1e-6)
