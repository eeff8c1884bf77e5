"""Tiles, temporary files and Dask chunks give what a grid in memory gives."""

import copy
import pickle

import dask
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import geostat_assess as ga
from geostat_assess.grid.cells import Cells


@pytest.fixture(scope="module")
def meuse():
    samples, grid = ga.datasets.load_meuse(), ga.datasets.load_meuse_grid()
    model = ga.ExternalDriftKriging(["sqrt_dist", "ffreq"], transform="log", neighbors=20)
    grid["sqrt_dist"][60:63] = np.nan
    grid["sqrt_dist"][80:90, 20] = 9
    grid["ffreq"][40:50, 40:45] = 7
    grid["zone"] = (grid.y // 700 + 0 * grid.x).transpose("y", "x")
    return samples, model.fit(samples.X, samples.y), grid


def pretend_large(monkeypatch):
    monkeypatch.setattr("geostat_assess.grid.cells.TILE_CELLS", 300)
    monkeypatch.setattr("geostat_assess.grid.storage.MOST_IN_MEMORY", 0)
    for module in ("grid.storage", "exceedance.zones", "exceedance.region_rules"):
        monkeypatch.setattr(f"geostat_assess.{module}.WINDOW_CELLS", 500)


def test_maps_areas_and_notes_do_not_depend_on_the_tiles(meuse, monkeypatch):
    _, model, grid = meuse

    def run():
        result = ga.map_exceedance(model, grid, 500, 20, focus=False)
        return ga.predict_grid(model, grid), result, ga.contrast_areas(model, grid, [300, 500])

    maps, result, contrast = run()
    pretend_large(monkeypatch)
    tiled_maps, tiled, tiled_contrast = run()
    assert len(Cells.of(grid).tiles) > 10
    assert len(maps.attrs["notes"]) == 3
    assert tiled_maps.attrs == maps.attrs
    xr.testing.assert_allclose(tiled_maps, maps, rtol=1e-9)
    xr.testing.assert_allclose(tiled.probability, result.probability, atol=1e-9)
    assert_array_equal(tiled.region, result.region)
    pd.testing.assert_frame_equal(tiled.areas, result.areas)
    pd.testing.assert_frame_equal(tiled_contrast, contrast)


def test_tiles_without_cells_are_nodata(meuse, monkeypatch):
    _, model, grid = meuse
    gapped = grid.assign(mask=grid["mask"] & ((grid.y > 333_400) | (grid.y < 330_000)))
    expected = ga.predict_grid(model, gapped)
    pretend_large(monkeypatch)
    xr.testing.assert_allclose(ga.predict_grid(model, gapped), expected, rtol=1e-9)


def test_every_tile_knows_the_categories_of_the_whole_grid(meuse, monkeypatch):
    samples, grid = meuse[0], ga.datasets.load_meuse_grid()
    model = make_pipeline(FunctionTransformer(pd.get_dummies), LinearRegression())
    model.fit(samples.X[["x", "y", "ffreq", "soil"]], samples.y)
    expected = ga.predict_grid(model, grid)
    pretend_large(monkeypatch)
    xr.testing.assert_allclose(ga.predict_grid(model, grid), expected, rtol=1e-9)


@pytest.mark.parametrize("chunks", [None, 40])
def test_nodata_that_rioxarray_left_unmasked_is_not_assessed(meuse, tmp_path, chunks):
    _, model, grid = meuse
    grid.sqrt_dist.fillna(-9999).rio.write_nodata(-9999).rio.to_raster(tmp_path / "raw.tif")
    with rioxarray.open_rasterio(tmp_path / "raw.tif", chunks=chunks) as raw:
        maps = ga.predict_grid(model, grid.assign(sqrt_dist=raw.variable)).compute()
    xr.testing.assert_allclose(maps, ga.predict_grid(model, grid), rtol=1e-9)


def test_a_layer_on_disk_behaves_as_one_in_memory(monkeypatch, tmp_path):
    files = {"dist": ga.datasets.meuse_files()["dist"]}
    expected = ga.read_grid(files, resolution=7)
    pretend_large(monkeypatch)
    grid = ga.read_grid(files, resolution=7)
    assert not grid.dist.variable._in_memory
    part = {"y": slice(None, 20, -3), "x": [300, 2, 200]}
    xr.testing.assert_identical(grid.isel(part), expected.isel(part))
    xr.testing.assert_identical(pickle.loads(pickle.dumps(grid)), expected)
    changed = copy.deepcopy(grid)
    changed["dist"][0, 0] = 5
    assert changed.dist[0, 0] == 5
    ga.write_raster(tmp_path / "dist.tif", grid.dist, "Distance")
    assert not grid.dist.variable._in_memory
    with rasterio.open(tmp_path / "dist.tif") as written:
        assert written.height > 512
        assert_array_equal(written.read(1), expected.dist.astype("float32"))


def refuse_to_compute(*_, **__):
    raise AssertionError("The grid was computed.")


@pytest.mark.parametrize("chunks", [{"x": 30, "y": 25}, {"y": 103}])
def test_a_dask_grid_stays_lazy_and_gives_the_same_maps(meuse, chunks):
    _, model, grid = meuse
    with dask.config.set(scheduler=refuse_to_compute):
        maps = ga.predict_grid(model, grid.chunk(chunks))
    assert maps.prediction.chunksizes["y"][0] == chunks["y"]
    assert maps.rio.crs == grid.rio.crs
    xr.testing.assert_allclose(maps.compute(), ga.predict_grid(model, grid), rtol=1e-9)


def test_only_the_chunks_asked_for_are_read_and_a_later_fit_does_not_change_them(meuse):
    samples, _, grid = meuse
    columns, read = ["x", "y", "sqrt_dist"], []
    model = HistGradientBoostingRegressor(max_iter=5).fit(samples.X[columns], samples.y)
    expected = ga.predict_grid(model, grid).prediction[:26]
    layer = grid.sqrt_dist.chunk(y=26)
    counted = layer.data.map_blocks(lambda block: read.append(1) or block, meta=np.empty((0, 0)))
    maps = ga.predict_grid(model, grid.assign(sqrt_dist=layer.copy(data=counted)))
    model.fit(samples.X[columns], -samples.y)
    assert_allclose(maps.prediction[:26].values, expected)
    assert (list(maps), len(read)) == (["prediction"], 1)
