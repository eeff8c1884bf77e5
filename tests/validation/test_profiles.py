import threading
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.tree import ExtraTreeRegressor

import geostat_assess as ga
from geostat_assess.validation import refitting
from geostat_assess.validation.fold_design import design_folds

LINE = pd.DataFrame({"x": [0.0, 1, 2, 3, 10], "y": 0.0}), [1, 2, 3, 4, 10]
VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])
EVERYTHING = [0, np.inf]


class Recorder(RegressorMixin, BaseEstimator):
    """Notes its training rows, and fails for the values it is told to."""

    fits: ClassVar = []

    def __init__(self, needs=None):
        self.needs = needs

    def fit(self, X, y):
        if self.needs is not None and self.needs not in X.index:
            raise RuntimeError(f"row {self.needs} is missing")
        self.fits.append(frozenset(X.index))
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize(
    ("buffer", "rmse", "distances"),
    [(0, 3.952847, [1, 1, 1, 1, 7]), (1.5, 4.677369, [2, 2, 2, 2, 7])],
)
def test_the_worked_example(buffer, rmse, distances):
    profile = ga.error_profile({"mean": DummyRegressor()}, *LINE, buffers=[buffer])
    assert list(profile.predictions.distance) == distances
    assert profile.scores(EVERYTHING).rmse.item() == pytest.approx(rmse, abs=1e-6)


def test_a_buffer_that_leaves_nothing_is_refused():
    with pytest.raises(ga.InputError, match="buffer of 20 leaves no training sample"):
        ga.error_profile(DummyRegressor(), *LINE, buffers=[20])


def test_every_distinct_buffer_has_the_probability_of_its_radii():
    rows = ga.error_profile(DummyRegressor(), *LINE, 2.5, folds="all").predictions
    first = rows[rows["sample"] == 0]
    expected = [[0, 1, 0.4, 4], [1, 2, 0.4, 3], [2, 3, 0.2, 2]]
    assert_allclose(first[["buffer", "distance", "weight", "n_train"]], expected)
    law = stats.expon(scale=2)
    rows = ga.error_profile(DummyRegressor(), *LINE, 2.5, folds="all", radii=law).predictions
    assert_allclose(rows.weight[:3], np.diff(law.cdf([0, 1, 2, 2.5])) / law.cdf(2.5))


def test_all_folds_are_the_distinct_distances_of_each_sample(meuse):
    points = meuse.X[["x", "y"]].to_numpy()
    distinct = [np.unique(row[row <= 1100].round(6)) for row in cdist(points, points)]
    table = design_folds(points, max_distance=1100, folds="all").table
    assert_allclose(table.buffer, np.concatenate(distinct), atol=1e-6)


def test_bins_are_closed_on_the_right():
    scores = ga.error_profile(DummyRegressor(), *LINE, buffers=[0]).scores([0, 1, 7])
    assert scores[["n", "distance"]].to_numpy().tolist() == [[4, 1], [1, 7]]


def test_each_distinct_training_set_is_fitted_once():
    Recorder.fits.clear()
    rows = ga.error_profile(Recorder(), *LINE, 5, folds="all").predictions
    wanted = {
        frozenset(np.flatnonzero(abs(LINE[0].x - LINE[0].x[r.sample]) > r.buffer))
        for r in rows.itertuples()
    }
    assert len(rows) > len(wanted) == len(Recorder.fits)
    assert set(Recorder.fits) == wanted


def test_the_notes_of_fits_are_summed_up_by_kind():
    class Noting(DummyRegressor):
        def fit(self, X, y):
            self.notes_ = [f"The mean is {y.mean()}."] + ["It has no outlier."] * int(y.max() < 10)
            return super().fit(X, y)

    assert ga.error_profile({"A": Noting(), "B": DummyRegressor()}, *LINE, buffers=[0]).notes == [
        "In fitting A (1 of 5 folds): It has no outlier.",
        "In fitting A (5 of 5 folds), for example: The mean is 2.5.",
    ]


@pytest.mark.parametrize("refit", ["auto", "never", "always"])
def test_kriging_in_folds_notes_what_its_fit_does(refit):
    X, y = np.random.default_rng(0).uniform(0, 100, (15, 2)), np.arange(15.0)
    model = ga.OrdinaryKriging(variogram="exponential", transform="none")
    notes = ga.error_profile({"OK": model}, X, y, buffers=[0], refit=refit).notes
    assert any("OK (15 of 15 folds)" in note and "very uncertain" in note for note in notes)


def test_groups_are_held_out_together():
    rows = ga.error_profile(DummyRegressor(), *LINE, buffers=[0], groups=list("aabba")).predictions
    assert list(rows.distance) == [2, 1, 1, 2, 7]
    assert_allclose(rows.predicted, [3.5, 3.5, 13 / 3, 13 / 3, 3.5])


