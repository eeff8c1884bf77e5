"""The additive models recover known terms, and their terms are their predictions."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

import geostat_assess as ga
from geostat_assess.models.additive import METHODS
from geostat_assess.models.additive_fits import Problem, fit_gam


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(600, 4)), columns=["x", "y", "wave", "line"])
    X["soil"] = rng.choice(["clay", "loam", "sand"], 600)
    return X, np.sin(6 * X.wave) + 2 * X.line + (X.soil == "loam"), rng.normal(0, 0.2, 600)


@pytest.mark.parametrize("method", METHODS)
def test_terms_are_recovered_and_make_up_the_prediction(data, method):
    X, truth, noise = data
    model = ga.named_model(method, X).fit(X, truth + noise)
    terms = model.terms()
    wave, soil = (terms.curve(name)["prediction"] for name in ("wave", "soil"))
    assert np.std(wave - np.sin(6 * wave.index)) < 0.07
    assert_allclose(soil - soil["clay"], [0, 1, 0], atol=0.07)
    assert terms.curve("x")["prediction"].std() < 0.03
    along = X.iloc[[0] * len(wave)].assign(wave=wave.index.to_numpy())
    assert np.ptp(model.predict(along) - wave) < 1e-10


@pytest.mark.parametrize("method", METHODS)
def test_class_probabilities_are_recovered(data, method):
    X, truth, _ = data
    chance = expit(2 * truth - 3)
    labels = np.where(np.random.default_rng(1).random(600) < chance, "yes", "no")
    model = ga.named_classifier(method).fit(X, labels)
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.08
    assert list(model.terms().curve("wave")) == ["logit(yes)"]


def test_the_gam_maximises_the_restricted_likelihood(data):
    X, truth, noise = data
    codes, target = X[["wave"]][:80].to_numpy(), (truth + noise)[:80].to_numpy()
    fit = fit_gam(Problem(codes, [0], target, binary=False), splines=True)
    bases, ones = [learner.basis(codes) for learner in fit.design.learners], np.ones(80)

    def solve(log_variances):
        *own, error = np.exp(log_variances)
        covariance = error * np.eye(80) + sum(v * b @ b.T for v, b in zip(own, bases, strict=True))
        inverse = np.linalg.inv(covariance)
        total = ones @ inverse @ ones
        weights = inverse @ (target - ones @ inverse @ target / total)
        deviance = np.linalg.slogdet(covariance)[1] + np.log(total) + target @ weights
        return deviance, target - error * weights

    best = minimize(lambda v: solve(v)[0], np.zeros(3), bounds=[(-9, 5)] * 3).x
    assert_allclose(fit.intercept + fit.terms(codes)[:, 0], solve(best)[1], atol=1e-3)


def test_boosting_lines_starts_with_one_feature_and_ends_at_least_squares(data):
    X, y = data[0].drop(columns="soil"), data[1]
    first, last = (ga.AdditiveRegressor("boost", splines=False, n_steps=n) for n in (1, 1_500))
    best = X[[X.corrwith(y).abs().idxmax()]]
    line = LinearRegression().fit(best, y).predict(best)
    assert_allclose(first.fit(X, y).predict(X), y.mean() + 0.1 * (line - y.mean()))
    assert_allclose(last.fit(X, y).predict(X), LinearRegression().fit(X, y).predict(X), atol=1e-8)


@pytest.mark.parametrize("kind", [ga.AdditiveRegressor, ga.AdditiveClassifier])
def test_estimator_checks(kind):
    check_estimator(kind("boost", n_steps=30), on_skip=None)


def test_a_missing_extra_is_reported_before_any_fit(monkeypatch):
    monkeypatch.setitem(sys.modules, "interpret.glassbox", None)
    with pytest.raises(ga.InputError, match=r'pip install "\.\[interpret\]"'):
        ga.named_model("ebm", [])


@pytest.mark.parametrize("count", [12, 200])
def test_the_gam_survives_separable_classes_and_exact_values(data, count):
    X = data[0][:count]
    chances = ga.AdditiveClassifier().fit(X, X.line > 0.5).predict_proba(X)[:, 1]
    assert ((chances > 0.5) == (X.line > 0.5)).all()
    assert_allclose(ga.AdditiveRegressor().fit(X, 3 * X.line).predict(X), 3 * X.line, atol=1e-3)


@pytest.mark.parametrize(("method", "limit"), [("gam", "_MOST_UPDATES"), ("boost", "_MOST_STEPS")])
def test_a_fit_that_is_cut_short_says_so(data, method, limit, monkeypatch):
    X, y = data[0][["x", "y", "line"]], data[0].line + data[2]
    assert ga.AdditiveRegressor(method).fit(X, y).notes_ == []
    monkeypatch.setattr(f"geostat_assess.models.additive_fits.{limit}", 2)
    (note,) = ga.AdditiveRegressor(method).fit(X, y).notes_
    assert " 2 " in note


@pytest.mark.parametrize("overlap", [0, 1])
def test_the_gam_says_when_classes_are_separated(overlap):
    X = np.random.default_rng(0).normal(size=(200, 4))
    model = ga.AdditiveClassifier().fit(X[:, :3], X[:, 2] + overlap * X[:, 3] > 0)
    assert any("without any overlap" in note for note in model.notes_) == (not overlap)
