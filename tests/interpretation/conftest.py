"""A table of correlated features, and models whose effects are known."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot


class Formula:
    """The least that counts as a fitted model."""

    def __init__(self, predict):
        self.predict = predict


@pytest.fixture(scope="session")
def formula():
    return Formula


@pytest.fixture(scope="session")
def X():
    rng = np.random.default_rng(0)
    shared, other = rng.normal(size=(2, 200))
    return pd.DataFrame(
        {
            "x": rng.uniform(400_000, 400_100, 200),
            "y": rng.uniform(6_200_000, 6_200_050, 200),
            **{f"b{i}": 10**i * (shared + 0.3 * rng.normal(size=200)) for i in (1, 2, 3)},
            "area": np.exp(4 + other),
            "slope": 0.2 + 0.5 / (1 + np.exp(other + rng.normal(size=200))),
            "soil": pd.Categorical(rng.choice(["clay", "loam", "sand"], 200)),
        }
    )


@pytest.fixture(scope="session")
def y(X):
    noise = np.random.default_rng(1).normal(0, 0.1, len(X))
    return X.b1 / 10 + X.b2 / 100 + np.sin(5 * X.slope) + (X.soil == "sand") + noise


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")
