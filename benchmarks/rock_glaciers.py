"""The rock glacier study of Brenning (2023): a forest, seen from its texture components.

Run: python -m benchmarks.rock_glaciers [--figure FILE.png]
"""

import argparse

import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier

import geostat_assess as ga


def samples(seed=0):
    """500 cells on and 500 off flow patterns in area LN, winsorised at 2% and 98%."""
    table = ga.datasets.load_rock_glaciers().query("area == 'LN'")
    table = table.groupby("class").sample(500, random_state=seed)
    features = table.drop(columns=["class", "x", "y", "area"])
    features = features.clip(features.quantile(0.02), features.quantile(0.98), axis=1)
    return pd.concat([table[["x", "y"]], features], axis=1), table["class"]


def forest():
    return RandomForestClassifier(500, random_state=0)


def draw(file, model, X, space, importance):
    figure = Figure(figsize=(13, 8), layout="constrained")
    axes = figure.subplot_mosaic("LLL;I12")
    space.plot(axes["L"])
    importance.plot(axes["I"], top=10)
    effects = ga.accumulated_local_effects(model, X, "texture PC[12]", space=space, n_jobs=1)
    for rank in "12":
        effects.plot(axes[rank], f"texture PC{rank}")
    figure.savefig(file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure")
    file = parser.parse_args().figure
    X, y = samples()
    space = ga.PrincipalComponents({"texture": "m30*"}).fit(X)
    print(space.variance_[:4].round(3), "\nPublished: about 85% in the first four.\n")
    model = ga.without_coordinates(forest()).fit(X, y)
    wrapped = ga.transformed_model(model, space, X)
    gap = abs(wrapped.predict_proba(space.transform(X)) - model.predict_proba(X)).max()
    print(f"Largest |g(T(x)) - f(x)|: {gap:.2g}\n")
    importance = ga.permutation_importance(model, X, y, space=space, n_jobs=1)
    table = importance.scores.pivot(index="feature", columns="scheme", values="importance")
    print(importance.errors.round(3), table.loc[importance.ranking()[:10]].round(4), sep="\n\n")
    if file:
        draw(file, model, X, space, importance)


if __name__ == "__main__":
    main()
