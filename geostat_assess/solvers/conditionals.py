"""The distribution of each point given a short list of others."""

import numpy as np

from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import Covariance, fill_covariances
from geostat_assess.solvers.elimination import back_substitute_each, eliminate_each

_LANES = 32


@compiled
def conditionals(
    covariance: Covariance, points: np.ndarray, noise: np.ndarray, groups: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Simple-kriging weights and variance of the last point of each group, given the others.

    `points` is (2, n), `noise` their extra variance, and `groups` holds point numbers, with -1 for
    none. A point with at most `floor` of variance left by those before it gets no weight.
    """
    count, size = groups.shape
    weights, variances = np.empty((count, size - 1)), np.empty(count)
    matrices, stack = np.empty((_LANES, size, size)), np.empty((size, size, _LANES))
    floors = np.full((size, _LANES), floor)
    for start in range(0, count, _LANES):
        for lane in range(_LANES):
            group = groups[min(start + lane, count - 1)]
            _group_matrix(covariance, points, noise, group, matrices[lane])
        for i in range(size):
            for j in range(i, size):
                for lane in range(_LANES):
                    stack[i, j, lane] = matrices[lane, i, j]
        eliminate_each(stack, 0, size - 1, floors)
        solved = back_substitute_each(stack, size - 1)
        for lane in range(min(_LANES, count - start)):
            variances[start + lane] = stack[-1, -1, lane]
            for i in range(size - 1):
                weights[start + lane, i] = solved[i, lane]
    return weights, variances


@compiled
def _group_matrix(
    covariance: Covariance,
    points: np.ndarray,
    noise: np.ndarray,
    group: np.ndarray,
    out: np.ndarray,
) -> None:
    members = np.empty((2, len(group)))
    for i, point in enumerate(group):
        members[0, i], members[1, i] = points[0, point], points[1, point]
    fill_covariances(covariance, members, members, out, True)
    for i, point in enumerate(group):
        out[i, i] += noise[point]
        if point < 0:
            out[i, :] = 0
            out[:, i] = 0
