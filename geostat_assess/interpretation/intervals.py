"""The steps along a feature over which local effects are taken."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform

from geostat_assess.interpretation.response import Response


@dataclass(frozen=True)
class Intervals:
    """Step k leads from ``edges[k]`` to ``edges[k + 1]``, and is averaged over some samples.

    A number takes the step that it lies in, and a category the steps to both its neighbours.
    """

    column: int
    edges: np.ndarray  # as in the response's matrix
    labels: np.ndarray  # the edges as the user knows them
    rows: np.ndarray
    steps: np.ndarray  # of each entry in `rows`
    positions: np.ndarray  # of each sample among the edges, with fractions

    @classmethod
    def of(cls, response: Response, feature: str, bins: int) -> "Intervals":
        """At most `bins` steps between quantiles, or the steps between ordered categories."""
        column = list(response.table.columns).index(feature)
        values = response.matrix[:, column]
        if feature in response.levels:
            order = _level_order(response, feature, values.astype(int))
            positions = np.argsort(order)[values.astype(int)]
            up, down = np.flatnonzero(positions < len(order) - 1), np.flatnonzero(positions > 0)
            labels = response.levels[feature].astype(str).to_numpy(dtype=object)[order]
            steps = np.r_[positions[up], positions[down] - 1]
            return cls(column, order, labels, np.r_[up, down], steps, positions)
        # The inverse of the empirical distribution, in whole numbers that no rounding can shift.
        ranks = (np.arange(bins + 1) * len(values) - 1) // bins
        edges = np.unique(np.sort(values)[ranks.clip(0)])
        rows = np.arange(len(values) if len(edges) > 1 else 0)
        steps = (edges.searchsorted(values[rows]) - 1).clip(0)
        return cls(column, edges, edges, rows, steps, np.interp(values, edges, range(len(edges))))

    @property
    def count(self) -> int:
        """The number of steps."""
        return len(self.edges) - 1


def _level_order(response: Response, feature: str, codes: np.ndarray) -> np.ndarray:
    """An ordered category's own order, or one in which neighbours have similar other features.

    Apley and Zhu (2020) sum the distances between the levels' distributions over those features,
    and scale the sums to one dimension.
    """
    count = len(response.levels[feature])
    if count < 3 or getattr(response.table[feature].dtype, "ordered", False):
        return np.arange(count)
    distances = np.zeros(count * (count - 1) // 2)
    for name, values in zip(response.table.columns, response.matrix.T, strict=True):
        if name != feature:
            distances += _distances(codes, values, name in response.levels)
    centring = np.eye(count) - 1 / count
    axis = np.linalg.eigh(-centring @ squareform(distances) ** 2 @ centring)[1][:, -1]
    return np.argsort(axis if axis[0] <= axis[-1] else -axis, kind="stable")


def _distances(codes: np.ndarray, values: np.ndarray, categorical: bool) -> np.ndarray:
    """Total variation between categories, and Kolmogorov's distance between numbers."""
    if not categorical:
        values = np.quantile(values, np.linspace(0, 1, 100)).searchsorted(values)
    counts = np.zeros((codes.max() + 1, int(values.max()) + 1))
    np.add.at(counts, (codes, values.astype(int)), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    return pdist(shares, "cityblock") / 2 if categorical else pdist(shares.cumsum(1), "chebyshev")
