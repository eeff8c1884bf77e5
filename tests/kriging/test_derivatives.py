"""The derivatives that steer the fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import geostat_assess as ga
from geostat_assess.kriging.reml import Likelihood, Search
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transform_families import BoxCoxFamily, SplineFamily
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizer


@pytest.mark.parametrize("neighbors", [None, 30])
def test_the_curvature_is_on_average_the_textbook_information(neighbors):
    """For a deviance, that is tr(P K' P K'), with P the precision of the drift's residuals."""
    random, truth = (
        np.random.default_rng(0),
        ga.Variogram(0.3, [ga.Structure("exponential", 1, 80)]),
    )
    points, drift, errors = random.uniform(0, 1000, (150, 2)), np.ones((150, 1)), []
    matrix, factorize = truth.compiled().between(points, points), Factorizer(points, neighbors)
    precision = np.linalg.inv(matrix + 1e6)
    for values in random.multivariate_normal(np.zeros(150), matrix, 30):
        likelihood = Likelihood(Observations(points, values, drift, np.zeros(150)), factorize, 1)
        search = Search(likelihood, likelihood.template("exponential"), profile=False)
        centre = search.locate(truth)
        moved = [search.variogram(centre + step).compiled() for step in 1e-5 * np.eye(3)]
        slopes = [precision @ (c.between(points, points) - matrix) / 1e-5 for c in moved]
        expected = np.einsum("aij,bji->ab", slopes, slopes)
        size = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
        errors.append((search.derivatives(search.evaluate(centre))[1] - expected) / size)
    assert_allclose(np.mean(errors, axis=0), 0, atol=0.06)


@pytest.mark.parametrize("kind", [SplineFamily, BoxCoxFamily])
@pytest.mark.parametrize("last", [1, -3], ids=["light tail", "heavy tail"])
def test_the_gradient_of_a_transform_equals_its_differences(gaussian_field, kind, last):
    X, z = gaussian_field(80, 0)
    X.iloc[1] = X.iloc[0]
    family = kind(Training.of(X, np.exp(z.clip(-1)), [], censored=z < -1))
    random = np.random.default_rng(0)
    at, pull = family.start + random.normal(0, 0.2, len(family.start)), random.normal(size=79)
    at[-1] += last
    expected = optimize.approx_fprime(at, lambda p: pull @ family.scores(p) + family.penalty(p))
    assert_allclose(family.gradient(at, pull), expected, rtol=1e-4, atol=1e-3)
