import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform, make_grid
from geostat_assess.io.spatial.covariates import add_covariates
from geostat_assess.io.spatial.grids import read_grid
from geostat_assess.io.spatial.writing import write_raster

WEST, NORTH = 500_000, 5_600_000
CELLS = np.arange(12.0).reshape(3, 4)
INSIDE = [(WEST + 10, NORTH - 10), (WEST + 390, NORTH - 20), (WEST + 160, NORTH - 290)]
TO_DEGREES = pyproj.Transformer.from_crs(25832, 4326, always_xy=True)
AROUND = Affine(0.001, 0, 8.99, 0, -0.001, 50.56)


def box(left, top, right, bottom):
    """In metres east and south of the default raster's corner."""
    return shapely.box(WEST + left, NORTH - bottom, WEST + right, NORTH - top)


def noted(result, words):
    return any(words in note for note in result.notes)


def test_a_template_is_kept_exactly_through_to_the_written_file(raster, tmp_path):
    transform = Affine(33.3, 0, WEST + 0.1, 0, -25.7, NORTH + 0.7)
    grid = read_grid(template=raster(CELLS, transform, nodata=5))
    assert grid.assessed_area == "template"
    assert (grid["mask"].values == (CELLS != 5)).all()
    write_raster(tmp_path / "out.tif", grid["mask"].where(grid["mask"]) * 2.5, "Zinc")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.transform, file.crs.to_epsg()) == (transform, 25832)
        assert (file.descriptions, file.dtypes) == (("Zinc",), ("float32",))
        assert (file.profile["tiled"], file.profile["compress"]) == (True, "deflate")
        assert file.read(1, masked=True).sum() == 11 * 2.5


def test_one_cell_of_a_region_is_written_as_uint8(tmp_path):
    grid = make_grid((0, 0, 10, 10), 10, 25832).assign(region=(("y", "x"), np.uint8([[1]])))
    write_raster(tmp_path / "out.tif", grid.region, "Region")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.nodata, file.read(1).tolist(), file.bounds) == (255, [[1]], (0, 0, 10, 10))
    with pytest.raises(FileNotFoundError, match="missing"):
        write_raster(tmp_path / "missing" / "out.tif", grid.region, "Region")


@pytest.mark.parametrize(
    ("cells", "transform"),
    [
        (CELLS[::-1], Affine(100, 0, WEST, 0, 100, NORTH - 300)),
        (CELLS[:, ::-1], Affine(-100, 0, WEST + 400, 0, -100, NORTH)),
        (CELLS.T, Affine(0, 100, WEST, -100, 0, NORTH)),
    ],
)
def test_any_orientation_comes_out_north_up(raster, cells, transform):
    grid = read_grid({"a": raster(cells, transform)})
    assert grid_transform(grid) == Affine(100, 0, WEST, 0, -100, NORTH)
    np.testing.assert_allclose(grid.a, CELLS, atol=1e-9)


def test_scale_offset_and_nodata(raster):
    path = raster(CELLS.astype("int16"), nodata=5, scaling=(0.5, 10))
    expected = np.where(CELLS == 5, np.nan, CELLS / 2 + 10)
    np.testing.assert_array_equal(read_grid({"a": path}).a, expected)
    finer = read_grid({"a": path}, resolution=25)
    assert (finer["mask"].values == np.kron(CELLS != 5, np.ones((4, 4)))).all()


def test_a_raster_in_degrees_is_aligned_to_the_samples_crs(raster, samples_at):
    lon, lat = np.meshgrid(8.9905 + 0.001 * np.arange(30), 50.5595 - 0.001 * np.arange(20))
    paths = {"a": raster(lon + 2 * lat, AROUND, 4326)}
    samples = samples_at(INSIDE)
    grid = read_grid(paths, samples=samples)
    assert (grid.rio.crs.to_epsg(), grid_transform(grid).a) == (25832, 89)
    lon, lat = TO_DEGREES.transform(*np.meshgrid(grid.x, grid.y))
    np.testing.assert_allclose(grid.a[2:-2, 2:-2], (lon + 2 * lat)[2:-2, 2:-2], rtol=1e-12)
    lon, lat = TO_DEGREES.transform(*samples.points)
    np.testing.assert_allclose(add_covariates(samples, paths, grid).X.a, lon + 2 * lat, rtol=1e-12)


