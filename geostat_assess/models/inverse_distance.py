"""Inverse distance weighting (Shepard 1968)."""

from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from geostat_assess.errors import require_count, require_positive
from geostat_assess.models.base import SpatialRegressor, in_pieces
from geostat_assess.samples.table import coordinates


class InverseDistance(SpatialRegressor):
    """A mean of nearby samples with weights ``distance ** -power``, exact at the samples.

    Parameters
    ----------
    power : float
        The higher, the more the nearest sample counts.
    neighbors : int or None
        Nearest locations for each prediction. None: all.

    Examples
    --------
    >>> InverseDistance().fit([[0, 0], [100, 0]], [10, 20]).predict([[0, 0], [25, 0]])
    array([10., 11.])
    """

    def __init__(self, power: float = 2, neighbors: int | None = 32) -> None:
        self.power = power
        self.neighbors = neighbors

    def fit(self, X: Any, y: Any) -> Self:
        """Index the samples. Columns other than x and y are ignored."""
        require_positive("power", self.power)
        if self.neighbors is not None:
            require_count("neighbors", self.neighbors)
        _, values, locations = self._samples(X, y)
        self.values_, self.tree_ = locations.average(values), KDTree(locations.points)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The weighted mean at each target."""
        points = coordinates(self.named(X))
        count = min(self.neighbors or len(self.values_), len(self.values_))
        return in_pieces(lambda rows: self._mean(points[rows], count), len(points), count)

    def _mean(self, points: np.ndarray, count: int) -> np.ndarray:
        if count == len(self.values_):
            distances, values = cdist(points, self.locations_), self.values_
        else:
            distances, nearest = self.tree_.query(points, range(1, count + 1))
            values = self.values_[nearest]
        # Ratios to the shortest distance cannot overflow, whatever the power and the unit.
        shortest = distances.min(axis=1, keepdims=True)
        ratios = np.divide(shortest, distances, out=np.ones_like(distances), where=distances > 0)
        weights = ratios**self.power
        return (weights * values).sum(axis=1) / weights.sum(axis=1)
