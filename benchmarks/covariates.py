"""What the learned drift gains: the default model beside a linear drift, a forest and GPBoost."""

import argparse

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import geostat_assess as ga
from benchmarks import data
from geostat_assess.model.distribution import Normal

TRAINING, TESTS = 300, 1_500
LEVELS = (np.arange(100) + 0.5) / 100


def landscape(file, value, seed):
    """Random cells of one layer, with the file's other layers as covariates."""
    with np.load(data.path(f"landscapes/{file}.npz")) as archive:
        layers = dict(archive)
    if "bands" in layers:
        layers = {f"band{number + 1}": layers["bands"][number] for number in range(5)}
    known = np.isfinite(list(layers.values())).all(axis=0)
    row, column = np.nonzero(known)
    X = pd.DataFrame({"x": 100.0 * column, "y": -100.0 * row})
    X = X.assign(**{name: layer[known].astype(float) for name, layer in layers.items()})
    y = X.pop(value).to_numpy()
    rows = np.random.default_rng(seed).permutation(len(y))
    return X, y, rows[:TRAINING], rows[TRAINING : TRAINING + TESTS]


def stations(seed):
    """A random fifth of the NO2 stations. Five seeds in a row hold out each station once."""
    table = pd.read_csv(data.path("no2/DENL17_uc.csv"))
    X = pd.DataFrame({"x": table.Longitude * 68e3, "y": table.Latitude * 111e3})
    X = X.join(table.loc[:, "radiation":"wind_speed_10m_9"])
    held = np.random.default_rng(seed // 5).permutation(len(X)) % 5 == seed % 5
    return X, table.mean_value.to_numpy(), np.flatnonzero(~held), np.flatnonzero(held)


SURVEYS = {
    "Hunter wetness": lambda seed: landscape("hunter", "cti", seed),
    "Landsat band 5": lambda seed: landscape("landsat", "band5", seed),
    "Xuancheng wetness": lambda seed: landscape("xuancheng", "twi", seed),
    "NO2 stations": stations,
}


def kriging(kind):
    def predict(X, y, targets, truth):
        distribution = kind(n_jobs=1).fit(X, y).distribution(targets)
        return distribution.moments()[0], distribution.crps(truth)

    return predict


def quantile_forest(X, y, targets, truth):
    """Meinshausen's (2006) forest, with the settings that have the best out-of-bag error."""
    forests = [
        RandomForestRegressor(
            100, min_samples_leaf=leaf, max_features=share, oob_score=True, random_state=0
        ).fit(X, y)
        for leaf in (2, 5)
        for share in (0.33, 0.67)
    ]
    forest = max(forests, key=lambda own: own.oob_score_)
    order = np.argsort(y)
    weights = np.zeros((len(targets), len(y)))
    for leaves, wanted in zip(forest.apply(X).T, forest.apply(targets).T, strict=True):
        shared = wanted[:, None] == leaves[order]
        weights += shared / shared.sum(axis=1, keepdims=True) / forest.n_estimators
    quantiles = np.array([y[order][row.searchsorted(LEVELS)] for row in weights.cumsum(axis=1)])
    excess = quantiles - truth[:, None]
    return forest.predict(targets), 2 * np.mean(excess * ((excess > 0) - LEVELS), axis=1)


def boosted_trend(X, y, targets, truth):
    """GPBoost's trees with a Gaussian process. A fifth of the samples sets the number of trees."""
    import gpboost

    settings = {"learning_rate": 0.05, "max_depth": 4, "min_data_in_leaf": 5, "verbose": -1}
    settings |= {"objective": "regression_l2", "num_threads": 1, "line_search_step_length": True}

    def train(rows, rounds):
        process = gpboost.GPModel(
            gp_coords=X[["x", "y"]].to_numpy()[rows],
            cov_function="exponential",
            num_parallel_threads=1,
        )
        return gpboost.train(settings, gpboost.Dataset(X[rows], y[rows]), rounds, process)

    def predict(model, where, **options):
        points = where[["x", "y"]].to_numpy()
        return model.predict(where, gp_coords_pred=points, pred_latent=False, **options)

    held = np.arange(len(y)) % 5 == 0
    trial = train(~held, 200)
    rounds = min(
        (25, 50, 100, 200),
        key=lambda n: np.std(predict(trial, X[held], num_iteration=n)["response_mean"] - y[held]),
    )
    found = predict(train(held | ~held, rounds), targets, predict_var=True)
    mean = found["response_mean"]
    return mean, Normal(mean, np.sqrt(found["response_var"])).crps(truth)


METHODS = {
    "default": kriging(ga.AutoKriging),
    "linear drift": kriging(ga.ExternalDriftKriging),
    "quantile forest": quantile_forest,
    "GPBoost": boosted_trend,
}


def trial(survey, method, seed):
    X, y, training, tests = SURVEYS[survey](seed)
    mean, crps = METHODS[method](X.iloc[training], y[training], X.iloc[tests], y[tests])
    scores = {"CRPS": crps.mean(), "RMSE": np.mean((mean - y[tests]) ** 2)}
    return {"survey": survey, "method": method, **scores}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--first-seed", type=int, default=2_000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + 5)
    rows = joblib.Parallel(-1)(
        joblib.delayed(trial)(survey, method, seed)
        for survey in SURVEYS
        for method in options.methods
        for seed in seeds
    )
    table = pd.DataFrame(rows).groupby(["survey", "method"]).mean()
    print(table.assign(RMSE=table.RMSE**0.5).unstack().round(3).to_string())
