"""Permutation importance and Shapley values."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import geostat_assess as ga

BANDS = ga.PrincipalComponents("b*")


def test_errors_are_cross_validated_and_location_helps_only_under_random_folds(X):
    table, y = X[["x", "y", "b1"]], np.sin(X.x / 6) * np.sin(X.y / 6)
    schemes = {"random": ga.RandomFolds(5), "spatial": ga.KMeansBlocks(3)}
    found = ga.permutation_importance(ga.NearestNeighbor(), table, y, schemes=schemes)
    for error, cv in zip(found.errors["error"], schemes.values(), strict=True):
        predicted = cross_val_predict(ga.NearestNeighbor(), table, y, cv=cv)
        assert_allclose(error, np.sqrt(np.mean((predicted - y) ** 2)))
    scores = found.scores.set_index(["feature", "scheme"])["importance"]
    assert scores["location", "random"] > 4 * scores["location", "spatial"]
    assert_allclose(scores["b1"], 0, atol=1e-12)
    found.plot()


def test_the_first_component_decides_the_class(X, y):
    found = ga.permutation_importance(ga.named_classifier("lda"), X, y > 1, space=BANDS, repeats=2)
    assert (found.metric, found.ranking()[0]) == ("error_rate", "PC1")


@pytest.mark.parametrize("name", ["lm", "ked"])
def test_a_linear_model_has_the_profile_of_one_fitted_to_the_components(X, y, name):
    X, y = X[:60].drop(columns="soil"), y[:60]
    kriging = {"variogram": ga.Variogram(0.1, [ga.Structure("exponential", 1, 20)])}
    model, options = ga.named_model(name, X, kriging=kriging), {"buffers": [10], "repeats": 2}
    ours = ga.importance_profile(model, X, y, space=BANDS, **options).losses
    direct = ga.importance_profile(model, BANDS.fitted_to(X).transform(X), y, **options).losses
    pd.testing.assert_frame_equal(ours, direct)


@pytest.mark.parametrize(
    ("space", "message"),
    [(PCA(), "TransformerSpace"), (ga.PrincipalComponents(["x", "b1"]), "coordinates out")],
)
def test_profiles_refuse_other_spaces(X, y, space, message):
    with pytest.raises(ga.InputError, match=message):
        ga.importance_profile(ga.NearestNeighbor(), X, y, space=space)


def test_shapley_values_are_the_mean_over_all_orders(X, formula):
    table = X[["y", "b1", "slope", "soil"]]
    model = formula(lambda t: (t.y - 6.2e6) * t.slope * (t.soil == "sand") + t.b1 * t.slope)
    found = ga.shapley_values(model, table, [7], background=range(10, 20))
    expected = pd.Series(0.0, table.columns)
    for order in itertools.permutations(table.columns):
        mixed = table[10:20].copy()
        for name in order:
            before = model.predict(mixed).mean()
            mixed[name] = table[name][7]
            expected[name] += (model.predict(mixed).mean() - before) / 24
    assert_allclose(found.values[0, :, 0], expected, atol=1e-10)


@pytest.mark.parametrize("width", [2, 5, 8])
def test_a_product_is_shared_equally_in_any_unit(formula, width):
    table = pd.DataFrame([np.zeros(width), np.ones(width)]).add_prefix("f")
    model = formula(lambda t: 1e-12 * t.prod(axis=1))
    found = ga.shapley_values(model, table, [1], background=[0])
    assert_allclose(found.values, 1e-12 / width)


def test_sampled_shapley_values_add_up_to_the_probabilities(X, y):
    table = X.assign(b4=X.b1**2, b5=X.b2**2)
    model = ga.named_classifier("lda").fit(table, pd.qcut(y, 3, labels=False))
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    found, again = (ga.shapley_values(model, table, [3, 5], space=BANDS) for _ in range(2))
    total = found.values.sum("feature").values + found.baseline.to_numpy()
    assert_allclose(total, model.predict_proba(table.iloc[[3, 5]]), atol=1e-10)
    assert found.values.equals(again.values)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert found.importance()["feature"][0] == "PC1"
    found.plot()
    found.plot_dependence("soil")
    found.plot_prediction(3, top=4)


def test_shap_takes_the_wrapped_model(X, y):
    table = X[["b1", "b2", "slope"]]
    f = LinearRegression().fit(table, y)
    g = ga.transformed_model(f, BANDS, table)
    Z = g.space.transform(table)
    found = shap.KernelExplainer(g.predict, Z[:9].to_numpy())(Z[:2].to_numpy(), silent=True)
    assert_allclose(found.values.sum(axis=1) + found.base_values, f.predict(table[:2]))


def test_a_missing_extra_gives_the_command(X, formula, monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[interpret\]"'):
        ga.shapley_values(formula(lambda t: t.b1), X)
