"""Rasters as agencies publish them: with masks and codes for nodata, and as NetCDF."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
import xarray as xr
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import ColorInterp

import geostat_assess as ga

FILES = Path(__file__).with_name("spatial_files")
CELLS = np.arange(12.0).reshape(3, 4) * 5
TRANSFORM = Affine(100, 0, 500_000, 0, -100, 5_600_000)
DEGREES = {"lon": {"units": "degrees_east"}, "lat": {"units": "degrees_north"}}


def values(path):
    return ga.read_grid({"a": path}).a.values


def without(*holes):
    return np.where(np.isin(CELLS, holes), np.nan, CELLS)


@pytest.mark.parametrize("dtype", ["float32", "int16", "uint8"])
@pytest.mark.parametrize("nodata", [None, 10])
def test_transparent_cells_have_no_data(tmp_path, dtype, nodata):
    path = tmp_path / "warped.tif"
    with rasterio.open(path, "w", "GTiff", 4, 3, 2, "EPSG:25832", TRANSFORM, dtype, nodata) as file:
        file.colorinterp = [ColorInterp.gray, ColorInterp.alpha]
        file.write(np.array([CELLS, 255 * (CELLS != 25)], dtype))
    grid = ga.read_grid({"a": path})
    assert_array_equal(grid.a, without(25, nodata or 25))
    assert grid.notes == []


@pytest.mark.parametrize("internal", [True, False])
def test_a_mask_band_and_a_nodata_value_both_count(raster, internal):
    path = raster(CELLS.astype("float32"), nodata=10)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(path, "r+") as file:
        file.write_mask(CELLS != 25)
    assert_array_equal(values(path), without(10, 25))


@pytest.mark.parametrize(
    ("code", "dtype"),
    [
        (65535, "uint16"),
        (65535, "float32"),
        (32767, "int16"),
        (-32767, "int16"),
        (-999, "int16"),
        (-999.9, "float32"),
        (255, "uint8"),
        (1e20, "float32"),
        (2**31 - 1, "int32"),
    ],
)
def test_an_undeclared_code_is_refused_with_a_command_that_declares_it(raster, code, dtype):
    path = raster(np.where(CELLS == 25, code, CELLS).astype(dtype))
    with pytest.raises(ga.InputError, match="looks like nodata") as refusal:
        values(path)
    with rasterio.open(path, "r+") as file:
        file.nodata = float(str(refusal.value).split("-a_nodata ")[1].split()[0])
    assert_array_equal(values(path), without(25))


@pytest.mark.parametrize(
    "cells",
    [
        [[-999, -990, -500, 20]],
        [[-2000, -999, -500, 20]],
        [[0, 20_000, 32_767, 50_000]],
        [[0, 100, 254, 255]],
        [[0, 0, 255, 255]],
    ],
)
def test_a_usual_code_among_other_values_is_data(raster, cells):
    assert values(raster(np.array(cells, "int32"))).tolist() == cells


def test_a_code_is_judged_against_the_whole_band(raster, polygons):
    depths = np.tile(np.linspace(-2000, 0, 40), (40, 1))
    depths[:, :10] = -999
    site = polygons([shapely.box(500_200, 5_599_000, 500_400, 5_599_200)])
    assert (ga.read_grid({"a": raster(depths)}, mask=site, resolution=50).a == -999).all()


def netcdf(path, order=("lat", "lon"), attributes=DEGREES, **axes):
    """A plane, which bilinear interpolation reproduces exactly."""
    axes = {"lon": np.arange(6.0, 13), "lat": np.arange(48.0, 53)} | axes
    data = xr.Dataset(coords={n: (n, v, attributes.get(n, {})) for n, v in axes.items()})
    data["rain"] = data.lon + 100 * data.lat
    data["rain"] = data.rain.expand_dims([n for n in order if n not in axes]).transpose(*order)
    data.to_netcdf(path, engine="scipy")
    return path


@pytest.fixture
def rain_at(samples_at):
    def read(path, points=((9.2, 50.3), (9.7, 49.1), (8.4, 50.9))):
        samples, paths = samples_at(points, 4326), {"rain": path}
        grid = ga.read_grid(samples=samples, resolution=5000)
        return ga.add_covariates(samples, paths, grid).X.rain.tolist()

    return read


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat"), ("time", "lon", "lat")])
@pytest.mark.parametrize("attributes", [DEGREES, {}])
@pytest.mark.parametrize(
    "axes",
    [
        {},
        {"lat": np.arange(52.0, 47, -1), "lon": np.arange(12.0, 5, -1)},
        {"lat": np.arange(60), "lon": np.arange(60)},
    ],
)
def test_netcdf_is_read_as_xarray_reads_it(tmp_path, rain_at, order, attributes, axes):
    path = netcdf(tmp_path / "rain.nc", order, attributes, **axes)
    assert_allclose(rain_at(path), [5039.2, 4919.7, 5098.4])


def test_netcdf_4_is_read_unless_its_axes_cannot_be_told_apart(tmp_path, rain_at):
    def as_version_4(**axes):
        classic = netcdf(tmp_path / "classic.nc", **axes)
        with rasterio.open(classic) as file:
            cells, profile = file.read(), file.profile | {"driver": "GTiff", "crs": "EPSG:4326"}
        with rasterio.open(tmp_path / "rain.tif", "w", **profile) as file:
            file.write(cells)
        rasterio.shutil.copy(tmp_path / "rain.tif", tmp_path / "rain.nc", "netCDF", format="NC4")
        return tmp_path / "rain.nc"

    assert_allclose(rain_at(as_version_4()), [5039.2, 4919.7, 5098.4])
    with pytest.raises(ga.InputError, match="same values for x and for y"):
        rain_at(as_version_4(lat=np.arange(60.0), lon=np.arange(60.0)))


@pytest.mark.parametrize(
    "latitudes", [[48, 49.3, 50, 51, 52], [45, 46, 47.18, 48, 49, 50, 51, 52, 53, 54, 55]]
)
def test_uneven_latitudes_are_refused(tmp_path, rain_at, latitudes):
    with pytest.raises(ga.InputError, match="'lat' is not evenly spaced"):
        rain_at(netcdf(tmp_path / "rain.nc", lat=np.array(latitudes)))


def test_time_as_the_last_dimension_is_refused(tmp_path, rain_at):
    path = tmp_path / "rain.nc"
    rain = xr.load_dataset(netcdf(path), engine="scipy").rain
    rain.expand_dims(time=[1.0, 2, 3], axis=2).to_netcdf(path, engine="scipy")
    with pytest.raises(ga.InputError, match="last two dimensions"):
        rain_at(path)


@pytest.mark.parametrize("change", ["cut", "transposed", "kilometres", "missing_value"])
def test_a_projected_netcdf_variable_follows_its_coordinates(tmp_path, change):
    grid = ga.make_grid((500_000, 5_599_700, 500_400, 5_600_000), 100, 25832)
    data = grid.assign(rain=(("y", "x"), CELLS)).rio.write_crs(25832)
    in_km = {axis: (data[axis] / 1000).assign_attrs(units="km") for axis in "xy"}
    data, expected, west = {
        "cut": (data.isel(x=slice(1, None)), CELLS[:, 1:], 500_150),
        "transposed": (data.transpose("x", "y"), CELLS, 500_050),
        "kilometres": (data.assign_coords(in_km), CELLS, 500_050),
        "missing_value": (
            data.assign(rain=data.rain.assign_attrs(missing_value=10.0, _FillValue=25.0)),
            without(10, 25),
            500_050,
        ),
    }[change]
    data.to_netcdf(tmp_path / "rain.nc", engine="scipy")
    found = ga.read_grid({"a": tmp_path / "rain.nc"})
    assert_allclose(found.a, expected, atol=1e-6)
    assert (found.x[0], found.y[0]) == pytest.approx((west, 5_599_950), abs=1e-3)


def test_longitudes_from_0_to_360_give_the_same_covariate(samples_at):
    west = ga.read_samples(FILES / "west.csv", "v", crs=4326)
    greenwich = samples_at([(-0.4, 51), (0, 52), (0.3, 51.2), (-0.9, 52.5)], 4326)
    for samples, mask in [(west, FILES / "west_area.geojson"), (greenwich, None)]:
        found = []
        for paths in ({"rain": FILES / name} for name in ("rain_180.nc", "rain_0_360.nc")):
            area = ga.read_grid(paths if mask else {}, mask=mask, resolution=1e4, samples=samples)
            at_samples = ga.add_covariates(samples, paths, area).X.rain
            found.append(np.append(at_samples, area.get("rain", [])))
        assert np.isfinite(found[0]).all()
        assert_allclose(*found, rtol=1e-9)


def test_polygons_from_0_to_360_give_classes(polygons, samples_at):
    rock = polygons([shapely.box(350, 50, 355, 55), shapely.box(355, 50, 359, 55)], crs=4326)
    samples = samples_at([(-6, 51), (-4, 52), (-4.5, 51)], 4326)
    grid = ga.read_grid({"rock": rock}, resolution=20_000, samples=samples)
    assert ga.add_covariates(samples, {"rock": rock}, grid).X.rock.tolist() == ["a", "b", "b"]
    assert set(np.unique(grid.rock.values[grid["mask"].values])) == {0, 1}


@pytest.mark.parametrize("name", ["wells.csv", "sorted.csv", "wells.gpkg", "wells.xlsx"])
def test_points_are_no_covariate(tmp_path, name):
    x, y = np.array([[0, 10, 500, 700, 200], [0, 0, 10, 300, 500]]) + np.array([[5e5], [56e5]])
    wells = gpd.GeoDataFrame({"x": x, "y": y, "z": 1.5}, geometry=shapely.points(x, y), crs=25832)
    path, table = tmp_path / name, wells[["x", "y", "z"]]
    {
        "wells.csv": lambda: table.iloc[[3, 0, 4, 1, 2]].assign(x=x + np.sqrt(y)).to_csv(path),
        "sorted.csv": lambda: table.to_csv(path, index=False),
        "wells.gpkg": lambda: wells.to_file(path),
        "wells.xlsx": lambda: table.to_excel(path),
    }[name]()
    with pytest.raises(ga.InputError, match="points, but a covariate needs a value in every cell"):
        values(path)


def test_a_full_table_of_cells_is_a_raster(tmp_path):
    rows = [f"{500_050 + 100 * j} {5_599_950 - 100 * i} {v}" for (i, j), v in np.ndenumerate(CELLS)]
    (tmp_path / "dem.xyz").write_text("\n".join(rows))
    assert_array_equal(values(tmp_path / "dem.xyz"), CELLS)


@pytest.fixture
def ascii_grid(tmp_path):
    def write(row, nodata=-9999):
        header = "ncols 3\nnrows 2\nxllcorner 500000\nyllcorner 5600000\ncellsize 100\n"
        (tmp_path / "dem.asc").write_text(f"{header}NODATA_value {nodata}\n4 0 6\n{row}\n")
        return tmp_path / "dem.asc"

    return write


@pytest.mark.parametrize("cell", ["NA", "nan", "-", "*", "1,234.5", "", "2 2"])
def test_a_cell_of_an_ascii_grid_that_is_no_number_is_refused(ascii_grid, cell):
    with pytest.raises(ga.InputError, match=r"line 8: a cell is not|values for its 2 rows"):
        values(ascii_grid(f"1 {cell} 3"))


@pytest.mark.parametrize(
    ("cell", "nodata", "value"),
    [("2,5", -9999, 2.5), ("-2E-1", -9999, -0.2), ("NaN", "nan", np.nan), ("null", "null", np.nan)],
)
def test_the_usual_spellings_in_an_ascii_grid_are_read(ascii_grid, cell, nodata, value):
    assert_allclose(values(ascii_grid(f"1 {cell} 3", nodata)), [[4, 0, 6], [1, value, 3]])


def test_a_word_in_a_table_of_cells_is_not_read_as_zero(tmp_path):
    path = tmp_path / "dem.csv"
    path.write_text("x,y,z\n500050,5600050,1\n500150,5600050,NA\n500050,5600150,3\n")
    with pytest.raises(ga.InputError, match="line 3: a cell is not"):
        ga.read_grid(template=path)
    with pytest.raises(ga.InputError, match="line 3: a cell is not"):
        values(path)


def test_writing_a_raster_again_removes_its_stale_statistics(raster):
    path = raster(CELLS)
    grid = ga.read_grid({"a": path})
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(path, "r+") as file:
        file.build_overviews([2])
    assert path.with_suffix(".tif.ovr").exists()
    ga.write_raster(path, grid.a * 0 + 7, "Seven")
    with rasterio.open(path) as file:
        assert (file.read(1, out_shape=(2, 2)) == 7).all()
