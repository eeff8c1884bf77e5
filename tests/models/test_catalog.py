"""Laws that hold for every named model."""

import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

import geostat_assess as ga
from geostat_assess.models.catalog import MODEL_NAMES, named_model
from geostat_assess.models.indicator import IndicatorKriging
from geostat_assess.models.regression_kriging import RegressionKriging

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 1)])
QUICK = {"fit_method": "matheron", "variogram": "exponential", "transform": "none"}


def quick_model(name, X):
    model = named_model(name, X, kriging=QUICK)
    return model.set_params(**{key: 40 for key in model.get_params() if "n_estimators" in key})


@pytest.fixture(scope="module")
def grid():
    return ga.datasets.load_meuse_grid()


@pytest.mark.parametrize(
    "model",
    [
        *(named_model(name, []) for name in ("nn", "gwr", "idw+lm")),
        IndicatorKriging(variogram=VARIOGRAM),
        RegressionKriging(LinearRegression(), ga.OrdinaryKriging(variogram=VARIOGRAM), n_splits=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimator_checks(model):
    check_estimator(model, on_skip=None)


@pytest.mark.parametrize("name", [*MODEL_NAMES, "idw+gwr"])
def test_map_survives_pickling_and_a_change_of_units(meuse, grid, name):
    X = meuse.X.drop(columns="elev")
    model = quick_model(name, X).fit(X, meuse.y)
    mapped = ga.predict_grid(model, grid).prediction
    assert mapped.count() == 3103
    assert_array_equal(ga.predict_grid(pickle.loads(pickle.dumps(model)), grid).prediction, mapped)

    def converted(table):  # by powers of two, which leave the ties between splits as they are
        return table.assign(x=table.x / 1024, y=table.y / 1024, dist=table.dist * 64)

    targets = X.assign(x=X.x + 31.3)
    other = clone(model).fit(converted(X), meuse.y * 4)
    assert_allclose(other.predict(converted(targets)), 4 * model.predict(targets), rtol=1e-4)


@pytest.mark.parametrize("name", ["lm", "gwr", "okrf", "rk"])
def test_unsampled_categories_become_nodata(meuse, grid, name):
    kept = meuse.X.soil.astype(int) != 3
    X = meuse.X.loc[kept, ["x", "y", "dist", "soil"]].astype({"soil": str})
    mapped = ga.predict_grid(quick_model(name, X).fit(X, meuse.y[kept]), grid).prediction
    assert_array_equal(mapped.notnull(), grid["mask"] & (grid.soil != 3))


@pytest.mark.parametrize("name", ["nn", "idw", "ik", "nn+ok"])
def test_unused_covariates_cost_no_cells(meuse, grid, name):
    model = quick_model(name, meuse.X).fit(meuse.X, meuse.y)
    assert ga.predict_grid(model, grid.assign(dist=grid.dist * np.nan)).prediction.count() == 3103


@pytest.mark.parametrize("name", ["nn", "idw", "ik", "rk", "okrf"])
def test_interpolators_return_the_mean_of_a_location(meuse, name):
    rows = np.r_[0, np.arange(155)]
    X, y = meuse.X.iloc[rows], np.r_[0, meuse.y]
    expected = np.r_[meuse.y.iloc[0] / 2, meuse.y.iloc[1:]]
    assert_allclose(quick_model(name, X).fit(X, y).predict(meuse.X), expected)


@pytest.mark.parametrize(
    ("name", "published", "tolerance"),
    [("nn", 0.2456, 1e-3), ("lm", 0.1706, 1e-3), ("gwr", 0.1557, 0.05)],
)
def test_leave_one_out_error_is_that_of_brenning_2023(meuse, name, published, tolerance):
    X, y = meuse.X[["x", "y", "sqrt_dist", "elev"]].to_numpy(), np.log10(meuse.y.to_numpy())
    model = named_model(name, X)
    predicted = [
        model.fit(np.delete(X, row, 0), np.delete(y, row)).predict(X[[row]])[0]
        for row in range(len(y))
    ]
    assert_allclose(np.sqrt(np.mean((predicted - y) ** 2)), published, rtol=tolerance)


def test_the_blend_is_made_of_the_named_models(meuse):
    ok, rf, okrf = (named_model(n, meuse.X, kriging=QUICK, seed=3) for n in ("ok", "rf", "okrf"))
    assert joblib.hash(okrf.near) == joblib.hash(ok)
    assert joblib.hash(okrf.far) == joblib.hash(rf)


def test_a_variogram_of_the_values_is_kept_from_indicators_and_residuals():
    options = {"variogram": VARIOGRAM, "transform": "log", "neighbors": 9}
    for model in (
        named_model("ik", [], kriging=options),
        named_model("rk", [], kriging=options).kriging,
    ):
        assert (model.variogram, model.neighbors) == ("auto", 9)


@pytest.mark.parametrize(
    ("name", "message"), [("ok+gwrr", "Did you mean 'gwr'"), ("ok+rf+nn", "Name two")]
)
def test_wrong_names_are_explained(name, message):
    with pytest.raises(ga.InputError, match=message):
        named_model(name, [])
