"""Cells have their true size, and nothing is misplaced by a datum or by the Earth's curve."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine

import geostat_assess as ga
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.features import read_features

FILES = Path(__file__).with_name("spatial_files")
GEOD = pyproj.Geod(ellps="WGS84")
BESSEL = "+proj=tmerc +lon_0=9 +x_0=3500000 +ellps=bessel"
SINUSOIDAL = "+proj=sinu +R=6371007.181"


def square(longitude, latitude, crs, side=0.05):
    """Four corners, written in a CRS without any change of datum."""
    lon = longitude + side * np.array([0, 1, 1, 0])
    lat = latitude + side * np.array([0, 0, 1, 1])
    crs = pyproj.CRS(crs)
    to_crs = pyproj.Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True)
    return np.column_stack(to_crs.transform(lon, lat))


def outline(corners, crs):
    return gpd.GeoDataFrame(geometry=[shapely.Polygon(corners)], crs=crs)


def ground_size(grid):
    """The width and the height of a cell in the middle, in metres."""
    to_degrees = pyproj.Transformer.from_crs(grid.rio.crs, 4326, always_xy=True)
    x, y, step = float(grid.x.mean()), float(grid.y.mean()), grid_transform(grid)
    ends = [(x + step.a, y), (x, y + step.e)]
    return [GEOD.inv(*to_degrees.transform(x, y), *to_degrees.transform(*end))[2] for end in ends]


def test_a_covariate_in_web_mercator_gives_true_cells():
    samples = ga.read_samples(FILES / "plain.csv", "v", crs=32632)
    dem, mask = FILES / "dem_mercator.tif", FILES / "two_fields.geojson"
    grid = ga.read_grid({"dem": dem}, mask=mask, resolution=500, samples=samples)
    assert int(grid["mask"].sum()) == int(grid.dem.count()) == 400
    assert ground_size(grid) == pytest.approx([500, 500], rel=1e-3)
    for grid in (ga.read_grid({"dem": dem}), ga.read_grid(template=dem)):
        assert grid_transform(grid).a == 500
        assert ground_size(grid) == pytest.approx([500, 500], rel=1e-3)


@pytest.mark.parametrize("crs", [SINUSOIDAL, "EPSG:6933", "ESRI:54009"])
def test_an_equal_area_crs_of_the_world_is_left_where_it_distorts_distances(samples_at, crs):
    samples = samples_at(square(100, 55, crs), crs)
    sides = np.hypot(*np.diff(samples.X, axis=0).T)[:2]
    assert sides == pytest.approx([3200, 5566], rel=0.005)
    mask = outline(square(100, 55, crs), crs)
    assert ground_size(ga.read_grid(mask=mask, resolution=100)) == pytest.approx([100] * 2, 0.005)


@pytest.mark.parametrize(("crs", "place"), [(3035, (-16, 28)), (5070, (-80.5, 25.2))])
def test_a_continental_crs_is_kept_out_to_its_edge(samples_at, crs, place):
    assert samples_at(square(*place, crs), crs).crs.to_epsg() == crs


def test_the_globe_is_refused_and_a_continent_is_not(samples_at):
    with pytest.raises(ga.InputError, match="at most 11,000 km"):
        ga.read_samples(FILES / "globe.csv", "v", crs=4326)
    africa = [(-17, 15), (10, 37), (51, 11), (20, -35), (-17, 16)]
    samples = samples_at(africa, 4326)
    true = [GEOD.inv(*africa[i], *africa[i + 1])[2] for i in range(4)]
    assert np.hypot(*np.diff(samples.X, axis=0).T) == pytest.approx(true, rel=0.1)


@pytest.mark.parametrize(
    ("own", "other", "place"),
    [(BESSEL, 25832, (9, 50)), (20255, 7855, (145, -37.8)), (23033, 25833, (13, 42))],
)
def test_an_unknown_datum_shift_is_refused_beside_small_cells(
    samples_at, raster, own, other, place
):
    samples, mask = samples_at(square(*place, own), own), outline(square(*place, own), own)
    west, north = square(*place, other)[3] + [-2000, 2000]
    paths = {"a": raster(np.ones((100, 100)), Affine(100, 0, west, 0, -100, north), other)}
    fine = ga.read_grid(paths)
    for read in (
        lambda: ga.read_grid(paths, samples=samples),
        lambda: ga.read_grid(paths, mask=mask),
        lambda: ga.add_covariates(samples, paths, fine),
        lambda: ga.add_covariates(samples, paths, ga.read_grid(samples=samples, resolution=100)),
        lambda: read_features(mask, other, grid=fine),
    ):
        with pytest.raises(ga.InputError, match=r"No shift between their datums.*--resolution"):
            read()
    coarse = ga.read_grid(paths, resolution=500, samples=samples)
    assert any("less than half a cell" in note for note in coarse.notes)


@pytest.mark.parametrize(
    ("own", "other", "place"),
    [
        (31467, 25832, (9, 50)),
        (20255, 7855, (149.1, -35.3)),
        (4202, 7855, (145, -37.8)),
        (4490, 32649, (110, 30)),
        ("+proj=utm +zone=32 +ellps=GRS80", 25832, (9, 50)),
        (SINUSOIDAL, 25832, (9, 50)),
    ],
)
def test_a_known_or_needless_shift_passes(samples_at, own, other, place):
    samples = samples_at(square(*place, own), own)
    grid = ga.read_grid(crs=other, resolution=20, samples=samples)
    assert grid.rio.crs.to_epsg() == other
    assert not any("datum" in note for note in grid.notes)


def test_degrees_on_an_unknown_datum_are_projected_on_that_datum(samples_at):
    samples = samples_at(square(110, 30, 4610), 4610)
    assert samples.crs.datum == pyproj.CRS(4610).datum
    grid = ga.read_grid(resolution=20, samples=samples)
    assert int(grid["mask"].sum()) * 400 == pytest.approx(4823 * 5543, rel=0.005)


def test_a_compound_crs_is_its_horizontal_part(samples_at):
    corners = square(9, 50, 25832)
    assert samples_at(corners, "EPSG:25832+7837").crs.to_epsg() == 25832
    with pytest.raises(ga.InputError, match="swapped"):
        samples_at(corners[:, ::-1], "EPSG:25832+7837")


def test_a_layer_without_a_crs_is_refused_if_two_datums_fit(samples_at, raster, polygons):
    mask = polygons([shapely.box(500_000, 5_598_000, 502_000, 5_600_000)], crs=None, name="m.shp")
    corners = [(500_500, 5_599_000), (501_500, 5_599_000), (501_000, 5_599_500)]
    paths = {"a": raster(np.ones((30, 30)))}
    with pytest.raises(ga.InputError, match=r"both as EPSG:23032.*EPSG:25832"):
        ga.read_grid(paths, mask=mask, samples=samples_at(corners, 23032))
    assert ga.read_grid(paths, mask=mask, samples=samples_at(corners, 32632))["mask"].sum() == 400
