"""Joint fields: whether the intervals of area, volume and change hold the truth."""

import argparse
import time
from functools import cache
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import geostat_assess as ga
from benchmarks import data

REALIZATIONS = 320
CELL = 100
SIDE = 30  # cells, of the simulated sites
REAL_CELLS = 2_500


class Trial(NamedTuple):
    X: pd.DataFrame
    Y: np.ndarray
    limit: float  # of detection
    truth: np.ndarray  # (fields, rows, columns)
    thresholds: np.ndarray


@cache
def _real(file, name):
    with np.load(data.path(f"landscapes/{file}.npz")) as archive:
        layers = archive[name].astype(float)
    step = int(np.ceil((layers[0].size / REAL_CELLS) ** 0.5))
    return layers, step


def _real_trial(random, file, name, chosen, count):
    """Samples anywhere on the full raster. The truth is that of its every n-th row and column."""
    layers, step = _real(file, name)
    layers = layers[chosen]
    truth = layers[:, ::step, ::step]
    row, column = np.divmod(random.choice(layers[0].size, count, replace=False), layers.shape[2])
    X = pd.DataFrame({"x": column / step + 0.5, "y": truth.shape[1] - row / step - 0.5}) * CELL
    return Trial(X, layers[:, row, column].T, -np.inf, truth, np.empty(0))


def landsat(random):
    """Three of the six bands as substances, of which one is measured at a third of 150 sites."""
    trial = _real_trial(random, "landsat", "bands", random.choice(6, 3, replace=False), 150)
    trial.Y[50:, 2] = np.nan
    return trial._replace(thresholds=np.percentile(trial.truth, 80, axis=(1, 2)))


def rain(random):
    """Two successive hours as periods. Of 150 gauges, 20 stop and 20 start. Dry gauges give 0."""
    first = random.integers(22)
    trial = _real_trial(random, "rain", "hourly", [first, first + 1], 150)
    trial.Y[:20, 0] = trial.Y[20:40, 1] = np.nan
    return trial._replace(thresholds=np.full(2, np.percentile(trial.truth, 80)))


def _simulated(random, count, scales):
    """Sites, and a function that draws exponential fields exactly at them and then at the cells."""
    row, column = np.divmod(np.arange(SIDE**2), SIDE)
    cells = np.c_[column + 0.5, SIDE - row - 0.5]
    points = np.r_[random.uniform(0, SIDE, (count, 2)), cells] * CELL
    distances = cdist(points, points) / (SIDE * CELL)
    roots = {scale: np.linalg.cholesky(np.exp(-distances / scale)) for scale in scales}

    def draw(scale, nugget):
        smooth, rough = random.normal(size=(2, len(points)))
        return (1 - nugget) ** 0.5 * roots[scale] @ smooth + nugget**0.5 * rough

    return pd.DataFrame(points[:count], columns=["x", "y"]), draw


def _split(X, values, limit, threshold):
    truth = values[:, len(X) :].reshape(-1, SIDE, SIDE)
    return Trial(X, values[:, : len(X)].T.copy(), limit, truth, np.full(len(values), threshold))


def boreholes(random):
    """Three layers, cleaner with depth, in 60 holes. 20 miss the last, and 30% are non-detects."""
    X, draw = _simulated(random, 60, [0.05, 0.2])
    shared = draw(0.2, 0.1)
    scores = [0.85 * shared + 0.53 * draw(0.05, 0.3) - 0.4 * depth for depth in range(3)]
    values = np.exp(1.3 * np.array(scores))
    trial = _split(X, values, np.quantile(values, 0.3), np.quantile(values, 0.75))
    trial.Y[:20, 2] = np.nan
    return trial


def wells(random, fall=0.8, missing=20):
    """Two periods correlated at 0.9, in 120 wells of which 20 stop and 20 start.

    The second period has the values of the first times `fall`, at other places. With a `fall` of 1
    the true areas are therefore equal.
    """
    X, draw = _simulated(random, 120, [0.05, 0.15])
    shared = draw(0.15, 0.25)
    before, after = (0.9**0.5 * shared + 0.1**0.5 * draw(0.05, 0.5) for _ in range(2))
    after = np.interp(after, np.sort(after[120:]), np.sort(before[120:]))
    values = 22 * np.log1p(np.exp(1.3 * np.array([before, after]))) ** 1.4 * [[1], [fall]]
    trial = _split(X, values, np.quantile(values, 0.1), np.quantile(values, 0.7))
    trial.Y[:missing, 0] = trial.Y[missing : 2 * missing, 1] = np.nan
    return trial


CASES = {
    "landsat": landsat,
    "rain": rain,
    "boreholes": boreholes,
    "wells": wells,
    "unchanged": lambda random: wells(random, 1, 0),
    "replaced": lambda random: wells(random, 1, 60),  # no well is in both periods
}


