"""What must hold for any survey under default settings, tried on seeded random ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import geostat_assess as ga

GRID = ga.make_grid((0, 0, 1000, 1000), 1000 / 30)
SEEDS = [11, 12]


def even_points(random, side=10):
    """One sample at a random place in each square of a regular division."""
    corners = np.array(list(np.ndindex(side, side)))
    return pd.DataFrame((corners + random.random(corners.shape)) * 1000 / side, columns=["x", "y"])


def with_hot_spots(seed, count):
    """100 independent samples near 10, of which `count` are between 200 and 20,000."""
    random = np.random.default_rng(seed)
    X, y = even_points(random), 10 * random.lognormal(0, 0.3, 100)
    y[random.choice(100, count, replace=False)] = 200 * 100 ** random.random(count)
    return X, y


def shares(X, y, threshold, grid=GRID, **flags):
    result = ga.map_exceedance(ga.OrdinaryKriging().fit(X, y, **flags), grid, threshold)
    return result.areas.loc[0, ["share", "share_lower", "share_upper"]].to_numpy(float)


def assert_like_the_count(found, k, n=100):
    lower, upper = stats.beta.interval(0.9, k + 0.5, n - k + 0.5)
    assert_allclose(found, [k / n, lower, upper], atol=0.3 * (upper - lower) + 0.002)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("k", [0, 1, 2, 5, 25])
@pytest.mark.parametrize("background", ["measured", "non-detects"])
def test_k_of_n_give_the_share_and_the_interval_of_the_count(seed, k, background):
    X, y = with_hot_spots(seed, k)
    censored = (y < 50) & (background == "non-detects")
    assert_like_the_count(shares(X, np.where(censored, 30, y), 50, censored=censored), k)


@pytest.mark.parametrize("threshold", [50, 5e4])
def test_no_exceedance_leaves_room_for_a_hot_spot_however_high_the_threshold(threshold):
    assert_like_the_count(shares(*with_hot_spots(3, 0), threshold), 0)


def test_where_every_sample_exceeds_there_is_room_for_clean_ground():
    assert_like_the_count(shares(*with_hot_spots(3, 0), 1), 100)


def two_parts(X):
    """The samples and the grid with a class, and a zone, for the eastern quarter."""
    east = (GRID.x + 0 * GRID.y > 700).transpose("y", "x").astype(int)
    return X.assign(part=pd.Categorical((X.x > 700).astype(int))), GRID.assign(part=east, zone=east)


def test_a_clean_stratum_leaves_room_for_a_hot_spot_whatever_the_others_hold():
    X, y = with_hot_spots(3, 0)
    y[-1], (X, grid) = 12_000, two_parts(X)
    model = ga.StratifiedKriging(ga.OrdinaryKriging(), by="part").fit(X, y)
    west = ga.map_exceedance(model, grid, 400).areas.iloc[1]
    assert_like_the_count(west[["share", "share_lower", "share_upper"]].to_numpy(float), 0, 70)


@pytest.mark.parametrize("limit", [1e3, 1e6])
@pytest.mark.parametrize("kind", ["drift", "strata"])
def test_a_class_with_only_high_limits_may_be_anything(kind, limit):
    X, y = with_hot_spots(3, 0)
    X, grid = two_parts(X)
    model = ga.ExternalDriftKriging(["part"])
    if kind == "strata":
        model = ga.StratifiedKriging(ga.OrdinaryKriging(), by="part", min_samples=40)
    model.fit(X, np.where(X.part == 1, limit, y), X.part == 1)
    east = ga.map_exceedance(model, grid, 12).areas.iloc[2]
    assert east.share_lower < 0.05 < east.share < 0.7 < 0.9 < east.share_upper


@pytest.mark.parametrize("k", [3, 25])
@pytest.mark.parametrize("kind", ["censored", "above"])
def test_normal_scores_also_give_the_count_beside_limits(kind, k):
    X, y = with_hot_spots(11, k)
    flags, values = (y < 50, y.clip(30)) if kind == "censored" else (y > 50, y.clip(max=100))
    model = ga.OrdinaryKriging(transform="normal-score").fit(X, values, **{kind: flags})
    assert ga.map_exceedance(model, GRID, 50).areas.share[0] == pytest.approx(k / 100, abs=0.03)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lone_exceedance_has_the_highest_probability_and_the_region(seed):
    X, y = with_hot_spots(seed, 1)
    model = ga.OrdinaryKriging().fit(X, y)
    result, hot = ga.map_exceedance(model, GRID, 50), X.iloc[y.argmax()]
    distance = np.hypot(GRID.y - hot.y, GRID.x - hot.x).values
    assert distance.flat[result.probability.values.argmax()] < 40
    assert 0 < distance[result.region == 1].max() < 150
    assert model.predict(X)[y.argmax()] == y.max()
    assert f"outlier in row {y.argmax()}" in " ".join(model.notes_)


@pytest.mark.parametrize("seed", SEEDS)
def test_how_extreme_a_value_is_does_not_change_the_variogram(gaussian_field, seed):
    X, z = gaussian_field(100, seed)
    lags, found = np.array([30.0, 100, 300]), []
    for factor in (1, 1e2, 1e8):
        y = np.exp(z) * np.where(z == z.max(), factor, 1)
        variogram = ga.OrdinaryKriging().fit(X, y).variogram_
        found.append(variogram.semivariance(lags) / variogram.semivariance(lags[-1]))
    assert np.ptp(found, axis=0).max() < 0.05


@pytest.mark.parametrize("rule", ["area-true", "inner", "outer", "cost=3"])
def test_cells_of_equal_probability_are_never_parted(rule):
    variogram = ga.Variogram(0.1, [ga.Structure("spherical", 1, 60)])
    X, y = with_hot_spots(0, 0)
    model = ga.OrdinaryKriging(variogram=variogram).fit(X[::10], y[::10] / 3)
    result = ga.map_exceedance(model, GRID, 4, region=rule)
    probability = result.probability.values.round(9)
    inside = result.region.values == 1
    assert not set(probability[inside]) & set(probability[~inside])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["rounded", "bounded", "above", "presence"])
def test_coarser_results_give_about_the_area_of_exact_ones(gaussian_field, seed, kind):
    X, z = gaussian_field(100, seed)
    y = 3 * np.exp(z - np.median(z))
    coarse, threshold, flags = {
        "rounded": (y.round(), 3, {}),
        "bounded": (y.clip(max=3.5), 3.499, {}),
        "above": (y.clip(max=3.5), 3.5, {"above": y > 3.5}),
        "presence": (1.0 * (y > 3.5), 0, {}),
    }[kind]
    assert_allclose(shares(X, coarse, threshold, **flags), shares(X, y, 3.5), atol=0.045)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("where", ["at the wells", "elsewhere"])
def test_non_detects_with_a_high_limit_change_nothing(gaussian_field, seed, where):
    X, z = gaussian_field(130, seed)
    y, blind = np.exp(z), np.arange(130) >= 100
    if where == "at the wells":
        X.iloc[100:] = X.iloc[:30]
    without = ga.OrdinaryKriging().fit(X[:100], y[:100])
    model = ga.OrdinaryKriging().fit(X, np.where(blind, 1000, y), blind)
    means = [float(ga.predict_grid(m, GRID).prediction.mean()) for m in (model, without)]
    assert means[0] == pytest.approx(means[1], rel=0.01)
    chances = [m.predict_exceedance(X + 20, 2).mean() for m in (model, without)]
    assert chances[0] == pytest.approx(chances[1], abs=0.005)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("part", [0.05, 0.7])
def test_below_the_limit_the_interval_spans_what_the_data_allow(gaussian_field, seed, part):
    X, z = gaussian_field(100, seed, scale=60)
    y = np.exp(2 * z)
    limit = np.quantile(y, 0.75)
    model = ga.OrdinaryKriging().fit(X, y.clip(limit), y < limit)
    result = ga.map_exceedance(model, GRID, part * limit)
    assert result.areas.share_lower[0] < 0.33
    assert result.areas.share_upper[0] > 0.95
    assert "below the detection limit at 75 of 100 locations" in repr(result)
    assert not any("Every sample" in note for note in result.notes)


@pytest.mark.parametrize("transform", ["auto", "log", "boxcox", "normal-score", "none"])
def test_replicates_count_as_their_arithmetic_mean(gaussian_field, transform):
    X, z = gaussian_field(50, 11)
    rows = np.exp(z[:, None] + np.random.default_rng(0).normal(size=(50, 3)))
    model = ga.OrdinaryKriging(transform=transform)
    expected = model.fit(X, rows.mean(axis=1)).predict(X + 20, return_std=True)
    model.fit(X.loc[X.index.repeat(3)].to_numpy(), rows.ravel())
    assert_allclose(model.predict(X + 20, return_std=True), expected, rtol=1e-4)
    assert_allclose(model.predict(X), rows.mean(axis=1))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shift", [0, 1, 50])
def test_the_area_and_its_interval_do_not_depend_on_the_grid(seed, shift):
    centres = (np.array(list(np.ndindex(8, 8))) + 0.5) * 125
    matrix = np.exp(-np.linalg.norm(centres[:, None] - centres, axis=2) / 200)
    y = np.exp(
        np.random.default_rng(seed).multivariate_normal(np.zeros(64), matrix, method="cholesky")
    )
    coarse, fine = (
        shares(centres + shift, y, np.median(y), ga.make_grid((0, 0, 1000, 1000), size))
        for size in (125, 25)
    )
    assert_allclose(coarse, fine, atol=0.02)
    assert coarse[2] - coarse[1] > 0.07


@pytest.mark.parametrize("seed", [*SEEDS, 13, 14])
@pytest.mark.parametrize("k", [0, 1, 3, 6, 20])
def test_the_mean_of_the_map_is_near_that_of_evenly_spread_samples(seed, k):
    X, y = with_hot_spots(seed, k)
    mean = ga.predict_grid(ga.AutoKriging().fit(X, y), GRID).prediction.mean()
    assert float(mean) == pytest.approx(y.mean(), rel=0.3)
