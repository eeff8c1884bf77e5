"""Germany at 100 m from 100,000 simulated wells, and what the coarser simulation does to it."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import geostat_assess as ga
from benchmarks import data
from benchmarks.harness import alone, command, cost, machine
from benchmarks.workloads import residuals

WELLS, LIMIT, THRESHOLD = 100_000, 2.0, 50
ELEVATION, STATES = "germany/DEU_elv_msk.tif", "germany/bundeslaender.topojson"


def wells(X, seed):
    """Lognormal values that fall with the elevation. About one in seven exceeds the threshold."""
    values = np.exp(2.9 - X["elevation"].to_numpy() / 800 + 1.2 * residuals(X, seed))
    return np.maximum(values, LIMIT), values < LIMIT


def write_wells(file):
    """A third of the wells lie in the same square kilometre as another."""
    random = np.random.default_rng(1)
    layers = {"elevation": data.path(ELEVATION)}
    grid = ga.read_grid(layers, resolution=1_000, crs=25832, mask=data.path(STATES))
    cells = grid.to_dataframe().reset_index().query("mask").dropna()
    spread = cells.sample(WELLS - WELLS // 3, random_state=1)
    X = pd.concat([spread, spread.sample(WELLS // 3, replace=True, random_state=2)])
    X = X[["x", "y", "elevation"]].reset_index(drop=True)
    X[["x", "y"]] += random.uniform(-500, 500, (WELLS, 2))
    values, censored = wells(X, seed=1)
    nitrate = np.where(censored, f"<{LIMIT}", values.round(2).astype(str))
    X[["x", "y"]].round(1).assign(nitrate=nitrate).to_csv(file, index=False)


def germany(folder):
    """The whole command, with its defaults and its report."""
    alone(write_wells, table := Path(folder, "wells.csv"))
    arguments = [
        *("map", table, "--value=nitrate", "--crs=25832", f"--threshold={THRESHOLD}"),
        *("--resolution=100", f"--covariate=elevation={data.path(ELEVATION)}"),
        *(f"--zones={data.path(STATES)}", "--zone-field=GEN", f"--out={folder}/germany"),
    ]
    seconds, cpu, peak = cost(lambda: command(*arguments), outside=True)
    print(f"\n== {seconds:.0f} s, {cpu:.0f} s of CPU, peak {peak:,.0f} MB\n", flush=True)


def coarsening(_):
    """A square of 120 km with the same cells, density of wells and coarsening, in 144 zones."""
    random, side = np.random.default_rng(2), 120e3
    grid = ga.make_grid((0, 0, side, side), 100)
    grid["elevation"] = 250 + 200 * np.sin(grid.y / 3e3) * np.cos(grid.x / 11e3)
    grid["zone"] = grid.y // 10e3 * 12 + grid.x // 10e3
    X = pd.DataFrame(random.uniform(0, side, (4_000, 2)), columns=["x", "y"])
    X["elevation"] = 250 + 200 * np.sin(X.y / 3e3) * np.cos(X.x / 11e3)
    model = ga.ExternalDriftKriging().fit(X, *wells(X, seed=2))
    runs = {"every cell": (1, 1), "6 x 6": (6, 1), "6 x 6, other seed": (6, 2)}
    tables = {
        name: ga.map_exceedance(model, grid, THRESHOLD, 2_000, seed, coarsen=n, focus=False).areas
        for name, (n, seed) in runs.items()
    }
    widths = {name: t["share_upper"] - t["share_lower"] for name, t in tables.items()}
    print("| Realisations at | Share | 90% interval | Zones' widths: median, 5% and 95% ratio |")
    for name, table in tables.items():
        row = table.iloc[0]
        ratios = (widths[name] / widths["every cell"])[1:].quantile([0.5, 0.05, 0.95])
        interval = f"{row['share_lower']:.2%} to {row['share_upper']:.2%}"
        print(f"| {name} | {row['share']:.2%} | {interval} | {ratios.round(2).tolist()} |")


JOBS = {"germany": germany, "coarsening": coarsening}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--keep", help="folder for the results")
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs:
            JOBS[job](options.keep or scratch)
