"""Interpolation by distance alone: inverse distance weighting and the nearest neighbour."""

from typing import Any, Self

import numpy as np

from geostat_assess.errors import require_count, require_positive
from geostat_assess.models.base import SpatialRegressor
from geostat_assess.solvers.inverse_distance import inverse_distance_means


class InverseDistance(SpatialRegressor):
    """A mean of nearby samples with weights ``distance ** -power``, exact at the samples.

    Parameters
    ----------
    power : float
        A positive exponent. The higher it is, the more the nearest sample counts.
    neighbors : int, or None (or "all")
        Number of nearest locations for each prediction. None uses all.
    n_jobs : int, optional
        Number of threads. Default: all cores.

    References
    ----------
    Shepard (1968).

    Examples
    --------
    >>> InverseDistance().fit([[0, 0], [100, 0]], [10, 20]).predict([[0, 0], [25, 0]])
    array([10., 11.])
    """

    def __init__(self, power: float = 2, neighbors: Any = 32, n_jobs: int | None = None) -> None:
        self.power = power
        self.neighbors = neighbors
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Store the mean value at each location. Columns other than x and y are ignored.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_columns)
            The projected coordinates x and y, and any covariates. In an array, the first two
            columns are the coordinates.
        y : array of shape (n_samples,)
            The measured values.

        Returns
        -------
        self
        """
        require_positive("power", self.power)
        if self.neighbors not in (None, "all"):
            require_count("neighbors", self.neighbors)
        _, values, locations = self._samples(X, y)
        self.values_ = locations.average(values)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the distance-weighted mean at each target.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.

        Returns
        -------
        array of shape (n_targets,)
            The predictions, in the units of `y`.
        """
        points = self._targets(X)
        count = len(self.values_) if self.neighbors in (None, "all") else self.neighbors
        return inverse_distance_means(
            self.locations_, self.values_, points, count, self.power, self.n_jobs
        )


class NearestNeighbor(SpatialRegressor):
    """A Voronoi map: each target takes the mean of the samples at the nearest location.

    Parameters
    ----------
    n_jobs : int, optional
        Number of threads. Default: all cores.

    Examples
    --------
    >>> NearestNeighbor().fit([[0, 0], [100, 0]], [10, 20]).predict([[40, 0], [60, 30]])
    array([10., 20.])
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Store the mean value at each location. Columns other than x and y are ignored.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_columns)
            The projected coordinates x and y, and any covariates. In an array, the first two
            columns are the coordinates.
        y : array of shape (n_samples,)
            The measured values.

        Returns
        -------
        self
        """
        _, values, locations = self._samples(X, y)
        self.values_ = locations.average(values)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the value at the nearest sampled location.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.

        Returns
        -------
        array of shape (n_targets,)
            The predictions, in the units of `y`.
        """
        points = self._targets(X)
        return inverse_distance_means(self.locations_, self.values_, points, 1, 2, self.n_jobs)
