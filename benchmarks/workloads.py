"""Synthetic surveys: clustered samples, two smooth covariates, exponential residuals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

import geostat_assess as ga
from geostat_assess.samples.mix_ups import SAME_CRS

NUGGET, PARTIAL_SILL, SCALE = 0.3, 0.7, 8_000.0
VARIOGRAM = ga.Variogram(NUGGET, [ga.Structure("exponential", PARTIAL_SILL, SCALE)])
COEFFICIENTS = 2.0, 0.5, -0.3


@dataclass(frozen=True)
class Survey:
    X: pd.DataFrame
    y: np.ndarray
    grid: xr.Dataset

    def cells(self, rows=slice(None)):
        """Some rows of the grid, as a table in row-major order."""
        part = self.grid.isel(y=rows).to_dataframe(dim_order=["y", "x"]).reset_index()
        return part[list(self.X.columns)]


def covariates(x, y):
    return {"a": np.sin(x / 37e3) + np.cos(y / 51e3), "b": np.cos((x + 2 * y) / 83e3) * x / 4e5}


def residuals(X, seed):
    """A field with the mean 0 at the samples."""
    # Conditioned on one distant sample, a realisation is an unconditional field plus a constant.
    source = ga.OrdinaryKriging(variogram=VARIOGRAM).fit([[-1e7, -1e7]], [0.0])
    targets = X.copy()
    targets.attrs[SAME_CRS] = True  # the one sample is far away on purpose
    field = ga.simulate(source, targets, 1, seed).values[0]
    return field - field.mean()


def survey(samples, side, cells=1_000, seed=1):
    """A third of the samples lie within a few hundred metres of others."""
    random = np.random.default_rng(seed)
    spread = random.uniform(0, side, (samples - samples // 3, 2))
    close = random.choice(spread, samples // 3) + random.normal(0, 400, (samples // 3, 2))
    x, y = np.r_[spread, close].T
    X = pd.DataFrame({"x": x, "y": y, **covariates(x, y)})
    values = COEFFICIENTS[0] + X[["a", "b"]].to_numpy() @ COEFFICIENTS[1:]
    grid = ga.make_grid((0, 0, side, side), side / cells)
    layers = {name: layer.transpose("y", "x") for name, layer in covariates(grid.x, grid.y).items()}
    return Survey(X, values + residuals(X, seed), grid.assign(layers))


def pilot():
    return survey(471, 150e3)


def national():
    return survey(9_000, 700e3)
