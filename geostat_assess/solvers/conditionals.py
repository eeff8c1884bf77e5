"""The distribution of each point conditional on its nearest predecessors in a sequence.

Sequential simulation and Vecchia's approximation share this ordering, neighbour search and solver.
"""

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import Covariance, look_up
from geostat_assess.solvers.elimination import back_substitute_each, eliminate_each

_LANES = 32  # groups that are solved side by side, so that the inner loops vectorise


@compiled
def conditionals(
    covariance: Covariance, points: np.ndarray, noise: np.ndarray, groups: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Simple-kriging weights and variance of the last point of each group, given the others.

    `points` is (2, n), `noise` their extra variance, and `groups` holds point numbers, with -1 for
    none. A point gets no weight if its variance, given those before it, is at most `floor`.
    """
    count, size = groups.shape
    weights, variances = np.empty((count, size - 1)), np.empty(count)
    stack, floors = np.empty((size, size, _LANES)), np.full((size, _LANES), floor)
    gathered = np.empty((3, size, _LANES))  # x, y and noise
    for start in range(0, count, _LANES):
        lanes = min(_LANES, count - start)
        for lane in range(_LANES):
            for i in range(size):
                point = groups[start + min(lane, lanes - 1), i]
                gathered[0, i, lane], gathered[1, i, lane] = points[0, point], points[1, point]
                gathered[2, i, lane] = noise[point]
        _fill_each(covariance, gathered, stack)
        for lane in range(lanes):
            for i in range(size):
                if groups[start + lane, i] < 0:
                    for j in range(size):
                        stack[i, j, lane] = stack[j, i, lane] = 0.0
        eliminate_each(stack, 0, size - 1, floors)
        solved = back_substitute_each(stack, size - 1)
        for lane in range(lanes):
            variances[start + lane] = stack[-1, -1, lane]
            for i in range(size - 1):
                weights[start + lane, i] = solved[i, lane]
    return weights, variances


@compiled
def _fill_each(covariance: Covariance, gathered: np.ndarray, stack: np.ndarray) -> None:
    """Write the upper triangles of the groups' covariance matrices, side by side."""
    nugget, sills, axes, tables = covariance
    size, _, count = stack.shape
    x, y, squared = gathered[0], gathered[1], np.empty((size, count))
    for i in range(size):
        first, stop = np.uint64(i + 1), np.uint64(size)
        for t in range(count):
            stack[i, i, t] = nugget + gathered[2, i, t]
        for j in range(first, stop):
            for t in range(count):
                stack[i, j, t] = nugget if (x[j, t] == x[i, t]) & (y[j, t] == y[i, t]) else 0.0
        for s in range(len(sills)):
            sill, table = sills[s], tables[s]
            a, b, c, d = axes[s, 0, 0], axes[s, 0, 1], axes[s, 1, 0], axes[s, 1, 1]
            for t in range(count):
                stack[i, i, t] += sill
            for j in range(first, stop):
                for t in range(count):
                    dx, dy = x[j, t] - x[i, t], y[j, t] - y[i, t]
                    squared[j, t] = (a * dx + b * dy) ** 2 + (c * dx + d * dy) ** 2
            for j in range(first, stop):
                for t in range(count):
                    stack[i, j, t] += sill * look_up(table, squared[j, t])


def scattered_order(count: int) -> np.ndarray:
    """A fixed random order, in which the early points lie far apart and so cover long distances."""
    return np.random.default_rng(0).permutation(count)


def earlier_neighbors(points: np.ndarray, k: int) -> np.ndarray:
    """For each of the (n, 2) points, its `k` nearest among the earlier ones, padded with -1."""
    found = np.full((len(points), k), -1, dtype=np.int64)
    start = 1
    while start < len(points):
        stop = min(len(points), max(start + start // 4, 2 * k))
        tree = KDTree(points[:stop])
        rows, asked = np.arange(start, stop), k + k // 2 + 1
        while len(rows):
            asked = min(asked, stop)
            nearest = tree.query(points[rows], asked)[1]
            earlier = nearest < rows[:, None]
            first = np.argsort(~earlier, axis=1, kind="stable")[:, :k]
            kept = np.take_along_axis(np.where(earlier, nearest, -1), first, axis=1)
            found[rows, : kept.shape[1]] = kept
            rows, asked = rows[earlier.sum(axis=1) < np.minimum(rows, k)], 2 * asked
        start = stop
    return found
