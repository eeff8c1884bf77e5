"""Names of polygons reach the results, also on a Windows console."""

import json
import os
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pandas as pd

FILES = Path(__file__).parents[1] / "io/spatial_files"
FIELDS = FILES / "two_fields.geojson"
WORDS = "--value v --crs 32632 --threshold 10 --resolution 500 --realizations 10"
MAP = ["map", FILES / "plain.csv", *WORDS.split(), "--variogram", "exponential"]


def test_blocks_and_parcels_take_the_names_of_their_field(succeed):
    polygons = ["--mask", FIELDS, "--support", f"{FIELDS}#name", "--parcels", f"{FIELDS}#name"]
    dem = ["--covariate", f"dem={FILES / 'dem_mercator.tif'}"]
    out, summary, _ = succeed(*MAP, *polygons, *dem, "--no-report")
    assert pd.read_csv(out / "blocks.csv")["name"].tolist() == ["west", "east"]
    assert pd.read_csv(out / "parcels.csv")["parcel"].tolist() == ["west", "east"]
    assert (summary["cells"], summary["cell_size_m"]) == (400, [500, 500])


def test_a_run_in_a_windows_code_page_names_a_split_polish_zone(tmp_path):
    zones = gpd.read_file(FIELDS).assign(name="Łódź")
    zones.set_geometry(zones.buffer(-1000)).to_file(tmp_path / "Łódź.gpkg")
    words = [*MAP, "--zones", "Łódź.gpkg", "--out", "Łódź"]
    # Any of our files that is opened in the system's own encoding is an error.
    python = [sys.executable, "-X", "warn_default_encoding", "-m", "geostat_assess"]
    run = subprocess.run(
        [*python, *map(str, words)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
    )
    assert run.returncode == 0, run.stderr
    assert not [line for line in run.stderr.splitlines() if "geostat_assess" in line]
    assert "lie apart count as one zone: '\\u0141ód\\u017a'" in run.stdout
    summary = json.loads((tmp_path / "Łódź/summary.json").read_text("utf-8"))
    assert summary["areas"][1]["zone"] == "Łódź"
    assert "lie apart count as one zone" in (tmp_path / "Łódź/report.html").read_text("utf-8")
