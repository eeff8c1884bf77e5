"""Do the 90% intervals of people exposed and of zone means hold the truth? Are verdicts right?

The truths are Landsat bands and hours of rain, surveyed as in the landscape test. Their people are
a random window of the German population raster, so a few cells hold many of them. With --cost, it
times what the answers add to a map instead.
"""

import argparse
import time

import joblib
import numpy as np
import pandas as pd
import rasterio

import geostat_assess as ga
from benchmarks import data, landscapes
from benchmarks.coverage import LEVEL

MAX_SHARE = 0.2
WET_HOURS = range(8, 14)


def new_model():
    return ga.AutoKriging(n_jobs=1)


def fields():
    """Six bands and six hours, each thinned as in the landscape test."""
    with np.load(data.path("landscapes/landsat.npz")) as archive:
        found = [("Landsat", band) for band in archive["bands"]]
    with np.load(data.path("landscapes/rain.npz")) as archive:
        found += [("rain", archive["hourly"][hour]) for hour in WET_HOURS]
    for kind, field in found:
        step = int(np.ceil((np.isfinite(field).sum() / landscapes.MOST_CELLS) ** 0.5))
        yield kind, field[::step, ::step].astype(float)


def people(shape, seed):
    with rasterio.open(data.path("germany/population.tif")) as raster:
        inland = np.nan_to_num(raster.read(1))[200:650, 130:430]
    top, left = np.random.default_rng(seed).integers(np.subtract(inland.shape, shape))
    return inland[top : top + shape[0], left : left + shape[1]]


def replicate(kind, field, count, seed):
    """A row per threshold and zone, with the true share, people exposed and mean."""
    trial = landscapes.survey(field, count, seed)
    weights = people(field.shape, seed)
    model = new_model().fit(trial.X, trial.y)
    asked = {"weights": weights, "max_share": MAX_SHARE, "level": LEVEL}
    known = np.isfinite(field)
    zones = [known, *(trial.grid["zone"].values == zone for zone in range(9))]
    tables = []
    for threshold, result in ga.map_exceedances(
        model, trial.grid, trial.thresholds, **asked
    ).items():
        above = field > threshold
        truths = {
            "true_share": [above[zone].mean() for zone in zones],
            "true_exposed": [weights[zone & above].sum() for zone in zones],
            "true_mean": [field[zone].mean() for zone in zones],
        }
        tables.append(result.areas.assign(kind=kind, **truths))
    return pd.concat(tables)


def summarize(rows):
    """Per cent right, and the number of cases. Zones in which nothing exceeds count too."""

    def covers(name):
        slack = 1e-6 * rows[f"true_{name}"].abs()
        ends = rows[f"{name}_lower"] - slack, rows[f"{name}_upper"] + slack
        return rows[f"true_{name}"].between(*ends).astype(float)

    right = ((rows.verdict == "over") == (rows.true_share > MAX_SHARE)).astype(float)
    decided = rows.verdict != "undecided"
    scores = {
        "share": covers("share"),
        "people": covers("exposed"),
        "people, if any": covers("exposed").where(rows.true_exposed > 0),
        "mean": covers("mean"),
        "verdict": right.where(decided),
        "close verdict": right.where(decided & rows.probability_over_share.between(0.01, 0.99)),
    }
    part = np.where(rows.zone == "all", "whole area", "zones")
    groups = [
        pd.DataFrame(scores).groupby([part, by]) for by in (rows.kind, ["pooled"] * len(rows))
    ]
    shares = pd.concat([100 * own.mean() for own in groups]).round(1)
    return shares.astype(str) + " of " + pd.concat([own.count() for own in groups]).astype(str)


def cost(count):
    """The CPU time of a map of 70,000 cells, without and with weights and verdicts."""
    field = np.kron(landscapes.thinned("Landsat band 5"), np.ones((3, 3)))
    trial = landscapes.survey(field, count, 0)
    model = new_model().fit(trial.X, trial.y)
    asked = {"weights": np.ones(field.shape), "max_share": MAX_SHARE}
    ga.map_exceedance(model, trial.grid, trial.thresholds[0], 16, **asked)
    for options in ({}, asked, {}, asked):
        start = time.process_time()
        ga.map_exceedance(model, trial.grid, trial.thresholds[0], **options)
        print(f"{time.process_time() - start:.2f} s with {', '.join(options) or 'neither'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--surveys", type=int, default=15, help="of each band and hour")
    parser.add_argument("--first-seed", type=int, default=3_000)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    if options.cost:
        cost(options.samples)
        raise SystemExit
    tables = joblib.Parallel(options.jobs)(
        joblib.delayed(replicate)(kind, field, options.samples, [seed, position])
        for position, (kind, field) in enumerate(fields())
        for seed in range(options.first_seed, options.first_seed + options.surveys)
    )
    print(
        f"{len(tables)} surveys of {options.samples} samples, two thresholds each; per cent right"
    )
    print(summarize(pd.concat(tables, ignore_index=True)).to_string())
