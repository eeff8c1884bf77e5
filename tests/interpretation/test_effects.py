"""Accumulated local effects against known answers and against PyALE."""

import numpy as np
import pandas as pd
import PyALE
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import geostat_assess as ga


def test_additive_effects_are_exact_and_centred(X, formula):
    soils = {"clay": 0, "loam": 5, "sand": -2}
    model = formula(lambda t: t.b1**2 + np.sin(t.b2) + t.soil.map(soils).astype(float))
    effects = ga.accumulated_local_effects(model, X.assign(flat=1.0))
    curve = effects.curve("b1")["prediction"]
    assert np.ptp(curve - curve.index**2) < 1e-9
    assert abs(np.interp(X.b1, curve.index, curve).mean()) < 1e-9
    expected = pd.Series(soils) - X.soil.map(soils).astype(float).mean()
    assert_allclose(effects.curve("soil")["prediction"][expected.index], expected)
    assert not effects.table.query("feature in ['b3', 'flat']")["effect"].any()
    effects.plot()
    effects.plot(feature="soil")


def test_ale_recovers_effects_under_correlation_where_partial_dependence_fails():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(2000, 1)) + rng.normal(0, 0.05, (2000, 2)), columns=[*"ab"])
    y = X.a + X.b**2 + rng.normal(0, 0.05, 2000)
    model = make_pipeline(PolynomialFeatures(5), LinearRegression()).fit(X, y)

    def error(tool):
        curve = tool(model, X, "b").curve("b")["prediction"].iloc[1:-1]
        return np.std(curve - curve.index**2)

    assert error(ga.accumulated_local_effects) < 0.02
    assert error(ga.partial_dependence) > 0.2


@pytest.fixture(scope="module")
def forest(X, y):
    table = X[["b1", "area", "slope"]]
    return RandomForestRegressor(10, random_state=0).fit(table, y * X.slope), table


def test_ale_is_that_of_pyale(forest):
    model, table = forest
    theirs = PyALE.ale(table, model, ["b1"], grid_size=10, include_CI=False, plot=False)["eff"]
    ours = ga.accumulated_local_effects(model, table, "b1", bins=10).curve("b1")["prediction"]
    assert_allclose(ours.index, theirs.index)
    assert np.ptp(ours.to_numpy() - theirs.to_numpy()) < 1e-10


def test_interaction_is_that_of_pyale(forest):
    model, table = forest
    theirs = PyALE.ale(table, model, ["b1", "slope"], grid_size=4, plot=False)
    ours = ga.accumulated_interaction(model, table, ("b1", "slope"), bins=4)
    assert np.ptp(ours.effect.values[0] - theirs.to_numpy()) < 1e-10


@pytest.mark.parametrize("pair", [("b1", "b2"), ("soil", "b1"), ("b1", "soil")])
def test_an_additive_model_has_no_interaction(X, formula, pair):
    model = formula(lambda t: t.b1**2 + t.b2 + (t.soil == "loam"))
    found = ga.accumulated_interaction(model, X, pair)
    assert abs(found.effect).max() < 1e-9
    found.plot()


def test_interaction_of_a_category_is_its_extra_slope(X, formula):
    model = formula(lambda t: 3 * t.b1 * (t.soil == "loam"))
    effect = ga.accumulated_interaction(model, X, ("soil", "b1")).effect[0]
    contrast = effect.sel(first="loam") - effect.sel(first="sand")
    assert np.ptp(contrast.values - 3 * effect["second"].values) < 1e-9


def test_categories_are_ordered_by_the_other_features(X, formula):
    table = X.assign(zone=pd.qcut(X.b1, 4, labels=[*"cadb"]).astype(str))
    effects = ga.accumulated_local_effects(formula(lambda t: t.b1), table, "zone")
    assert "".join(effects.curve("zone").index) in ("cadb", "bdac")


@pytest.mark.parametrize("tool", [ga.accumulated_local_effects, ga.partial_dependence])
def test_effects_on_class_probabilities_cancel(X, y, tool):
    model = ga.named_classifier("lda").fit(X, pd.qcut(y, 3, labels=[*"abc"]))
    effects = tool(model, X, ["PC1", "soil"], space=ga.PrincipalComponents("b*"))
    assert list(effects.curve("PC1")) == ["P(a)", "P(b)", "P(c)"]
    assert all(np.ptp(effects.curve(name).sum(axis=1)) < 1e-12 for name in ("PC1", "soil"))


def test_batches_and_threads_change_nothing(X, formula, monkeypatch):
    model = formula(lambda t: t.b1 * t.slope * (t.soil == "sand"))
    whole = ga.accumulated_local_effects(model, X, n_jobs=1).table
    monkeypatch.setattr("geostat_assess.interpretation.ale._BATCH_ENTRIES", 3_000)
    assert ga.accumulated_local_effects(model, X, n_jobs=2).table.equals(whole)
