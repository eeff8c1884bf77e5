"""map.html as a browser shows it, against the files beside it."""

from contextlib import contextmanager
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr

import geostat_assess as ga
from geostat_assess.plotting.display import percent, share_estimate
from geostat_assess.report import interactive, layers
from geostat_assess.study.map_outputs import write_results

MARKUP = "</script><b>"
WELL, RING, TITLE = f"{MARKUP}GW 1", f"{MARKUP}Ring {{{{ 7 }}}}", f"</title>{MARKUP}Zinc"
UNIT = "<i>mg</i>/kg"
READY = "#map[aria-busy=false]"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Map the Meuse zinc in a ring and its hole. The slow report is left out."""
    inputs, folder = tmp_path_factory.mktemp("in"), tmp_path_factory.mktemp("out")
    table = pd.read_csv(ga.datasets.meuse_files()["samples"])[["x", "y", "zinc"]].astype(object)
    table.insert(0, "well", [WELL, *(f"GW {number}" for number in range(2, 156))])
    table.loc[100, "zinc"] = "<150"
    table.to_csv(inputs / "wells.csv", index=False)
    hole = shapely.box(179_400, 330_600, 180_200, 331_400)
    shapes = [shapely.box(178_400, 329_600, 181_600, 333_800) - hole, hole]
    gpd.GeoDataFrame({"name": [RING, "Hole"]}, geometry=shapes, crs=28992).to_file(
        inputs / "z.gpkg"
    )
    study = ga.MapStudy(
        samples=inputs / "wells.csv",
        value="zinc",
        unit=UNIT,
        crs=28992,
        zones=inputs / "z.gpkg",
        resolution=200,
        thresholds=[500],
        max_share=0.2,
        transform="log",
        variogram="exponential",
        realizations=20,
        title=TITLE,
        report=False,
        out=inputs / "out",
    )
    write_results(folder, study.run(), replace(study, report=True))
    return folder


@contextmanager
def opened(browser, file, **device):
    """Open a page, and expect no request and no message until it is closed."""
    page, events = browser.new_page(**device), []
    page.on("request", lambda sent: sent.url.startswith("data:") or events.append(sent.url))
    for event in ("console", "pageerror", "popup", "dialog"):
        page.on(event, lambda what: events.append(str(what)))
    page.goto(file.as_uri())
    page.wait_for_selector(READY)
    yield page
    page.close()
    assert events == [file.as_uri()]


@pytest.fixture(scope="module")
def page(browser, folder):
    with opened(browser, folder / "map.html") as page:
        yield page


def choose(page, start):
    titles = page.locator("#layer option").all_text_contents()
    page.select_option("#layer", label=next(title for title in titles if title.startswith(start)))
    page.wait_for_selector(READY)
    assert page.inner_text("#layer-title").startswith(start)


def on_screen(page, x, y):
    """Find a place by the labelled ticks of the axes, as a reader would."""
    script = """axis => [...document.querySelectorAll(`.${axis}tick text`)].map((label, at) => {
        const tick = document.querySelectorAll(`path.${axis}tick`)[at].getBoundingClientRect();
        return [Number(label.textContent.replace("−", "-")), tick[axis]];
    })"""
    lines = (np.polyfit(*np.transpose(page.evaluate(script, axis)), 1) for axis in "xy")
    return [float(np.polyval(line, at)) for line, at in zip(lines, (x, y), strict=True)]


def read(page, x, y, part):
    page.mouse.move(*on_screen(page, x, y))
    return page.locator(f"#readout .{part}").all_inner_texts()


def pixels_per_km(page):
    west, east = (on_screen(page, x, 0)[0] for x in (0, 1000))
    return east - west


def test_a_well_shows_its_name_and_measurement_after_zooming_and_panning(page, folder):
    wells = pd.read_csv(folder / "samples.csv")
    assert read(page, 181_072, 333_611, "point")[0].split("\n")[:2] == [WELL, f"zinc: 1,022 {UNIT}"]
    before = pixels_per_km(page)
    page.get_by_label("Zoom in").click()
    assert pixels_per_km(page) == pytest.approx(2 * before, rel=0.01)
    non_detect = wells.loc[100, ["x", "y"]]
    start = on_screen(page, *non_detect)
    page.mouse.move(700, 400)
    page.mouse.down()
    page.mouse.move(760, 350, steps=2)
    page.mouse.up()
    assert on_screen(page, *non_detect) == pytest.approx(np.add(start, [60, -50]), abs=2)
    assert read(page, *non_detect, "point")[0].startswith(f"GW 101\nzinc: <150 {UNIT}")
    page.get_by_label("Show the whole map").click()
    assert page.locator("path.point").count() == len(wells)


@pytest.mark.parametrize(
    ("title", "file", "spelled"),
    [
        ("Probability", "exceedance_500", percent),
        ("Predicted", "prediction", lambda value: f"{float(f'{value:.3g}'):,g} {UNIT}"),
        ("Designated", "region_500", ["outside", "inside"].__getitem__),
        ("Where", "applicable", ["beyond the samples", "the map applies"].__getitem__),
    ],
)
def test_a_cell_shows_the_value_of_its_raster(page, folder, title, file, spelled):
    choose(page, title)
    with rasterio.open(folder / f"{file}.tif") as raster:
        values = raster.read(1)
        order = np.argsort(values, axis=None)
        for cell in order[[0, len(order) // 2, -1]]:
            row, column = np.unravel_index(cell, values.shape)
            shown = read(page, *raster.xy(row, column), "cell")[0]
            assert shown.endswith(f": {spelled(values[row, column])}")
    assert read(page, 178_300, 331_000, "cell")[0].endswith(": not assessed")


def test_the_picture_lies_on_the_grid(page, folder):
    choose(page, "Probability")
    box = page.locator("#map image").bounding_box()
    with rasterio.open(folder / "sd.tif") as raster:
        west, south, east, north = raster.bounds
    corners = [box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]]
    expected = [*on_screen(page, west, north), *on_screen(page, east, south)]
    assert corners == pytest.approx(expected, abs=1.5)


def test_a_zone_shows_its_share_interval_and_verdict(page, folder):
    choose(page, "Zones' verdicts")
    areas = pd.read_csv(folder / "areas.csv", index_col="zone")
    for name, place in {RING: (178_700, 333_000), "Hole": (179_800, 331_000)}.items():
        row = areas.loc[name]
        share = share_estimate(row.share, row.share_lower, row.share_upper)
        (shown,) = read(page, *place, "zone")
        assert shown.startswith(f"{name}\n")
        assert f"{share.value} (90% interval {share.interval})" in shown
        assert f": {row.verdict} (" in shown


def test_names_stay_text(page):
    choose(page, "Predicted")
    assert page.title() == page.inner_text("h1") == TITLE
    assert UNIT in page.inner_text("#legend")
    assert RING in read(page, 178_700, 333_000, "zone")[0]
    assert page.locator("i, strong b, h1 b").count() == 0
    assert WELL in read(page, 181_072, 333_611, "point")[0]
    assert page.locator("i, strong b").count() == 0


def test_a_phone_can_pinch_and_tap(browser, folder):
    phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True}
    with opened(browser, folder / "map.html", **phone) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        x, y = on_screen(page, 179_850, 331_000)
        before = pixels_per_km(page)
        touch = page.context.new_cdp_session(page).send
        for kind, offsets in [
            ("touchStart", [-10]),
            ("touchMove", [-30]),
            ("touchStart", [-30, 30]),
            ("touchMove", [-60, 60]),
            ("touchEnd", []),
        ]:
            fingers = [{"x": x + step, "y": y, "id": n} for n, step in enumerate(offsets)]
            touch("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        page.evaluate("new Promise(done => setTimeout(done, 50))")
        assert pixels_per_km(page) == pytest.approx(2 * before, rel=0.02)
        page.touchscreen.tap(*on_screen(page, 179_852, 330_801))
        assert f"zinc: 778 {UNIT}" in page.inner_text("#readout .point")
        box = page.locator("#readout").bounding_box()
        assert 0 <= box["x"] <= 360 - box["width"]


def test_a_large_job_says_that_it_shows_means_of_cells_and_some_wells(
    browser, tmp_path, monkeypatch
):
    monkeypatch.setattr(interactive, "_MOST_CELLS", 70)
    monkeypatch.setattr(interactive, "WINDOW_CELLS", 100)
    rng = np.random.default_rng(0)
    grid = ga.make_grid((0, 0, 200, 290), 10)
    values = rng.random((29, 20))
    values[values < 0.1] = np.nan
    x, y = rng.uniform(0, 100, (2, 8000))
    wells = pd.DataFrame({"name": "", "x": x, "y": y, "qualifier": "", "value": 1, "rows": 1})
    wells["exceeds_5"] = wells["in_region_5"] = pd.array(x < 50, "boolean")
    content = [
        layers.probability_layer("", "Chance", xr.DataArray(values, grid.coords, ("y", "x"))),
        layers.sample_layer(wells, [5], None, "lead"),
    ]
    interactive.write_interactive_map(tmp_path, content, "Large")
    with opened(browser, tmp_path / "map.html") as page:
        assert "30 m instead of 10 m" in page.inner_text("#coarse")
        assert "one in 3 is drawn" in page.inner_text("#thinned")
        assert read(page, 45, 185, "cell") == [f"Chance: {np.nanmean(values[9:12, 3:6]):.1%}"]
        assert read(page, 190, 10, "cell") == [f"Chance: {np.nanmean(values[27:, 18:]):.1%}"]
