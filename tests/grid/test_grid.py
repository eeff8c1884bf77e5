import numpy as np
import pandas as pd
import pyproj
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import geostat_assess as ga
from geostat_assess.grid.geometry import cell_area_km2

VARIOGRAM = ga.Variogram(0.05, [ga.Structure("exponential", 0.2, 300)])


@pytest.fixture(scope="module")
def grid():
    return ga.datasets.load_meuse_grid()


def fitted(X, y, drift=("dist", "soil")):
    return ga.ExternalDriftKriging(drift, variogram=VARIOGRAM, transform="log").fit(X, y)


def test_a_grid_is_north_up_with_centres_inside_its_bounds():
    grid = ga.make_grid((0, 0, 30, 20), 10, crs=25832)
    assert grid.rio.transform() == Affine(10, 0, 0, 0, -10, 20)
    assert (grid.x.values.tolist(), grid.y.values.tolist()) == ([5, 15, 25], [15, 5])


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (((0, 0, 1, 1), 0.1, 4326), "degrees"),
        (((0, 1, 0, 1), 1), "bounds"),
        (((0, 0, 1, 1), 0), "resolution"),
        (((0, 0, 1e6, 1e6), 1), "coarser"),
    ],
)
def test_impossible_grids_are_refused(arguments, word):
    with pytest.raises(ga.InputError, match=word):
        ga.make_grid(*arguments)


@pytest.mark.parametrize("crs", [25832, 3035, 3857])
def test_cell_area_is_the_area_on_the_ground(crs):
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(9, 52)
    grid = ga.make_grid((x, y, x + 1000, y + 1000), 1000, crs)
    ring = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(
        x + np.array([0, 1000, 1000, 0]), y + np.array([0, 0, 1000, 1000])
    )
    ground = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*ring)[0] / 1e6
    assert cell_area_km2(grid, grid.x.values, grid.y.values)[0] == pytest.approx(ground, rel=2e-3)


def test_each_cell_holds_the_prediction_at_its_centre(meuse, grid):
    model = fitted(meuse.X, meuse.y)
    maps = ga.predict_grid(model, grid)
    table = grid.assign(maps).to_dataframe().reset_index().query("mask")
    assert_allclose(model.predict(table, return_std=True), [table.prediction, table.sd])
    assert_array_equal(maps.prediction.notnull(), grid["mask"])
    assert (maps.rio.crs, maps.rio.transform()) == (grid.rio.crs, grid.rio.transform())


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda grid: grid.transpose("x", "y"),
        lambda grid: grid.isel(y=slice(None, None, -1)),
        lambda grid: grid.isel(x=slice(10, 60, 3), y=slice(30, None, 2)),
    ],
    ids=["transposed", "south up", "cut and thinned"],
)
def test_the_layout_of_a_grid_does_not_change_its_cells(meuse, grid, rearrange):
    model = fitted(meuse.X, meuse.y)
    found = ga.predict_grid(model, rearrange(grid)).prediction
    assert_allclose(found, ga.predict_grid(model, grid).prediction.sel(x=found.x, y=found.y))


def test_a_nodata_cell_costs_only_that_cell(meuse, grid):
    model, holed = fitted(meuse.X, meuse.y), grid.copy(deep=True)
    cell = tuple(np.argwhere(grid["mask"].values)[1500])
    holed["dist"][cell] = np.nan
    expected = ga.predict_grid(model, grid).prediction
    expected[cell] = np.nan
    assert_allclose(ga.predict_grid(model, holed).prediction, expected)


def test_an_unseen_category_is_nodata_counted_and_not_assessed(meuse, grid):
    kept = meuse.X.soil.astype(int) != 3
    model, unseen = fitted(meuse.X[kept], meuse.y[kept]), int((grid.soil == 3).sum())
    result = ga.map_exceedance(model, grid, 500, realizations=2)
    assert_array_equal(result.probability.notnull(), grid["mask"] & (grid.soil != 3))
    assert f"{unseen} cells have a category of 'soil'" in " ".join(result.notes)
    assert result.areas.total_km2[0] == pytest.approx((3103 - unseen) * 0.0016)


def test_swapped_axes_are_refused(meuse, grid):
    model = fitted(meuse.X.rename(columns={"x": "y", "y": "x"}), meuse.y)
    with pytest.raises(ga.InputError, match="miss the grid"):
        ga.predict_grid(model, grid)


def test_swapped_axes_of_a_national_grid_do_not_give_a_flat_map_in_silence():
    """In the Dutch national CRS, swapped samples land right beside the country."""
    rng = np.random.default_rng(0)
    swapped = {"y": rng.uniform(15e3, 275e3, 50), "x": rng.uniform(310e3, 610e3, 50)}
    model = fitted(pd.DataFrame(swapped), rng.lognormal(size=50), [])
    try:
        said = ga.predict_grid(model, ga.make_grid((1e4, 3e5, 2.8e5, 6.2e5), 1e4, 28992)).notes
    except ga.InputError as error:
        said = [str(error)]
    assert "sample" in " ".join(said)


def test_any_regressor_gets_its_columns_by_name(meuse, grid):
    X = meuse.X[["dist", "y", "x"]]
    maps = ga.predict_grid(LinearRegression().fit(X, 3 * X.dist + X.x - X.y), grid)
    assert list(maps) == ["prediction"]
    assert_allclose(maps.prediction, 3 * grid.dist.astype(float) + grid.x - grid.y)


def test_a_covariate_far_outside_its_sampled_range_is_noted(meuse, grid):
    maps = ga.predict_grid(fitted(meuse.X, meuse.y), grid.assign(dist=grid.dist * 10))
    assert "dist" in " ".join(maps.notes)


def test_cells_with_an_empty_window_are_noted(meuse, grid):
    model = ga.OrdinaryKriging(variogram=VARIOGRAM, transform="log", radius=100)
    maps = ga.predict_grid(model.fit(meuse.X, meuse.y), grid)
    assert any("window" in note or "radius" in note for note in model.notes_ + maps.notes)
