"""The tiled moving window against one plain solve for each target."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from geostat_assess import Structure, Variogram
from geostat_assess.solvers.conditionals import earlier_neighbors
from geostat_assess.solvers.dense import DenseSystem
from geostat_assess.solvers.system import Observations
from geostat_assess.solvers.whitening import Factorizers
from geostat_assess.solvers.window import WindowSystem

COMPILED = Variogram(0.1, [Structure("exponential", 1, 200)]).compiled()


def windowed(observations, count, radius, local):
    return WindowSystem(COMPILED, observations, count, radius, local, Factorizers())


def covariance(a, b):
    distances = cdist(a, b)
    return np.exp(-distances / 200) + 0.1 * (distances == 0)


def drift_at(points, terms):
    return np.c_[np.ones(len(points)), np.sin(points @ [0.013, 0.021])][:, :terms]


def observe(points, terms):
    rng = np.random.default_rng(1)
    noise = rng.choice([0, 0.2], len(points))
    return Observations(points, rng.normal(size=len(points)), drift_at(points, terms), noise)


def lattice(start, stop, count):
    return np.stack(np.meshgrid(*[np.linspace(start, stop, count)] * 2), -1).reshape(-1, 2)


def layouts(name):
    rng = np.random.default_rng(2)
    clusters = rng.uniform(0, 1000, (6, 1, 2)) + rng.normal(0, 15, (6, 25, 2))
    samples = np.r_[clusters.reshape(-1, 2), rng.uniform(0, 1000, (50, 2))]
    return samples, {
        "fine grid": lattice(400, 520, 20),
        "scattered": np.r_[rng.uniform(-200, 1200, (150, 2)), samples[::9]],
        "duplicate": np.repeat(rng.uniform(0, 1000, (2, 2)), 150, axis=0),
        "far": np.r_[lattice(5e4, 5.01e4, 8), [[-1e7, 3e6]], [[500, 500]]],
    }[name]


def universal_weights(observations, target, near):
    points, _, drift, noise = (array[near] for array in observations)
    terms = drift.shape[1]
    matrix = covariance(points, points) + np.diag(noise)
    bordered = np.block([[matrix, drift], [drift.T, np.zeros((terms, terms))]])
    right = np.r_[covariance(points, target)[:, 0], drift_at(target, terms)[0]]
    solved = np.linalg.solve(bordered, right)
    return solved[: len(near)], 1.1 - solved @ right


def window(points, target, count, radius):
    distances = cdist(target, points)[0]
    near = np.argsort(distances, kind="stable")[:count]
    return near[distances[near] <= radius]


@pytest.mark.parametrize("layout", ["fine grid", "scattered", "duplicate", "far"])
@pytest.mark.parametrize(("count", "terms"), [(1, 1), (7, 1), (32, 2), (199, 1)])
def test_local_trend_is_universal_kriging_from_the_nearest(layout, count, terms):
    points, targets = layouts(layout)
    observations = observe(points, terms)
    system = windowed(observations, count, np.inf, True)
    found = np.transpose(system.predict(targets, drift_at(targets, terms), 1))
    step = 20 if count > 100 else 1
    expected = []
    for target in targets[::step, None]:
        near = window(points, target, count, np.inf)
        weights, variance = universal_weights(observations, target, near)
        expected.append([weights @ observations.values[near], variance])
    assert_allclose(found[::step], expected, atol=1e-8)


@pytest.mark.parametrize("layout", ["fine grid", "scattered", "far"])
@pytest.mark.parametrize(("count", "radius"), [(1, np.inf), (16, np.inf), (16, 90), (200, 60)])
def test_global_trend_is_simple_kriging_of_the_gls_residuals(layout, count, radius):
    points, targets = layouts(layout)
    _, values, drift, noise = observations = observe(points, 2)
    matrix = covariance(points, points) + np.diag(noise)
    spread = np.linalg.inv(drift.T @ np.linalg.solve(matrix, drift))
    coefficients = spread @ drift.T @ np.linalg.solve(matrix, values)
    expected = []
    for target in targets[:, None]:
        near = window(points, target, count, radius)
        right = covariance(points[near], target)[:, 0]
        weights = np.linalg.solve(matrix[np.ix_(near, near)], right)
        missed = drift_at(target, 2)[0] - weights @ drift[near]
        variance = 1.1 - weights @ right + missed @ spread @ missed
        expected.append([weights @ values[near] + missed @ coefficients, variance])
    system = windowed(observations, count, radius, False)
    found = system.predict(targets, drift_at(targets, 2), 1)
    assert_allclose(np.transpose(found), expected, atol=1e-8)


@pytest.mark.parametrize(("count", "radius"), [(1, np.inf), (6, np.inf), (99, 100)])
def test_ties_go_to_the_first_sample_and_the_radius_is_inclusive(count, radius):
    points, targets = lattice(0, 900, 10), lattice(0, 900, 19)
    observations = observe(points, 1)
    system = windowed(observations, count, radius, True)
    expected = []
    for target in targets[:, None]:
        near = window(points, target, count, radius)
        expected.append(
            universal_weights(observations, target, near)[0] @ observations.values[near]
        )
    assert_allclose(system.predict(targets, drift_at(targets, 1), 1)[0], expected, atol=1e-9)


def test_an_empty_window_gives_the_global_trend():
    points, targets = layouts("far")
    observations, far = observe(points, 2), (targets[:-1], drift_at(targets[:-1], 2), 1)
    found = windowed(observations, 8, 100, True).predict(*far)
    assert_allclose(found, DenseSystem(COMPILED, observations).predict(*far), atol=1e-9)


def test_global_trend_tends_to_kriging_from_all_samples():
    points, targets = layouts("scattered")
    observations, at = observe(points, 2), (targets, drift_at(targets, 2), 1)
    exact = np.array(DenseSystem(COMPILED, observations).predict(*at))
    systems = [windowed(observations, k, np.inf, False) for k in (4, 32, 128, 200)]
    errors = [np.abs(system.predict(*at) - exact).mean() for system in systems]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-10


@pytest.mark.parametrize("rule", [None, (12, np.inf, True), (12, 80, True), (12, 80, False)])
def test_stored_weights_reproduce_the_prediction(rule):
    points, targets = layouts("scattered")
    observations, at = observe(points, 2), (targets, drift_at(targets, 2), 1)
    system = windowed(observations, *rule) if rule else DenseSystem(COMPILED, observations)
    fields = np.zeros((1, len(targets)), np.float32)
    system.weights(*at).subtract(observations.values[None], fields)
    assert_allclose(-fields[0], system.predict(*at)[0], atol=1e-4, rtol=1e-4)


def test_earlier_neighbors_are_the_nearest_of_the_earlier():
    points = layouts("far")[0]
    distances = cdist(points, points)
    for i, found in enumerate(earlier_neighbors(points, 9)):
        assert list(found[found >= 0]) == list(np.argsort(distances[i, :i])[:9])
