"""The same ground gives the same areas, however its files describe it."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from numpy.testing import assert_allclose

import geostat_assess as ga

FILES = ga.datasets.meuse_files()
VARIOGRAM = ga.Variogram(0.05, [ga.Structure("spherical", 0.59, 900)])
# The Dutch national projection, in feet.
FEET = (
    "+proj=sterea +lat_0=52.1561605555556 +lon_0=5.38763888888889 +k=0.9999079 +x_0=155000 "
    "+y_0=463000 +ellps=bessel +units=ft"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a small study, without the time that its self-check and its report take."""
    unchecked = ga.SelfCheck(pd.DataFrame(), pd.DataFrame(), [])
    check = "geostat_assess.study.mapping.check_probabilities"
    monkeypatch.setattr(check, lambda *_, **__: unchecked)
    (tmp_path / "variogram.json").write_text(VARIOGRAM.to_json())

    def run(table=None, **options):
        if table is not None:
            table.to_csv(tmp_path / "samples.csv", index=False)
        usual = {
            "samples": FILES["samples"] if table is None else tmp_path / "samples.csv",
            "variogram": tmp_path / "variogram.json",
            "transform": "log",
            "crs": 28992,
            "resolution": 80,
            "thresholds": [500],
            "realizations": 5,
            "focus": "off",
            "report": False,
        }
        study = ga.MapStudy(value="zinc", out=tmp_path / "out", overwrite=True, **usual | options)
        return study.run().summary

    return run


@pytest.fixture
def table():
    return pd.read_csv(FILES["samples"])[["x", "y", "zinc"]]


def test_nothing_is_computed_for_a_report_that_is_not_wanted(run, monkeypatch):
    monkeypatch.delattr("geostat_assess.kriging.estimators.Kriging.empirical_variogram")
    assert run()["variogram"]["nugget"] == pytest.approx(0.05)


def test_longitude_and_latitude_give_true_areas(run, table):
    lon, lat = pyproj.Transformer.from_crs(28992, 4326, always_xy=True).transform(table.x, table.y)
    degrees = pd.DataFrame({"lon": lon, "lat": lat, "zinc": table.zinc})
    found, expected = run(degrees, crs=4326, resolution=40), run(resolution=40)
    hull = shapely.MultiPoint(table[["x", "y"]].to_numpy()).convex_hull
    assert pyproj.CRS(found["crs"]).is_projected
    assert found["areas"][0]["total_km2"] == pytest.approx(hull.area / 1e6, rel=0.01)
    assert found["areas"][0]["share"] == pytest.approx(expected["areas"][0]["share"], rel=0.03)
    with pytest.raises(ga.InputError, match="crs"):
        run(degrees.rename(columns={"lon": "x", "lat": "y"}), crs=None)


def test_a_template_in_feet_gives_the_same_areas_and_a_variogram_in_metres(run, table, tmp_path):
    summaries = []
    for crs, unit in [(FEET, 0.3048), (28992, 1)]:
        bounds = np.array([179_000, 330_000, 181_000, 333_000]) / unit
        grid = ga.make_grid(bounds, 100 / unit, crs).assign(ones=(("y", "x"), np.ones((30, 20))))
        ga.write_raster(tmp_path / "template.tif", grid.ones, "Template")
        samples = table.assign(x=table.x / unit, y=table.y / unit)
        options = {"grid": tmp_path / "template.tif", "resolution": None, "radius": 400}
        summaries.append(run(samples, crs=crs, **options))
    feet, metres = summaries
    assert feet["areas"][0]["total_km2"] == pytest.approx(6)
    assert feet["areas"][0]["area_km2"] == pytest.approx(metres["areas"][0]["area_km2"], rel=1e-5)
    assert feet["variogram"]["structures"][0]["scale"] == pytest.approx(900)
    assert_allclose(feet["cell_size_m"], 100)


def test_zones_overlap_lie_far_away_or_hold_no_cell(run, tmp_path):
    boxes = {
        "south": (179200, 330000, 180000, 330800),
        "within": (179200, 330000, 179600, 330400),
        "far": (184000, 330000, 184400, 330400),
        "speck": (179201, 330001, 179202, 330002),
    }
    shapes = [shapely.box(*box) for box in boxes.values()]
    gpd.GeoDataFrame({"name": list(boxes)}, geometry=shapes, crs=28992).to_file(tmp_path / "z.gpkg")
    summary = run(zones=tmp_path / "z.gpkg", zone_field="name")
    areas = pd.DataFrame(summary["areas"]).set_index("zone")
    assert_allclose(areas.total_km2[["all", *boxes]], [0.8, 0.64, 0.16, 0.16, 0])
    assert areas.area_km2["all"] == pytest.approx(areas.area_km2[["south", "far"]].sum())
    assert areas.nearest_sample_m["far"] > 3000


def test_rows_without_a_value_are_listed_and_replicates_counted(run, table):
    table = pd.concat([table, table[:1]], ignore_index=True)
    table.loc[[12, 86], "zinc"] = None
    summary = run(table)
    assert summary["samples"] == {"read": 156, "used": 154, "censored": 0}
    assert "lines 14, 88" in " ".join(summary["notes"])
    assert "lines 2, 157" in " ".join(summary["notes"])


@pytest.mark.parametrize(
    ("transform", "outlier"),
    [("log", 1), ("normal-score", 1), ("boxcox", 1), ("auto", 1), ("auto", 1000)],
)
def test_a_summary_as_variogram_repeats_its_run(run, table, tmp_path, transform, outlier):
    table = table.assign(zinc=table.zinc**0.3 - 3.5)
    table.loc[40, "zinc"] *= outlier
    first = run(table, variogram="spherical", transform=transform, thresholds=[3])
    (tmp_path / "first.json").write_text(json.dumps(first))
    second = run(table, variogram=tmp_path / "first.json", transform="auto", thresholds=[3])
    assert second["areas"][0]["share"] == pytest.approx(first["areas"][0]["share"], rel=0.01)


def test_the_questions_reach_the_summary(run, tmp_path):
    area = gpd.read_file(FILES["area"])
    area.assign(people=1_000).to_crs(4326).to_file(tmp_path / "people.gpkg")
    asked = {"mask": FILES["area"], "weights": f"{tmp_path}/people.gpkg#people", "max_share": 0.5}
    above, below = (run(below=side, **asked) for side in (False, True))
    high, low = above["areas"][0], below["areas"][0]
    assert (high["verdict"], low["verdict"]) == ("under", "over")
    assert 900 < high["exposed_total"] < 1_000  # The cells at the edge leave some out.
    assert high["exposed"] + low["exposed"] == pytest.approx(high["exposed_total"])
    assert high["exposed"] / high["exposed_total"] == pytest.approx(high["share"], abs=0.02)
    for first, second in zip(above["contrast"], below["contrast"], strict=True):
        assert first["share"] + second["share"] == pytest.approx(1)
