"""The derivatives that steer the fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import geostat_assess as ga
from geostat_assess.kriging.fit.likelihood import Likelihood, Search
from geostat_assess.solvers.propagation import pull_of_bounds, truncated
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


@pytest.mark.parametrize(("low", "high"), [(-12, 0), (-1, 2), (0.3, 0.35), (2, 3), (1, 15)])
def test_the_pull_of_the_bounds_is_the_gradient_of_the_intervals_probability(low, high):
    normal, arguments = stats.norm(0.5, 1.2), np.array([[0.5], [1.44], [low], [high]])
    expected = np.array([-normal.pdf(low), normal.pdf(high)]) / np.diff(normal.cdf([low, high]))
    upward, weight = np.ravel(pull_of_bounds(*arguments))
    on_pseudo = (0.5 - truncated(*arguments)[0].item()) / 1.44
    found = on_pseudo * np.array([1 - upward, upward]) + weight / (high - low) * np.array([-1, 1])
    assert_allclose(found, expected, atol=1e-8)
