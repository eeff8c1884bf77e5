"""The distribution of each point conditional on its nearest predecessors in a sequence.

Sequential simulation and Vecchia's approximation share this ordering, neighbour search and solver.
"""

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import Covariance, covariance_at
from geostat_assess.solvers.elimination import back_substitute_each, eliminate_each
from geostat_assess.solvers.lanes import LANES, aligned, load, store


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
    stack, floors = aligned((size, size, LANES)), np.full((size, LANES), floor)
    gathered = aligned((3, size, LANES))
    for start in range(0, count, LANES):
        some = groups[start : start + LANES]
        _gather(points, noise, some, gathered)
        _fill_each(covariance, gathered, stack)
        _clear_missing(some, stack)
        eliminate_each(stack, 0, size - 1, floors)
        solved = back_substitute_each(stack, size - 1)
        for lane in range(len(some)):
            variances[start + lane] = stack[-1, -1, lane]
            for i in range(size - 1):
                weights[start + lane, i] = solved[i, lane]
    return weights, variances


@compiled
def _gather(points: np.ndarray, noise: np.ndarray, groups: np.ndarray, out: np.ndarray) -> None:
    """Copy x, y and noise of each group into a lane of `out`. Spare lanes repeat the last group."""
    for lane in range(LANES):
        for i in range(groups.shape[1]):
            point = groups[min(lane, len(groups) - 1), i]
            out[0, i, lane], out[1, i, lane] = points[0, point], points[1, point]
            out[2, i, lane] = noise[point]


@compiled
def _fill_each(covariance: Covariance, gathered: np.ndarray, stack: np.ndarray) -> None:
    """Write the upper triangles of the groups' covariance matrices, side by side."""
    sill = covariance.nugget + covariance.sills.sum()
    for i in range(len(stack)):
        x, y = load(gathered, (0, i, 0)), load(gathered, (1, i, 0))
        store(stack, (i, i, 0), sill + load(gathered, (2, i, 0)))
        for j in range(i + 1, len(stack)):
            dx, dy = load(gathered, (0, j, 0)) - x, load(gathered, (1, j, 0)) - y
            store(stack, (i, j, 0), covariance_at(covariance, dx, dy))


@compiled
def _clear_missing(groups: np.ndarray, stack: np.ndarray) -> None:
    """Zero the row and column of each missing point, so that it gets no weight."""
    for lane in range(len(groups)):
        for i in range(len(stack)):
            if groups[lane, i] < 0:
                for j in range(len(stack)):
                    stack[i, j, lane] = stack[j, i, lane] = 0.0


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
            rows, asked = rows[_keep_earlier(nearest, rows, found)], 2 * asked
        start = stop
    return found


@compiled
def _keep_earlier(nearest: np.ndarray, rows: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Copy the earlier of each row's `nearest` to `found`, and say which rows still lack some."""
    lacking = np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        count, wanted = 0, min(row, found.shape[1])
        for point in nearest[i]:
            if point < row and count < wanted:
                found[row, count] = point
                count += 1
        lacking[i] = count < wanted
    return lacking
