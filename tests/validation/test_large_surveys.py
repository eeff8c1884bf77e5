"""Sampled folds stay steady on skewed data, and the shortcuts for kriging stay honest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from sklearn.dummy import DummyRegressor

import geostat_assess as ga
from geostat_assess.model.distribution import Distribution, Normal
from geostat_assess.samples.intervals import Intervals
from geostat_assess.validation import held_fields
from geostat_assess.validation.fold_design import design_folds
from geostat_assess.validation.ranking import ranking_score, with_probabilities

ZERO = DummyRegressor(strategy="constant", constant=0)
VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 50)])


def test_outliers_are_in_every_bin_and_the_weights_undo_it():
    random = np.random.default_rng(0)
    points = random.uniform(0, 1000, (400, 2))
    values = np.r_[[300, 200, 100], random.lognormal(size=397)]
    every = design_folds(points, max_distance=200, folds="all").table
    exact = np.average(values[every["sample"]] ** 2, weights=every["weight"])
    for seed in range(3):
        folds = design_folds(points, max_distance=200, folds=800, values=values, seed=seed)
        table = folds.table
        found = np.average(values[table["sample"]] ** 2, weights=table["weight"])
        assert found == pytest.approx(exact, rel=0.08)
        far, nearer = (
            set(table["sample"][table["distance"].between(*folds.bins[k : k + 2])]) for k in (7, 6)
        )
        assert {0, 1, 2} <= far
        assert min(len(far - nearer), len(nearer - far)) <= 2


def test_a_large_survey_holds_out_every_sample_at_the_distances_of_its_map():
    points = np.random.default_rng(1).uniform(0, 1000, (1200, 2))
    table = design_folds(points, max_distance=60).table
    nearest = KDTree(points).query(points, [2])[0][:, 0]
    assert set(table["sample"][table["distance"] < 25]) >= set(np.flatnonzero(nearest < 20))


def test_the_score_fits_the_question_and_the_skew():
    def chosen(values, threshold=None):
        never = np.zeros(len(values), dtype=bool)
        return ranking_score(Intervals.of(values, never, never), threshold)

    even = np.arange(200.0)
    assert chosen(even) == ("rmse", [])
    assert chosen(np.r_[even, 5000])[0] == "mae"
    assert chosen(even, 150) == ("brier", [])
    score, (note,) = chosen(even, 195)
    assert (score, note.caution) == ("rmse", True)


def test_a_model_of_values_gets_probabilities_that_owe_nothing_to_the_sample():
    class Clue(DummyRegressor):
        def predict(self, X):
            return np.exp(X["clue"])

    random = np.random.default_rng(2)
    X = pd.DataFrame(random.normal(size=(600, 3)), columns=["x", "y", "clue"])
    y = X["clue"] + random.normal(size=600)
    profile = ga.error_profile(Clue(), X, y, buffers=[0], threshold=0.5)
    rows = with_probabilities(profile).predictions
    truth = Normal(X["clue"].to_numpy(), np.ones(600)).exceedance(0.5)
    assert np.abs(rows["probability"] - truth).mean() < 0.06
    profile.predictions.loc[7, "exceeds"] = 1 - rows["exceeds"][7]
    assert with_probabilities(profile).predictions["probability"][7] == rows["probability"][7]


@pytest.mark.parametrize("rough", [1, 6])
def test_the_expected_error_is_local_where_the_errors_are(rough):
    random = np.random.default_rng(3)
    points = random.uniform(0, 1000, (300, 2))
    y = random.normal(size=300) * np.where(points[:, 0] < 400, rough, 1)
    grid = ga.make_grid((0, 0, 1000, 1000), 50, crs="local")
    error = ga.error_profile(ZERO, points, y, buffers=[0]).map_error(grid).expected_error
    assert float(error.where(grid.x < 250).mean()) == pytest.approx(rough, rel=0.2)
    assert float(error.where(grid.x > 600).mean()) == pytest.approx(1, rel=0.2)


def test_windows_with_a_held_trend_are_close_to_refitting_and_blind_to_the_test_value(monkeypatch):
    random = np.random.default_rng(4)
    X = pd.DataFrame(random.uniform(0, 1000, (1100, 3)), columns=["x", "y", "depth"])
    y = np.sin(X["x"] / 60) + X["depth"] / 500 + random.normal(0, 0.3, 1100)
    model = ga.ExternalDriftKriging(variogram=VARIOGRAM, transform="boxcox", neighbors=12)

    def predictions(values):
        return ga.error_profile(model, X, values + 5, 60, folds=12, bins=[0, 90]).predictions

    monkeypatch.setattr(
        "geostat_assess.validation.fold_design._influence", lambda *_: np.ones(1100)
    )
    quick = predictions(y)
    changed = predictions(y.mask(y.index == quick["sample"][0], 9))
    assert changed["predicted"][0] == pytest.approx(quick["predicted"][0], rel=1e-9)
    monkeypatch.setattr(held_fields, "_SMALL_LOSS", 0)
    exact = predictions(y)
    assert 0 < np.abs(quick["predicted"] - exact["predicted"]).max() < 0.05
    assert_allclose(quick["sd"], exact["sd"], rtol=0.01)


@pytest.mark.parametrize("learned", [False, True])
def test_auto_kriging_with_held_parameters_is_close_to_refitting_it(learned):
    random = np.random.default_rng(5)
    X = pd.DataFrame(random.uniform(0, 1000, (120, 3)), columns=["x", "y", "depth"])
    effect = 2 * np.cos(X["depth"] / 100) if learned else X["depth"] / 400
    y = np.exp(np.sin(X["x"] / 150) + effect + random.normal(0, 0.2, 120))
    model = ga.AutoKriging("auto" if learned else None, variogram="exponential")
    options = {"folds": 8, "bins": [0, 400], "threshold": y.median()}
    rows = ga.error_profile(model, X, y, 150, refit="never", **options).predictions
    refitted = ga.error_profile(model, X, y, 150, refit="always", **options).predictions
    assert (model.fit(X, y).learned_drift_.learner is not None) == learned
    assert np.abs(np.log(rows["predicted"] / refitted["predicted"])).mean() < 0.15
    assert np.abs(rows["probability"] - refitted["probability"]).mean() < 0.05


def test_auto_kriging_is_scored_where_it_has_hot_spots():
    random = np.random.default_rng(6)
    points, y = random.uniform(0, 500, (70, 2)), np.r_[[9000] * 3, random.lognormal(2, 1, 67)]
    model = ga.AutoKriging(variogram="exponential")
    rows = ga.error_profile(model, points, y, buffers=[0], refit="never").predictions
    assert model.fit(points, y).parts_[-1].hot_spots
    assert rows["observed"].between(rows["lower"], rows["upper"]).mean() > 0.8


def test_the_crps_of_a_mixture_is_the_integral_over_its_quantiles(meuse):
    X = meuse.X[["x", "y"]]
    mixed = ga.AutoKriging().fit(X[::2], meuse.y[::2]).distribution(X[1:40:2], True)
    observed = meuse.y[1:40:2].to_numpy()
    general = Distribution.crps(mixed, observed)
    assert_allclose(mixed.crps(observed), general, rtol=0.01)
