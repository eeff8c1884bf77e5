"""The table of samples, and the layers and styles for a GIS."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga
from geostat_assess.study.map_outputs import output_names

UNIT = '<mg> & "[%1+1%]"\x07'
WELLS = """borehole,x,y,oxygen
=1+1,15,15,1
B2,85,15,<2
B3,15,85,<10
B4,85,85,>8
B5,55,55,3
B5,55,55,9
,35,65,5
B7,65,35,7
B8,130,50,2
B9,45,25,4
B10,25,45,6.5
B11,75,65,8.5
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A minimum limit, with a zone of two overlapping polygons and a zone without cells."""
    folder = tmp_path_factory.mktemp("outputs")
    (folder / "wells.csv").write_text(WELLS)
    boxes = [(0, 0, 30, 100), (20, 0, 50, 100), (50, 0, 100, 100), (1, 1, 2, 2)]
    zones = {"name": ["West", "West", "all", "Tiny"], "people": [10, 20, 70, 0]}
    shapes = [shapely.box(*box) for box in boxes]
    gpd.GeoDataFrame(zones, geometry=shapes, crs=25832).to_file(folder / "zones.gpkg")
    (folder / "variogram.json").write_text(
        ga.Variogram(0.5, [ga.Structure("spherical", 6, 60)]).to_json()
    )
    return ga.MapStudy(
        samples=folder / "wells.csv",
        value="oxygen",
        unit=UNIT,
        crs=25832,
        zones=folder / "zones.gpkg",
        zone_field="name",
        weights=f"{folder / 'zones.gpkg'}#people",
        resolution=10,
        thresholds=[5, 2.5],
        below=True,
        max_share=0.2,
        variogram=folder / "variogram.json",
        transform="none",
        realizations=20,
        report=False,
        out=folder / "out",
    )


@pytest.fixture(scope="module")
def out(study):
    return study.run().folder


def test_every_file_is_announced_before_the_work(study, out):
    summary = json.loads((out / "summary.json").read_text("utf-8"))
    names = output_names(study, [5, 2.5])
    assert sorted([*names, "study.toml", "summary.json"]) == sorted(summary["files"])
    assert set(output_names(replace(study, report=True), [5, 2.5])) - set(names) == {"map.html"}
    assert set(summary["rasters"]) == {name for name in names if name.endswith(".tif")}
    assert (summary["below"], summary["max_share"]) == (True, 0.2)
    assert str(study.weights).endswith(summary["weights"])
    with rasterio.open(out / "exceedance_2.5.tif") as raster:
        assert " < 2.5;" in raster.descriptions[0]


def test_each_location_is_listed_with_what_is_known_of_it(out):
    table = pd.read_csv(out / "samples.csv", dtype=str, keep_default_na=False)
    assert table[["name", "qualifier", "value", "rows", "exceeds_5"]][:6].to_numpy().tolist() == [
        ["'=1+1", "", "1.0", "1", "True"],
        ["B2", "<", "2.0", "1", "True"],
        ["B3", "<", "10.0", "1", ""],
        ["B4", ">", "8.0", "1", "False"],
        ["B5", "", "6.0", "2", "False"],
        ["line 8", "", "5.0", "1", "False"],
    ]
    with rasterio.open(out / "region_5.tif") as raster:
        cells = [cell[0] for cell in raster.sample(table[["x", "y"]].to_numpy(float))]
    assert set(cells) == {0, 1, 255}
    assert table["in_region_5"].tolist() == [{0: "False", 1: "True", 255: ""}[c] for c in cells]


def test_with_polygon_support_a_well_is_in_the_region_if_its_polygon_is(study, tmp_path):
    halves = [
        shapely.box(0, 0, 16, 100),
        shapely.box(16, 0, 45.1, 30),
        shapely.box(45.1, 0, 99, 99),
    ]
    gpd.GeoDataFrame(geometry=halves, crs=25832).to_file(tmp_path / "plots.gpkg")
    out = (
        replace(study, support=tmp_path / "plots.gpkg", thresholds=[5], out=tmp_path / "o")
        .run()
        .folder
    )
    wells = gpd.read_file(out / "samples.gpkg")
    region = gpd.read_file(out / "regions_5.gpkg").query("rule == 'area-true'").union_all()
    assert_array_equal(wells["in_region_5"] == 1, wells.within(region))
    assert_array_equal(wells["in_region_5"].notna(), wells.within(shapely.union_all(halves)))
    assert wells.within(region).any()


def test_the_layers_hold_the_tables(out):
    wells = gpd.read_file(out / "samples.gpkg")
    assert wells.crs.to_epsg() == 25832
    assert (wells["name"][0], wells.geometry[0]) == ("=1+1", shapely.Point(15, 15))
    worst, low, unknown, high = wells["status"][[0, 8, 2, 3]]
    assert (worst, low, unknown, high) == ("below 2.5", "below 5", "undecided", "not below 5")
    zones = gpd.read_file(out / "zones_5.gpkg").set_index("zone")
    areas = pd.read_csv(out / "areas.csv", index_col="zone").query("threshold == 5")
    assert zones.area.to_dict() == {"Tiny": 1, "West": 5000, "all (zone)": 5000}
    assert zones.is_valid.all()
    numbers = areas.select_dtypes("number").columns
    assert "exposed" in numbers
    assert_allclose(zones[numbers], areas.loc[zones.index, numbers])
    assert zones["verdict"].tolist() == ["not assessed", *areas["verdict"][zones.index[1:]]]


def test_each_style_covers_its_layer_and_holds_no_expression(out):
    for file in out.glob("*.gpkg"):
        style = ElementTree.parse(file.with_suffix(".qml"))
        classes = gpd.read_file(file)[style.find("renderer-v2").get("attr")]
        assert set(classes) <= {entry.get("value") for entry in style.iter("category")}
        assert not any("[%" in entry.get("label") for entry in style.iter("category"))
    for file in out.glob("*.tif"):
        style = ElementTree.parse(file.with_suffix(".qml"))
        with rasterio.open(file) as raster:
            values = raster.read(1, masked=True).compressed()
        if values.dtype == np.uint8:
            assert set(values) <= {int(entry.get("value")) for entry in style.iter("paletteEntry")}
        else:
            stops = [float(entry.get("value")) for entry in style.iter("item")]
            assert (np.diff(stops) > 0).all()
            assert stops[0] <= np.median(values) <= stops[-1]


def test_overviews_hold_means_of_numbers_and_keep_classes(tmp_path):
    grid = ga.make_grid((0, 0, 600, 8), 1, crs=25832)
    values = np.random.default_rng(0).random((8, 600))
    values[0, 0] = np.nan
    numbers = xr.DataArray(values, grid.coords, ("y", "x"))
    ga.write_raster(tmp_path / "numbers.tif", numbers, "")
    ga.write_raster(tmp_path / "classes.tif", ((numbers > 0.5) * 7).astype("uint8"), "")
    with rasterio.open(tmp_path / "numbers.tif") as raster:
        assert raster.overviews(1) == [2, 4]
    with rasterio.open(tmp_path / "numbers.tif", overview_level=0) as raster:
        means = np.nanmean(values.reshape(4, 2, 300, 2), axis=(1, 3))
        assert_allclose(raster.read(1), means, rtol=1e-6)
    with rasterio.open(tmp_path / "classes.tif", overview_level=1) as raster:
        assert set(raster.read(1).ravel()) == {0, 7}


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Bohrung,x,y,Pb", "KB {n},{n},{n},{n}", "KB 0"),
        ("site,sample id,x,y,Pb", "Works,00{n},{n},{n},{n}", "000"),
        ("sample,x,y,Pb,well", "S{n},{half},{half},{n},W{half}", "W0"),
        ("date,well depth,x,y,Pb", "2020-01-1{n},{n},{n},{n},{n}", None),
    ],
)
def test_names_come_from_the_column_with_one_for_each_location(tmp_path, header, row, expected):
    rows = [row.format(n=n, half=n // 2) for n in range(8)]
    (tmp_path / "wells.csv").write_text("\n".join([header, *rows]))
    names = ga.read_samples(tmp_path / "wells.csv", "Pb", crs="local").names
    assert (None if names is None else names.iloc[0]) == expected
