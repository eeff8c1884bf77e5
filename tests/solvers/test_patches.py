import numpy as np
import pytest
from numpy.testing import assert_allclose

import geostat_assess as ga
from geostat_assess.solvers.dense import factor_patch

S = ga.Structure
VARIOGRAMS = [
    ga.Variogram(0.3, [S("exponential", 0.7, 80)]),
    ga.Variogram(0.1, [S("spherical", 1, 300, azimuth=30, ratio=0.4)]),
    ga.Variogram(0.01, [S("gaussian", 1, 2), S("matern", 1, 200, shape=1.5)]),
]


@pytest.mark.parametrize("variogram", VARIOGRAMS, ids=str)
@pytest.mark.parametrize("rows", [1, 40])
def test_the_factors_of_a_patch_multiply_to_its_covariances(variogram, rows):
    samples = np.random.default_rng(0).uniform(0, 1000, (500, 2))
    points = 500 + np.array(list(np.ndindex(1600 // rows, rows))) * [rows / 40, 1.0]
    samples[0] = points[700]
    left, basis = factor_patch(variogram.compiled(), samples, points)
    assert len(basis) < 200
    assert_allclose(left @ basis, variogram.compiled().between(samples, points), rtol=0, atol=1e-10)


@pytest.mark.parametrize("variogram", VARIOGRAMS, ids=str)
def test_a_fine_grid_equals_its_cells_kriged_a_few_at_a_time(gaussian_field, variogram):
    model = ga.ExternalDriftKriging(["x"], variogram=variogram).fit(*gaussian_field(400, 1))
    maps = ga.predict_grid(model, ga.make_grid((400, 400, 500, 500), 1))
    cells = maps.to_dataframe().reset_index()[::37]
    mean, sd = model.predict(cells[["x", "y"]], return_std=True)
    assert_allclose(cells.prediction, mean, rtol=0, atol=1e-9)
    assert_allclose(cells.sd**2, sd**2, rtol=0, atol=1e-9)
