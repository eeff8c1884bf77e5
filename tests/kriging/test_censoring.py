"""Non-detects bound their values, and are never replaced by a number."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

import geostat_assess as ga
from geostat_assess.solvers.propagation import truncated

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])


def sampled_posterior(points, values, censored, targets, chains=4000):
    """Mean and sd at the targets, from Gibbs samples of the truncated normal with a flat mean."""
    both, count = np.r_[points, targets], len(points)
    matrix = np.exp(-cdist(both, both) / 150) + 0.1 * np.eye(len(both)) + 1e4
    precision, rng = np.linalg.inv(matrix[:count, :count]), np.random.default_rng(0)
    draws = np.tile(values, (chains, 1))
    for i in np.tile(np.flatnonzero(censored), 25):
        mean, sd = draws[:, i] - draws @ precision[i] / precision[i, i], precision[i, i] ** -0.5
        below = stats.norm.cdf(values[i], mean, sd)
        draws[:, i] = stats.norm.ppf(rng.uniform(size=chains) * below, mean, sd)
    weights = precision @ matrix[:count, count:]
    kriged = draws @ weights
    variance = np.diag(matrix[count:, count:] - matrix[count:, :count] @ weights)
    return kriged.mean(axis=0), np.sqrt(variance + kriged.var(axis=0))


@pytest.mark.parametrize(("low", "high"), [(-9, 0), (-1, 2), (3, 4), (-20, -6), (5, 40)])
def test_truncated_moments_equal_scipy(low, high):
    found = truncated(*np.array([[0.5], [1.44], [low], [high]]))
    expected = stats.truncnorm.stats((low - 0.5) / 1.2, (high - 0.5) / 1.2, 0.5, 1.2)
    assert_allclose(np.ravel(found), expected, rtol=1e-6)


@pytest.mark.parametrize("levels", [[0.3], [0.6], [0.1, 0.4, 0.8]], ids=str)
def test_propagation_equals_the_sampled_truncated_normal(gaussian_field, levels):
    X, z = gaussian_field(40, 1)
    limits = np.resize(np.quantile(z, levels), 40)
    values, censored, targets = np.maximum(z, limits), z <= limits, X.to_numpy() + 20
    model = ga.OrdinaryKriging(variogram=VARIOGRAM).fit(X, values, censored)
    mean, sd = sampled_posterior(X.to_numpy(), values, censored, targets)
    found = model.predict(targets, return_std=True)
    assert_allclose(found[0], mean, atol=0.05)
    assert_allclose(found[1], sd, rtol=0.03)


@pytest.mark.parametrize("transform", ["log", "auto"])
def test_a_limit_far_above_every_value_says_nothing(gaussian_field, transform):
    X, z = gaussian_field(100, 2)
    y, censored = np.exp(z), np.arange(100) < 10
    model = ga.OrdinaryKriging(variogram="exponential", transform=transform)
    without = model.fit(X[10:], y[10:]).predict_exceedance(X + 20, 1)
    model.fit(X, np.where(censored, 30 * y.max(), y), censored)
    assert_allclose(model.predict_exceedance(X + 20, 1), without, atol=0.05)


def test_a_non_detect_does_not_exceed_its_own_limit(gaussian_field):
    X, z = gaussian_field(40, 1)
    limit = np.median(z)
    model = ga.OrdinaryKriging(variogram=VARIOGRAM).fit(X, z.clip(limit), z <= limit)
    assert (model.predict(X[z <= limit]) < limit).all()
    assert model.predict_exceedance(X[z <= limit], limit).max() < 0.01


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_the_variogram_of_the_complete_data_is_recovered(gaussian_field, share):
    ratios, lags = [], np.array([30.0, 100, 300])
    for seed in range(3):
        X, z = gaussian_field(200, seed, scale=100, nugget=0.2)
        limit, model = np.quantile(z, share), ga.OrdinaryKriging(transform="none")
        complete = model.set_params(variogram="exponential").fit(X, z).variogram_
        found = model.fit(X, z.clip(limit), z <= limit).variogram_
        ratios.append(found.semivariance(lags) / complete.semivariance(lags))
    assert_allclose(np.mean(ratios, axis=0), 1, atol=0.25)


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_the_exceeding_share_is_recovered(gaussian_field, share):
    errors = []
    for seed in range(3):
        X, z = gaussian_field(700, seed, scale=100)
        y = np.exp(z)
        limit, threshold = np.quantile(y, [share, 0.8])
        model = ga.OrdinaryKriging(variogram="exponential")
        model.fit(X[:200], y[:200].clip(limit), y[:200] <= limit)
        errors.append(
            [model.predict_exceedance(X, t).mean() - np.mean(y > t) for t in (limit, threshold)]
        )
    assert_allclose(np.mean(errors, axis=0), 0, atol=0.03)


def test_a_category_of_only_non_detects_is_low_and_finite(gaussian_field):
    X, z = gaussian_field(120, 3)
    X["rock"] = np.where(np.arange(120) < 20, "clean", "other")
    censored = (X.rock == "clean") | (z < -1)
    model = ga.ExternalDriftKriging(variogram="exponential")
    model.fit(X, np.exp(np.where(censored, -1, z)), censored)
    clean = X.assign(x=X.x + 20, rock="clean")
    mean, sd = model.predict(clean, return_std=True)
    assert 0 <= mean.min() <= np.median(mean) < np.exp(-1)
    assert sd.max() < np.exp(z).std()
    assert model.predict_exceedance(clean, 1).mean() < 0.03


@pytest.mark.parametrize("floor", [0, 0.5])
def test_a_pile_at_the_minimum_is_measured_and_above_it_acts_as_non_detects(gaussian_field, floor):
    X, z = gaussian_field(80, 4)
    y = np.maximum(z - np.quantile(z, 0.3), 0) + floor
    plain, declared = (
        ga.OrdinaryKriging(variogram="exponential").fit(X, y, flags) for flags in (None, y == floor)
    )
    assert_allclose(*(m.predict_exceedance(X + 20, 1) for m in (plain, declared)), atol=0.01)
    assert plain.predict_quantiles(X + 20, [0.05]).min() == pytest.approx(floor, abs=1e-6)


def test_measurements_that_equal_a_detection_limit_stay_measurements(gaussian_field):
    X, z = gaussian_field(100, 4)
    y = np.round(2 * np.exp(z - np.median(z))) * 5
    model = ga.OrdinaryKriging().fit(X, y.clip(10), y < 10)
    assert_allclose(model.predict(X[y == 10]), 10)
    at_least_the_limit = model.predict_exceedance(X + 20, 9.999).mean()
    assert at_least_the_limit == pytest.approx(np.mean(y >= 10), abs=0.05)


def test_a_value_above_a_limit_mirrors_a_non_detect(gaussian_field):
    X, z = gaussian_field(40, 1)
    model = ga.OrdinaryKriging(variogram=VARIOGRAM)
    mean, sd = model.fit(X, z.clip(0), censored=z < 0).predict(X + 20, return_std=True)
    model.fit(X, -z.clip(0), above=z < 0)
    assert_allclose(model.predict(X + 20, return_std=True), [-mean, sd], atol=1e-6)
    assert (model.predict_exceedance(X[z < 0], 0) == 1).all()
    assert (ga.simulate(model, X[z < 0], 20) > 0).all()


def test_a_pile_above_the_minimum_is_noted(gaussian_field):
    X, z = gaussian_field(80, 4)
    y = np.exp(z)
    y[:15] = 0.4427
    notes = ga.OrdinaryKriging(variogram="exponential").fit(X, y).notes_
    assert "--detection-limit 0.4427" in " ".join(notes)


def test_flags_that_cannot_be_used_are_refused(gaussian_field):
    X, z = gaussian_field(30, 0)
    with pytest.raises(ga.InputError, match="non-detects"):
        ga.OrdinaryKriging(transform="log").fit(X, np.exp(z), np.ones(30, dtype=bool))
    with pytest.raises(ga.InputError, match="both True in row 3"):
        ga.OrdinaryKriging().fit(X, np.exp(z), np.arange(30) <= 3, np.arange(30) >= 3)
    with pytest.raises(ga.InputError, match="error_variance="):
        ga.OrdinaryKriging().fit(X, np.exp(z), None, 0.1)
    with pytest.raises(ga.InputError, match="True or False"):
        ga.OrdinaryKriging().fit(X, np.exp(z), np.full(30, 0.5))


def test_a_high_limit_beside_a_detected_replicate_does_not_raise_the_map():
    """Of a well that measured 5, it is no news that it is below 100."""
    points, model = [[0, 0], [100, 0], [0, 0]], ga.OrdinaryKriging(variogram=VARIOGRAM)
    without = model.fit(points[:2], [5, 6]).predict([[10, 0]])
    found = model.fit(points, [5, 6, 100], [False, False, True]).predict([[10, 0]])
    assert_allclose(found, without, atol=0.1)
