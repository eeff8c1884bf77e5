"""One report of each kind, made from awkward names."""

import os
import shutil

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geostat_assess as ga

FILES = ga.datasets.meuse_files()
VALUE = "_Zn <i>$\\x$"


@pytest.fixture(scope="package")
def zone_names():
    return ["<b>A & B</b>", "</table><script>alert(1)</script>", "=1+1", "Łódź {{ 7 }}"] + [
        f"Zone {number}" for number in range(196)
    ]


@pytest.fixture(scope="package")
def inputs(tmp_path_factory, zone_names):
    folder = tmp_path_factory.mktemp("inputs")
    table = pd.read_csv(FILES["samples"])[["x", "y", "zinc"]].rename(columns={"zinc": VALUE})
    table.to_csv(folder / "samples.csv", index=False)
    corners = [(179_000 + 160 * (n % 10), 330_000 + 160 * (n // 10)) for n in range(200)]
    boxes = [shapely.box(x, y, x + 160, y + 160) for x, y in corners]
    zones = gpd.GeoDataFrame({"name": zone_names, "people": 10}, geometry=boxes, crs=28992)
    zones.to_file(folder / "z.gpkg")
    files = {"samples": folder / "samples.csv", "zones": folder / "z.gpkg"}
    return files | {
        "value": VALUE,
        "unit": "$^$/kg",
        "zone_field": "name",
        "crs": 28992,
        "resolution": 80,
    }


@pytest.fixture(scope="package")
def mapped(inputs, tmp_path_factory):
    options = {"transform": "log", "variogram": "exponential", "focus": "off", "realizations": 20}
    options |= {"title": f"Report on {VALUE}", "author": "A & B <Ltd>"}
    options |= {"weights": f"{inputs['zones']}#people", "max_share": 0.2}
    return ga.MapStudy(
        thresholds=[500], out=tmp_path_factory.mktemp("m"), **inputs, **options
    ).run()


@pytest.fixture(scope="package")
def compared(inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("c")
    return ga.ComparisonStudy(models=["idw", "nn"], folds=200, out=out, **inputs).run()


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        stop = pytest.fail if os.environ.get("GEOSTAT_ASSESS_REQUIRE_BROWSER") else pytest.skip
        stop("There is no chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
