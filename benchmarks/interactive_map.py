"""Measure map.html for synthetic maps of 35 million cells, with 100,000 wells and 400 zones."""

import shutil
import tempfile
import time
import tracemalloc
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from playwright.sync_api import sync_playwright

import geostat_assess as ga
from geostat_assess.grid.storage import Layer, row_windows
from geostat_assess.io.spatial.styles import Legend
from geostat_assess.report import layers
from geostat_assess.report.interactive import MAP, write_interactive_map

WIDTH, HEIGHT, CELL = 500_000, 700_000, 100  # metres
WELLS, ZONES = 100_000, 400
READY = "#map[aria-busy=false]"


def rasters(rng):
    """Three maps of numbers and four of classes, rough enough to compress badly."""
    grid = ga.make_grid((0, 0, WIDTH, HEIGHT), CELL, crs=25832)
    shape = grid.sizes["y"], grid.sizes["x"]
    patches = rng.normal(size=(shape[0] // 10, shape[1] // 10)).astype("float32")
    waves = np.sin(grid.x.values / 40_000).astype("float32")

    def stored(function, dtype=float):
        layer = Layer(shape, dtype)
        for rows in row_windows(shape):
            rough = patches[np.arange(shape[0])[rows] // 10].repeat(10, axis=1)
            layer[rows] = function(rough + waves * np.cos(grid.y.values[rows, None] / 30_000))
        return xr.DataArray(layer.variable(), grid.coords)

    inside = {"outside": "#dddddd", "inside": "#d55e00"}
    return [
        layers.probability_layer("p.tif", "Probability", stored(lambda z: 1 / (1 + np.exp(-z)))),
        layers.value_layer("mean.tif", "Mean", stored(lambda z: 20 * np.exp(z)), "mg/l"),
        layers.value_layer("sd.tif", "Sd", stored(lambda z: 9 * np.exp(z)), "mg/l"),
        *(
            layers.class_layer("", f"Region {cut}", stored(lambda z, c=cut: z > c, "uint8"), inside)
            for cut in range(4)
        ),
    ]


def wells(rng):
    values = rng.lognormal(3, 1, WELLS).round(2)
    columns = {
        "name": [f"DE_GW_{number}" for number in rng.integers(10**9, size=WELLS)],
        "x": rng.uniform(0, WIDTH, WELLS),
        "y": rng.uniform(0, HEIGHT, WELLS),
        "qualifier": np.where(values < 5, "<", ""),
        "value": values,
        "rows": 1,
        "exceeds_50": pd.array(values > 50, "boolean"),
        "in_region_50": pd.array(rng.random(WELLS) < 0.2, "boolean"),
    }
    return layers.sample_layer(pd.DataFrame(columns), [50], 25832, "nitrate", "mg/l")


def zones(rng):
    """Districts with ragged borders, of about 400,000 vertices in all."""
    centres = shapely.multipoints(rng.random((ZONES, 2)) * [WIDTH, HEIGHT])
    cells = shapely.get_parts(shapely.voronoi_polygons(centres))
    shapes = shapely.segmentize(shapely.clip_by_rect(cells, 0, 0, WIDTH, HEIGHT), 120)
    shapes = shapely.transform(shapes, lambda points: points + 150 * np.sin(points[:, ::-1] / 400))
    table = gpd.GeoDataFrame({"zone": range(ZONES), "verdict": "over"}, geometry=shapes)
    colouring = layers.Colouring("Verdict", "verdict", Legend.of_classes({"over": "#d55e00"}))
    return layers.FeatureLayer("", "Zones", table, [colouring], "zone")


def browse(file):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps = {
            "open": lambda: page.goto(file.as_uri()),
            "choose a layer": lambda: page.select_option("#layer", index=1),
            "zoom": lambda: page.click("#zoom-in"),
        }
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            page.wait_for_selector(READY)
            page.evaluate("new Promise(requestAnimationFrame)")
            print(f"{name}: {time.perf_counter() - start:.1f} s")


def main(folder):
    rng = np.random.default_rng(0)
    content = [*rasters(rng), wells(rng), zones(rng)]
    start = time.process_time()
    write_interactive_map(folder, content, "Nitrate")
    print(f"written in {time.process_time() - start:.1f} s of CPU")
    tracemalloc.start()
    write_interactive_map(folder, content, "Nitrate")
    print(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB of memory at most")
    tracemalloc.stop()
    print(f"{(folder / MAP).stat().st_size / 1e6:.1f} MB")
    browse(folder / MAP)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