def test_failures_are_counted_and_cost_every_model_the_same_folds():
    models = {"picky": Recorder(needs=4), "mean": DummyRegressor(), "broken": Recorder(needs=99)}
    profile = ga.error_profile(models, *LINE, buffers=[0])
    assert profile.predictions.groupby("model")["sample"].agg(list).to_dict() == {
        "picky": [0, 1, 2, 3],
        "mean": [0, 1, 2, 3],
    }
    assert profile.failures.to_numpy().tolist() == [
        ["picky", 1, "RuntimeError: row 4 is missing"],
        ["broken", 5, "RuntimeError: row 99 is missing"],
    ]
    assert "broken is left out of the comparison." in profile.notes


def test_scores_equal_scikit_learn_and_the_normal_crps(gaussian_field):
    X, y = gaussian_field(60, 0)
    profile = ga.error_profile(
        ga.OrdinaryKriging(variogram=VARIOGRAM), X, y, 300, folds="all", threshold=0.5
    )
    rows, found = profile.predictions, profile.scores(EVERYTHING).iloc[0]
    pair, weights = (rows.observed, rows.predicted), {"sample_weight": rows.weight}
    z = (rows.observed - rows.predicted) / rows.sd
    crps = rows.sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(*pair, **weights))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(*pair, **weights))
    assert found.r2 == pytest.approx(metrics.r2_score(*pair, **weights))
    assert found.bias == pytest.approx(
        np.average(rows.predicted - rows.observed, weights=rows.weight)
    )
    assert found.crps == pytest.approx(np.average(crps, weights=rows.weight), rel=1e-3)
    assert found.coverage == pytest.approx(
        np.average(abs(z) <= stats.norm.ppf(0.95), weights=rows.weight)
    )
    chance = stats.norm.sf(0.5, rows.predicted, rows.sd)
    assert found.brier == pytest.approx(
        metrics.brier_score_loss(rows.observed > 0.5, chance, **weights)
    )


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_classifiers_get_the_error_rate_and_auc(gaussian_field, cuts):
    X, y = gaussian_field(70, 1)
    labels = np.array(["low", "mid", "top"])[np.searchsorted(cuts, y)]
    X = X.assign(clue=y + np.random.default_rng(0).normal(size=70))
    found = ga.importance_profile(
        ga.without_coordinates(LinearDiscriminantAnalysis()), X, labels, buffers=[50]
    )
    rows, scores = found.errors.predictions, found.errors.scores(EVERYTHING).iloc[0]
    chances = rows.filter(like="probability").squeeze()
    assert scores.error_rate == pytest.approx(np.mean(rows.observed != rows.predicted))
    assert scores.auc == pytest.approx(
        metrics.roc_auc_score(rows.observed, chances, multi_class="ovr")
    )
    importance = found.scores(EVERYTHING).set_index("feature").importance
    assert importance["location"] == 0 < importance["clue"]


def test_a_classifier_joins_regressors_on_the_brier_score(gaussian_field):
    X, y = gaussian_field(50, 2)
    models = {"ok": ga.OrdinaryKriging(variogram=VARIOGRAM), "logit": LogisticRegression()}
    scores = ga.error_profile(models, X, y, buffers=[0], threshold=0).scores(EVERYTHING)
    assert scores.brier.between(0, 0.3).all()
    assert scores.rmse.isna().tolist() == [False, True]
    with pytest.raises(ga.InputError, match="threshold"):
        ga.error_profile(models, X, y)


def test_non_detects_count_for_the_brier_score_only_where_their_limit_tells():
    censored = [True, False, False, True, False]
    profile = ga.error_profile(DummyRegressor(), *LINE, buffers=[0], censored=censored, threshold=3)
    rows, scores = profile.predictions, profile.scores(EVERYTHING)
    assert scores.bias.item() == pytest.approx((rows.predicted - rows.observed)[[1, 2, 4]].mean())
    assert scores.brier.item() == pytest.approx(
        ((rows.probability - [0, 0, 0, np.nan, 1]) ** 2).mean()
    )
    assert "detected samples only" in profile.notes[0]


def test_bands_resample_samples_not_folds(gaussian_field):
    """Repeating each sample in many folds tells nothing new, so the band must not shrink."""
    X, y = gaussian_field(100, 3)
    zero = DummyRegressor(strategy="constant", constant=0)
    once, often = (
        ga.error_profile(zero, X, y, buffers=b).scores(EVERYTHING).iloc[0]
        for b in ([0], [0, 1, 2, 3])
    )
    assert often.bias_upper - often.bias_lower == pytest.approx(once.bias_upper - once.bias_lower)
    assert once.bias_upper - once.bias_lower == pytest.approx(2 * 1.645 * y.std() / 10, rel=0.15)


