"""Orderings and neighbour lists for methods that take points in sequence."""

import numpy as np
from scipy.spatial import KDTree


def scattered_order(count: int) -> np.ndarray:
    """A fixed shuffle. Early points then lie far apart, and carry the long scales."""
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
