import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga


def exact_lags(variogram, azimuths):
    """An empirical variogram that lies on a model."""
    distance, azimuth = (a.ravel() for a in np.meshgrid(np.linspace(10, 1000, 40), azimuths))
    angle = np.radians(np.nan_to_num(azimuth))
    semivariance = variogram.semivariance(distance * np.sin(angle), distance * np.cos(angle))
    lags = {"distance": distance, "semivariance": semivariance, "pairs": 100, "azimuth": azimuth}
    return ga.EmpiricalVariogram(pd.DataFrame(lags), "matheron", 1000.0, [])


@pytest.mark.parametrize(
    "name", ["spherical", "exponential", "circular", "drift", "matern", "nugget"]
)
def test_fit_agrees_with_gstat_and_is_no_worse(meuse, r_answers, parameters, name):
    case = r_answers["fits"][name]
    expected = ga.Variogram.from_dict(case["variogram"])
    empirical = ga.empirical_variogram(meuse.X, np.log(meuse.y), drift=case["drift"])
    fitted = ga.fit_variogram(empirical, expected.structures[0].family, fixed=case["fixed"])
    lags = empirical.lags
    squares = (lags.semivariance - fitted.semivariance(lags.distance)) ** 2
    assert (lags.pairs / lags.distance**2 * squares).sum() <= case["misfit"] * (1 + 1e-4)
    assert_allclose(parameters(fitted), parameters(expected), rtol=5e-3, atol=1e-4)


@pytest.mark.parametrize("azimuth", [0, 30, 100, 170])
def test_anisotropy_is_recovered(parameters, azimuth):
    truth = ga.Variogram(0.1, [ga.Structure("spherical", 0.8, 700, azimuth, 0.4)])
    fitted = ga.fit_variogram(exact_lags(truth, [0, 45, 90, 135]), "spherical")
    assert_allclose(parameters(fitted), parameters(truth), rtol=1e-4)
    assert fitted.structures[0].ratio == pytest.approx(0.4, rel=1e-4)
    assert abs((fitted.structures[0].azimuth - azimuth + 90) % 180 - 90) < 0.01


def test_nested_structures_are_recovered(parameters):
    parts = [ga.Structure("gaussian", 0.3, 60), ga.Structure("spherical", 0.6, 800)]
    truth = ga.Variogram(0.1, parts)
    fitted = ga.fit_variogram(exact_lags(truth, [np.nan]), ["gaussian", "spherical"])
    assert_allclose(parameters(fitted), parameters(truth), rtol=1e-4)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_fit_does_not_depend_on_units(meuse, parameters, factor):
    X, y = meuse.X[["x", "y"]], np.log(meuse.y)
    plain = ga.fit_variogram(ga.empirical_variogram(X, y))
    scaled = ga.fit_variogram(ga.empirical_variogram(X * 1000 + 5e6, y * factor))
    assert_allclose(parameters(scaled), parameters(plain.rescaled(1000, factor**2)), rtol=1e-5)


def test_constant_values_and_too_few_lags_each_get_a_message(meuse):
    with pytest.raises(ga.InputError, match="constant"):
        ga.fit_variogram(ga.empirical_variogram(meuse.X, np.full(155, 0.1)))
    with pytest.raises(ga.InputError, match="Too few lags"):
        ga.fit_variogram(ga.empirical_variogram(meuse.X, meuse.y, n_lags=2))