def test_a_global_raster_serves_across_the_antimeridian(raster, polygons):
    paths = {"a": raster(np.ones((180, 360)), Affine(1, 0, -180, 0, -1, 90), 4326)}
    mask = polygons([shapely.box(179, -17, 180, -16), shapely.box(-180, -17, -179, -16)], crs=4326)
    grid = read_grid(paths, mask=mask, resolution=2000)
    assert float(grid.a.where(grid["mask"]).sum()) * 4 == pytest.approx(23_630, rel=0.01)
    with pytest.raises(InputError, match="--mask"):
        read_grid(paths)


@pytest.mark.parametrize("resolution", [None, 30, 170])
@pytest.mark.parametrize("categorical", [[], ["a"]])
def test_samples_on_cell_centres_get_the_cells_values(raster, samples_at, resolution, categorical):
    paths = {"a": raster(np.random.default_rng(1).choice([1, 5, 9], (6, 6)).astype("uint8"))}
    grid = read_grid(paths, resolution=resolution, categorical=categorical)
    cells = grid.a.to_series().dropna()
    samples = add_covariates(samples_at((x, y) for y, x in cells.index), paths, grid)
    assert samples.X.a.tolist() == cells.tolist()
    if categorical:
        assert grid.a.attrs["categorical"]
        assert set(samples.X.a.cat.categories) <= {1, 5, 9}


def test_samples_beyond_the_grid_are_kept_if_they_are_on_the_raster(raster, samples_at):
    paths = {"a": raster(CELLS, nodata=5)}
    grid = read_grid(paths, template=raster([[1.0]], name="template.tif"))
    samples = samples_at([*INSIDE, (WEST + 150, NORTH - 150), (WEST - 1, NORTH - 1)])
    samples = add_covariates(samples, paths, grid)
    assert samples.X.a.to_dict() == {2: 0, 3: 3, 4: 9}
    assert samples.left_out == {"no 'a' (nodata or off the raster)": [5, 6]}
    assert (len(samples.y), len(samples.censored), samples.n_read) == (3, 3, 5)


def test_a_large_raster_is_cut_to_the_mask_and_read_across_tiles(raster, polygons):
    cells = np.add.outer(np.arange(1100) * 2000, np.arange(1100)).astype("float32")
    paths, mask = {"a": raster(cells)}, polygons([box(102_010, 102_010, 102_790, 102_790)])
    assert (read_grid(paths, mask=mask).a.values == cells[1020:1028, 1020:1028]).all()
    coarse = read_grid(paths, mask=mask, resolution=200).a.values
    assert (coarse == cells[1020:1028:2, 1020:1028:2] + 1000.5).all()


def test_resolution_is_in_metres_in_a_crs_in_feet(raster):
    path = raster(CELLS, Affine(1000, 0, 990_000, 0, -1000, 200_000), 2263)
    assert grid_transform(read_grid({"a": path}, resolution=120)).a == pytest.approx(393.7)


def test_samples_alone_give_their_convex_hull(samples_at):
    grid = read_grid(
        samples=samples_at([(WEST, NORTH), (WEST + 5000, NORTH), (WEST, NORTH + 5000)])
    )
    assert (grid.assessed_area, grid["mask"].shape) == ("convex hull", (500, 500))
    assert float(grid["mask"].mean()) == pytest.approx(0.5, abs=0.002)
    assert noted(grid, "Cells of 10 m")
    with pytest.raises(InputError, match="hull has no area"):
        read_grid(samples=samples_at(INSIDE[:2]))
    with pytest.raises(InputError, match="hull has no area"):
        read_grid(samples=samples_at([(WEST + k * 1e3 / 7, NORTH + k * 1e3 / 3) for k in range(9)]))


