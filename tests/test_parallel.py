"""The joblib backend that a user has chosen for other work never changes a result."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import geostat_assess as ga

VARIOGRAM = ga.Variogram(0.1, [ga.Structure("exponential", 1, 150)])


def answers(X, z):
    grid = ga.make_grid((0, 0, 1000, 1000), 5)
    dense, window = (
        ga.OrdinaryKriging(variogram=VARIOGRAM, neighbors=k, n_jobs=2).fit(X, z) for k in (None, 16)
    )
    maps = [ga.predict_grid(model, grid).to_array().values for model in (dense, window)]
    simple = ga.predict_grid(ga.InverseDistance(n_jobs=2).fit(X, z), grid).prediction.values
    return np.concatenate([*maps, simple[None], ga.simulate(window, grid, 2).values])


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading", "dask"])
def test_maps_are_the_same_under_any_joblib_backend(gaussian_field, backend, request):
    X, z = gaussian_field(200, 0)
    expected = answers(X, z)
    if backend == "dask":
        client = pytest.importorskip("distributed").Client(processes=False, dashboard_address=None)
        request.addfinalizer(client.close)
    with joblib.parallel_config(backend=backend):
        assert_array_equal(answers(X, z), expected)
