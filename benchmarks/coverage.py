"""Do the 90% intervals of the exceedance area hold the truth? Default settings throughout."""

import argparse

import joblib
import numpy as np
import pandas as pd

import geostat_assess as ga
from benchmarks import data, truths

LEVEL = 0.9
WALKER_STRIDE = 4


def assess(trial):
    """A row per threshold and zone, in points of area."""
    model = ga.ExternalDriftKriging(n_jobs=1).fit(trial.X, trial.y, trial.censored)
    tables = []
    for threshold, result in ga.map_exceedances(model, trial.grid, trial.thresholds).items():
        above, zones = trial.truth > threshold, trial.grid.get("zone")
        shares = [] if zones is None else [above[zones == z].mean() for z in np.unique(zones)]
        tables.append(
            result.areas.assign(truth=[above.mean(), *shares], focused=result.model is not model)
        )
    return pd.concat(tables)


def replicate(design, seed, exhaustive):
    if design == "pilot":
        return assess(truths.pilot(seed))
    return assess(truths.walker(exhaustive, design, seed, WALKER_STRIDE))


def summarize(rows):
    miss = (rows.share_lower - rows.truth).clip(0) + (rows.truth - rows.share_upper).clip(0)
    width = rows.share_upper - rows.share_lower
    terms = {
        "covers": miss <= 1e-12,
        "bias": rows.share - rows.truth,
        "width": width,
        "interval score": width + 2 / (1 - LEVEL) * miss,
        "focused": rows.focused,
    }
    terms, part = 100 * pd.DataFrame(terms), np.where(rows.zone == "all", "overall", "zones")
    pooled = terms.groupby([part, np.full(len(part), "pooled")]).mean()
    return pd.concat([terms.groupby([part, rows.threshold]).mean(), pooled]).round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=["random", "infill", "pilot"])
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for design in options.designs:
        exhaustive = None if design == "pilot" else data.from_gstat("walker", "walker.exh")
        seeds = range(options.first_seed, options.first_seed + options.replicates)
        tables = joblib.Parallel(-1)(
            joblib.delayed(replicate)(design, s, exhaustive) for s in seeds
        )
        print(f"\n{design}, {len(seeds)} replicates, in per cent and points of area")
        print(summarize(pd.concat(tables, ignore_index=True)), flush=True)
