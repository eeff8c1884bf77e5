import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

import geostat_assess as ga
from geostat_assess.study.folder import files_in

FILES = ga.datasets.meuse_files()
DATA = [FILES["samples"], "--value", "zinc", "--crs", 28992, "--threshold", 500]


def band(path):
    with rasterio.open(path) as raster:
        return raster.read(1, masked=True).astype(float).filled(np.nan)


@pytest.fixture(scope="module")
def demo(succeed):
    return succeed("demo")


def test_demo_writes_what_its_summary_lists(demo):
    out, summary, screen = demo
    promised = {"prediction.tif", "sd.tif", "exceedance_500.tif", "region_500.tif", "areas.csv"}
    own = {name for name in files_in(out) if not name.startswith(("comparison/", "template/"))}
    assert promised | {"report.html", "study.toml"} <= own == set(summary["files"])
    assert (out / "figures/overview.png").read_bytes().startswith(b"\x89PNG")
    assert f"({summary['areas'][0]['share']:.0%})" in screen
    assert "zinc (mg/kg)\nAbove 500: " in screen


def test_demo_compares_models_and_leaves_a_template(demo):
    out, _, screen = demo
    summary = json.loads((out / "comparison/summary.json").read_text(encoding="utf-8"))
    assert set(files_in(out / "comparison")) == set(summary["files"]) >= {"report.html"}
    assert f"({summary['best']})" in screen.partition("Best for this map: ")[2].split(",")[0]
    for name in ("map.toml", "compare.toml"):
        inputs = ga.read_study(out / "template" / name).input_files()
        assert {os.path.dirname(path) for path in inputs} == {str(out / "template")}


def test_demo_keeps_an_edited_template(invoke, tmp_path):
    (tmp_path / "template").mkdir()
    (tmp_path / "template/map.toml").write_text("mine")
    assert invoke("demo", "--out", tmp_path, "--overwrite").exit_code == 2
    assert files_in(tmp_path) == ["template/map.toml"]


def test_help_is_grouped_and_loads_no_science():
    command = [sys.executable, "-X", "importtime", "-m", "geostat_assess", "map", "--help"]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert all(word in shown.stdout for word in ("Grid and area", "Kriging", "Example"))
    assert "numpy" not in shown.stderr


def test_switches_are_not_shown_as_taking_a_value(invoke):
    for command in ("demo", "map", "compare", "explain", "run"):
        lines = invoke(command, "--help").output.splitlines()
        assert [line for line in lines if "<bool>" in line and "--help" not in line] == []


def test_the_version_is_that_of_the_results(demo, invoke):
    assert invoke("--version").output == f"geostat-assess {demo[1]['version']}\n"


def fill_disk():
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        (fill_disk, 1),
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lambda: signal.raise_signal(signal.SIGTERM), 143),
    ],
)
def test_a_run_that_is_cut_short_leaves_earlier_results(demo, invoke, monkeypatch, mishap, status):
    def content():
        return {path: path.is_file() and path.read_bytes() for path in demo[0].rglob("*")}

    before = content()
    monkeypatch.setattr(ga.MapStudy, "_compute", lambda *_: mishap())
    assert invoke("run", demo[0] / "study.toml", "--overwrite").exit_code == status
    assert content() == before


def test_summary_keeps_the_contract(demo):
    out, summary, _ = demo
    assert (summary["format"], summary["crs"], summary["support"]) == (1, "EPSG:28992", "point")
    assert summary["samples"] == {"read": 155, "used": 155, "censored": 0}
    assert {"transform", "notes"} <= set(summary)
    part = summary["variogram"]["structures"][0]
    assert {"family", "partial_sill", "scale", "azimuth", "ratio"} <= set(part)
    (row,) = summary["areas"]
    assert (row["threshold"], row["zone"]) == (500, "all")
    assert row["total_km2"] == pytest.approx(3103 * 0.0016)
    assert row["share"] == pytest.approx(np.nanmean(band(out / "exceedance_500.tif")), rel=1e-6)
    assert 0.1 < row["share_lower"] < row["share"] < row["share_upper"] < 0.35
    table = pd.read_csv(out / "areas.csv")
    assert table.iloc[0].to_dict() == pytest.approx(row | {"support": "point"})


