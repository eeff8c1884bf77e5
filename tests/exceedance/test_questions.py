"""Verdicts, counts exposed, means and minimum limits equal what the realisations themselves say."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga
from geostat_assess.simulation import reduce_realizations

LIMIT = 1.5
ENDS = [0.05, 0.95]
EXPOSED = ["exposed", "exposed_lower", "exposed_upper", "exposed_total"]
AREAS = ["area_km2", "area_lower_km2", "area_upper_km2", "total_km2"]
MEANS = ["mean", "mean_lower", "mean_upper"]
PLOTS = gpd.GeoDataFrame(
    geometry=[shapely.box(250, 1_250, 1_450, 2_350), shapely.box(1_800, 1_000, 2_900, 1_500)]
)
PATHS = {
    "points": {},
    "coarse": {"coarsen": 3},
    "cells": {"support": "cell"},
    "polygons": {"support": PLOTS},
}


def kriging(transform="log", nugget=0.2):
    variogram = ga.Variogram(nugget, [ga.Structure("exponential", 0.4, 700)])
    return ga.OrdinaryKriging(variogram=variogram, transform=transform)


@pytest.fixture(scope="module")
def survey():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(0, 3_000, (40, 2)), columns=["x", "y"])
    return X, np.exp(X.x / 1_000 - 1.5 + random.normal(0, 0.5, 40))


@pytest.fixture(scope="module")
def model(survey):
    return kriging().fit(*survey)


@pytest.fixture(scope="module")
def grid():
    grid = ga.make_grid((0, 0, 3_000, 3_000), 100)
    grid["mask"] = grid.y + grid.x > 620
    grid["zone"] = 0 * grid.y + grid.x // 1_100
    grid["people"] = ("y", "x"), np.random.default_rng(1).lognormal(2, 1.5, (30, 30)).round()
    return grid


@pytest.mark.parametrize("below", [False, True])
def test_each_column_is_that_of_the_simulated_maps(model, grid, below):
    options = {"below": below, "weights": grid.people, "max_share": 0.3}
    result = ga.map_exceedance(model, grid, LIMIT, 100, **options)
    maps = ga.simulate(model, grid, 100).values
    for row in result.areas.itertuples():
        own = (grid.mask & (row.zone == "all" or grid.zone == int(row.zone))).values
        values = maps[:, own]
        people = grid.people.values[own]
        affected = values < LIMIT if below else values > LIMIT
        assert row.exposed_total == people.sum()
        assert_allclose(row.exposed, result.probability.values[own] @ people)
        assert_allclose(
            [row.exposed_lower, row.exposed_upper], np.quantile(affected @ people, ENDS)
        )
        assert_allclose(row.mean, values.mean())
        assert_allclose([row.mean_lower, row.mean_upper], np.quantile(values.mean(axis=1), ENDS))
        over = np.mean(affected.sum(axis=1) * 10 > 3 * own.sum())
        assert row.probability_over_share == over
        assert row.verdict == ("over" if over >= 0.9 else "under" if over <= 0.1 else "undecided")
    assert set(result.areas.verdict) == {"over", "under", "undecided"} or below
    outside = int(grid.people.where(~grid.mask).sum())
    assert any(f"Of these, {outside:,} (" in note for note in result.notes)


@pytest.mark.parametrize("path", [*PATHS, "divided"])
def test_one_person_per_square_kilometre_gives_the_area(model, grid, path):
    if path == "divided":
        grid = ga.make_grid((0, 0, 3_000, 3_000), 500)
    weights = np.full((grid.sizes["y"], grid.sizes["x"]), 9 / grid.sizes["x"] ** 2)
    result = ga.map_exceedance(model, grid, LIMIT, 30, weights=weights, **PATHS.get(path, {}))
    assert_allclose(result.areas[EXPOSED], result.areas[AREAS], rtol=1e-6, atol=1e-7)
    assert (path == "divided") == any("Each cell is assessed at" in n for n in result.notes)


@pytest.mark.parametrize("path", PATHS)
def test_below_is_the_complement_of_above(model, grid, path):
    above, below = (
        ga.map_exceedance(model, grid, LIMIT, 30, below=side, weights="people", **PATHS[path])
        for side in (False, True)
    )
    xr.testing.assert_allclose(below.probability, 1 - above.probability)
    assert_allclose(below.areas[MEANS], above.areas[MEANS])
    assert_allclose(below.areas.exposed + above.areas.exposed, above.areas.exposed_total)
    if path != "coarse":  # which adds the nugget's noise to both sides with the same sign
        assert_allclose(below.share_draws, 1 - above.share_draws)
        inner, outer = below.delineate("inner"), above.delineate("outer")
        assert not (inner.inside & outer.inside).any()
    assert repr(below).startswith("Below 1.5")


def test_a_coarse_grid_gives_the_intervals_of_counts_and_means_of_every_cell(model, grid):
    full, coarse = (
        ga.map_exceedance(model, grid, LIMIT, 1_000, weights="people", coarsen=n).areas
        for n in (1, 2)
    )
    assert_array_equal(coarse.exposed, full.exposed)
    for name in ("exposed", "mean"):
        ends = [f"{name}_lower", f"{name}_upper"]
        width = np.diff(full[ends])
        assert (np.abs(coarse[ends] - full[ends]) < 0.13 * width).all(axis=None)
    # Values without the nugget would be 10% lower.
    assert_allclose(coarse["mean"], full["mean"], rtol=0.03)


def test_a_coarse_grid_gives_small_zones_the_mean_of_their_own_covariates(survey, grid):
    X = survey[0].assign(farmed=np.arange(40) % 2)
    values = 50.0 * X.farmed + np.random.default_rng(2).normal(size=40)
    model = ga.ExternalDriftKriging(variogram=ga.Variogram(1.0, []), transform="none")
    grid = grid.assign(farmed=(grid.people > 7) * 1.0)
    areas = ga.map_exceedance(model.fit(X, values), grid, 20, 50, coarsen=10).areas
    predicted = ga.predict_grid(model, grid).prediction
    assert_allclose(areas["mean"][1:], predicted.groupby(grid.zone).mean(), atol=0.2)


@pytest.mark.parametrize("support", ["cell", PLOTS])
def test_the_mean_of_a_block_has_the_normal_interval_in_any_number_of_groups(
    survey, support, monkeypatch
):
    model = kriging("none").fit(*survey)
    grid = ga.make_grid((0, 0, 3_000, 3_000), 1_500)
    whole = ga.map_exceedance(model, grid, LIMIT, 600, support=support)
    monkeypatch.setattr("geostat_assess.exceedance.chances._MOST_BLOCK_MEANS", 600)
    grouped = ga.map_exceedance(model, grid, LIMIT, 600, support=support)
    for blocks in (whole.blocks, grouped.blocks):
        scores = blocks[MEANS].sub(whole.blocks["mean"], axis=0).div(whole.blocks.sd, axis=0)
        assert_allclose(scores, [[0, -1.645, 1.645]] * len(blocks), atol=0.35)
    expected = np.average(whole.blocks["mean"], weights=whole.blocks.area_km2)
    assert_allclose(whole.areas["mean"][0], expected, atol=0.03)


def test_cell_means_by_tile_agree_with_those_simulated_together(model, grid, monkeypatch):
    def run(seed):
        return ga.map_exceedance(model, grid, LIMIT, 400, seed, support="cell", weights="people")

    whole = run(0)
    monkeypatch.setattr("geostat_assess.exceedance.support._MOST_POINTS_TOGETHER", 1_000)
    monkeypatch.setattr("geostat_assess.exceedance.support._GROUP_POINTS", 1_300)
    monkeypatch.setattr("geostat_assess.exceedance.tiled_means._THINNED_POINTS", 1_000)
    monkeypatch.setattr("geostat_assess.grid.cells.TILE_CELLS", 200)
    tiled = run(1)
    assert any("by tile" in note for note in tiled.notes)
    assert abs(tiled.probability - whole.probability).max() < 0.13
    for name in ("share", "exposed", "mean"):
        columns = [name, f"{name}_lower", f"{name}_upper"]
        width = np.diff(whole.areas[columns[1:]])
        assert (np.abs(tiled.areas[columns] - whole.areas[columns]) <= 0.3 * width).all(axis=None)
    targets = whole.ranking.support.targets
    fresh = reduce_realizations(model, targets, lambda batch, _: batch.above(LIMIT), 400, 2, 1)
    above = np.concatenate(list(fresh))
    inner, outer = (tiled.delineate(rule).inside for rule in ("inner", "outer"))
    for holds in (above[:, inner].all(axis=1), ~above[:, ~outer].any(axis=1)):
        assert 0.85 < holds.mean() < 0.98


def test_polygon_means_do_not_depend_on_the_tiles(model, grid, monkeypatch):
    whole = ga.map_exceedance(model, grid, LIMIT, 20, support=PLOTS, weights="people")
    monkeypatch.setattr("geostat_assess.grid.cells.TILE_CELLS", 70)
    tiled = ga.map_exceedance(model, grid, LIMIT, 20, support=PLOTS, weights="people")
    xr.testing.assert_identical(tiled.probability, whole.probability)
    pd.testing.assert_frame_equal(tiled.areas, whole.areas)


def test_the_means_do_not_come_from_a_focused_model(survey, grid):
    model = ga.OrdinaryKriging(variogram="spherical", transform="log").fit(*survey)
    plain, focused = (ga.map_exceedance(model, grid, LIMIT, 4, focus=on) for on in (False, True))
    assert focused.model is not model
    assert_allclose(focused.areas[MEANS], plain.areas[MEANS])


def test_the_self_check_of_a_minimum_mirrors_that_of_a_maximum(model):
    above, below = (ga.check_probabilities(model, [LIMIT], below=b).scores for b in (False, True))
    assert_allclose(below[["brier", "skill"]], above[["brier", "skill"]])
    shares = ["predicted_share", "observed_share"]
    assert_allclose(below[shares], 1 - above[shares])


@pytest.mark.parametrize("transform", ["none", "normal-score"])
def test_a_value_at_the_minimum_is_not_below_it(survey, transform):
    X = survey[0]
    values = np.resize([2.0, 2.0, 5.0, 8.0, 1.0], 40)
    model = kriging(transform).fit(X, values)
    first = X.iloc[0]
    grid = ga.make_grid((first.x - 50, first.y - 50, first.x + 2_950, first.y + 2_950), 100)
    X = X.assign(x=np.r_[grid.x[0], X.x[1:]], y=np.r_[grid.y[-1], X.y[1:]])
    result = ga.map_exceedance(model.fit(X, values), grid, 2, 20, below=True)
    assert result.probability[-1, 0] == 0
    contrast = ga.contrast_areas(model, grid, [2, 1.5], below=True).query("method == 'voronoi'")
    assert contrast.share.iloc[0] == contrast.share.iloc[1] > 0


def test_non_detects_hide_the_side_only_if_their_limit_is_above_the_minimum(survey, grid):
    X, values = survey
    model = kriging().fit(X, values.clip(0.5), censored=values < 0.5)
    results = ga.map_exceedances(model, grid, [0.5, 0.4], 20, below=True)
    assert results[0.5].caveat is None
    assert "below the detection limit" in results[0.4].caveat


@pytest.mark.parametrize(("threshold", "word"), [(1e-3, "No sample"), (1e3, "Every sample")])
def test_counts_and_verdicts_allow_for_low_spots_that_no_sample_hit(model, grid, threshold, word):
    share = 0.02 if threshold < 1 else 0.98
    options = {"below": True, "weights": "people", "max_share": share}
    result = ga.map_exceedance(model, grid, threshold, 100, **options)
    row = result.areas.iloc[0]
    assert 0.03 < row.share_upper - row.share_lower < 0.07  # about 1.9 / 40
    width = (row.exposed_upper - row.exposed_lower) / row.exposed_total
    assert_allclose(width, row.share_upper - row.share_lower)
    assert row.verdict == "undecided"
    assert result.notes[-1].startswith(f"{word} is known to lie below")


def test_land_beyond_the_samples_is_mapped_and_added_up_by_zone(model):
    grid = ga.make_grid((0, 0, 9_000, 3_000), 200)
    grid["zone"] = 0 * grid.y + grid.x // 3_000
    result = ga.map_exceedance(model, grid, LIMIT, 1)
    beyond = 1 - result.applicable.groupby(grid.zone).mean()
    assert_allclose(result.areas.share_not_applicable[1:], beyond, rtol=1e-6)
    assert beyond[0] < 0.05 < beyond[1] < beyond[2] == 1
    assert any(note.endswith("these zones: 1, 2.") and note.caution for note in result.notes)


def test_the_figures_of_a_minimum_say_below(model, grid):
    result = ga.map_exceedance(model, grid, LIMIT, 5, below=True)
    assert result.plot_area(Figure().subplots()).get_xlabel().startswith("Area below 1.5")


def test_a_zone_far_beyond_the_samples_gets_no_verdict():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.uniform(0, 500, 80), "y": random.uniform(0, 500, 80)})
    model = ga.OrdinaryKriging(variogram=ga.Variogram(1.0)).fit(X, random.normal(size=80))
    grid = ga.make_grid((0, 0, 2000, 500), 50)
    grid["zone"] = (grid.x > 500) & (grid.y > 0)
    areas = ga.map_exceedance(model, grid, 1.5, 50, max_share=0.5).areas[1:]
    assert areas.probability_over_share.tolist() == [0, 0]
    assert areas.verdict.tolist() == ["under", "undecided"]


def test_a_zone_without_cells_gets_no_verdict(model, grid):
    zone = grid.zone.assign_attrs(names=["west", "middle", "east", "elsewhere"])
    areas = ga.map_exceedance(model, grid.assign(zone=zone), LIMIT, 5, max_share=0.2).areas
    assert areas.iloc[-1][["probability_over_share", *MEANS]].isna().all()
    assert areas.verdict.iloc[-1] == "undecided"


def test_weights_are_placed_by_their_coordinates(model, grid):
    turned = grid.people.sortby("y").transpose("x", "y").where(grid.people > 0)
    first, second = (ga.map_exceedance(model, grid, 1, 5, weights=w) for w in (turned, "people"))
    pd.testing.assert_frame_equal(first.areas, second.areas)
    with pytest.raises(ga.InputError, match="their x differs"):
        ga.map_exceedance(model, grid, 1, weights=turned.assign_coords(x=turned.x + 100))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_share": 20}, "max_share must lie between 0 and 1"),
        ({"max_share": 0}, "max_share must lie between 0 and 1"),
        ({"max_share": 0.2, "level": 0.5}, "level above 0.5"),
        ({"below": 6.5}, "below must be True or False"),
        ({"weights": np.ones((3, 3))}, "grid's shape"),
        ({"weights": np.full((30, 30), -9999)}, "one is -9999"),
        ({"weights": np.full((30, 30), np.inf)}, "one is inf"),
        ({"weights": np.full((30, 30), "a")}, "must be numbers"),
        ({"weights": np.zeros((30, 30))}, "None of the weights"),
        ({"weights": "poeple"}, "poeple"),
    ],
)
def test_wrong_questions_are_refused(model, grid, options, message):
    with pytest.raises(ga.InputError, match=message):
        ga.map_exceedance(model, grid, LIMIT, **options)
