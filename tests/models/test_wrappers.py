"""Models that hold other models."""

import pickle
import sys

import gstools
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier, is_regressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import geostat_assess as ga
from geostat_assess.grid.prediction import has_sd
from geostat_assess.models.adapters import GSToolsModel, PyKrigeModel
from geostat_assess.models.blend import DistanceBlend
from geostat_assess.models.encoded import EncodedRegressor
from geostat_assess.models.inverse_distance import InverseDistance
from geostat_assess.models.regression_kriging import RegressionKriging
from geostat_assess.models.wrappers import without_coordinates

VARIOGRAM = ga.Variogram(0.05, [ga.Structure("spherical", 0.59, 900)])


@pytest.fixture(scope="module")
def data(meuse):
    X = meuse.X[["dist", "x", "y", "elev"]]
    return X, np.log(meuse.y), X.assign(x=X.x + np.arange(len(X)) * 3 + 1)


def test_blend_moves_linearly_from_near_to_far(data):
    X, y, targets = data
    near, far = InverseDistance().fit(X, y), LinearRegression().fit(X, y)
    weight = np.minimum(1, cdist(targets[["x", "y"]], X[["x", "y"]]).min(axis=1) / 200)
    expected = (1 - weight) * near.predict(targets) + weight * far.predict(targets)
    model = DistanceBlend(near, far, 200).fit(X, y)
    assert_allclose(model.predict(targets.iloc[:, ::-1]), expected)
    assert_allclose(DistanceBlend(near, far, "auto").resolved_distance(X), 500, rtol=0.01)


def test_regression_kriging_adds_kriged_out_of_bag_residuals(data):
    X, y, targets = data
    forest = RandomForestRegressor(40, random_state=0)
    kriging = ga.OrdinaryKriging(variogram=VARIOGRAM)
    model = RegressionKriging(make_pipeline(forest), kriging).fit(X, y)
    assert not forest.oob_score
    residuals = y - forest.set_params(oob_score=True).fit(X, y).oob_prediction_
    expected = forest.predict(targets) + kriging.fit(X, residuals).predict(targets)
    assert_allclose(model.predict(targets), expected)


@pytest.mark.parametrize("regressor", [DecisionTreeRegressor(), RandomForestRegressor(40)])
def test_replicates_do_not_shrink_the_residuals_of_noise(data, regressor):
    X = data[0].iloc[np.repeat(np.arange(60), 3)].assign(depth=np.tile([1, 2, 3], 60))
    noise = np.repeat(np.random.default_rng(0).normal(size=60), 3)
    model = RegressionKriging(regressor.set_params(random_state=0), n_splits=3).fit(X, noise)
    assert model.residuals_.std() > 0.9 * noise.std()


def test_regression_kriging_takes_a_category_with_one_sample(data):
    X, y, _ = data
    X = X.assign(use=["rare"] + ["common"] * 154)
    model = RegressionKriging(EncodedRegressor(LinearRegression())).fit(X, y)
    assert np.isfinite(model.residuals_).all()


def test_hidden_coordinates_leave_the_regression_on_covariates(data):
    X, y, targets = data
    inner = make_pipeline(StandardScaler(), BayesianRidge())
    model = pickle.loads(pickle.dumps(without_coordinates(inner).fit(X, y)))
    expected = inner.fit(X[["dist", "elev"]], y).predict(X[["dist", "elev"]], return_std=True)
    assert_allclose(model.predict(targets, return_std=True), expected)
    assert is_regressor(model)
    assert has_sd(model)
    assert not has_sd(without_coordinates(LinearRegression()))
    assert not hasattr(model, "predict_proba")


def test_hidden_coordinates_leave_a_classifier_tunable(data):
    X, y, _ = data
    labels, model = np.where(y > 6, "high", "low"), without_coordinates(LogisticRegression())
    assert is_classifier(model)
    search = GridSearchCV(model, {"estimator__C": [3]}, scoring="roc_auc", cv=2).fit(X, labels)
    plain = LogisticRegression(C=3).fit(X[["dist", "elev"]], labels)
    assert_allclose(search.predict_proba(X), plain.predict_proba(X[["dist", "elev"]]))
    assert_array_equal(search.classes_, plain.classes_)
    with pytest.raises(ga.InputError, match="Add a covariate"):
        model.fit(X[["x", "y"]], labels)


@pytest.mark.parametrize("adapter", [PyKrigeModel, GSToolsModel])
@pytest.mark.parametrize("drift", [[], ["dist", "soil"]])
def test_adapters_agree_with_our_kriging(meuse, adapter, drift):
    X, y = meuse.X.iloc[np.r_[0, :155]], np.log(np.r_[500, meuse.y])
    targets = meuse.X.assign(x=meuse.X.x + 25)
    ours = ga.ExternalDriftKriging(drift, variogram=VARIOGRAM).fit(X, y)
    theirs = adapter(VARIOGRAM, drift=drift).fit(X, y)
    assert_allclose(theirs.predict(targets, True), ours.predict(targets, True), rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [PyKrigeModel(), GSToolsModel(), GSToolsModel(gstools.Spherical(dim=2, len_scale=900))],
)
def test_adapters_map_and_honour_the_samples(data, model):
    X, y, _ = data
    maps = ga.predict_grid(model.fit(X, y), ga.datasets.load_meuse_grid())
    assert maps.sd.count() == 3103
    assert_allclose(model.predict(X), y, rtol=1e-6)


def test_pykrige_windows_agree_with_ours(data):
    X, y, targets = data
    ours = ga.OrdinaryKriging(variogram=VARIOGRAM, neighbors=9, trend="local").fit(X, y)
    theirs = PyKrigeModel(VARIOGRAM, neighbors=9).fit(X, y)
    assert_allclose(theirs.predict(targets, True), ours.predict(targets, True), rtol=1e-5)


def test_missing_pykrige_gives_the_install_command(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "pykrige", None)
    with pytest.raises(ImportError, match="pip install pykrige"):
        PyKrigeModel().fit(*data[:2])
