"""A small survey of three fields that were measured at partly different locations."""

import numpy as np
import pandas as pd
import pytest

import geostat_assess as ga
from geostat_assess.models.cokriging.model import JointKriging


@pytest.fixture(scope="session")
def survey(gaussian_field):
    """X, Y and the non-detects. "b" follows "a" closely, and "c" runs against it."""
    X, first = gaussian_field(60, 1, scale=300)
    random = np.random.default_rng(2)
    noise = random.normal(size=(2, 60))
    scores = np.c_[-0.7 * first + 0.7 * noise[0], first, first - 0.5 + 0.25 * noise[1]]
    Y = pd.DataFrame(np.exp(scores), columns=["c", "a", "b"])
    Y.loc[:7, "a"] = Y.loc[45:, "b"] = Y.loc[20:50, "c"] = np.nan
    limit = Y.b.quantile(0.15)
    censored = pd.DataFrame({"b": Y.b < limit})
    return X, Y.assign(b=Y.b.clip(limit)), censored


@pytest.fixture(scope="session")
def joint(survey):
    return JointKriging(variogram="exponential", n_jobs=1).fit(*survey)


@pytest.fixture(scope="session")
def grid():
    grid = ga.make_grid((0, 0, 1000, 1000), 1000 / 16)
    return grid.assign(zone=(grid.x > 500) * 1 + 0 * grid.y.astype(int))
