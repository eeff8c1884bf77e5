"""Surveys of fields whose true exceedance area is known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import geostat_assess as ga

WALKER_THRESHOLDS = [100, 300, 500, 800]


class Trial(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    censored: np.ndarray | None
    grid: xr.Dataset
    truth: np.ndarray  # on the grid
    thresholds: list


def walker(exhaustive, design, seed, stride):
    """300 of Walker Lake's 78,000 cells. The map and its truth take every `stride`-th cell."""
    random, points = np.random.default_rng(seed), exhaustive[["X", "Y"]].to_numpy(float)
    values = exhaustive.V.to_numpy()
    chosen = random.choice(len(values), 300 if design == "random" else 130, replace=False)
    if design == "infill":
        highest = chosen[np.argsort(values[chosen])[-26:]]
        near = np.flatnonzero(KDTree(points[highest]).query(points)[0] <= 10)
        chosen = np.r_[chosen, random.choice(np.setdiff1d(near, chosen), 170, replace=False)]
    field = exhaustive.set_index(["Y", "X"]).V.to_xarray().rename(X="x", Y="y").sortby(["x", "y"])
    row, column = random.integers(stride, size=2)
    truth = field[::-1][row::stride, column::stride]
    X = pd.DataFrame(points[chosen], columns=["x", "y"])
    return Trial(
        X, values[chosen], None, xr.Dataset(coords=truth.coords), truth.values, WALKER_THRESHOLDS
    )


def pilot(seed, cells=70):
    """471 wells, a third clustered; skewed; two covariates; 30% non-detects at two limits."""
    random, side = np.random.default_rng(seed), 150e3
    spread = random.uniform(0, side, (314, 2))
    wells = np.r_[spread, random.choice(spread, 157) + random.normal(0, 1_500, (157, 2))]
    grid = ga.make_grid((0, 0, side, side), side / cells)
    centres = np.stack(np.meshgrid(grid.x, grid.y), axis=-1).reshape(-1, 2)
    x, y = np.r_[wells, centres].T
    phase = random.uniform(0, 6.3, 3)
    farming = np.sin(x / 21e3 + phase[0]) * np.cos(y / 33e3 + phase[1])
    aquifer = np.digitize(np.sin((x + y) / 40e3 + phase[2]), [-0.5, 0.5])
    # An exact Cholesky draw, so that the truth owes nothing to the simulator under test.
    matrix = 0.7 * np.exp(-np.hypot(x - x[:, None], y - y[:, None]) / 8e3) + 0.3 * np.eye(len(x))
    score = (
        0.7 * farming
        + np.array([0, 0.5, -0.4])[aquifer]
        + np.linalg.cholesky(matrix) @ random.normal(size=len(x))
    )
    values = 22 * np.log1p(np.exp(1.3 * score)) ** 1.4
    limits = np.quantile(values[:471], [0.25, 0.35])[random.integers(2, size=471)]
    X = pd.DataFrame({"x": x, "y": y, "farming": farming, "aquifer": pd.Categorical(aquifer)})[:471]
    layers = {
        name: (("y", "x"), v[471:].reshape(cells, cells))
        for name, v in (
            ("farming", farming),
            ("aquifer", aquifer),
            ("zone", (x > side / 2) + 2 * (y > side / 2)),
        )
    }
    truth = values[471:].reshape(cells, cells)
    return Trial(
        X,
        np.maximum(values[:471], limits),
        values[:471] < limits,
        grid.assign(layers),
        truth,
        [37.5, 50],
    )


def _square(random, count, cells=40):
    """A grid of a 1 km square, and the points of `count` random samples and then of its cells."""
    grid = ga.make_grid((0, 0, 1000, 1000), 1000 / cells)
    centres = np.stack(np.meshgrid(grid.x, grid.y), axis=-1).reshape(-1, 2)
    return grid, np.r_[random.uniform(0, 1000, (count, 2)), centres]


def _gaussian(random, points, scale):
    """An exact draw of a standard normal field with an exponential covariance."""
    lower = np.linalg.cholesky(np.exp(-cdist(points, points) / scale))
    return lower @ random.normal(size=len(points))


def _split(grid, points, values, limit, threshold):
    """The trial whose samples lead the points. Values below the limit are non-detects."""
    count = len(points) - grid.x.size * grid.y.size
    X, y = pd.DataFrame(points[:count], columns=["x", "y"]), values[:count]
    truth = values[count:].reshape(grid.y.size, grid.x.size)
    return Trial(X, np.maximum(y, limit), y < limit, grid, truth, [threshold])


def mostly_non_detects(seed, censored=0.9, percentile=0.97):
    """120 samples of exp(2Z), where Z has a scale of 60 m. The lowest 90% are non-detects."""
    random = np.random.default_rng(seed)
    grid, points = _square(random, 120)
    values = np.exp(2 * _gaussian(random, points, 60))
    limit, threshold = np.quantile(values[:120], censored), np.quantile(values[120:], percentile)
    return _split(grid, points, values, limit, threshold)


def threshold_below_the_limit(seed):
    """The lowest 75% are non-detects, and 70% of the land exceeds the threshold."""
    return mostly_non_detects(seed, 0.75, 0.3)


def hot_spots(seed):
    """40 to 150 samples of a background near 12 with 1 to 5 plumes, which they may all miss."""
    random = np.random.default_rng(seed)
    grid, points = _square(random, random.integers(40, 151))
    noise = random.normal(size=len(points))
    values = 12 * np.exp(0.25 * _gaussian(random, points, 150) + 0.15 * noise)
    for _ in range(random.integers(1, 6)):
        distances = np.hypot(*(points - random.uniform(0, 1000, 2)).T)
        peak, spread = np.exp(random.uniform(np.log(200), np.log(5_000))), random.uniform(15, 40)
        values += peak * np.exp(-((distances / spread) ** 2) / 2)
    return _split(grid, points, values, 0, 50)
