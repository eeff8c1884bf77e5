"""The examples of the README and the manual run as they are printed, and its links hold."""

import json
import re
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shapely
from typer.testing import CliRunner

import geostat_assess as ga
from geostat_assess.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
START = ROOT / "docs/getting-started.md"


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("geostat-assess ")]


def has_examples(page):
    return any(language == "python" or commands(text) for language, text in blocks(page))


@pytest.fixture(scope="module")
def own_data(tmp_path_factory):
    """The files that the manual supposes its reader to have. The table begins as printed there."""
    folder, rng = tmp_path_factory.mktemp("own"), np.random.default_rng(0)
    lon, lat = rng.uniform(10.5, 10.75, 40), rng.uniform(51, 51.16, 40)
    nitrate = np.exp(3.2 + 6 * (lon - 10.62) + np.sin(40 * lat) / 2 + rng.normal(0, 0.3, 40))
    wells = pd.DataFrame({"lon": lon, "lat": lat, "nitrate": nitrate}).rename("W{}".format)
    rows = wells.round(3).to_csv(sep=";", decimal=",", header=False, lineterminator="\n")
    (folder / "wells.csv").write_text(dict(blocks(START))["csv"] + rows)

    halves = [shapely.box(west, 50.99, west + 0.13, 51.17) for west in (10.495, 10.625)]
    districts = gpd.GeoDataFrame({"name": ["West", "East"]}, geometry=halves, crs=4326)
    districts.to_file(folder / "districts.gpkg")
    grid = ga.make_grid((600_000, 5_645_000, 630_000, 5_675_000), 500, crs=25832)
    elevation = 300 + 40 * np.sin(grid.y / 4_000) + 60 * np.cos(grid.x / 9_000)
    ga.write_raster(folder / "dem.tif", elevation.rio.write_crs(25832), "Elevation")

    crop = rng.integers(2, size=40)
    bands = {name: crop + rng.normal(0, 0.6, 40) for name in ("b1", "ndvi")}
    cells = {"x": 1e5 * lon, "y": 1e5 * lat, "crop": np.array(["maize", "wheat"])[crop], **bands}
    pd.DataFrame(cells).to_csv(folder / "cells.csv", index=False)
    return folder


@pytest.fixture
def run_page(own_data, tmp_path, monkeypatch):
    """Run a page's examples in order beside those files, and return its Python names."""

    def run(page):
        names = {}
        for language, text in blocks(page):
            if language == "python":
                exec(text, names)
            elif language == "toml":  # Its first line is a comment that names the file.
                Path(text.split()[1]).write_text(text, "utf-8")
            for words in commands(text):
                assert "--scheduler" not in " ".join(words), "the reader's cluster is not ours"
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert result.exit_code == 0, result.output
        return names

    monkeypatch.chdir(shutil.copytree(own_data, tmp_path / "own"))
    yield run
    plt.close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if has_examples(page) and page != START], ids=lambda p: p.name
)
def test_the_examples_of_a_page_run_in_order(page, run_page):
    assert len(run_page(page)) > 2 or list(Path().glob("*/summary.json"))


def test_getting_started_tells_what_happens(run_page):
    result = run_page(START)["result"]
    summary = json.loads(Path("results/summary.json").read_text("utf-8"))
    assert summary["samples"] == {"read": 44, "used": 43, "censored": 1}
    columns = ["share", "share_lower", "share_upper"]
    np.testing.assert_allclose(pd.DataFrame(summary["areas"])[columns], result.areas[columns])

    report = Path("results/report.html").read_text("utf-8")
    for heading in "What was done to the data", "Self-check", "Above 50 mg/l", "Assumptions":
        assert f"| {heading} |" in START.read_text("utf-8")
        assert f">{heading}</h2>" in report
    for file in re.findall(r"`(\w+(?:_50\.\w+|\.tif))`", START.read_text("utf-8")):
        assert Path("results", file).exists() or Path(file).exists()


@pytest.mark.parametrize(("page", "module"), [("api.md", ga), ("datasets.md", ga.datasets)])
def test_every_public_name_is_listed_once(page, module):
    text = (ROOT / "docs" / page).read_text("utf-8")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(module.__all__)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in readme] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "notebooks/README.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
