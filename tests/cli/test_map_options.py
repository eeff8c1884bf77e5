"""Support, regions, parcels, strata, focus and non-detects reach the Python calls."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose

import geostat_assess as ga

FILES = ga.datasets.meuse_files()
MODEL = {"transform": "log", "variogram": "exponential"}
WORDS = "--value zinc --crs 28992 --threshold 500 --transform log --variogram exponential"
MAP = ["map", FILES["samples"], *WORDS.split(), "--realizations", 10, "--resolution", 160]


@pytest.fixture(scope="module")
def parcels(tmp_path_factory):
    path = tmp_path_factory.mktemp("parcels") / "parcels.gpkg"
    boxes = [shapely.box(x, 330_200, x + 400, 330_800) for x in (178_800, 179_600)]
    gpd.GeoDataFrame({"owner": ["bank", "inland"]}, geometry=boxes, crs=28992).to_file(path)
    return path


@pytest.fixture(scope="module")
def python_call():
    def call(limits=(), **options):
        samples = ga.read_samples(FILES["samples"], "zinc", crs=28992, detection_limits=limits)
        model = ga.OrdinaryKriging(**MODEL).fit(samples.X, samples.y, censored=samples.censored)
        grid = ga.read_grid({}, resolution=160, samples=samples)
        return ga.map_exceedance(model, grid, 500, 10, **options)

    return call


@pytest.mark.parametrize("support", ["cell", "polygon"])
def test_support(succeed, python_call, parcels, support):
    given = parcels if support == "polygon" else support
    out, summary, screen = succeed(*MAP, "--support", given, "--no-report")
    expected = python_call(support=given)
    assert summary["support"] == summary["rasters"]["exceedance_500.tif"]["support"] == support
    assert f"{support} means" in screen
    assert_allclose(pd.read_csv(out / "blocks.csv").probability_500, expected.blocks.probability)
    assert not (out / "report.html").exists()


def test_region_parcels_focus_and_detection_limit(succeed, python_call, parcels):
    words = "--region cost=3 --focus on --detection-limit 113 --parcel-field owner --no-report"
    out, summary, screen = succeed(*MAP, *words.split(), "--parcels", parcels)
    expected = python_call([113], region="cost=3", focus=True)
    assert summary["areas"][0] == pytest.approx(expected.areas.iloc[0].to_dict())
    assert summary["regions"][0]["rule"] == "cost=3"
    assert summary["samples"]["censored"] == 1
    assert "1 of them a non-detect" in screen
    assert summary["focused_model"]["censored_up_to"] == 250
    models = [summary["rasters"][name]["model"] for name in ("sd.tif", "exceedance_500.tif")]
    assert models == ["concentration", "focused"]
    table = pd.read_csv(out / "parcels.csv").drop(columns="threshold")
    pd.testing.assert_frame_equal(table, expected.designated.parcels(parcels, "owner"))


def test_strata_each_get_a_model_in_the_report(succeed, parcels):
    words = ["--covariate", f"ffreq={FILES['ffreq']}", "--strata", "ffreq", "--focus", "off"]
    out, summary, _ = succeed(*MAP, *words, "--parcels", parcels)
    assert list(summary["strata"]) == ["1", "2", "3"]
    assert summary["focused_model"] is None
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "of stratum 3" in report
    assert "of 2 parcels are flagged" in report


def test_an_area_that_nobody_outlined_is_flagged_beside_the_answer(succeed, parcels):
    out, _, screen = succeed(*MAP)
    top = (out / "report.html").read_text(encoding="utf-8").partition("<h2")[0]
    assert all("between the outermost samples" in text for text in (screen, top))
    assert "--mask" not in succeed(*MAP, "--mask", parcels, "--no-report")[2]
