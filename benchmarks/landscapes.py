"""The landscape test: surveys of eight real fields that are known everywhere."""

import argparse
from functools import cache

import joblib
import numpy as np
import pandas as pd
import rasterio
from scipy import stats
from scipy.spatial.distance import cdist

import geostat_assess as ga
from benchmarks import data, truths
from benchmarks.coverage import LEVEL, assess, terms

MOST_CELLS = 10_500
PERCENTILES = [70, 93]


def _layer(file, name):
    with np.load(data.path(f"landscapes/{file}.npz")) as archive:
        return archive[name].astype(float)


def _elevation():
    with rasterio.open(data.path("germany/DEU_elv_msk.tif")) as raster:
        return raster.read(1, masked=True).astype(float).filled(np.nan)


def _walker_lake():
    table = data.from_gstat("walker", "walker.exh")
    return table.pivot(index="Y", columns="X", values="V").to_numpy()[::-1]


FIELDS = {
    "Hunter wetness": lambda: _layer("hunter", "cti"),
    "Xuancheng slope": lambda: _layer("xuancheng", "slope"),
    "MODIS temperature": lambda: _layer("modis", "temperature"),
    "A day's rain": lambda: _layer("rain", "hourly").sum(axis=0),
    "An hour's rain": lambda: _layer("rain", "hourly")[11],
    "Landsat band 5": lambda: _layer("landsat", "bands")[4],
    "German elevation": _elevation,
    "Walker Lake": _walker_lake,
}


# Fields that had no part in choosing the method.
OTHER_FIELDS = {
    "Hunter vegetation": lambda: _layer("hunter", "ndvi"),
    "Hunter elevation": lambda: _layer("hunter", "elevation_m"),
    "Xuancheng wetness": lambda: _layer("xuancheng", "twi"),
    "Landsat band 1": lambda: _layer("landsat", "bands")[0],
    "Another hour's rain": lambda: _layer("rain", "hourly")[17],
    "Western Germany": lambda: _elevation()[250:650, :450],
}
COVARIATES = {
    "Hunter wetness": lambda: [_layer("hunter", n) for n in ("elevation_m", "slope_deg", "ndvi")],
    "Xuancheng slope": lambda: [_layer("xuancheng", n) for n in ("dem", "twi", "temperature")],
    "An hour's rain": lambda: _layer("rain", "hourly")[[10, 12]],
    "Landsat band 5": lambda: _layer("landsat", "bands")[:4],
}
NAMES = [*FIELDS, *OTHER_FIELDS]


@cache
def thinned(name, with_covariates=False):
    """The field at evenly spread rows and columns, which leave 5,000 to about 10,000 cells.

    With covariates, it is the first of a stack of layers.
    """
    field = (FIELDS | OTHER_FIELDS)[name]()
    step = int(np.ceil((np.isfinite(field).sum() / MOST_CELLS) ** 0.5))
    if with_covariates:
        field = np.array([field, *COVARIATES[name]()])
        field[:, np.isnan(field).any(axis=0)] = np.nan
    return field[..., ::step, ::step]


def survey(field, count, seed, clustered=False):
    """Random cells of a field, which is divided into 3 x 3 zones.

    In a clustered survey, half of the samples lie around ten random centres.
    """
    field, *covariates = field if field.ndim == 3 else [field]
    height, width = field.shape
    grid, known = ga.make_grid((0, 0, 100 * width, 100 * height), 100), np.isfinite(field)
    zones = 3 * (3 * np.arange(height) // height)[:, None] + 3 * np.arange(width) // width
    grid = grid.assign(mask=(("y", "x"), known), zone=(("y", "x"), np.where(known, zones, -1)))
    random, cells, chances = np.random.default_rng(seed), np.flatnonzero(known), None
    if clustered:
        points = np.argwhere(known)
        near = np.exp(-cdist(points, random.choice(points, 10), "sqeuclidean") / 2 / 3.5**2).sum(1)
        chances = (near / near.sum() + 1 / len(cells)) / 2
    row, column = np.divmod(random.choice(cells, count, replace=False, p=chances), width)
    X = pd.DataFrame({"x": grid.x.values[column], "y": grid.y.values[row]})
    for number, layer in enumerate(covariates):
        X[f"layer{number}"], grid[f"layer{number}"] = layer[row, column], (("y", "x"), layer)
    thresholds = list(np.percentile(field[known], PERCENTILES))
    return truths.Trial(X, field[row, column], None, grid, field, thresholds)


def counted(trial):
    """The share of the samples above each threshold, with Jeffreys' interval."""
    above = np.sum(trial.y[:, None] > trial.thresholds, axis=0)
    lower, upper = stats.beta.interval(LEVEL, above + 0.5, len(trial.y) - above + 0.5)
    known = trial.truth[np.isfinite(trial.truth)]
    truth = np.mean(known[:, None] > trial.thresholds, axis=0)
    shares = {"share": above / len(trial.y), "share_lower": lower, "share_upper": upper}
    return pd.DataFrame({"zone": "all", "truth": truth, **shares})


def replicate(name, field, count, seed, clustered):
    trial = survey(field, count, [seed, NAMES.index(name)], clustered)
    tables = assess(trial).assign(method="ours"), counted(trial).assign(method="counting")
    return pd.concat(tables).assign(field=name)


def summarize(rows):
    """Zones in which nothing exceeds are scored apart. A lower bound above 0 misses them."""
    part = np.select([rows.zone == "all", rows.truth > 0], ["whole area", "zones"], "clean zones")
    by_field = terms(rows).groupby([part, rows.method, rows.field]).mean()
    pooled = terms(rows).groupby([part, rows.method, np.full(len(rows), "pooled")]).mean()
    return pd.concat([by_field.xs("ours", level=1, drop_level=False), pooled]).round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--surveys", type=int, default=25, help="of each field")
    parser.add_argument("--first-seed", type=int, default=2_000)
    parser.add_argument("--clustered", action="store_true")
    parser.add_argument("--covariates", action="store_true", help="four fields that have some")
    parser.add_argument("--other-fields", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.surveys)
    names = COVARIATES if options.covariates else OTHER_FIELDS if options.other_fields else FIELDS
    tables = joblib.Parallel(-1)(
        joblib.delayed(replicate)(
            name, thinned(name, options.covariates), options.samples, seed, options.clustered
        )
        for name in names
        for seed in seeds
    )
    print(f"{len(seeds)} surveys a field of {options.samples} samples, in per cent of the area")
    print(summarize(pd.concat(tables, ignore_index=True)).to_string())
