"""The value of the nearest sample."""

from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.models.base import SpatialRegressor
from geostat_assess.samples.table import coordinates


class NearestNeighbor(SpatialRegressor):
    """A Voronoi map: each target takes the mean of the samples at the nearest location.

    Examples
    --------
    >>> NearestNeighbor().fit([[0, 0], [100, 0]], [10, 20]).predict([[40, 0], [60, 30]])
    array([10., 20.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Index the samples. Columns other than x and y are ignored."""
        _, values, locations = self._samples(X, y)
        self.values_, self.tree_ = locations.average(values), KDTree(locations.points)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The value at the nearest location."""
        points = coordinates(self.named(X))
        return self.values_[self.tree_.query(points)[1]]
