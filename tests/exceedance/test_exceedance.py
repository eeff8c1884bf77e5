import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])
FOOT = 1200 / 3937


@pytest.fixture(scope="module")
def samples(gaussian_field):
    """Samples west of x = 600, the first on a cell centre and at the threshold."""
    X, z = gaussian_field(80, 0)
    X.iloc[0], z[0] = [25, 25], 0
    return X[X.x < 600], np.exp(z[X.x < 600])


@pytest.fixture(scope="module")
def model(samples):
    return ga.OrdinaryKriging(variogram=VARIOGRAM, transform="log").fit(*samples)


@pytest.fixture(scope="module")
def grid():
    grid = ga.make_grid((0, 0, 1000, 1000), 50)
    x, y = np.meshgrid(grid.x, grid.y)
    zone = np.select([x > 800, y > 500], ["east", "north"], "south")
    return grid.assign(zone=(("y", "x"), zone), mask=(("y", "x"), x + y < 1700))


@pytest.fixture(scope="module")
def result(model, grid):
    return ga.map_exceedance(model, grid, 1, realizations=400, seed=1)


def test_probability_is_that_of_the_model_at_the_centres(model, result):
    table = result.probability.to_dataframe().dropna().reset_index()
    assert_allclose(table.probability, model.predict_exceedance(table, 1), atol=1e-12)
    assert result.probability.sel(x=25, y=25) == 0


def test_share_is_the_mean_probability_in_every_zone(grid, result):
    areas = result.areas.set_index("zone")
    assert list(areas.index) == ["all", "east", "north", "south"]
    for zone, row in areas.iterrows():
        inside = grid["mask"] & ((grid.zone == zone) | (zone == "all"))
        assert row.share == pytest.approx(float(result.probability.where(inside).mean()))
        assert row.total_km2 == pytest.approx(int(inside.sum()) * 0.0025)
        assert row.area_km2 == pytest.approx(row.share * row.total_km2)
    sums = areas[["total_km2", "area_km2", "region_km2", "samples"]]
    assert_allclose(sums[1:].sum(), sums.iloc[0])


def test_bounds_are_quantiles_of_the_simulated_shares(grid, result):
    above = (ga.simulate(result.model, grid, 400, seed=1) > 1).where(grid["mask"])
    assert_allclose(result.share_draws, above.mean(["x", "y"]))
    for row in result.areas[1:].itertuples():
        shares = above.where(grid.zone == row.zone).mean(["x", "y"])
        assert_allclose([row.share_lower, row.share_upper], np.quantile(shares, [0.05, 0.95]))


@pytest.mark.parametrize("neighbors", [None, 12])
@pytest.mark.parametrize("transform", ["auto", "none", "boxcox", "normal-score"])
@pytest.mark.parametrize("threshold", [0, 1])
def test_draws_match_simulation_and_centre_on_the_share(
    samples, grid, transform, neighbors, threshold
):
    X, y = samples
    model = ga.OrdinaryKriging(variogram="exponential", transform=transform, neighbors=neighbors)
    result = ga.map_exceedance(model.fit(X, np.floor(2 * y)), grid, threshold, 200, seed=2)
    above = (ga.simulate(result.model, grid, 200, seed=2) > threshold).where(grid["mask"])
    draws = result.share_draws
    assert_allclose(draws, above.mean(["x", "y"]))
    assert draws.mean() == pytest.approx(result.areas.share[0], abs=4 * draws.std() / 200**0.5)


def test_region_has_the_expected_area_and_the_likeliest_cells(grid, result):
    region, probability = result.region.values, result.probability.values
    assert region.dtype == np.uint8
    assert_array_equal(region == 255, ~grid["mask"])
    assert abs((region == 1).sum() - np.nansum(probability)) <= 0.5
    assert probability[region == 1].min() >= probability[region == 0].max()


@pytest.mark.parametrize(("threshold", "cells"), [(1e3, 0), (1.5, 0), (0.5, 100), (-1e3, 100)])
def test_region_of_a_flat_map_is_all_or_nothing_and_says_why(threshold, cells):
    flat = ga.OrdinaryKriging(variogram=ga.Variogram(1)).fit([[1, 1], [9, 9]], [0, 2])
    region = ga.map_exceedance(flat, ga.make_grid((0, 0, 100, 100), 10), threshold, 1).designated
    assert region.raster.sum() == cells
    assert bool(region.notes) == (abs(threshold) < 2)


def test_a_zone_without_samples_says_how_far_the_nearest_is(samples, grid, result):
    cells = grid.to_dataframe().reset_index().query("mask and zone == 'east'")
    X, row = samples[0], result.areas.set_index("zone").loc["east"]
    gaps = np.hypot(cells.x.values[:, None] - X.x.values, cells.y.values[:, None] - X.y.values)
    assert row.samples == 0
    assert row.nearest_sample_m == pytest.approx(gaps.min())


def test_thresholds_share_their_realisations_for_any_worker_count(model, grid, result):
    results = ga.map_exceedances(model, grid, [2, 1], realizations=10, seed=1, n_jobs=1)
    assert_array_equal(results[1].share_draws, result.share_draws[:10])
    assert (results[2].share_draws <= results[1].share_draws).all()


@pytest.mark.parametrize("transform", ["auto", "log", "normal-score"])
def test_a_threshold_beyond_every_sample_is_unlikely_and_noted(samples, grid, transform):
    model = ga.OrdinaryKriging(transform=transform).fit(*samples)
    result = ga.map_exceedance(model, grid, 1.5 * samples[1].max(), realizations=2)
    assert 0 < result.areas.share[0] < 0.05
    assert "extrapolated" in " ".join(result.notes)


def test_a_crs_in_feet_gives_metric_areas_and_distances(samples, grid, result):
    def to_feet(data):
        return {"x": (data.x + 3e5) / FOOT, "y": (data.y + 6e4) / FOOT}

    X, y = samples
    model = ga.OrdinaryKriging(variogram=VARIOGRAM.rescaled(1 / FOOT), transform="log")
    feet = grid.drop_vars("spatial_ref").assign_coords(to_feet(grid)).rio.write_crs(2263)
    found = ga.map_exceedance(model.fit(X.assign(**to_feet(X)), y), feet, 1, realizations=2).areas
    columns = ["total_km2", "area_km2", "nearest_sample_m"]
    assert_allclose(found[columns], result.areas[columns], rtol=1e-6)


@pytest.mark.parametrize(("width", "height"), [(1, 1), (7, 1), (1, 7)])
def test_one_realisation_of_one_cell_or_row_has_the_usual_shapes(model, width, height):
    grid = ga.make_grid((0, 0, 40 * width, 40 * height), 40, crs=None)
    result = ga.map_exceedance(model, grid, 1, realizations=1)
    assert result.probability.shape == result.region.shape == (height, width)
    assert result.share_draws.shape == (1,)
    assert result.areas.total_km2[0] == pytest.approx(width * height * 0.0016)


@pytest.mark.parametrize(
    "wrong", [{"threshold": np.nan}, {"realizations": 0}, {"level": 90}, {"seed": -1}], ids=str
)
def test_a_wrong_argument_is_named(model, grid, wrong):
    with pytest.raises(ga.InputError, match=next(iter(wrong))):
        ga.map_exceedance(model, grid, **{"threshold": 1, **wrong})
