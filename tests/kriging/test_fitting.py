import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.spatial.distance import cdist

import geostat_assess as ga


def deviance(amounts, points, values, drift, noise):
    """Minus twice the restricted log-likelihood of an exponential model."""
    nugget, sill, scale = amounts
    matrix = sill * np.exp(-cdist(points, points) / scale) + np.diag(nugget + noise)
    inverse = np.linalg.inv(matrix)
    information = drift.T @ inverse @ drift
    residuals = values - drift @ np.linalg.solve(information, drift.T @ inverse @ values)
    volume = np.linalg.slogdet(matrix)[1] + np.linalg.slogdet(information)[1]
    return volume + residuals @ inverse @ residuals


@pytest.mark.parametrize("error", [0, 0.15])
@pytest.mark.parametrize("seed", [0, 1])
def test_reml_reaches_the_maximum_of_the_textbook_likelihood(
    gaussian_field, parameters, seed, error
):
    X, y = gaussian_field(70, seed, nugget=0.3)
    noise = np.linspace(0, 2 * error, 70)
    data = X.to_numpy(), y, np.c_[np.ones(70), X.x], noise
    best = optimize.minimize(
        lambda logs: deviance(np.exp(logs), *data),
        np.log([0.2, 1, 150]),
        bounds=[(-12, 3), (-12, 5), (0, 8)],
    )
    fitted = ga.fit_variogram_reml(X, y, "exponential", drift=["x"], error_variance=noise)
    assert deviance(parameters(fitted), *data) < best.fun + 0.01


@pytest.mark.parametrize(("count", "neighbors", "tolerance"), [(60, 59, 1e-3), (300, 30, 0.05)])
def test_vecchia_is_near_the_exact_fit(gaussian_field, parameters, count, neighbors, tolerance):
    X, y = gaussian_field(count, 0, nugget=0.3)
    exact, near = (
        ga.fit_variogram_reml(X, y, "exponential", neighbors=k) for k in (None, neighbors)
    )
    assert_allclose(parameters(near), parameters(exact), rtol=tolerance, atol=1e-4)


@pytest.mark.parametrize("azimuth", [30, 115])
def test_anisotropy_is_taken_up_where_it_exists(gaussian_field, azimuth):
    X, y = gaussian_field(250, 0, scale=300, nugget=0.02, azimuth=azimuth, ratio=0.2)
    (part,) = ga.OrdinaryKriging(transform="none").fit(X, y).variogram_.structures
    assert part.azimuth == pytest.approx(azimuth, abs=12)
    assert 0.1 < part.ratio < 0.4


@pytest.mark.parametrize("seed", range(4))
def test_an_isotropic_field_stays_isotropic_and_is_not_flat(gaussian_field, seed):
    X, y = gaussian_field(120, seed)
    model = ga.OrdinaryKriging().fit(X, y)
    assert {part.ratio for part in model.variogram_.structures} == {1}
    assert model.predict(X + 5).std() > 0.5 * y.std()
    assert "no spatial structure" not in " ".join(model.notes_)


@pytest.mark.parametrize(
    "options",
    [{}, {"variogram": "spherical"}, {"fit_method": "cressie"}, {"fixed": {"ratio": 1}}],
    ids=str,
)
def test_white_noise_is_said_to_have_no_structure(gaussian_field, options):
    X, y = gaussian_field(120, 0, scale=1e-6)
    assert "no spatial structure" in " ".join(ga.OrdinaryKriging(**options).fit(X, y).notes_)


@pytest.mark.parametrize("method", ["reml", "matheron"])
@pytest.mark.parametrize(
    "fixed",
    [
        {"nugget": 0},
        {"nugget": 0.2},
        {"partial_sill": 0.7},
        {"scale": 123},
        {"shape": 0.8, "azimuth": 40},
        {"ratio": 0.5, "shape": 0.5},
        {"nugget": 0.1, "partial_sill": 1, "scale": 90, "shape": 1},
    ],
    ids=str,
)
def test_fixed_parameters_hold(gaussian_field, method, fixed):
    model = ga.OrdinaryKriging(variogram="stable", transform="none", fixed=fixed, fit_method=method)
    fitted = model.fit(*gaussian_field(60, 0)).variogram_.to_dict()
    found = {"nugget": fitted["nugget"], **fitted["structures"][0]}
    assert {name: found[name] for name in fixed} == fixed


@pytest.mark.parametrize("transform", ["auto", "none", "log", "normal-score"])
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_fit_and_map_do_not_depend_on_units(meuse, transform, factor):
    def mapped(X, y, shift):
        model = ga.ExternalDriftKriging(["sqrt_dist"], transform=transform).fit(X, y)
        return np.array(model.predict(X.assign(x=X.x + shift), return_std=True))

    moved = meuse.X.assign(x=meuse.X.x * 1000 + 5e6, y=meuse.X.y * 1000 + 5e6)
    found = mapped(moved, meuse.y * factor, 30_000) / factor
    assert_allclose(found, mapped(meuse.X, meuse.y, 30), rtol=2e-3)


