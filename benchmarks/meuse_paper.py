"""Reproduce the Meuse figures of Brenning (2023, IJGIS) under the paper's protocol."""

import argparse

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

import geostat_assess as ga

FEATURES = ["x", "y", "sqrt_dist", "elev"]
LEAVE_ONE_OUT = {
    "NN": 0.2456,
    "OK": 0.1739,
    "LM": 0.1706,
    "GWR": 0.1557,
    "GWR default": 0.1557,
    "KED": 0.1392,
    "RF": 0.1364,
}
# Uniform to 330 m with probability 0.3, and otherwise uniform to 1,100 m.
RADII = stats.rv_histogram(([0.3 + 0.7 * 0.3, 0.7 * 0.7], [0, 330, 1100]), density=False)


def models(X, trees):
    kriging = {"variogram": "spherical", "fit_method": "cressie", "transform": "none"}
    names = "NN", "OK", "LM", "KED", "RF", "GWR"
    found = {name: ga.named_model(name, X, kriging=kriging, drift=FEATURES) for name in names}
    found["RF"].set_params(estimator__n_estimators=trees)
    # The paper's bandwidth minimises squared errors, and our default absolute ones.
    found["GWR default"] = clone(found["GWR"])
    found["GWR"].set_params(loss="squared")
    return found | {"OKRF": ga.DistanceBlend(found["OK"], found["RF"], 500)}


def percent(ours, theirs):
    return (100 * (ours / theirs - 1)).round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", help="CSV of the published profiles")
    published = pd.read_csv(parser.parse_args().reference)
    meuse = ga.datasets.load_meuse()
    X, y = meuse.X[FEATURES], np.log10(meuse.y)

    plain = ga.error_profile(models(X, 500), X, y, buffers=[0], refit="always").scores(bins=1)
    rmse = plain.set_index("model").rmse[list(LEAVE_ONE_OUT)]
    print(
        pd.DataFrame(
            {"leave-one-out": rmse.round(4), "% off": percent(rmse, pd.Series(LEAVE_ONE_OUT))}
        )
    )

    # One fold for each sample in each of the paper's bins, with the weight of all its radii there.
    edges = np.r_[published.bin_from, published.bin_to.iloc[-1]]
    design = {"radii": RADII, "bins": edges, "folds": len(X) * len(published), "refit": "always"}
    dense = ga.error_profile(models(X, 100), X, y, **design)
    table = dense.scores().pivot(index="bin_to", columns="model", values="rmse")
    off = percent(
        table,
        published.set_index("bin_to").assign(**{"GWR default": lambda t: t.GWR})[table.columns],
    )
    print("\n% off the published profile", off, "\nFrom the third bin on", sep="\n")
    print(off.iloc[2:].abs().agg(["median", "max"]))

    default = ga.error_profile(
        {"RF": models(X, 100)["RF"]},
        X,
        y,
        radii=RADII,
        bins=edges[[0, 2, 4, 7, 10, 14, 18, 23, 29]],
    )
    ratio = percent(
        default.scores().rmse, dense.scores(default.bins).query("model == 'RF'").rmse.to_numpy()
    )
    sizes = len(default.predictions), len(dense.predictions) // len(table.columns)
    print(f"\nForest, {sizes[0]:,} folds against {sizes[1]:,}, % off by bin: {ratio.tolist()}")
