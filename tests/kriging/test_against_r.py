"""Predictions against gstat, and restricted maximum likelihood against nlme."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga

FROM_ALL = "ordinary drift categorical interaction anisotropic nested matern stable circular"
LOCAL = "local local_drift local_nested local_categorical local_error radius radius_and_count"
REML = ["exponential", "gaussian", "spherical", "categorical"]


@pytest.mark.parametrize("name", [*FROM_ALL.split(), "no_nugget", "error", *LOCAL.split()])
def test_predictions_and_variances_equal_gstat(meuse, r_answers, name):
    case = r_answers["kriging"][name]
    options = {key: case[key] for key in ("neighbors", "radius")}
    options |= {"variogram": ga.Variogram.from_dict(case["variogram"]), "trend": "local"}
    if case["drift"]:
        model = ga.ExternalDriftKriging(case["drift"], transform="none", **options)
    else:
        model = ga.OrdinaryKriging(transform="none", **options)
    model.fit(meuse.X, np.log(meuse.y), error_variance=case["error_variance"])
    mean, sd = model.predict(pd.DataFrame(r_answers["targets"]), return_std=True)
    limit = 1e-6 if name == "circular" else 1e-8  # its table is that far off just below the range
    assert_allclose(mean, case["mean"], atol=limit, rtol=0)
    assert_allclose(sd**2, case["variance"], atol=limit, rtol=0)


@pytest.mark.parametrize("name", REML)
def test_reml_equals_nlme(meuse, r_answers, parameters, name):
    case = r_answers["reml"][name]
    expected = ga.Variogram.from_dict(case["variogram"])
    family = expected.structures[0].family
    fitted = ga.fit_variogram_reml(meuse.X, np.log(meuse.y), family, drift=case["drift"])
    assert_allclose(parameters(fitted), parameters(expected), rtol=5e-3)


@pytest.mark.parametrize("neighbors", [None, 16])
@pytest.mark.parametrize("name", REML)
def test_coefficients_and_standard_errors_equal_nlme(meuse, r_answers, name, neighbors):
    case = r_answers["reml"][name]
    variogram = ga.Variogram.from_dict(case["variogram"])
    model = ga.ExternalDriftKriging(case["drift"], variogram=variogram, neighbors=neighbors)
    table = model.fit(meuse.X, np.log(meuse.y)).coefficients_
    assert_allclose(table.estimate, case["estimate"], rtol=1e-8)
    assert_allclose(table.standard_error, case["standard_error"], rtol=1e-8)
