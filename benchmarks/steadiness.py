"""Run `compare` on the very skewed lead survey with several seeds, and see how much it varies."""

import argparse
import tempfile

import numpy as np
import pandas as pd

import geostat_assess as ga
from benchmarks import data

CHICAGO = (690_000, 2_125_000)
NEAR = 40_000
THRESHOLD = 50


def compare(seed, **options):
    with tempfile.TemporaryDirectory() as out:
        survey = {"samples": data.path("usgs/lead.csv"), "value": "PB_ICP40", "crs": 5070}
        quick = {"resolution": 4000, "repeats": 1, "report": False}
        return ga.ComparisonStudy(out=out, seed=seed, **survey, **quick, **options).run()


def show_local_errors(outcome):
    """Compare expected_error.tif at the samples with their errors when held out."""
    rows = outcome.profile.predictions.query("model == @outcome.best")
    rows = rows[rows["distance"] <= np.quantile(outcome.map_error.typical_distances, 0.9)]
    places = outcome.X.iloc[rows["sample"]]
    at = {axis: places[axis].to_xarray() for axis in "xy"}
    expected = outcome.expected_error(outcome.best).sel(at, method="nearest").to_numpy()
    near = np.hypot(places["x"] - CHICAGO[0], places["y"] - CHICAGO[1]).to_numpy() < NEAR
    for name, own in (("Near Chicago", near), ("Elsewhere", ~near)):
        own = own & np.isfinite(expected)
        squares = np.array([expected, rows["predicted"] - rows["observed"]])[:, own] ** 2
        mapped, held_out = np.average(squares, axis=1, weights=rows["weight"][own]) ** 0.5
        print(f"{name}: expected RMSE {mapped:.0f}, held-out {held_out:.0f}")


def main(seeds, **options):
    """The folds do not depend on the threshold, so one run gives the ranking without it too."""
    tables = []
    for seed in seeds:
        outcome = compare(seed, threshold=THRESHOLD, **options)
        for error in (outcome.map_error, outcome.profile.map_error(outcome.grid, metric="mae")):
            tied = list(error.scores["model"][error.scores["tied_with_best"]])
            print(f"Seed {seed}, by {error.metric}: {' = '.join(tied)}", flush=True)
        tables.append(outcome.map_error.scores)
    table = pd.concat(tables).groupby("model")
    for name in ("brier", "mae", "rmse"):
        ranges = table[name].agg(["min", "max"])
        print(f"\n{name}\n{ranges.assign(spread=ranges['max'] / ranges['min'] - 1).round(4)}")
    show_local_errors(outcome)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--models", default="nn,idw,ok,auto,rf,okrf")
    parser.add_argument("--jobs", type=int)
    main(**vars(parser.parse_args()))
