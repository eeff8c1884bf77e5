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

    Here d is the distance from the target to the nearest training sample.

    Parameters
    ----------
    near, far : scikit-learn regressors
        The models to trust near the samples and far from them.
    distance : float or "auto"
        The distance beyond which only `far` counts, in the units of the coordinates. "auto" is
        4.5 times the mean distance from a sampled location to the nearest other one.

    Attributes
    ----------
    near_, far_ : estimators
        The fitted clones.
    distance_ : float
        The distance in use.
    weight_ : float or None
        The constant weight of `far` in a copy made by `with_mean_weight`, and otherwise None.

    References
    ----------
    Brenning (2023), International Journal of Geographical Information Science.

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
        """Fit a clone of each model to all columns.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_columns)
            The projected coordinates x and y, and any covariates. In an array, the first two
            columns are the coordinates.
        y : array of shape (n_samples,)
            The measured values.
        **row_arguments : arrays of shape (n_samples,)
            Arguments such as `censored`, which are passed to each model whose ``fit`` takes them.

        Returns
        -------
        self
        """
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
        """Predict with both models and take the weighted mean.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.

        Returns
        -------
        array of shape (n_targets,)
            The predictions, in the units of `y`.
        """
        table = self.named(X)
        near = self._predict_part(self.near_, table)
        far = self._predict_part(self.far_, table)
        if self.weight_ is not None:
            return self.blend(near, far, self.weight_, 1)
        return self.blend(near, far, self.tree_.query(coordinates(table))[0], self.distance_)

    def with_mean_weight(self) -> Self:
        """Return a copy in which `far` has the same weight everywhere.

        At the samples the weight of `far` is 0, so effects and Shapley values, which are computed
        there, would ignore it. The copy uses its mean weight in leave-one-out prediction.

        Returns
        -------
        DistanceBlend
            A fitted copy, with that weight in ``weight_``.
        """
        even = copy.copy(self)
        distances = self.tree_.query(self.locations_, 2)[0][:, 1]
        even.weight_ = float(np.mean(self.blend(0, 1, distances, self.distance_)))
        return even

    def resolved_distance(self, points: Any) -> float:
        """Return `distance` as a number, also if it is "auto". The model need not be fitted.

        Parameters
        ----------
        points : array of shape (n_samples, 2), or DataFrame with x and y
            The coordinates of the samples.

        Returns
        -------
        float
            The distance, in the units of the coordinates.
        """
        if self.distance != "auto":
            require_positive("distance, if not 'auto',", self.distance)
            return float(self.distance)
        distinct = Locations.of(coordinates(as_table(points))).points
        if len(distinct) < 2:
            raise InputError("distance='auto' needs 2 locations, not 1 sample. Give a distance.")
        return _SPACINGS * float(KDTree(distinct).query(distinct, 2)[0][:, 1].mean())

    @staticmethod
    def blend(near_predictions: Any, far_predictions: Any, distances: Any, distance: float) -> Any:
        """Combine existing predictions of two models. No fitted blend is needed.

        Parameters
        ----------
        near_predictions, far_predictions : arrays of shape (n_targets,)
            The predictions of the two models.
        distances : array of shape (n_targets,)
            The distance from each target to the nearest sample.
        distance : float
            The distance beyond which only the far model counts, in the same units.

        Returns
        -------
        array of shape (n_targets,)
            The weighted means.
        """
        weight = np.minimum(1, np.asarray(distances) / distance)
        return (1 - weight) * near_predictions + weight * far_predictions
