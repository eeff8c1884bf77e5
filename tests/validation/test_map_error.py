import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.dummy import DummyRegressor

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])
ZERO = DummyRegressor(strategy="constant", constant=0)


def test_under_clustering_the_reweighted_variance_is_that_of_the_map():
    """With the true variogram, the folds' mean kriging variance must become the map's own."""
    random = np.random.default_rng(0)
    points = np.repeat(random.uniform(0, 1000, (40, 2)), 5, axis=0) + random.normal(0, 15, (200, 2))
    grid, model = ga.make_grid((0, 0, 1000, 1000), 25), ga.OrdinaryKriging(variogram=VARIOGRAM)
    truth = float((ga.predict_grid(model.fit(points, np.zeros(200)), grid).sd ** 2).mean()) ** 0.5
    profile = ga.error_profile(model, points, np.zeros(200), 300, folds="all")
    profile.predictions["observed"] = profile.predictions["sd"]
    error = profile.map_error(grid)
    assert error.scores.rmse.item() == pytest.approx(truth, rel=0.04)
    assert profile.predictions.query("buffer == 0").sd.mean() < 0.75 * truth
    cells = np.stack(np.meshgrid(grid.x, grid.y), axis=-1).reshape(-1, 2)
    assert_allclose(error.distances.values.ravel(), cdist(cells, points).min(axis=1))
    assert float((error.expected_error**2).mean()) ** 0.5 == pytest.approx(truth, rel=0.04)
    assert 50 < error.effective_samples <= 200


def test_cells_beyond_every_fold_are_counted(gaussian_field):
    X, y = gaussian_field(80, 1)
    targets = pd.DataFrame(
        {"x": np.r_[X.x[:30] + 40, np.full(10, 1900)], "y": np.r_[X.y[:30], X.y[:10]]}
    )
    error = ga.error_profile(ZERO, X, y, 100).map_error(targets)
    assert 0.25 <= error.unmatched_share <= 0.3
    assert any(note.startswith("25% of the map lies farther") for note in error.notes)


def test_covariates_move_the_weight_to_the_classes_of_the_map(gaussian_field):
    X, _ = gaussian_field(100, 2)
    X = X.assign(kind=np.where(X.index < 20, "hard", "easy"))
    targets = gaussian_field(400, 3)[0].assign(kind=["hard"] * 300 + ["easy"] * 100)
    profile = ga.error_profile(ZERO, X, 2.0 * (X.kind == "hard"), 150)
    assert profile.map_error(targets, ["kind"]).scores.mae.item() == pytest.approx(1.5, rel=0.01)
    assert profile.map_error(targets).scores.mae.item() < 0.6


def test_the_ranking_calls_ties_ties(gaussian_field):
    X, y = gaussian_field(150, 4)
    twin = ga.Variogram(0.12, [ga.Structure("exponential", 1, 170)])
    models = {"far off": DummyRegressor(strategy="constant", constant=5)}
    models |= {
        name: ga.OrdinaryKriging(variogram=v) for name, v in (("true", VARIOGRAM), ("twin", twin))
    }
    scores = (
        ga.error_profile(models, X, y, 200).map_error(ga.make_grid((0, 0, 1000, 1000), 50)).scores
    )
    assert list(scores.tied_with_best) == [True, True, False]
    assert (scores.model.iloc[2], scores.tied_with.iloc[2]) == ("far off", [])


def test_design_based_estimates_are_unbiased_with_honest_errors():
    random = np.random.default_rng(5)
    errors, chance = (
        np.r_[np.full(900, 1.0), np.full(100, 4.0)] * random.uniform(0.5, 1.5, 1000),
        np.r_[np.ones(900), np.full(100, 9)],
    )
    rows = []
    for _ in range(150):
        drawn = random.choice(1000, 60, p=chance / chance.sum())
        X_test = np.c_[drawn + 10, drawn]
        found = ga.score_holdout(
            ZERO, [[0, 0], [1, 1]], [0, 0], X_test, errors[drawn], weights=1 / chance[drawn]
        )
        rows.append(found.scores.iloc[0])
    rows = pd.DataFrame(rows)
    assert rows.rmse.mean() == pytest.approx(np.mean(errors**2) ** 0.5, rel=0.02)
    assert rows.rmse_se.mean() == pytest.approx(rows.rmse.std(), rel=0.2)
