from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

from geostat_assess.solvers.descent import descend


class Point(NamedTuple):
    vector: np.ndarray
    deviance: float


def residuals(vector):
    """Their squares add up to Rosenbrock's function, which is lowest at (1, 1)."""
    return np.array([10 * (vector[1] - vector[0] ** 2), 1 - vector[0]])


def evaluate(vector):
    return Point(vector, np.sum(residuals(vector) ** 2))


def gauss_newton(point, error=1.0):
    jacobian = np.array([[-20 * point.vector[0], 10], [-1, 0]])
    return 2 * residuals(point.vector) @ jacobian, 2 * error * jacobian.T @ jacobian


@pytest.mark.parametrize("error", [0.3, 1, 3])
@pytest.mark.parametrize(("highest", "expected"), [(5, [1, 1]), (0.5, [0.5, 0.25])])
def test_the_lowest_point_in_the_box_is_found_with_a_wrong_curvature(error, highest, expected):
    start, bounds = evaluate(np.array([-1.2, 1])), np.array([[-5, highest], [-5, 5]])
    found = descend(start, evaluate, lambda point: gauss_newton(point, error), bounds, 1e-10)
    assert_allclose(found.vector, expected, atol=1e-3)


def test_points_without_a_deviance_are_stepped_short_of():
    refused = []

    def guarded(vector):
        return evaluate(vector) if vector[1] > -0.1 else refused.append(vector)

    bounds = np.array([[-5, 5], [-5, 5]])
    found = descend(evaluate(np.array([-1.2, 1])), guarded, gauss_newton, bounds, 1e-10)
    assert refused
    assert_allclose(found.vector, 1, atol=1e-3)