def test_adding_a_covariate_to_the_values_leaves_variogram_and_variances(meuse, parameters):
    plain, added = (
        ga.ExternalDriftKriging(["dist"], transform="none").fit(
            meuse.X, np.log(meuse.y) + k * meuse.X.dist
        )
        for k in (0, 100)
    )
    targets = meuse.X.assign(x=meuse.X.x + 30)
    assert_allclose(parameters(added.variogram_), parameters(plain.variogram_), rtol=1e-4)
    assert_allclose(added.predict(targets, True)[1], plain.predict(targets, True)[1], rtol=1e-4)


@pytest.fixture
def near_duplicates(gaussian_field):
    X, _ = gaussian_field(60, 0)
    X.iloc[1] = X.iloc[0] + 0.01
    y = np.sin(X.x / 200) + np.cos(X.y / 300) + 3
    y[1] += 0.3
    return X, y


@pytest.mark.parametrize("family", ["auto", "gaussian"])
def test_near_duplicates_give_no_wild_values_when_fitted(near_duplicates, family):
    X, y = near_duplicates
    assert abs(ga.OrdinaryKriging(variogram=family).fit(X, y).predict(X + 25) - 3).max() < 3


@pytest.mark.parametrize("neighbors", [None, 16])
def test_near_duplicates_under_a_given_smooth_model_are_named(near_duplicates, neighbors):
    smooth = ga.Variogram(0, [ga.Structure("gaussian", 1, 150)])
    with pytest.raises(ga.InputError, match=r"rows 0, 1.*nugget"):
        ga.OrdinaryKriging(variogram=smooth, neighbors=neighbors).fit(*near_duplicates)


@pytest.mark.parametrize("factor", [1e3, 1e6])
def test_an_extreme_outlier_is_named_and_leaves_the_rest_of_the_map(meuse, factor):
    X, y = meuse.X[["x", "y"]].reset_index(drop=True), meuse.y.to_numpy(copy=True)
    far = X[np.hypot(*(X - X.iloc[40]).to_numpy().T) > 800] + 30
    clean = ga.OrdinaryKriging().fit(X, y).predict(far)
    y[40] *= factor
    model = ga.OrdinaryKriging().fit(X, y)
    assert "outlier in row 40" in " ".join(model.notes_)
    assert np.median(abs(model.predict(far) / clean - 1)) < 0.25


@pytest.mark.parametrize("transform", ["auto", "none", "log", "normal-score"])
def test_constant_values_and_too_few_samples_each_get_a_message(meuse, transform):
    with pytest.raises(ga.InputError, match="constant"):
        ga.OrdinaryKriging(transform=transform).fit(meuse.X, np.full(155, 0.1))
    with pytest.raises(ga.InputError, match="Too few samples"):
        ga.OrdinaryKriging(transform=transform).fit(meuse.X[:3], meuse.y[:3])


@pytest.mark.parametrize(("rows", "value"), [([40], -9999), ([10, 70, 130], 1e6)], ids=str)
def test_a_missing_value_code_or_a_few_slipped_units_are_named(meuse, rows, value):
    y = meuse.y.to_numpy(copy=True)
    y[rows] = value
    model = ga.OrdinaryKriging().fit(meuse.X.reset_index(drop=True), y)
    assert any("outlier" in note and str(rows[0]) in note for note in model.notes_)


@pytest.mark.parametrize(("transform", "sill"), [("none", 0.6), ("log", 1e5)])
def test_a_variogram_of_another_scale_is_not_used_in_silence(meuse, transform, sill):
    """The sill of ln(zinc) is about 0.6, and that of zinc about 1e5."""
    variogram = ga.Variogram(sill / 10, [ga.Structure("spherical", sill, 900)])
    try:
        said = ga.OrdinaryKriging(variogram=variogram, transform=transform).fit(meuse.X, meuse.y)
        said = " ".join(said.notes_)
    except ga.InputError as error:
        said = str(error)
    assert "variogram" in said


@pytest.mark.parametrize("seed", [0, 1, 12])
def test_a_spherical_fit_is_not_left_on_a_much_lower_peak(gaussian_field, seed):
    X, y = gaussian_field(260, seed)
    distances, contrasts = cdist(X, X), np.diff(np.eye(len(y)), axis=0)

    def deviance_of(scale):
        variogram = ga.fit_variogram_reml(X, y, "spherical", fixed={"scale": scale})
        matrix = contrasts @ variogram.covariance(distances) @ contrasts.T
        return np.linalg.slogdet(matrix)[1] + np.diff(y) @ np.linalg.solve(matrix, np.diff(y))

    found = ga.fit_variogram_reml(X, y, "spherical").structures[0].scale
    assert deviance_of(found) < min(map(deviance_of, np.geomspace(100, 900, 14))) + 0.1


@pytest.mark.parametrize(
    "fixed", [{"ratio": 0.25}, {"ratio": 0.25, "azimuth": 30}, {"azimuth": 30}]
)
def test_the_parameter_sets_are_centred_on_the_fitted_scale(gaussian_field, fixed):
    model = ga.OrdinaryKriging(variogram="exponential", transform="none", fixed=fixed)
    model.fit(*gaussian_field(150, 0, azimuth=30, ratio=0.25))
    scales = [field.variogram.structures[0].scale for field in model.parameter_sets()]
    assert np.exp(np.log(scales).mean()) == pytest.approx(model.variogram_.structures[0].scale)
