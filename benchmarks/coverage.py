"""Do the 90% intervals of the exceedance area hold the truth? Default settings throughout."""

import argparse

import joblib
import numpy as np
import pandas as pd

import geostat_assess as ga
from benchmarks import data, truths

LEVEL = 0.9
# The release has no AutoKriging, so these scripts measure its default when run against it.
MODEL = getattr(ga, "AutoKriging", ga.ExternalDriftKriging)
WALKER_STRIDE = 4
SIMULATED = {
    "pilot": truths.pilot,
    "non-detects": truths.mostly_non_detects,
    "below-limit": truths.threshold_below_the_limit,
    "hot-spots": truths.hot_spots,
}


def assess(trial):
    """A row per threshold and zone, with the true share."""
    model = MODEL(n_jobs=1).fit(trial.X, trial.y, trial.censored)
    known, tables = np.isfinite(trial.truth), []
    zones = trial.grid["zone"].values[known] if "zone" in trial.grid else []
    for threshold, result in ga.map_exceedances(model, trial.grid, trial.thresholds).items():
        above = trial.truth[known] > threshold
        shares = [above[zones == zone].mean() for zone in np.unique(zones)]
        tables.append(result.areas.assign(truth=[above.mean(), *shares]))
    return pd.concat(tables)


def replicate(design, seed, exhaustive):
    if design in SIMULATED:
        return assess(SIMULATED[design](seed))
    return assess(truths.walker(exhaustive, design, seed, WALKER_STRIDE))


def terms(rows):
    """What each interval adds to the scores, in per cent and points of area."""
    miss = (rows.share_lower - rows.truth).clip(0) + (rows.truth - rows.share_upper).clip(0)
    width = rows.share_upper - rows.share_lower
    return 100 * pd.DataFrame(
        {
            "covers": miss <= 1e-12,
            "bias": rows.share - rows.truth,
            "width": width,
            "interval score": width + 2 / (1 - LEVEL) * miss,
        }
    )


def summarize(rows):
    part = np.where(rows.zone == "all", "overall", "zones")
    pooled = terms(rows).groupby([part, np.full(len(part), "pooled")]).mean()
    by_threshold = terms(rows).groupby([part, rows.threshold]).mean()
    return pd.concat([by_threshold, pooled] if 1 < rows.threshold.nunique() < 5 else [pooled])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=["random", "infill", *SIMULATED])
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=2_000)
    options = parser.parse_args()
    for design in options.designs:
        exhaustive = None if design in SIMULATED else data.from_gstat("walker", "walker.exh")
        seeds = range(options.first_seed, options.first_seed + options.replicates)
        tables = joblib.Parallel(-1)(
            joblib.delayed(replicate)(design, s, exhaustive) for s in seeds
        )
        print(f"\n{design}, {len(seeds)} replicates, in per cent and points of area")
        print(summarize(pd.concat(tables, ignore_index=True)).round(1), flush=True)
