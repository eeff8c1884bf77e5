"""The plan command, and the files from which it reads candidates."""

import json

import geopandas as gpd
import pandas as pd
import pyproj
import pytest
import shapely
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import geostat_assess as ga
from geostat_assess.cli.app import app
from geostat_assess.io.candidates import LikeSamples, read_candidates

GRID = ga.make_grid((178_000, 329_000, 182_000, 334_000), 100, crs=28992)
NAMES = ["=1+1", "<b>Mühle</b>", "007"]
XY = [[179_500, 330_400], [179_900, 331_300], [180_700, 332_600]]
WELLS = gpd.GeoDataFrame({"well": NAMES}, geometry=shapely.points(XY), crs=28992)


def as_table(crs, x, y):
    moved = WELLS.to_crs(crs).geometry
    return pd.DataFrame({"well": NAMES, x: moved.x, y: moved.y})


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("planar.csv", lambda file: as_table(28992, "x", "y").to_csv(file, index=False)),
        (
            "degrees.csv",
            lambda file: as_table(4326, "lon", "lat").to_csv(file, sep=";", decimal=","),
        ),
        ("unnamed.txt", lambda file: as_table(4326, "x", "y").to_csv(file, sep="\t")),
        ("mercator.gpkg", lambda file: WELLS.to_crs(3857).to_file(file)),
        ("wells.geojson", lambda file: WELLS.to_crs(4326).to_file(file)),
    ],
)
def test_points_keep_their_names_and_places(tmp_path, name, write):
    write(tmp_path / name)
    found = read_candidates(tmp_path / name, GRID)
    assert found["name"].tolist() == NAMES
    assert_allclose(found.get_coordinates(), XY, atol=0.01)


def test_a_table_is_read_like_that_of_the_samples(tmp_path):
    file = tmp_path / "wells.csv"
    as_table(32631, "a", "b").to_csv(file, index=False)
    like = LikeSamples(pyproj.CRS(32631), "a", "b")
    assert_allclose(read_candidates(file, GRID, like).get_coordinates(), XY, atol=0.01)
    with pytest.raises(ga.InputError, match="coordinates were not recognised"):
        read_candidates(file, GRID)
    with pytest.raises(ga.InputError, match="no candidate lies on the grid"):
        read_candidates(file, GRID, LikeSamples(None, "a", "b"))


def test_a_file_with_points_and_polygons_needs_its_layer(tmp_path):
    file = tmp_path / "access.gpkg"
    WELLS.to_file(file, layer="wells")
    WELLS.assign(geometry=WELLS.buffer(50)).to_crs(4326).to_file(file, layer="land")
    with pytest.raises(ga.InputError, match="#LAYER"):
        read_candidates(file, GRID)
    land = read_candidates(f"{file}#land#well", GRID)
    assert land["name"].tolist() == NAMES
    assert land.contains(read_candidates(f"{file}#wells", GRID)).all()


def test_the_command_writes_the_sites_and_a_report(tmp_path):
    wells, out = tmp_path / "wells.csv", tmp_path / "plan"
    as_table(4326, "longitude", "latitude").to_csv(wells, index=False)
    arguments = [
        *("plan", str(ga.datasets.meuse_files()["samples"]), "--value=zinc", "--crs=28992"),
        *("--threshold=500", "--resolution=100", "--transform=log", "--variogram=spherical"),
        *(f"--candidates={wells}", f"--out={out}", "--jobs=1"),
    ]
    refused = CliRunner().invoke(app, [*arguments, "--add=4"])
    assert refused.exit_code == 2
    assert not out.exists()
    done = CliRunner().invoke(app, [*arguments, "--add=3"])
    assert done.exit_code == 0, done.output
    assert "will help little" in done.output
    sites, layer = pd.read_csv(out / "sites.csv"), gpd.read_file(out / "sites.gpkg")
    assert sorted(sites.name) == ["'=1+1", "007", "<b>Mühle</b>"]
    assert sorted(layer.name) == sorted(NAMES)
    degrees = layer.to_crs(4326).get_coordinates()
    assert_allclose(sites[["longitude", "latitude"]], degrees, rtol=0, atol=1e-6)
    assert pd.read_csv(out / "existing.csv").loss.is_monotonic_decreasing
    assert json.loads((out / "summary.json").read_text())["helps_little"]
    assert "&lt;b&gt;Mühle" in (out / "report.html").read_text()
    assert ga.read_study(out / "study.toml").add == 3
