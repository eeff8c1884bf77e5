"""Geographically weighted regression (Brunsdon, Fotheringham and Charlton 1996)."""

import math
from typing import Any, Self

import numpy as np
from scipy import optimize
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, require_choice, require_positive
from geostat_assess.models.base import SpatialRegressor, in_pieces
from geostat_assess.samples.drift import Drift, DriftTerms
from geostat_assess.samples.table import coordinates
from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.conditionals import scattered_order
from geostat_assess.variogram.empirical import diagonal

_REACH = 7.0  # in bandwidths, where the weight is 2e-11
# The bandwidth search uses almost no ridge. Otherwise a tiny bandwidth could score well merely
# because its local fits shrink to the global regression.
_SEARCH_RIDGE = 1e-9
_MOST_HELD_OUT = 500
_TRIAL_BANDWIDTHS = 8
_LOSSES = {"absolute": np.abs, "squared": np.square}


class GeographicallyWeightedRegression(SpatialRegressor):
    """A linear regression at each target, with weights ``exp(-(distance / bandwidth)² / 2)``.

    Parameters
    ----------
    drift : list of str, optional
        Regression terms as in `ExternalDriftKriging`. Default: every column but x and y.
    bandwidth : float or "auto"
        In the units of the coordinates. "auto" minimises the leave-one-out loss, evaluated at no
        more than 500 locations.
    loss : {"absolute", "squared"}
        The loss that "auto" minimises. Squared errors are the textbook choice, but they let a
        single outlier decide the bandwidth.
    ridge : float
        Penalty that shrinks the local coefficients of the standardised terms towards the global
        ones. 1 is the weight of a sample at the target. It matters where nearby samples cannot
        determine a coefficient: a locally constant term gets its global slope, and a target far
        from all samples gets the global regression.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth in use, in the units of the coordinates.
    notes_ : list of str
        What was decided during the fit, and any warnings.

    References
    ----------
    Brunsdon, Fotheringham and Charlton (1996).

    Examples
    --------
    >>> X = [[0, 0, 1], [100, 0, 2], [0, 100, 4], [100, 100, 3]]
    >>> model = GeographicallyWeightedRegression(bandwidth=80).fit(X, [12, 14, 18, 16])
    >>> model.predict([[50, 50, 5]]).round(6)
    array([20.])
    """

    def __init__(
        self,
        drift: DriftTerms | None = None,
        bandwidth: float | str = "auto",
        *,
        loss: str = "absolute",
        ridge: float = 1e-4,
    ) -> None:
        self.drift = drift
        self.bandwidth = bandwidth
        self.loss = loss
        self.ridge = ridge

    def fit(self, X: Any, y: Any) -> Self:
        """Merge replicates, fit the global regression and choose the bandwidth.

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
        require_choice("loss", self.loss, _LOSSES)
        require_positive("ridge", self.ridge)
        table, values, locations = self._samples(X, y)
        self.drift_ = Drift.fit(table, self.drift, locations)
        design = locations.average(self.drift_.matrix(table))
        values = locations.average(values)
        self.global_coefficients_ = np.linalg.lstsq(design, values)[0]
        self._rows = np.column_stack([design, values - design @ self.global_coefficients_])
        self.notes_ = locations.notes(table.index) + self.drift_.notes
        if self.bandwidth == "auto":
            self.bandwidth_ = self._best_bandwidth()
        else:
            require_positive("bandwidth, if not 'auto',", self.bandwidth)
            self.bandwidth_ = float(self.bandwidth)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Fit and evaluate the local regression at each target.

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

        def compute(rows: slice) -> np.ndarray:
            points = coordinates(table.iloc[rows])
            design = self.drift_.matrix(table.iloc[rows])
            local = self._local(points, design, self.bandwidth_, leave_out=False)
            return design @ self.global_coefficients_ + local

        return in_pieces(compute, len(table), self._rows.shape[1] ** 2)

    def _local(
        self, points: np.ndarray, design: np.ndarray, bandwidth: float, leave_out: bool
    ) -> np.ndarray:
        """Predict the residual of the global regression at each point, by a local regression."""
        moments = _weighted_moments(self.locations_, self._rows, points, bandwidth, leave_out)
        ridge = (_SEARCH_RIDGE if leave_out else self.ridge) * np.eye(design.shape[1])
        normal, right = moments[..., :-1] + ridge, moments[..., -1:]
        return np.einsum("ij,ij->i", design, np.linalg.solve(normal, right)[..., 0])

    def _best_bandwidth(self) -> float:
        if len(self.locations_) < 2:
            raise InputError("bandwidth='auto' needs 2 locations, not 1 sample. Give a distance.")
        held = scattered_order(len(self.locations_))[:_MOST_HELD_OUT]
        points, rows = self.locations_[held], self._rows[held]
        nearest = KDTree(self.locations_).query(points, 2)[0][:, 1]
        extent = diagonal(self.locations_)

        def error(log_share: float) -> float:
            predicted = self._local(points, rows[:, :-1], extent * math.exp(log_share), True)
            return float(np.mean(_LOSSES[self.loss](predicted - rows[:, -1])))

        trials = np.linspace(math.log(np.median(nearest) / 2 / extent), 0, _TRIAL_BANDWIDTHS)
        best = int(np.argmin([error(trial) for trial in trials]))
        bounds = trials[max(best - 1, 0)], trials[min(best + 1, len(trials) - 1)]
        found = optimize.minimize_scalar(error, bounds=bounds, options={"xatol": 0.02})
        return extent * math.exp(found.x)


@compiled
def _weighted_moments(
    samples: np.ndarray, rows: np.ndarray, points: np.ndarray, bandwidth: float, leave_out: bool
) -> np.ndarray:
    """Return the normal equations FᵀW[F r] of each point's local regression.

    `rows` is [F r]: the design matrix F beside the global residuals r. W holds the kernel weights.
    The samples must be sorted by x.
    """
    moments = np.zeros((len(points), rows.shape[1] - 1, rows.shape[1]))
    eastings = samples[:, 0].copy()
    reach = _REACH * bandwidth
    rate = 0.5 / bandwidth**2
    for target in range(len(points)):
        x, y = points[target, 0], points[target, 1]
        first, last = np.searchsorted(eastings, x - reach), np.searchsorted(eastings, x + reach)
        for sample in range(first, last):
            squared = (eastings[sample] - x) ** 2 + (samples[sample, 1] - y) ** 2
            if squared < reach**2 and not (leave_out and squared == 0):
                _add_outer_product(moments, target, rows, sample, math.exp(-rate * squared))
    return moments


@compiled
def _add_outer_product(
    moments: np.ndarray, target: int, rows: np.ndarray, sample: int, weight: float
) -> None:
    for i in range(rows.shape[1] - 1):
        scaled = weight * rows[sample, i]
        for j in range(rows.shape[1]):
            moments[target, i, j] += scaled * rows[sample, j]