def test_zones_merge_by_name_overlap_and_may_hold_no_cell(raster, polygons):
    shapes = [box(0, 0, 200, 100), box(100, 0, 300, 200), box(0, 200, 100, 300), box(1, 1, 9, 9)]
    zones = polygons(shapes, ["b", "a", "b", "tiny"])
    grid = read_grid(template=raster(CELLS), zones=zones, zone_field="NAME")
    assert grid.zone.values.tolist() == [[1, 3, 0, -1], [-1, 0, 0, -1], [1, -1, -1, -1]]
    assert grid.zone.attrs == {"names": ["a", "b", "tiny"], "members": [[0], [1], [2], [0, 1]]}
    assert (grid.zone.dtype, grid.assessed_area, grid["mask"].sum()) == ("int32", "zones", 6)


def test_a_centre_on_a_shared_border_belongs_to_one_zone(raster, polygons):
    shapes = [box(0, 0, 400, 150), box(0, 150, 150, 300), box(150, 150, 400, 300)]
    grid = read_grid(template=raster(CELLS), zones=polygons(shapes, [10, 2, 1]))
    assert grid.zone.attrs == {"names": ["1", "2", "10"], "members": [[0], [1], [2]]}
    assert grid["mask"].all()


def test_masks_keep_holes_and_are_repaired(polygons):
    ring = box(0, 0, 300, 300) - box(100, 100, 200, 200)
    bow = shapely.Polygon(np.add([(400, 0), (600, -200), (600, 0), (400, -200)], (WEST, NORTH)))
    overlapping = shapely.MultiPolygon([box(700, 0, 900, 100), box(800, 0, 1000, 100)])
    grid = read_grid(mask=polygons([ring, bow, overlapping]), resolution=10)
    assert int(grid["mask"].sum()) == 800 + 200 + 300
    assert noted(grid, "repaired in zones.gpkg: feature 2")


def test_a_malformed_geojson_feature_is_not_skipped(polygons):
    path = polygons([box(0, 0, 100, 100), box(100, 0, 200, 100)], name="zones.geojson")
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match='not "Feature"'):
        read_grid(zones=path)


def test_a_mask_that_the_grid_cuts_off_is_noted(raster, polygons):
    grid = read_grid({"a": raster(CELLS)}, mask=polygons([box(200, 0, 600, 300)]))
    assert noted(grid, "50.0% of zones.gpkg is beyond the grid")


@pytest.mark.parametrize("degrees", [False, True])
def test_polygons_without_a_crs_get_a_checked_assumption(raster, polygons, degrees):
    shape = box(0, 0, 200, 300)
    if degrees:
        shape = shapely.transform(shape, lambda xy: np.column_stack(TO_DEGREES.transform(*xy.T)))
    grid = read_grid({"a": raster(CELLS)}, mask=polygons([shape], crs=None, name="m.shp"))
    assert grid["mask"].values.tolist() == [[True, True, False, False]] * 3
    assert noted(grid, f"m.shp has no CRS. EPSG:{4326 if degrees else 25832}")
    elsewhere = polygons([shapely.box(1, 1, 2, 2)], crs=None, name="m.shp")
    with pytest.raises(InputError, match="none could be confirmed"):
        read_grid({"a": raster(CELLS)}, mask=elsewhere)


@pytest.mark.parametrize(("own", "other"), [(None, 25832), (25832, None), (None, None)])
def test_samples_and_rasters_lend_each_other_a_crs(raster, samples_at, own, other):
    paths, samples = {"a": raster(CELLS, crs=other)}, samples_at(INSIDE, own)
    grid = read_grid(paths, samples=samples)
    samples = add_covariates(samples, paths, grid)
    assert samples.X.a.tolist() == [0, 3, 9]
    assert samples.crs == (own or other)
    assert noted(grid, "assumed" if own or other else "taken as metres")


