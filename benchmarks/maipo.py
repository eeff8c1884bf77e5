"""Crop types in the Maipo valley: error rates, and the importance of the seasons, by distance.

Run: python -m benchmarks.maipo [--figure FILE.png]
"""

import argparse

from matplotlib.figure import Figure
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier

import geostat_assess as ga

DATES = {"early": "12", "mid": "345", "late": "678"}
EDGES = [0, 100, 1_000, 4_000, 12_000]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure")
    file = parser.parse_args().figure
    table = ga.datasets.load_maipo()
    X, y = table.drop(columns=["croptype", "field"]), table["croptype"]
    space = ga.PrincipalComponents(
        {season: [f"b[{dates}]?", f"nd?i0[{dates}]"] for season, dates in DATES.items()}
    ).fit(X)
    print(space.variance_.groupby("group").head(3).round(3), end="\n\n")
    forest = RandomForestClassifier(30, max_samples=0.25)
    models = {
        "LDA": ga.without_coordinates(LinearDiscriminantAnalysis()),
        "RF": ga.without_coordinates(forest),
    }
    features = [f"{season} PC{rank}" for season in DATES for rank in (1, 2, 3)]
    found = ga.importance_profile(
        models, X, y, 10_000, space=space, features=features, bins=EDGES, folds=600, n_jobs=1
    )
    columns = ["model", "distance", "n", "error_rate", "error_rate_lower", "error_rate_upper"]
    print(found.errors.scores()[columns].round(3).to_string(index=False), end="\n\n")
    scores = found.scores().round({"distance": 0, "importance": 3})
    print(scores.pivot(index=["model", "feature"], columns="distance", values="importance"))
    print(*found.notes, sep="\n")
    if file:
        figure = Figure(figsize=(16, 4.5), layout="constrained")
        errors, *others = figure.subplots(1, 3)
        found.errors.plot(errors)
        for ax, name in zip(others, models, strict=True):
            found.plot(ax, name)
        figure.savefig(file)


if __name__ == "__main__":
    main()
