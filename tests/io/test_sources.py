import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from affine import Affine

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import make_grid
from geostat_assess.io.features import read_features
from geostat_assess.io.spatial.covariates import add_covariates
from geostat_assess.io.spatial.grids import read_grid

WEST, SOUTH = 500_000, 5_599_700
CELLS = np.arange(12.0).reshape(3, 4)
GRID = make_grid((WEST, SOUTH, WEST + 400, SOUTH + 300), 100, 25832)


def strip(left, right):
    return shapely.box(WEST + left, SOUTH, WEST + right, SOUTH + 300)


def test_a_band_is_chosen_by_number_or_name_with_its_own_scale(tmp_path):
    path, transform = tmp_path / "soil.tif", Affine(100, 0, WEST, 0, -100, SOUTH + 300)
    with rasterio.open(path, "w", "GTiff", 4, 3, 2, "EPSG:25832", transform, "float64") as file:
        file.write(np.array([CELLS, CELLS + 1]))
        file.scales, file.descriptions = (1, 2), ("sand", "clay")
    grid = read_grid({"a": f"{path}#2", "b": f"{path}#Clay", "c": path})
    assert grid.a.values.tolist() == grid.b.values.tolist() == (2 * CELLS + 2).tolist()
    assert grid.c.values.tolist() == CELLS.tolist()
    assert "the first was used" in grid.notes[0]
    with pytest.raises(InputError, match="no band or variable '3'"):
        read_grid({"a": f"{path}#3"})


def test_a_path_that_exists_wins_over_a_selector(raster):
    raster(CELLS, name="a.tif")
    path = raster(CELLS + 1, name="a.tif#1")
    assert read_grid({"a": path}).a[0, 0] == read_grid({"a": f"{path}#1"}).a[0, 0] == 1


@pytest.mark.parametrize("others", [{}, {"heat": (("y", "x"), CELLS)}])
def test_a_netcdf_variable_is_read_north_up(tmp_path, others):
    path = tmp_path / "climate.nc"
    data = xr.Dataset({"rain": (("time", "y", "x"), [CELLS, 3 * CELLS]), **others}, GRID.coords)
    data = data.rio.write_crs(25832).rio.write_coordinate_system().sortby("y")
    data.to_netcdf(path, engine="scipy")
    grid = read_grid({"a": f"{path}#rain", "b": f"{path}#rain#2"})
    assert grid.rio.crs.to_epsg() == 25832
    assert (grid.a.values.tolist(), grid.b.values.tolist()) == (
        CELLS.tolist(),
        (3 * CELLS).tolist(),
    )
    with pytest.raises(InputError, match="variable 'snow'"):
        read_grid({"a": f"{path}#snow"})
    if others:
        with pytest.raises(InputError, match=r"several variables.*#VARIABLE"):
            read_grid({"a": path})


@pytest.fixture
def geology(tmp_path):
    path = tmp_path / "geology.gpkg"
    fields = {"rock": ["sand", "clay", "sand", None], "age": [10, 2, 10, 2]}
    shapes = [strip(0, 150), strip(150, 300), strip(220, 280), strip(300, 400)]
    gpd.GeoDataFrame(fields, geometry=shapes, crs=25832).to_file(path, layer="aquifers")
    gpd.GeoDataFrame(geometry=[strip(0, 100)], crs=25832).to_file(path, layer="site")
    return path


def test_polygons_give_cells_and_samples_the_same_classes(geology, samples_at):
    paths = {"rock": f"{geology}#aquifers#rock", "age": f"{geology}#aquifers#AGE"}
    grid = read_grid(paths, resolution=100)
    assert (grid.rock.categories, grid.age.categories) == (["clay", "sand"], ["2", "10"])
    np.testing.assert_array_equal(grid.rock, [[1, 0, np.nan, np.nan]] * 3)
    assert any("overlap in 3 cells" in note for note in grid.notes)
    samples = add_covariates(samples_at((x, SOUTH + 50) for x in grid.x.values), paths, grid)
    assert (samples.X.rock.tolist(), samples.X.age.tolist()) == (["sand", "clay"], ["10", "2"])
    assert samples.left_out == {
        "several classes of 'rock' (polygons overlap)": [4],
        "no 'rock' (in no polygon with a class)": [5],
    }


def test_layers_and_fields_are_chosen_or_asked_for(geology, polygons):
    assert read_grid(mask=f"{geology}#site", resolution=100)["mask"].shape == (3, 1)
    single = polygons([strip(0, 100)], ["peat"])
    for selector in ["", "#name", "#zones", "#zones#name"]:
        assert read_grid({"a": f"{single}{selector}"}, resolution=100).a.categories == ["peat"]
    for selector, message in {
        "": "several layers",
        "#aquifers": "#FIELD",
        "#sit": "'site'",
    }.items():
        with pytest.raises(InputError, match=message):
            read_grid({"a": f"{geology}{selector}"})


def test_features_stay_whole_and_in_order(polygons):
    shapes = [shapely.MultiPolygon([strip(0, 100), strip(50, 150), strip(300, 400)]), strip(0, 10)]
    path = polygons(shapes, ["b", "a"])
    features = read_features(path, 25832, "NAME")
    assert (features["name"].tolist(), features.area.tolist()) == (["b", "a"], [75_000, 3000])
    frame = gpd.read_file(path).to_crs(4326).set_axis([7, 7])
    features = read_features(frame, 25832, grid=GRID)
    assert features["name"].tolist() == ["1", "2"]
    assert features.is_valid.all()
    assert features.area.tolist() == pytest.approx([75_000, 3000], rel=1e-4)


def test_features_without_a_crs_need_a_grid_that_they_overlap(polygons):
    path = polygons([strip(0, 100)], crs=None, name="parcels.shp")
    assert "was assumed" in read_features(path, 25832, grid=GRID).attrs["notes"][0]
    with pytest.raises(InputError, match="has no CRS"):
        read_features(path, 25832)
    with pytest.raises(InputError, match="misses the grid"):
        read_features(polygons([strip(900, 990)]), 25832, grid=GRID)
