"""The models as scikit-learn estimators."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.05, [ga.Structure("spherical", 0.59, 900)])


@parametrize_with_checks([ga.OrdinaryKriging(), ga.ExternalDriftKriging()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("neighbors", [None, 10])
@pytest.mark.parametrize("transform", ["log", "normal-score"])
def test_pickle_clone_and_row_order_keep_the_map(meuse, transform, neighbors):
    model = ga.ExternalDriftKriging(variogram=VARIOGRAM, transform=transform, neighbors=neighbors)
    targets = meuse.X.assign(x=meuse.X.x + 30)
    expected = model.fit(meuse.X, meuse.y).predict(targets, return_std=True)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(targets, True), expected)
    reversed_ = clone(model).fit(meuse.X[::-1], meuse.y[::-1])
    assert_allclose(reversed_.predict(targets[targets.columns[::-1]], True), expected, rtol=1e-9)


def test_pipeline_equals_its_steps(meuse):
    model = ga.ExternalDriftKriging(["root"], variogram=VARIOGRAM, transform="log")
    step = FunctionTransformer(lambda X: X.assign(root=X.dist**0.5, x=X.x + 1))
    pipeline = make_pipeline(step, clone(model)).fit(meuse.X[::2], meuse.y[::2])
    model.fit(step.transform(meuse.X[::2]), meuse.y[::2])
    assert_allclose(pipeline.predict(meuse.X), model.predict(step.transform(meuse.X)))


def test_grid_search_prefers_spatial_structure_to_none(meuse):
    choices = {"variogram": [ga.Variogram(0.6), VARIOGRAM], "transform": ["none", "log"]}
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(ga.OrdinaryKriging(), choices, cv=folds, error_score="raise")
    assert search.fit(meuse.X, meuse.y).best_params_["variogram"] == VARIOGRAM


def test_a_given_variogram_means_no_transform(meuse):
    assert ga.OrdinaryKriging(variogram=VARIOGRAM).fit(meuse.X, meuse.y).transform_.name == "none"


@pytest.mark.parametrize(
    "wrong",
    [
        {"transform": "ln"},
        {"neighbors": 0},
        {"neighbors": 2.5},
        {"radius": -1},
        {"trend": "linear"},
        {"variogram": 3},
        {"fixed": {"range": 3}},
        {"fit_method": "ml"},
    ],
    ids=str,
)
def test_a_wrong_parameter_is_named(meuse, wrong):
    with pytest.raises(ga.InputError, match=next(iter(wrong))):
        ga.OrdinaryKriging(**wrong).fit(meuse.X, np.log(meuse.y))