def test_small_coordinates_without_a_crs_are_not_taken_for_metres_unasked(raster, polygons):
    path = raster(CELLS, Affine(10, 0, 0, 0, -10, 30), crs=None)
    with pytest.raises(InputError, match="'local'"):
        read_grid({"a": path})
    assert (read_grid({"a": path}, crs="local").a.values == CELLS).all()
    world = raster(np.ones((180, 360)), Affine(1, 0, -180, 0, -1, 90), 4326)
    mask = polygons([shapely.box(9, 50, 10, 51)], crs=None, name="m.shp")
    grid = read_grid({"a": world}, mask=mask, crs=25832, resolution=5000)
    assert noted(grid, "m.shp has no CRS. EPSG:4326")


def test_samples_without_a_crs_cannot_borrow_one_in_degrees(raster, samples_at):
    with pytest.raises(InputError, match="--crs"):
        read_grid({"a": raster(CELLS, AROUND, 4326)}, samples=samples_at(INSIDE, None))


@pytest.mark.parametrize(
    ("points", "crs", "message"),
    [
        (INSIDE, 25833, "km away.*EPSG:25833"),
        ([point[::-1] for point in INSIDE], None, "axes swapped"),
        ([TO_DEGREES.transform(*point)[::-1] for point in INSIDE], 4326, "axes swapped"),
    ],
)
def test_samples_that_miss_the_grid_are_refused(raster, samples_at, points, crs, message):
    paths, samples = {"a": raster(CELLS)}, samples_at(points, crs)
    with pytest.raises(InputError, match=f"miss the grid.*{message}"):
        read_grid(paths, samples=samples)
    with pytest.raises(InputError, match="miss the grid"):
        add_covariates(samples, paths, read_grid(paths))


def test_a_site_between_the_samples_is_no_miss(polygons, samples_at):
    mask = polygons([box(150, 100, 200, 150)])
    grid = read_grid(mask=mask, resolution=10, samples=samples_at(INSIDE))
    assert noted(grid, "3 of 3 samples lie outside")


@pytest.mark.parametrize("argument", ["template", "mask"])
@pytest.mark.parametrize("content", [None, b"", b"II*\0junk", b"a,b\n1,2\n", b'{"type": "Feat'])
@pytest.mark.parametrize("suffix", ["tif", "geojson", "csv", "shp"])
def test_an_unreadable_file_is_named(tmp_path, argument, content, suffix):
    path = tmp_path / f"broken.{suffix}"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=path.name):
        read_grid(**{argument: path})


def test_inputs_that_cannot_give_a_right_grid_are_refused(raster, polygons):
    good, zones = raster(CELLS), polygons([box(0, 0, 100, 100)])
    cut = raster(np.ones((200, 200)), name="cut.tif")
    cut.write_bytes(cut.read_bytes()[:100_000])
    far = polygons([box(900, 0, 990, 90)], name="far.gpkg")
    refusals = {
        "cannot be named 'mask'": {"covariates": {"mask": good}},
        "Did you mean 'soil'": {"covariates": {"soil": good}, "categorical": ["soyl"]},
        "holds 0.5": {"covariates": {"a": raster(CELLS / 2, name="a.tif")}, "categorical": "a"},
        "looks like nodata": {"covariates": {"a": raster(CELLS - 9999, name="b.tif")}},
        "not degrees": {"template": raster(CELLS, crs=4326, name="c.tif")},
        "cut.tif cannot be read": {"covariates": {"a": cut}},
        "leave out resolution": {"template": good, "resolution": 10},
        "Did you mean 'name'": {"zones": zones, "zone_field": "nmae"},
        "feature 2 has no name": {
            "zones": polygons([box(0, 0, 9, 9)] * 2, ["a", None], name="n.shp")
        },
        "feature 2: the geometry": {"mask": polygons([box(0, 0, 9, 9), None], name="g.gpkg")},
        "holds Point": {"mask": polygons([shapely.Point(WEST, NORTH)], name="p.gpkg")},
        "No cell centre": {"template": good, "mask": far},
        "far.gpkg misses the grid": {"template": good, "mask": zones, "zones": far},
        "no data in the assessed": {"covariates": {"a": good}, "mask": far, "resolution": 10},
        "the limit is": {"mask": zones, "resolution": 0.001},
        "A grid needs": {},
    }
    for message, arguments in refusals.items():
        with pytest.raises(InputError, match=message):
            read_grid(**arguments)