def replicate(case, seed, separately):
    """One survey: the truth and the interval of each quantity, as shares of each zone."""
    trial = CASES[case](np.random.default_rng([seed, list(CASES).index(case)]))
    count, height, width = trial.truth.shape
    zones = 2 * (np.arange(height) >= height / 2)[:, None] + (np.arange(width) >= width / 2)
    grid = ga.make_grid((0, 0, CELL * width, CELL * height), CELL).assign(zone=(("y", "x"), zones))
    values, censored = np.maximum(trial.Y, trial.limit), trial.limit > trial.Y
    joint = ga.JointKriging(n_jobs=1).fit(trial.X, values, censored)
    result = ga.map_joint_exceedance(joint, grid, dict(enumerate(trial.thresholds)), REALIZATIONS)
    above = 1.0 * (trial.truth > trial.thresholds[:, None, None])
    volumes = result.volumes([1] * count)
    found = {
        "any": (above.max(axis=0), result.areas[["share", "share_lower", "share_upper"]]),
        "volume": (above.mean(axis=0), volumes.iloc[:, 2:].div(volumes.total_m3, axis=0)),
        "change": (above[-1] - above[0], result.change().areas.filter(like="change_share")),
    }
    tables = []
    for quantity, (truth, table) in found.items():
        truths = [truth.mean(), *(truth[zones == zone].mean() for zone in range(4))]
        table = table.set_axis(["estimate", "lower", "upper"], axis=1)
        tables.append(table.assign(truth=truths, quantity=quantity, zone=result.areas.zone))
    if separately:
        draws = [_alone(trial, values, censored, grid, field) for field in (0, count - 1)]
        ends = np.quantile(draws[1] - draws[0], [0.05, 0.95])
        tables[-1]["separate_width"] = np.where(tables[-1].zone == "all", np.ptp(ends), np.nan)
    return pd.concat(tables).assign(case=case, seed=seed)


def _alone(trial, values, censored, grid, field):
    rows = np.isfinite(values[:, field])
    model = ga.OrdinaryKriging(n_jobs=1).fit(
        trial.X[rows], values[rows, field], censored[rows, field]
    )
    threshold = trial.thresholds[field]
    return ga.map_exceedance(model, grid, threshold, REALIZATIONS, field, focus=False).share_draws


def summarize(rows):
    """Coverage, width and bias in per cent. With no true change, a miss is a declared change."""
    terms = pd.DataFrame(
        {
            "covers": (rows.lower - 1e-9 <= rows.truth) & (rows.truth <= rows.upper + 1e-9),
            "width": rows.upper - rows.lower,
            "bias": rows.estimate - rows.truth,
        }
    )
    if "separate_width" in rows:
        terms["of_separate"] = terms.width / rows.separate_width
    part = np.where(rows.zone == "all", "whole", "zones")
    groups = (100 * terms).groupby([rows.case, rows.quantity, part], sort=False)
    return groups.mean().round(1).assign(trials=groups.size()).unstack().dropna(axis=1, how="all")


def jura():
    """Cadmium from its co-variables, the area over any limit, and the cost beside single maps."""
    both = pd.concat([data.from_gstat("jura", f"jura.{part}") for part in ("pred", "val")])
    both = both.reset_index(drop=True)
    X = both[["Xloc", "Yloc"]].set_axis(["x", "y"], axis=1) * 1000
    held_out = both.index >= 259
    Y = both[["Cd", "Zn", "Ni"]].assign(Cd=both.Cd.mask(held_out))
    predicted = ga.JointKriging().fit(X, Y).predict(X[held_out]).Cd
    print(f"MAE of Cd with Zn and Ni known: {np.abs(predicted - both.Cd[held_out]).mean():.3f}")
    grid = ga.make_grid((0, 0, 5200, 6000), 50)
    nodes = KDTree(data.from_gstat("jura", "jura.grid")[["Xloc", "Yloc"]] * 1000)
    grid["mask"] = ("y", "x"), nodes.query(np.dstack(np.meshgrid(grid.x, grid.y)))[0] < 36
    limits = {"Cd": 0.8, "Pb": 50, "Cu": 50}
    X, Y = X[~held_out], both.loc[~held_out, list(limits)]
    start = time.process_time()
    result = ga.map_joint_exceedance(ga.JointKriging(n_jobs=1).fit(X, Y), grid, limits)
    cost = time.process_time() - start
    counted = (both.loc[held_out, list(limits)] > pd.Series(limits)).any(axis=1).mean()
    print(f"{result}. Validation sites: {counted:.0%}")
    for kind in (ga.OrdinaryKriging, ga.AutoKriging):
        start = time.process_time()
        for name, limit in limits.items():
            ga.map_exceedance(kind(n_jobs=1).fit(X, Y[name]), grid, limit, focus=False)
        ratio = cost / (time.process_time() - start)
        print(f"CPU time: {ratio:.2f} of that of three maps by {kind.__name__}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, "jura"])
    parser.add_argument("--surveys", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=1_000)
    parser.add_argument("--separately", action="store_true", help="also map the periods apart")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.surveys)
    if tables := joblib.Parallel(-1)(
        joblib.delayed(replicate)(case, seed, options.separately)
        for case in options.cases
        for seed in seeds
        if case != "jura"
    ):
        print(summarize(pd.concat(tables, ignore_index=True)).to_string())
    if "jura" in options.cases:
        jura()
