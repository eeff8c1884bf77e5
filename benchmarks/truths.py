"""Surveys of fields whose true exceedance area is known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree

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
