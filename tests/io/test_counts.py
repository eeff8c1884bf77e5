"""Counts reach the cells in proportion to their overlap, and none is lost."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from numpy.testing import assert_allclose

import geostat_assess as ga
from geostat_assess.io.spatial.counts import read_counts
from geostat_assess.io.spatial.rasters import apply

BOUNDS = 500_000, 5_700_000, 506_000, 5_704_000
PEOPLE = np.random.default_rng(0).integers(0, 50, (9, 12)).astype("float32")


def raster(path, values, transform, crs, nodata=None):
    profile = {"height": values.shape[0], "width": values.shape[1], "count": 1, "nodata": nodata}
    with rasterio.open(path, "w", dtype=values.dtype, transform=transform, crs=crs, **profile) as f:
        f.write(values, 1)
    return path


def pixels(transform, crs):
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    shapes = [
        shapely.Polygon(np.column_stack(apply(transform, (corners + at[::-1]).T)))
        for at in np.ndindex(PEOPLE.shape)
    ]
    return gpd.GeoDataFrame({"people": PEOPLE.ravel()}, geometry=shapes, crs=crs)


def by_intersection(layer, grid):
    shapes = layer.to_crs(grid.rio.crs).geometry.to_numpy()
    x, y = np.meshgrid(grid.x, grid.y)
    half = (x[0, 1] - x[0, 0]) / 2
    cells = shapely.box(x - half, y - half, x + half, y + half)[..., None]
    shares = shapely.area(shapely.intersection(cells, shapes)) / shapely.area(shapes)
    return shares @ layer.people.to_numpy()


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        (Affine(170, 0, 501_030, 0, -170, 5_703_010), 25832),
        (Affine(900, 0, 498_100, 0, 900, 5_698_100), 25832),
        (Affine(300, 100, 500_500, 100, -300, 5_703_500), 25832),
        (Affine(0.01, 0, 8.98, 0, -0.004, 51.48), 4258),
        (Affine(1_000, 0, 4_248_000, 0, -1_000, 3_153_000), 3035),
    ],
    ids=["finer", "coarser and south up", "rotated", "degrees", "another projection"],
)
def test_rasters_and_polygons_are_divided_by_overlap(transform, crs, tmp_path, monkeypatch):
    for module in ("grid.storage", "io.spatial.counts"):
        monkeypatch.setattr(f"geostat_assess.{module}.WINDOW_CELLS", 45)
    grid = ga.make_grid(BOUNDS, 400, crs=25832)
    layer = pixels(transform, crs)
    expected = by_intersection(layer, grid)
    layer.to_file(tmp_path / "people.gpkg")
    for source in (raster(tmp_path / "a.tif", PEOPLE, transform, crs), "people.gpkg#people"):
        counts = read_counts(tmp_path / source, grid)
        # GDAL interpolates a change of CRS, which here moves the pixels by about a metre.
        assert_allclose(counts, expected, atol=1e-4 if crs == 25832 else 0.1)
        assert_allclose(counts.sum() + counts.off_grid, PEOPLE.sum(), rtol=1e-6)


def test_longitudes_up_to_360_and_site_grids_are_read(tmp_path):
    grid = ga.make_grid(BOUNDS, 1_000, crs=32629)
    west, wrapped = (
        read_counts(
            raster(tmp_path / "a.tif", PEOPLE, Affine(0.01, 0, x, 0, -0.01, 51.5), 4326), grid
        )
        for x in (-9.01, 350.99)
    )
    assert_allclose(wrapped, west, rtol=1e-5)
    site = raster(tmp_path / "site.tif", PEOPLE, Affine(100, 0, 0, 0, -100, 900), None)
    counts = read_counts(site, ga.make_grid((0, 0, 1_200, 900), 300))
    assert_allclose(counts, PEOPLE.reshape(3, 3, 4, 3).sum(axis=(1, 3)), rtol=1e-6)


def test_the_parts_of_a_feature_share_its_count_and_an_empty_count_is_noted():
    islands = shapely.MultiPolygon([shapely.box(0, 0, 100, 100), shapely.box(200, 0, 250, 100)])
    shapes = [islands, shapely.box(100, 0, 200, 100), shapely.box(310, 10, 310.1, 10.1)]
    layer = gpd.GeoDataFrame({"people": ["90", None, " 4"]}, geometry=shapes)
    counts = read_counts(layer, ga.make_grid((0, 0, 400, 100), 100), "people")
    assert_allclose(counts, [[60, 0, 30, 4]], rtol=1e-4)
    assert "feature 2 has no count" in counts.notes[-1]
    assert counts.notes[-1].caution


@pytest.mark.parametrize(
    ("value", "field", "message"),
    [
        (-1, "people", "cannot be negative"),
        ("1.200", "people", "text '1.200'"),
        (0, "people", "no counts on the grid"),
        (5, None, "Say which field"),
        (5, "poeple", "no field 'poeple'"),
    ],
)
def test_wrong_fields_are_refused(value, field, message):
    layer = gpd.GeoDataFrame({"people": [value]}, geometry=[shapely.box(0, 0, 500, 500)])
    with pytest.raises(ga.InputError, match=message):
        read_counts(layer, ga.make_grid((0, 0, 400, 400), 100), field)


def test_negative_pixels_must_be_declared_as_nodata(tmp_path):
    grid = ga.make_grid(BOUNDS, 1_000, crs=25832)
    values = np.where(PEOPLE > 10, PEOPLE, -200).astype("int16")
    placed = Affine(100, 0, 501_000, 0, -100, 5_703_000), 25832
    with pytest.raises(ga.InputError, match="holds -200"):
        read_counts(raster(tmp_path / "a.tif", values, *placed), grid)
    counts = read_counts(raster(tmp_path / "b.tif", values, *placed, nodata=-200), grid)
    assert_allclose(counts.sum(), PEOPLE[PEOPLE > 10].sum())
    with pytest.raises(ga.InputError, match="no counts on the grid"):
        read_counts(tmp_path / "b.tif", ga.make_grid((0, 0, 900, 900), 100, crs=25832))
