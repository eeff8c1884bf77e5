"""A synthetic study area in three sizes, in memory and as files, with its awkward cases."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geostat_assess as ga
from benchmarks import workloads

# Samples, cells along a side, and zones. "Large" has ten times as many of each as "usual".
SIZES = {"small": (150, 50, 20), "usual": (500, 160, 300), "large": (5_000, 506, 3_000)}
WARM_UP = (1_600, 30, 20)  # enough samples to reach the loops that only large inputs use
SPACING, CRS, THRESHOLD = 5_000, 25832, 25
RESOLUTION_OF_RIVER = 5  # times finer
NESTED = ga.Variogram(
    0.2,
    [
        ga.Structure("spherical", 0.3, 6_000),
        ga.Structure("matern", 0.5, 15_000, azimuth=60, ratio=0.3, shape=1.5),
    ],
)


def soil(x, y):
    """Forty categories in patches."""
    return (x // 7_000 * 7 + y // 9_000 * 3) % 40


@dataclass
class Site:
    """Clustered, lognormal samples. Everything is made when it is first asked for."""

    size: str
    folder: Path

    def __post_init__(self):
        self.samples, self.cells, self.zones = SIZES.get(self.size, WARM_UP)
        self.side = SPACING * self.samples**0.5
        survey = workloads.survey(self.samples, self.side, self.cells, seed=8)
        self.X, self.logs, self.y = survey.X, survey.y, np.exp(survey.y)
        self.grid = survey.grid.rio.write_crs(CRS)

    def kriging(self, variogram=workloads.VARIOGRAM, **options):
        """A model with nothing left to fit."""
        return ga.ExternalDriftKriging(variogram=variogram, transform="log", **options)

    @cached_property
    def model(self):
        return self.kriging().fit(self.X, self.y)

    @cached_property
    def forest(self):
        return ga.named_model("rf", self.X).fit(self.X, self.logs)

    @cached_property
    def exceedance(self):
        return ga.map_exceedance(self.model, self.grid, THRESHOLD, realizations=20)

    @cached_property
    def targets(self):
        """As many scattered points as a tenth of the cells."""
        x, y = np.random.default_rng(2).uniform(0, self.side, (2, self.cells**2 // 10))
        return pd.DataFrame({"x": x, "y": y, **workloads.covariates(x, y)})

    @cached_property
    def river(self):
        """A fine grid, of which only a winding corridor is assessed: a twenty-fifth."""
        share = 1 / RESOLUTION_OF_RIVER
        grid = ga.make_grid((0, 0, self.side, self.side), share * self.side / self.cells, CRS)
        course = 0.5 + 0.4 * np.sin(9 * grid.x / self.side)
        mask = abs(grid.y / self.side - course) < share**2 / 2
        layers = workloads.covariates(grid.x, grid.y) | {"mask": mask}
        return grid.assign({name: layer.transpose("y", "x") for name, layer in layers.items()})

    @cached_property
    def zoned(self):
        return ga.read_grid(self.rasters, zones=self.polygons, zone_field="name")

    def with_soil(self, data):
        """A table or grid with the categories."""
        codes = soil(data.x, data.y).astype(int)
        return data.assign(soil=codes.astype("category") if codes.ndim == 1 else codes.T)

    def with_strata(self, data):
        """A table or grid with six strips."""
        strips = (0 * data.y + 6 * data.x / self.side).clip(0, 5).astype(int)
        return data.assign(stratum=strips)

    def censored(self):
        """The arguments of `fit`, with 70% of the values below a limit."""
        limit = np.quantile(self.y, 0.7)
        return self.X, self.y.clip(limit), self.y < limit

    def file(self, name, write):
        path = self.folder / f"{self.size}-{name}"
        if not path.exists():
            write(path)
        return path

    def table(self, suffix="csv", copies=1):
        """The samples, or shifted copies of them, with a few non-detects."""
        rows = pd.concat([self.X.assign(value=self.y, x=self.X.x + i) for i in range(copies)])
        rows = rows.round(3).astype({"value": object})
        rows["value"] = rows["value"].mask(rows["value"] < 1, "<1")
        write = rows.to_csv if suffix == "csv" else rows.to_excel
        return self.file(f"{copies}.{suffix}", lambda path: write(path, index=False))

    @property
    def rasters(self):
        return {
            name: self.file(f"{name}.tif", lambda path, own=layer: ga.write_raster(path, own, ""))
            for name, layer in self.grid.items()
        }

    @property
    def polygons(self):
        def write(path):
            centres = np.random.default_rng(3).uniform(0, self.side, (self.zones, 2))
            cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(centres)))
            shapes = shapely.clip_by_rect(cells, 0, 0, self.side, self.side)
            names = {"name": [f"zone {i}" for i in range(self.zones)]}
            gpd.GeoDataFrame(names, geometry=shapely.segmentize(shapes, 200), crs=CRS).to_file(path)

        return self.file("zones.gpkg", write)

    def options(self):
        """What every command is told."""
        covariates = [f"--covariate={name}={path}" for name, path in self.rasters.items()]
        out = f"--out={self.folder / 'out'}"
        return [self.table(), "--value=value", f"--crs={CRS}", *covariates, out, "--overwrite"]

    def study_file(self):
        """A map with a given variogram, by zone."""
        variogram = self.file("variogram.json", lambda path: path.write_text(NESTED.to_json()))
        keys = {
            "command": "map",
            "samples": self.table().name,
            "value": "value",
            "crs": CRS,
            "threshold": THRESHOLD,
            "variogram": variogram.name,
            "transform": "log",
            "grid": self.rasters["a"].name,
            "zones": self.polygons.name,
            "zone_field": "name",
            "realizations": 100,
            "out": "out",
        }
        text = "".join(f"{key} = {value!r}\n" for key, value in keys.items())
        return self.file("study.toml", lambda path: path.write_text(text))
