"""Whatever comes back in data units belongs to one distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import geostat_assess as ga
from geostat_assess.kriging.transforms.formulas import BoxCox
from geostat_assess.samples.locations import declustering_weights

SCORES = np.linspace(-10, 14, 100_001)
WEIGHTS = stats.norm.pdf(SCORES) / stats.norm.pdf(SCORES).sum()
DATA = {
    "positive": np.exp,
    "zeros": lambda z: np.maximum(np.exp(z) - np.quantile(np.exp(z), 0.3), 0),
    "ties": lambda z: np.ceil(np.exp(z)),
    "negative": lambda z: np.exp(z / 2) - 2,
}
CASES = [("log", "positive"), ("log10", "ties"), ("none", "negative")]
CASES += [(name, data) for name in ("boxcox", "normal-score", "spline") for data in DATA]


def integrate(transform, mean, sd):
    values = transform.inverse(mean[:, None] + sd[:, None] * SCORES)
    expected = values @ WEIGHTS
    return values, expected, np.sqrt((values - expected[:, None]) ** 2 @ WEIGHTS)


@pytest.mark.parametrize(("name", "data"), CASES)
def test_moments_probabilities_and_quantiles_equal_integration(gaussian_field, name, data):
    X, z = gaussian_field(80, 0)
    y, targets, levels = DATA[data](z), X[:12] + 20, [0.02, 0.5, 0.9]
    model = ga.OrdinaryKriging(variogram="exponential", transform=name).fit(X, y)
    model = ga.OrdinaryKriging(variogram=model.variogram_, transform=model.transform_).fit(X, y)
    scores, noise = model.transform_.forward(y), None
    if data in ("zeros", "ties") and name in ("spline", "normal-score"):  # these are intervals
        X, scores, _, noise = model.field_.system.observations
        y = model.training_.intervals.values
    gaussian = ga.OrdinaryKriging(variogram=model.variogram_, transform="none")
    gaussian.fit(X, scores, error_variance=noise)
    values, mean, sd = integrate(model.transform_, *gaussian.predict(targets, return_std=True))
    assert_allclose(model.predict(targets, return_std=True), [mean, sd], rtol=1e-4, atol=1e-7)
    # Without free parameters, probabilities and quantiles come from that same distribution.
    for threshold in [y.min() - 1, 0, *np.quantile(y, [0, 0.4, 0.9, 1], method="lower")]:
        expected = (values > threshold) @ WEIGHTS
        assert_allclose(model.predict_exceedance(targets, threshold), expected, atol=2e-4)
    quantiles = values[:, np.searchsorted(WEIGHTS.cumsum(), levels)]
    assert_allclose(model.predict_quantiles(targets, levels), quantiles, rtol=2e-3, atol=1e-3)
    assert_allclose(model.predict(X), y, atol=1e-9)


@pytest.mark.parametrize("exponent", [0, 1e-6, 0.05, 0.5, 1, 2])
@pytest.mark.parametrize("shift", [0, 0.4])
def test_boxcox_moments_near_and_far_from_the_floor(exponent, shift):
    transform = BoxCox(exponent, shift, 2.0)
    mean, sd = (a.ravel() for a in np.meshgrid([-2.5, -0.5, 0, 3], [0.01, 0.5, 2.5]))
    _, *expected = integrate(transform, mean, sd)
    assert_allclose(transform.moments(mean, sd), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("exponent", [0.25, 0.7])
def test_boxcox_recovers_the_exponent(gaussian_field, exponent):
    X, z = gaussian_field(300, 1, scale=50)
    model = ga.OrdinaryKriging(variogram="exponential", transform="boxcox")
    found = model.fit(X, (z + 4) ** (1 / exponent)).transform_.exponent
    assert found == pytest.approx(exponent, rel=0.3)


def test_boxcox_exponent_stops_at_zero(meuse):
    model = ga.OrdinaryKriging(variogram="spherical", transform="boxcox").fit(meuse.X, meuse.y)
    assert model.transform_.exponent == 0


def test_a_cluster_weighs_about_as_much_as_the_ground_it_covers():
    rng = np.random.default_rng(0)
    points = np.r_[rng.uniform(0, 1000, (100, 2)), rng.uniform(500, 510, (100, 2))]
    weights = declustering_weights(points)
    assert weights.sum() == pytest.approx(1)
    assert weights[100:].sum() < 0.05


@pytest.mark.parametrize("name", ["log", "log10"])
def test_logarithms_name_the_rows_that_are_not_positive(gaussian_field, name):
    X, z = gaussian_field(30, 0)
    y = np.exp(z)
    y[[3, 8]] = 0, -1
    with pytest.raises(ga.InputError, match="rows 3, 8"):
        ga.OrdinaryKriging(transform=name).fit(X, y)


@pytest.mark.parametrize("data", DATA)
def test_default_takes_any_values_and_keeps_concentrations_above_zero(gaussian_field, data):
    X, z = gaussian_field(80, 2)
    y = DATA[data](z)
    model = ga.OrdinaryKriging().fit(X, y)
    found = np.c_[model.predict(X + 15), model.predict_quantiles(X + 15, [1e-4, 0.5, 0.9999])]
    assert np.isfinite(found).all()
    assert (np.diff(found[:, 1:]) >= 0).all()
    assert y.min() < 0 or found.min() >= 0


@pytest.mark.parametrize(("name", "share"), [("auto", 0.3), ("auto", 0.6), ("normal-score", 0.6)])
def test_many_zeros_leave_the_mean_and_the_exceeding_share_unbiased(gaussian_field, name, share):
    X, z = gaussian_field(400, 3, scale=40)
    y = 10 * np.maximum(z - np.quantile(z, share), 0)
    model = ga.OrdinaryKriging(transform=name, variogram="exponential").fit(X[:200], y[:200])
    threshold = np.quantile(y, 0.8)
    assert model.predict(X[200:]).mean() == pytest.approx(y.mean(), rel=0.3)
    assert model.predict_exceedance(X[200:], threshold).mean() == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize("name", ["auto", "log", "normal-score"])
def test_stating_the_true_measurement_error_does_not_bias_the_share(gaussian_field, name):
    errors = []
    for seed in range(4):
        X, z = gaussian_field(300, seed, scale=100)
        truth = 100 * np.exp(0.7 * z)
        measured = (truth + np.random.default_rng(seed + 99).normal(0, 20, 300)).clip(1)
        model = ga.OrdinaryKriging(variogram="exponential", transform=name)
        model.fit(X[:150], measured[:150], error_variance=20**2)
        errors.append(model.predict_exceedance(X, np.median(truth)).mean() - 0.5)
    assert abs(np.mean(errors)) < 0.04


def test_replicates_of_equal_precision_merge_as_they_do_without_errors():
    variogram = ga.Variogram(0, [ga.Structure("exponential", 1, 100)])
    model = ga.OrdinaryKriging(variogram=variogram, transform="log")
    model.fit([[0, 0], [0, 0], [1e4, 0]], [10, 40, 20], error_variance=1e-6)
    assert model.predict([[0, 0]])[0] == pytest.approx(25, abs=0.01)
