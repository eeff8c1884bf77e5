"""The spline and the parameter uncertainty of a default fit, and what they must not depend on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])
BOUNDS = np.array([0, 0, 1000, 1000])


@pytest.fixture(scope="module")
def samples(gaussian_field):
    """Skewed values with a category, two detection limits and a replicate."""
    X, z = gaussian_field(90, 5)
    X.iloc[1] = X.iloc[0]
    X["rock"] = np.where(X.x > 500, "sand", "clay")
    y, limits = np.exp(z + 0.5 * (X.x > 500).to_numpy()), np.resize([0.3, 0.6], 90)
    return X, np.maximum(y, limits), y <= limits


@pytest.fixture(scope="module")
def model(samples):
    return ga.ExternalDriftKriging().fit(*samples)


@pytest.fixture(scope="module")
def targets(samples):
    return samples[0].assign(y=samples[0].y + 20)


def test_the_spline_rises_and_inverts(samples, model):
    spline, values = model.transform_, np.geomspace(samples[1].min(), 10 * samples[1].max(), 500)
    assert spline.name == "spline"
    assert (np.diff(spline.forward(values)) > 0).all()
    assert_allclose(spline.inverse(spline.forward(values)), values)
    assert (np.diff(spline.inverse(np.linspace(-50, 50, 2001))) >= 0).all()


def test_the_tails_are_straight_and_concentrations_stop_at_zero(gaussian_field, samples, model):
    X, z = gaussian_field(60, 0)
    signed = ga.OrdinaryKriging(variogram="exponential").fit(X, z).transform_
    tails = [(model.transform_, samples[1].max(), 1), (signed, z.max(), 1), (signed, z.min(), -1)]
    for spline, end, direction in tails:
        steps = np.diff(spline.inverse(spline.cut(end) + direction * np.arange(20)))
        assert_allclose(steps, steps[0])
        assert direction * steps[0] > 0
    assert model.transform_.inverse(np.array([-1e6])) == 0


@pytest.mark.parametrize("bend", [np.exp, np.sinh, lambda z: (z + 5) ** 2])
def test_the_spline_finds_the_gaussian_scale(gaussian_field, bend):
    X, z = gaussian_field(200, 1, scale=60)
    spline = ga.OrdinaryKriging(variogram="exponential").fit(X, bend(z)).transform_
    assert np.corrcoef(spline.forward(bend(z)), z)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("variogram", "transform", "fitted"),
    [(VARIOGRAM, "log", False), ("exponential", "log", True), (VARIOGRAM, "boxcox", True)],
)
def test_only_fitted_parameters_are_uncertain(samples, targets, variogram, transform, fitted):
    model = ga.OrdinaryKriging(variogram=variogram, transform=transform).fit(*samples)
    held = ga.OrdinaryKriging(variogram=model.variogram_, transform=model.transform_).fit(*samples)
    difference = abs(model.predict_exceedance(targets, 3) - held.predict_exceedance(targets, 3))
    assert 1e-3 < difference.max() < 0.1 if fitted else difference.max() == 0


def test_parameter_uncertainty_widens_the_far_quantiles(samples, targets):
    model = ga.OrdinaryKriging(variogram="exponential", transform="log").fit(*samples)
    held = ga.OrdinaryKriging(variogram=model.variogram_, transform="log").fit(*samples)
    mixed, plain = (np.log(m.predict_quantiles(targets, [0.001, 0.999])) for m in (model, held))
    assert np.diff(mixed).mean() > np.diff(plain).mean()


@pytest.mark.parametrize("level", [0.3, 0.5, 0.99])
def test_quantiles_invert_the_probabilities(model, targets, level):
    high = targets.iloc[np.argsort(model.predict(targets))[-4:]]
    for row, quantile in enumerate(model.predict_quantiles(high, [level])[:, 0]):
        assert model.predict_exceedance(high, quantile)[row] == pytest.approx(1 - level, abs=1e-6)


def test_realisations_exceed_as_often_as_the_probabilities_say(model, targets):
    above = (ga.simulate(model, targets[:20], 1600, seed=0) > 2).mean("realization")
    assert_allclose(above, model.predict_exceedance(targets[:20], 2), atol=4 * 0.5 / 40)


def test_the_first_10_of_100_realisations_are_a_run_of_10(model, targets):
    many = ga.simulate(model, targets, 100, seed=3, n_jobs=2)
    assert_allclose(many[:10], ga.simulate(model, targets, 10, seed=3, n_jobs=1), atol=1e-5)


def default_result(X, y, censored, length=1.0, shift=0.0, unit=1.0, seed=0):
    grid = ga.make_grid(tuple(BOUNDS * length + shift), 125 * length, crs=None)
    grid["rock"] = "x", np.repeat(["clay", "sand"], 4)
    moved = X.assign(x=X.x * length + shift, y=X.y * length + shift)
    model = ga.ExternalDriftKriging().fit(moved, y * unit, censored)
    result = ga.map_exceedance(model, grid, 2 * unit, realizations=16, seed=seed)
    return ga.predict_grid(model, grid).to_array().values / unit, result


@pytest.fixture(scope="module")
def reference(samples):
    return default_result(*samples)


def test_probabilities_do_not_depend_on_the_seed(samples, reference):
    other, result = default_result(*samples, seed=7)[1], reference[1]
    assert_array_equal(other.probability, result.probability)
    assert (other.share_draws != result.share_draws).any()


def test_default_results_do_not_depend_on_the_order_of_rows(samples, reference):
    (X, y, censored), order = samples, np.random.default_rng(0).permutation(90)
    maps, result = default_result(X.iloc[order], y[order], censored[order])
    assert_allclose(maps, reference[0], rtol=1e-3)
    assert_allclose(result.probability, reference[1].probability, atol=1e-3)
    assert_allclose(result.share_draws, reference[1].share_draws, atol=1 / 64)


@pytest.mark.parametrize(
    "change", [{"shift": 5e6}, {"unit": 1e-6}, {"length": 1000, "unit": 1e6}], ids=str
)
def test_default_results_do_not_depend_on_units_or_origin(samples, reference, change):
    maps, result = default_result(*samples, **change)
    assert_allclose(maps, reference[0], rtol=2e-3)
    assert_allclose(result.probability, reference[1].probability, atol=2e-3)


def test_rounded_values_give_the_same_spline_in_any_unit(gaussian_field):
    """Rounding puts many samples exactly on the knots."""
    X, z = gaussian_field(120, 0)
    y = np.ceil(3 * np.exp(z))
    chances = [
        ga.OrdinaryKriging(variogram="exponential")
        .fit(X, y * unit)
        .predict_exceedance(X + 20, 5.5 * unit)
        for unit in (1, 1e-3, 4.427, 1e3)
    ]
    assert np.ptp(chances, axis=0).max() < 1e-3


@pytest.mark.parametrize("long_sill", [0, 1])
def test_a_second_structure_is_added_only_where_there_are_two_scales(long_sill):
    random = np.random.default_rng(0)
    points = np.repeat(random.uniform(0, 1000, (400, 2)), 3, 0) + random.normal(0, 4, (1200, 2))
    parts = [ga.Structure("exponential", 1, 5), ga.Structure("exponential", long_sill, 150)]
    truth, lags = ga.Variogram(0.1, parts), (points[:, None] - points).T
    values = np.linalg.cholesky(truth.covariance(*lags)) @ random.normal(size=1200)
    found = ga.fit_variogram_reml(points, values)

    def deviance(variogram):
        lower = np.linalg.cholesky(variogram.covariance(*lags))
        ones, white = np.linalg.solve(lower, np.c_[np.ones(1200), values]).T
        squares = white @ white - (ones @ white) ** 2 / (ones @ ones)
        return 2 * np.log(lower.diagonal()).sum() + np.log(ones @ ones) + squares

    assert len(found.structures) == 1 + long_sill
    assert deviance(found) < deviance(truth) + 2


def test_the_parameter_sets_share_one_drift_matrix(samples):
    model = ga.ExternalDriftKriging(variogram="exponential", censor_below=1).fit(*samples)
    fields = model.parameter_sets()
    assert len({id(field.system.observations.drift) for field in fields}) == 1
