"""Nearest-neighbour distance matching for k folds, after Linnenbrink et al. (2024)."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import wasserstein_distance

_MOST_DISTANCES = 5_000
_CLUSTERINGS = 40
_CLUSTERINGS_OF_MANY = 14
_MANY = 10_000
_LLOYD_STEPS = 2


def random_folds(count: int, n_splits: int, rng: np.random.Generator) -> np.ndarray:
    """Folds of equal size, to within one."""
    return rng.permutation(count) % n_splits


def held_out_distances(
    points: np.ndarray, folds: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """The distance from each point in `rows` to the nearest point of another fold."""
    tested = points[rows]
    own = folds[rows]
    distances = np.empty(len(tested))
    for fold in np.unique(own):
        tree = KDTree(points[folds != fold], balanced_tree=False, compact_nodes=False)
        distances[own == fold] = tree.query(tested[own == fold])[0]
    return distances


def matched_folds(
    points: np.ndarray,
    group_of_row: np.ndarray,
    centres: np.ndarray,
    wanted: np.ndarray,
    n_splits: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Assign groups to folds so that the held-out distances are distributed most like `wanted`.

    A clustering is skipped if it would hold out over half of the rows at once (three quarters, for
    two folds), since too few would be left to train on.
    """
    chosen = random_folds(len(centres), n_splits, rng)
    rows = rng.permutation(len(points))[:_MOST_DISTANCES]
    if len(wanted) > _MOST_DISTANCES:
        wanted = np.quantile(wanted, (np.arange(_MOST_DISTANCES) + 0.5) / _MOST_DISTANCES)

    def mismatch(folds: np.ndarray) -> float:
        return wasserstein_distance(held_out_distances(points, folds[group_of_row], rows), wanted)

    def is_usable(folds: np.ndarray) -> bool:
        shares = np.bincount(folds[group_of_row], minlength=n_splits) / len(points)
        return shares.min() > 0 and shares.max() <= max(0.5, 1.5 / n_splits)

    clustered = filter(is_usable, _clustered_folds(centres, n_splits, rng))
    return min([chosen, *clustered], key=mismatch)


def _clustered_folds(
    centres: np.ndarray, n_splits: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield folds from ever finer clusterings, assigned in turn along the principal axis."""
    centred = centres - centres.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    trials = _CLUSTERINGS if len(centres) <= _MANY else _CLUSTERINGS_OF_MANY
    for count in np.geomspace(n_splits, len(centres), trials, endpoint=False).round().astype(int):
        cluster = _clusters(centred, count, rng)
        rank = np.argsort(np.argsort(np.bincount(cluster, along) / np.bincount(cluster)))
        yield rank[cluster] % n_splits


def _clusters(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A few steps of k-means, on a k-d tree because the clusters may number many thousands."""
    means = rng.choice(points, count, replace=False)
    for _ in range(1 + _LLOYD_STEPS):
        cluster = np.unique(KDTree(means).query(points)[1], return_inverse=True)[1]
        sums = np.column_stack([np.bincount(cluster, axis) for axis in points.T])
        means = sums / np.bincount(cluster)[:, None]
    return cluster
