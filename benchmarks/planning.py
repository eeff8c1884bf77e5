"""Planned samples against other ways of siting them, on the landscapes.

Each survey starts from 100 random samples. The model is fitted again after the new ones are added,
and its map is scored against the true field.
"""

import argparse

import joblib
import numpy as np
import pandas as pd

import geostat_assess as ga
from benchmarks.landscapes import FIELDS, survey, thinned

START, ADDED = 100, 50
PERCENTILE = 80


def fitted(X, y):
    return ga.AutoKriging(n_jobs=1).fit(X, y)


def by_largest(model, cells, factor):
    """Take the cell with the largest kriging sd times `factor`, update the sds, and repeat."""
    errors, everywhere = model.target_errors(cells), np.arange(len(cells))
    points = cells[["x", "y"]].to_numpy()
    sd = model.field_.predictive(points, np.ones((len(cells), 1)), 1).sd
    updates, chosen = np.zeros((ADDED, len(cells))), []
    for update in updates:
        left = (1 - np.sum(updates**2, axis=0)).clip(1e-12)
        chosen.append(site := np.argmax(sd * np.sqrt(left) * factor))
        correlation = errors.correlation(everywhere, np.array([site]))[:, 0]
        update[:] = (correlation - updates[:, site] @ updates) / np.sqrt(left[site])
    return np.array(chosen)


def scores(result, exceeding, known):
    """The errors of a map against the truth, and its intervals."""
    areas = result.areas[result.areas.total_km2 > 0]
    widths = areas.share_upper - areas.share_lower
    return {
        "misclassified": np.mean((result.region.values[known] == 1) != exceeding),
        "brier": np.mean((result.probability.values[known] - exceeding) ** 2),
        "width": widths.iloc[0],
        "zone_width": widths.iloc[1:].mean(),
        "covers": float(areas.share_lower[0] <= exceeding.mean() <= areas.share_upper[0]),
    }


def replicate(name, field, seed, aims):
    seed = [seed, list(FIELDS).index(name)]
    trial, known = survey(field, START, seed), np.isfinite(field)
    row, column = np.nonzero(known)
    cells = pd.DataFrame({"x": trial.grid.x.values[column], "y": trial.grid.y.values[row]})
    values, number_of = field[known], pd.MultiIndex.from_frame(cells).get_indexer
    threshold = np.percentile(values, PERCENTILE)
    exceeding, first = values > threshold, number_of(pd.MultiIndex.from_frame(trial.X))
    model, sites, rows = fitted(trial.X, trial.y), {}, {}
    for aim in aims:
        plan = ga.plan_samples(model, trial.grid, threshold, ADDED, aim=aim)
        sites[aim] = number_of(pd.MultiIndex.from_frame(plan.sites[["x", "y"]]))
        curve = plan.curve.assign(
            misclassified=plan.curve.misclassified_km2 / plan.present.areas.total_km2[0]
        ).groupby("siting")
        rows[f"{aim}, forecast"], rows["50 random, forecast"] = curve.last().to_dict("records")
    rows["none, forecast"] = curve.first().iloc[0].to_dict()
    rows["none"] = scores(plan.present, exceeding, known)
    free = np.setdiff1d(np.arange(len(cells)), first)
    shuffled = np.random.default_rng([*seed, 1]).permutation(free)
    doubt = 1 - 2 * np.abs(plan.present.probability.values[known][free] - 0.5)
    sites |= {
        "50 random": shuffled[:ADDED],
        "100 random": shuffled[: 2 * ADDED],
        "kriging variance": free[by_largest(model, cells.iloc[free], 1)],
        "ArcGIS's rule": free[by_largest(model, cells.iloc[free], doubt)],
    }
    for siting, added in sites.items():
        taken, with_intervals = np.r_[first, added], siting in (*aims, "50 random")
        refitted = fitted(cells.iloc[taken], values[taken])
        result = ga.map_exceedance(refitted, trial.grid, threshold, 320 if with_intervals else 1)
        found = scores(result, exceeding, known)
        rows[siting] = (
            found if with_intervals else {n: found[n] for n in ("misclassified", "brier")}
        )
    table = pd.DataFrame(rows).T.rename_axis("siting").reset_index()
    return table.assign(field=name, seed=seed[0])


def summarize(rows, aims):
    measures = ["misclassified", "brier", "width", "zone_width"]
    means = rows.groupby(["siting", "field"])[measures].mean()
    forecast = means.index.get_level_values("siting").str.endswith("forecast")
    relative = pd.concat(
        [means[~forecast] / means.loc["none"], means[forecast] / means.loc["none, forecast"]]
    )
    overall = relative.groupby("siting").mean().drop(["none", "none, forecast"])
    print("\nRelative to no new samples, averaged over the fields")
    print(overall.assign(covers=rows.groupby("siting").covers.mean()).round(3).to_string())
    print(f"Before the new samples, {rows[rows.siting == 'none'].covers.mean():.3f} covered.")
    print("\nBrier score by field")
    print(relative.brier.unstack("siting")[overall.index].round(2).to_string())
    each = rows.pivot(index=["field", "seed"], columns="siting", values="brier")
    lead = each.rsub(each[aims[0]], axis=0).div(means.loc["none"].brier, axis=0, level="field")
    rivals = ["100 random", "kriging variance", "ArcGIS's rule"]
    print(f"\nRelative Brier score of {aims[0]} minus that of the others")
    print(lead[rivals].agg(["mean", "sem"]).round(3).to_string())
    total = means.groupby("siting").mean()
    gains = {
        siting: (total.loc["none, forecast"] - total.loc[f"{siting}, forecast"])
        / (total.loc["none"] - total.loc[siting])
        for siting in (*aims, "50 random")
    }
    print("\nForecast gain over achieved gain")
    print(pd.DataFrame(gains).T.round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surveys", type=int, default=9, help="of each field")
    parser.add_argument("--first-seed", type=int, default=3_000)
    parser.add_argument("--aims", nargs="+", default=["designation", "zones"])
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--keep", help="CSV file for the scores of each survey")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.surveys)
    tables = joblib.Parallel(options.jobs)(
        joblib.delayed(replicate)(name, thinned(name), seed, options.aims)
        for name in FIELDS
        for seed in seeds
    )
    rows = pd.concat(tables, ignore_index=True)
    if options.keep:
        rows.to_csv(options.keep, index=False)
    print(f"{len(seeds)} surveys a field, of {START} samples and {ADDED} new ones")
    summarize(rows, options.aims)
