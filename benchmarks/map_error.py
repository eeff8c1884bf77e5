"""Is the estimated RMSE of a map right on average? Simulated fields with a known truth."""

import argparse

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

import geostat_assess as ga

SAMPLES, SIDE, CELLS = 200, 1_000, 40


def locations(design, random):
    if design == "random":
        return random.uniform(0, SIDE, (SAMPLES, 2))
    centres = np.repeat(random.uniform(0, SIDE, (SAMPLES // 10, 2)), 10, axis=0)
    return centres + random.normal(0, 25, (SAMPLES, 2))


def replicate(design, seed):
    random, grid = np.random.default_rng(seed), ga.make_grid((0, 0, SIDE, SIDE), SIDE / CELLS)
    cells = np.stack(np.meshgrid(grid.x, grid.y), axis=-1).reshape(-1, 2)
    x, y = np.r_[locations(design, random), cells].T
    matrix = np.exp(-np.hypot(x - x[:, None], y - y[:, None]) / 120) + 0.1 * np.eye(len(x))
    values, truth = np.split(np.linalg.cholesky(matrix) @ random.normal(size=len(x)), [SAMPLES])
    X = pd.DataFrame({"x": x, "y": y})[:SAMPLES]
    kriging = ga.OrdinaryKriging(variogram="exponential", transform="none", n_jobs=1)
    models = {"OK": kriging, "IDW": ga.InverseDistance()}
    farthest = np.quantile(ga.prediction_distances(X, grid), 0.999)
    estimate = ga.error_profile(models, X, values, farthest, seed=seed, n_jobs=1).map_error(grid)
    for name, model in models.items():
        errors = {"true": model.fit(X, values).predict(cells) - truth}
        for scheme, cv in (("random", ga.RandomFolds()), ("blocks", ga.KMeansBlocks())):
            errors[scheme] = cross_val_predict(model, X, values, cv=cv) - values
        scores = {scheme: np.sqrt(np.mean(error**2)) for scheme, error in errors.items()}
        yield {
            "design": design,
            "model": name,
            "ours": estimate.scores.set_index("model").rmse[name],
            **scores,
        }


def collected(design, seed):
    return list(replicate(design, seed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    jobs = [
        (d, seed) for d in ("random", "clustered") for seed in range(parser.parse_args().replicates)
    ]
    found = joblib.Parallel(-1)(joblib.delayed(collected)(*job) for job in jobs)
    means = (
        pd.DataFrame([row for rows in found for row in rows]).groupby(["design", "model"]).mean()
    )
    print("Mean RMSE, in % off the true one")
    print(
        (100 * (means.div(means["true"], axis=0) - 1)).round(1).assign(true=means["true"].round(3))
    )
