"""Vector files with odd paths and damaged parts, and the names of their polygons."""

import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geostat_assess as ga
from geostat_assess.io.features import read_features


def strips(*starts):
    return [shapely.box(5e5 + x, 56e5, 5e5 + x + 100, 56e5 + 100) for x in starts]


def zipped(folder):
    return Path(shutil.make_archive(str(folder), "zip", folder))


@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson", "gdb", "zip"])
@pytest.mark.parametrize("name", ["!sites/old", "old!zones"])
def test_an_exclamation_mark_is_part_of_a_path(tmp_path, monkeypatch, polygons, suffix, name):
    monkeypatch.chdir(tmp_path)
    Path("!sites").mkdir()
    polygons(strips(0), ["decoy"], name=f"zones.{suffix.replace('zip', 'shp')}")
    Path("own").mkdir()
    own = polygons(strips(0, 100), name=f"own/a.{suffix.replace('zip', 'shp')}")
    for path in [zipped(own.parent)] if suffix == "zip" else list(own.parent.iterdir()):
        path.rename(f"{name}{path.suffix}")
    for folder in (Path(), tmp_path):
        features = read_features(folder / f"{name}.{suffix}", 25832, "name")
        assert features["name"].tolist() == ["a", "b"]


def test_an_exclamation_mark_is_part_of_a_rasters_path(tmp_path, monkeypatch, raster):
    monkeypatch.chdir(tmp_path)
    raster([[1.0]], name="dem.tif")
    raster([[2.0]], name="new!dem.tif")
    assert ga.read_grid({"a": "new!dem.tif"}).a.item() == 2


@pytest.mark.parametrize("rows", [2, 4])
@pytest.mark.parametrize("form", ["file", "folder", "zip"])
def test_a_shapefile_needs_a_row_for_each_shape(tmp_path, polygons, rows, form):
    (tmp_path / "site").mkdir()
    path = polygons(strips(0, 100, 200), name="site/zones.shp")
    other = polygons(strips(*range(rows)), name="other.shp")
    shutil.copy(other.with_suffix(".dbf"), path.with_suffix(".dbf"))
    source = {"file": path, "folder": path.parent, "zip": zipped(path.parent)}[form]
    with pytest.raises(ga.InputError, match=f"3 shapes but {rows} rows"):
        ga.read_grid(mask=source)


def test_a_shapefile_whose_table_is_cut_off_is_refused(polygons):
    table = polygons(strips(0, 100, 200), name="zones.shp").with_suffix(".dbf")
    table.write_bytes(table.read_bytes()[:-82])
    with pytest.raises(ga.InputError, match="damaged"):
        ga.read_grid(mask=table.with_suffix(".shp"))


def test_zones_that_share_a_name_but_lie_apart(tmp_path):
    shapes = [*strips(0, 1000, 100, 200), shapely.MultiPolygon(strips(400, 800))]
    fields = {
        "county": ["Lake", "Lake", "Cook", "Cook", "Isles"],
        "state": ["Illinois", "Indiana", "Illinois", "Illinois", "Indiana"],
    }
    path = tmp_path / "counties.gpkg"
    gpd.GeoDataFrame(fields, geometry=shapes, crs=25832).to_file(path)
    (note,) = ga.read_grid(zones=path, zone_field="county", resolution=50).notes
    assert "lie apart count as one zone: 'Lake'. " in note
    for options in (
        {"zones": path, "zone_field": "county, STATE"},
        {"zones": f"{path}#county,state"},
    ):
        grid = ga.read_grid(resolution=50, **options)
        names = ["Cook, Illinois", "Isles, Indiana", "Lake, Illinois", "Lake, Indiana"]
        assert (grid.zone.attrs["names"], grid.notes) == (names, [])
        assert np.bincount(grid.zone.values[grid["mask"].values]).tolist() == [8, 8, 4, 4]


def test_a_field_with_a_comma_in_its_name_is_one_field(tmp_path):
    fields = {"a,b": ["whole"], "a": ["x"], "b": ["y"]}
    frame = gpd.GeoDataFrame(fields, geometry=strips(0), crs=25832)
    assert read_features(frame, 25832, "a,b")["name"].tolist() == ["whole"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_shapefile_without_its_code_page_keeps_its_letters(tmp_path, encoding, packed):
    path = tmp_path / "own" / "zones.shp"
    path.parent.mkdir()
    zones = gpd.GeoDataFrame({"Fläche": ["Mühle"]}, geometry=strips(0), crs=25832)
    zones.to_file(path, encoding=encoding)
    path.with_suffix(".cpg").unlink()
    features = read_features(zipped(path.parent) if packed else path, 25832, field="Fläche")
    assert features["name"].tolist() == ["Mühle"]