@pytest.mark.parametrize("name", ["prediction", "sd", "exceedance_500", "region_500"])
def test_rasters_are_tiled_compressed_and_described(demo, name):
    with rasterio.open(demo[0] / f"{name}.tif") as ours, rasterio.open(FILES["ffreq"]) as source:
        assert (ours.crs.to_epsg(), ours.transform) == (28992, source.transform)
        assert ours.profile["tiled"]
        assert ours.compression is not None
        assert "zinc" in ours.descriptions[0]
        assert_array_equal(ours.read_masks(1), source.read_masks(1))
        assert ((ours.dtypes[0], ours.nodata) == ("uint8", 255)) == name.startswith("region")


def test_demo_equals_the_python_calls_with_their_defaults(demo):
    out, summary, _ = demo
    grid = ga.read_grid({n: FILES[n] for n in ("sqrt_dist", "ffreq")}, categorical=["ffreq"])
    samples = ga.read_samples(FILES["samples"], "zinc", crs=28992)
    covariates = {name: FILES[name] for name in ("sqrt_dist", "ffreq")}
    samples = ga.add_covariates(samples, covariates, grid, categorical=["ffreq"])
    result = ga.map_exceedance(ga.AutoKriging().fit(samples.X, samples.y), grid, 500)
    assert_allclose(band(out / "exceedance_500.tif"), result.probability, atol=1e-6)
    assert result.areas.iloc[0].to_dict() == pytest.approx(summary["areas"][0])


def test_map_passes_its_options_on(invoke, meuse, tmp_path):
    variogram = ga.Variogram(0.05, [ga.Structure("spherical", 0.59, 900, 40, 0.5)])
    (tmp_path / "v.json").write_text(variogram.to_json())
    options = "--threshold 237.5 --transform log --neighbors 9 --radius 700 --trend local --seed 3"
    options += " --realizations 20 --level 0.8 --jobs 1 --no-report"
    files = ["--grid", FILES["dist"], "--variogram", tmp_path / "v.json", "--out", tmp_path]
    assert invoke("map", *DATA, *options.split(), *files).exit_code == 0
    model = ga.OrdinaryKriging(
        variogram=variogram, transform="log", neighbors=9, radius=700, trend="local"
    ).fit(meuse.X, meuse.y)
    grid = ga.read_grid({}, template=FILES["dist"])
    for name, expected in ga.predict_grid(model, grid).items():
        assert_allclose(band(tmp_path / f"{name}.tif"), expected, rtol=1e-6)
    results = ga.map_exceedances(model, grid, [500, 237.5], 20, seed=3, level=0.8)
    assert_allclose(band(tmp_path / "exceedance_237.5.tif"), results[237.5].probability, atol=1e-6)
    columns = ["threshold", "share", "share_lower", "share_upper"]
    expected = pd.concat([result.areas[columns] for result in results.values()])
    assert_allclose(pd.read_csv(tmp_path / "areas.csv")[columns], expected)


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ("--value zink", "'zinc'"),
        ("--crs 4326", "4326"),
        ("--crs nowhere", "nowhere"),
        ("--x y --y x --grid {dist}", "swap"),
        ("--covariate {dist}", "--covariate"),
        ("--covariate d=absent.tif", "absent.tif"),
        ("--categorical soil", "soil"),
        ("--drift elevation", "elevation"),
        ("--transform ln", "transform"),
        ("--variogram sperical", "spherical"),
        ("--variogram absent.json", "absent.json"),
        ("--neighbors 0", "neighbors"),
        ("--realizations 0", "realizations"),
        ("--resolution 0.01", "resolution"),
        ("--threshold nan", "threshold"),
        ("--level 90", "level"),
        ("--support cells", "'cell'"),
        ("--region cutoff=2", "cut-off"),
        ("--parcel-field owner", "--parcels"),
        ("--strata soil", "--covariate soil"),
        ("--focus yes", "focus"),
    ],
)
def test_a_mistake_exits_with_status_2_and_one_message(invoke, tmp_path, mistake, said):
    words = [word.format(**FILES) for word in mistake.split()]
    data = list(DATA)
    if words[0] in ("--value", "--crs"):
        data[data.index(words[0]) + 1], words = words[1], []
    result = invoke("map", *data, "--out", tmp_path / "out", *words)
    assert result.exit_code == 2
    assert said in result.stderr
    assert result.stderr.count("Error") == 1
    assert not (tmp_path / "out").exists()


def test_a_second_demo_does_not_replace_the_first(demo, invoke):
    result = invoke("demo", "--out", demo[0])
    assert result.exit_code == 2
    assert "--overwrite" in result.stderr
