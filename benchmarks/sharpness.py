"""How sharp are the default probabilities and predictions at samples that were held out?"""

import argparse

import joblib
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import brier_score_loss

import geostat_assess as ga
from benchmarks import data, truths
from benchmarks.coverage import MODEL
from benchmarks.harness import gstat

THRESHOLD, TRAINING, SPLITS = 50, 1_200, 5
SURVEYS = {
    "Germany": ("germany/nitrate.csv", "median"),
    "Bangladesh": ("bangladesh/NationalSurveyData.csv", "As"),
}


def tuned_forest(X, above):
    """The leaf size with the best out-of-bag Brier score."""
    sizes = 1, 3, 5, 10, 20, 40
    forests = [
        RandomForestClassifier(200, min_samples_leaf=n, oob_score=True, random_state=0).fit(
            X, above
        )
        for n in sizes
    ]
    return min(forests, key=lambda f: brier_score_loss(above, f.oob_decision_function_[:, 1]))


def split(samples, seed):
    X, y = samples.X, samples.y.to_numpy()
    place = X.groupby(["x", "y"]).ngroup().to_numpy()
    train = np.isin(place, np.random.default_rng(seed).permutation(place.max() + 1)[:TRAINING])
    above = y > THRESHOLD
    model = MODEL(n_jobs=1).fit(X[train], y[train], samples.censored[train])
    low, high = X.min(), X.max()
    grid = ga.make_grid((low.x, low.y, high.x, high.y), 100e3)
    used = ga.map_exceedance(model, grid, THRESHOLD, realizations=1).model
    indicator = ga.IndicatorKriging(THRESHOLD, fit_method="reml", n_jobs=1).fit(X[train], y[train])
    chances = {
        "ours": used.predict_exceedance(X[~train], THRESHOLD),
        "indicator kriging": indicator.predict_exceedance(X[~train], THRESHOLD),
        "forest": tuned_forest(X[train], above[train]).predict_proba(X[~train])[:, 1],
        "constant": np.full(np.sum(~train), above[train].mean()),
    }
    shares = {"predicted share": chances["ours"].mean(), "observed share": above[~train].mean()}
    return (
        {name: brier_score_loss(above[~train], p) for name, p in chances.items()}
        | shares
        | {"RMSE": np.sqrt(np.mean((model.predict(X[~train]) - y[~train]) ** 2))}
    )


def probabilities():
    for name, (file, column) in SURVEYS.items():
        samples = ga.read_samples(data.path(file), column, crs=4326)
        rows = joblib.Parallel(-1)(joblib.delayed(split)(samples, seed) for seed in range(SPLITS))
        print(
            f"\n{name}: Brier score, mean of {SPLITS} "
            f"splits\n{pd.DataFrame(rows).mean().round(4).to_string()}"
        )


def against_gstat(X, y, targets, truth):
    model = MODEL().fit(X, y)
    mean, variance = np.array(
        gstat("automatic", {"samples": X.assign(value=y), "cells": targets}).answer, float
    )
    sd = np.sqrt(variance.clip(1e-12))
    z = (truth - mean) / sd
    return {
        "RMSE": np.sqrt(np.mean((model.predict(targets) - truth) ** 2)),
        "RMSE gstat": np.sqrt(np.mean((mean - truth) ** 2)),
        "CRPS": model.distribution(targets, at_fitted_parameters=True).crps(truth).mean(),
        "CRPS gstat": np.mean(
            sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
        ),
    }


def predictions():
    known, unknown = (data.from_gstat("sic2004", name) for name in ("sic.val", "sic.test"))
    rows = {
        f"SIC2004 {name}": against_gstat(
            known[["x", "y"]], known[name], unknown[["x", "y"]], unknown[name].to_numpy()
        )
        for name in ("dayx", "joker")
    }
    names = {"X": "x", "Y": "y"}
    sampled, exhaustive = (data.from_gstat("walker", name) for name in ("walker", "walker.exh"))
    targets = exhaustive[::7].rename(columns=names)
    cells = targets[["x", "y"]], targets.V.to_numpy()
    rows["Walker V, 470 samples"] = against_gstat(
        sampled.rename(columns=names)[["x", "y"]], sampled.V, *cells
    )
    trials = [truths.walker(exhaustive, "random", seed, 4) for seed in range(SPLITS)]
    rows[f"Walker V, {SPLITS} random designs"] = pd.DataFrame(
        [against_gstat(t.X, t.y, *cells) for t in trials]
    ).mean()
    print(pd.DataFrame(rows).T.round(2))


def satellite():
    """The competition of Heaton et al. (2019): 105,569 cells predict 42,740 under clouds."""
    with np.load(data.path("landscapes/modis.npz")) as archive:
        values, train = archive["temperature"].astype(float), archive["train"].astype(bool)
        x, y = np.meshgrid(archive["lon"] * 90_500.0, archive["lat"] * 111_000.0)
    test = np.isfinite(values) & ~train
    X, targets = (pd.DataFrame({"x": x[own], "y": y[own]}) for own in (train, test))
    distribution = MODEL().fit(X, values[train]).distribution(targets)
    truth = values[test]
    errors = distribution.moments()[0] - truth
    lower, upper = distribution.quantiles([0.025, 0.975]).T
    miss = (lower - truth).clip(0) + (truth - upper).clip(0)
    print(
        f"MODIS: MAE {np.abs(errors).mean():.3f}, RMSE {np.sqrt(np.mean(errors**2)):.3f}, CRPS "
        f"{distribution.crps(truth).mean():.3f}, 95% interval score "
        f"{np.mean(upper - lower + 40 * miss):.2f}, covers {np.mean(miss == 0):.1%}"
    )


if __name__ == "__main__":
    jobs = {"probabilities": probabilities, "predictions": predictions, "satellite": satellite}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    for job in parser.parse_args().jobs:
        jobs[job]()