def test_differences_are_paired(gaussian_field):
    X, y = gaussian_field(60, 4)
    models = {
        name: DummyRegressor(strategy="constant", constant=c) for name, c in (("a", 0), ("b", 0.1))
    }
    row = ga.error_profile(models, X, y, buffers=[0]).differences("a", EVERYTHING, "bias").iloc[0]
    assert_allclose([row.difference, row.lower, row.upper], 0.1)


def test_the_budgeted_design_follows_the_full_one(meuse):
    model = ga.ExternalDriftKriging(["sqrt_dist"], variogram=VARIOGRAM)
    sampled = ga.error_profile(model, meuse.X, np.log(meuse.y), 1100)
    full = ga.error_profile(model, meuse.X, np.log(meuse.y), 1100, folds="all")
    assert len(sampled.predictions) < 1300
    assert sampled.predictions.weight.sum() == pytest.approx(full.predictions.weight.sum())
    assert_allclose(sampled.scores().rmse, full.scores(sampled.bins).rmse, rtol=0.02)


def test_shared_training_sets_keep_each_folds_distance_and_lose_little():
    random = np.random.default_rng(5)
    points, groups = random.uniform(0, 1000, (1500, 2)), random.integers(900, size=1500)
    folds = design_folds(points, max_distance=80, groups=groups)
    sets, table = folds.training_sets(), folds.table
    assert len(sets) < len(table) / 4
    for removed, own in sets:
        tests = folds.samples[own]
        left = np.setdiff1d(np.arange(1500), removed)
        assert_allclose(cdist(points[tests], points[left]).min(axis=1), table.distance[own])
        assert not np.isin(groups[tests], groups[left]).any()
        assert (table.n_train[own] == len(left)).all()
        alone = (cdist(points[tests], points) <= table.buffer[own].to_numpy()[:, None] + 1e-9) | (
            groups[tests, None] == groups
        )
        assert len(removed) <= alone.sum(axis=1).max() + 0.05 * 1500


def test_importance_of_a_linear_term_is_what_the_theory_says():
    random = np.random.default_rng(6)
    X = pd.DataFrame(random.normal(size=(200, 5)), columns=["x", "y", "a", "b", "unused"])
    model, features = LinearRegression(), {"a": "a", "both": ["a", "b"], "unused": "unused"}
    found = ga.importance_profile(model, X, 3 * X.a + 4 * X.b, buffers=[0], features=features)
    expected = [2**0.5 * np.std(3 * X.a), 2**0.5 * np.std(3 * X.a + 4 * X.b), 0]
    assert_allclose(found.scores(EVERYTHING).importance, expected, rtol=0.05, atol=1e-9)


def test_a_blend_from_its_parts_equals_the_blend_refitted(gaussian_field):
    X, y = gaussian_field(30, 7)
    blend = ga.DistanceBlend(ga.OrdinaryKriging(variogram=VARIOGRAM), LinearRegression(), "auto")
    models = {"parts": blend, "whole": Pipeline([("blend", blend)])}
    losses = ga.importance_profile(models, X, y, buffers=[0, 200], repeats=2).losses.set_index(
        "model"
    )
    assert_allclose(*(losses.loc[name, ["baseline", "permuted"]] for name in models), rtol=1e-8)


def test_worker_processes_give_the_same_numbers(gaussian_field, monkeypatch):
    X, y = gaussian_field(30, 8)
    serial = ga.error_profile(ExtraTreeRegressor(), X, y, buffers=[0, 100], n_jobs=1)
    monkeypatch.setattr(refitting, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(refitting, "_TASK_SECONDS", 0.01)
    spread = ga.error_profile(ExtraTreeRegressor(), X, y, buffers=[0, 100], n_jobs=2)
    pd.testing.assert_frame_equal(serial.predictions, spread.predictions)


class Locked(DummyRegressor):
    def __sklearn_clone__(self):
        twin = Locked()
        twin.lock = threading.Lock()
        return twin


@pytest.mark.parametrize("model", [Recorder(), Locked()], ids=["not importable", "not picklable"])
def test_a_model_that_workers_cannot_take_still_runs(gaussian_field, monkeypatch, model):
    monkeypatch.setattr(refitting, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(refitting, "_TASK_SECONDS", 0)
    profile = ga.error_profile(model, *gaussian_field(12, 9), buffers=[0], n_jobs=2)
    assert sorted(profile.predictions["sample"]) == list(range(12))
