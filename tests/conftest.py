"""Data and brute-force answers that tests of several packages share."""

import gc
import json
import os
from pathlib import Path

import joblib
import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import geostat_assess as ga

matplotlib.use("Agg")


def pytest_xdist_auto_num_workers(config):
    """Spread the whole suite over the cores, and run chosen tests in this process."""
    if config.getoption("file_or_dir", None) or config.getoption("keyword", None):
        return 0
    # The idle threads of one worker's libraries would spin on the cores of the others.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    return min(joblib.cpu_count(), 4)


def pytest_collection_finish():
    """Spare the garbage collector the libraries' objects, which outlast every test."""
    gc.freeze()


@pytest.fixture(scope="session")
def meuse():
    return ga.datasets.load_meuse()


@pytest.fixture(scope="session")
def r_answers():
    """What gstat and nlme give for the Meuse data. make.R, beside the file, wrote it."""
    return json.loads((Path(__file__).parent / "kriging/reference/answers.json").read_text())


@pytest.fixture(scope="session")
def gaussian_field():
    """Draw an exponential field with a partial sill of 1 at random points of a 1 km square."""

    def draw(count, seed, scale=150.0, nugget=0.1, azimuth=0.0, ratio=1.0):
        rng = np.random.default_rng(seed)
        points = rng.uniform(0, 1000, (count, 2))
        east, north = np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))
        turned = np.c_[points @ [east, north], points @ [north, -east] / ratio]
        covariance = np.exp(-cdist(turned, turned) / scale) + nugget * np.eye(count)
        values = np.linalg.cholesky(covariance) @ rng.normal(size=count)
        return pd.DataFrame(points, columns=["x", "y"]), values

    return draw


@pytest.fixture(scope="session")
def parameters():
    """List the nugget, and each structure's partial sill and scale."""

    def flatten(variogram):
        parts = [(part.partial_sill, part.scale) for part in variogram.structures]
        return np.r_[variogram.nugget, np.ravel(parts)]

    return flatten
