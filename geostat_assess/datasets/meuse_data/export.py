"""Rebuild the files of this folder from R's sp package. Needs Rscript."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from geostat_assess.grid.geometry import make_grid
from geostat_assess.io.spatial.writing import write_raster

HERE = Path(__file__).parent
CELL = 40


def write_rasters(cells: pd.DataFrame) -> None:
    x, y, half = cells.x, cells.y, CELL / 2
    grid = make_grid((x.min() - half, y.min() - half, x.max() + half, y.max() + half), CELL, 28992)
    maps = cells.astype(float).set_index(["y", "x"]).to_xarray().reindex(y=grid.y, x=grid.x)
    layers = {
        "dist": (maps.dist, "Distance to the Meuse, scaled to 0-1"),
        "sqrt_dist": (np.sqrt(maps.dist), "Square root of the scaled distance to the Meuse"),
        "ffreq": (maps.ffreq.fillna(255).astype("uint8"), "Flooding frequency class"),
        "soil": (maps.soil.fillna(255).astype("uint8"), "Soil type"),
    }
    for name, (layer, description) in layers.items():
        grid[name] = layer.variable
        write_raster(HERE / f"{name}.tif", grid[name], description)


def write_area(ring: pd.DataFrame) -> None:
    polygon = {"type": "Polygon", "coordinates": [ring.to_numpy().tolist()]}
    layer = {
        "type": "FeatureCollection",
        "crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::28992"}},
        "features": [{"type": "Feature", "properties": {"name": "Meuse"}, "geometry": polygon}],
    }
    (HERE / "area.geojson").write_text(json.dumps(layer) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["Rscript", HERE / "export.R", folder], check=True)
        shutil.copyfile(Path(folder, "samples.csv"), HERE / "samples.csv")
        write_rasters(pd.read_csv(Path(folder, "grid.csv")))
        write_area(pd.read_csv(Path(folder, "area.csv")))
