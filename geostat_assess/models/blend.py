"""One model near the samples and another far from them (Brenning 2023)."""

import copy
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import clone

from geostat_assess.errors import InputError, require_positive
from geostat_assess.models.base import Composite
from geostat_assess.models.wrappers import fit_arguments
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import as_table, coordinates

# On the Meuse samples this gives 503 m, where Brenning (2023) chose 500 m.
_SPACINGS = 4.5


class DistanceBlend(Composite):
    """A weighted mean of two models, in which `far` has the weight ``min(1, d / distance)``.

    d is the distance from the target to the nearest training sample.

    Parameters
    ----------
    near, far : scikit-learn regressors
    distance : float or "auto"
        In the units of the coordinates. "auto" is 4.5 times the mean distance from a sampled
        location to the nearest other one.

    Attributes
    ----------
    near_, far_
        The fitted clones.
    distance_ : float
    weight_ : float or None
        The weight of `far`, if `with_mean_weight` has made it the same everywhere.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from geostat_assess.models.inverse_distance import NearestNeighbor
    >>> model = DistanceBlend(NearestNeighbor(), DummyRegressor(), distance=100)
    >>> model.fit([[0, 0], [500, 0]], [10, 20]).predict([[0, 0], [50, 0], [200, 0]])
    array([10. , 12.5, 15. ])
    """

    def __init__(self, near: Any, far: Any, distance: float | str = 500) -> None:
        self.near = near
        self.far = far
        self.distance = distance

    def fit(self, X: Any, y: Any, **row_arguments: Any) -> Self:
        """Fit a clone of each model on all columns, and with `censored` or the like if it can."""
        table, values, locations = self._samples(X, y)
        self.distance_ = self.resolved_distance(locations.points)
        features = self._as_fitted(table, self._columns)
        self.near_, self.far_ = (
            clone(part).fit(features, values, **fit_arguments(part, row_arguments))
            for part in (self.near, self.far)
        )
        self.tree_ = KDTree(locations.points)
        self.weight_: float | None = None
        return self

    def _parts(self) -> list[Any]:
        return [self.near_, self.far_]

    def predict(self, X: Any) -> np.ndarray:
        """The blend of both predictions."""
        table = self.named(X)
        near, far = self._predict_part(self.near_, table), self._predict_part(self.far_, table)
        if self.weight_ is not None:
            return self.blend(near, far, self.weight_, 1)
        return self.blend(near, far, self.tree_.query(coordinates(table))[0], self.distance_)

    def with_mean_weight(self) -> Self:
        """A copy in which `far` has everywhere its mean weight at a left-out sample.

        At the samples themselves its weight is 0, which hides it from tools that work there.
        """
        even, distances = copy.copy(self), self.tree_.query(self.locations_, 2)[0][:, 1]
        even.weight_ = float(np.mean(self.blend(0, 1, distances, self.distance_)))
        return even

    def resolved_distance(self, points: Any) -> float:
        """`distance` as a number, for samples at (n, 2) points or in a table. Needs no fit."""
        if self.distance != "auto":
            require_positive("distance, if not 'auto',", self.distance)
            return float(self.distance)
        distinct = Locations.of(coordinates(as_table(points))).points
        if len(distinct) < 2:
            raise InputError("distance='auto' needs 2 locations, not 1 sample. Give a distance.")
        return _SPACINGS * float(KDTree(distinct).query(distinct, 2)[0][:, 1].mean())

    @staticmethod
    def blend(near_predictions: Any, far_predictions: Any, distances: Any, distance: float) -> Any:
        """Combine predictions made at `distances` from the nearest sample. Needs no fit."""
        weight = np.minimum(1, np.asarray(distances) / distance)
        return (1 - weight) * near_predictions + weight * far_predictions
