"""Geographically weighted regression (Brunsdon, Fotheringham and Charlton 1996)."""

import math
from typing import Any, Self

import numpy as np
from scipy import optimize
from scipy.spatial import KDTree

from geostat_assess.errors import InputError, require_positive
from geostat_assess.models.base import SpatialRegressor, in_pieces
from geostat_assess.samples.drift import Drift, DriftTerms
from geostat_assess.samples.table import coordinates
from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.neighbors import scattered_order
from geostat_assess.variogram.empirical import diagonal

_LOWEST_LOG_WEIGHT = -25.0
_MOST_HELD_OUT = 1_000
_TRIAL_BANDWIDTHS = 8


class GeographicallyWeightedRegression(SpatialRegressor):
    """A linear regression at each target, with weights ``exp(-(distance / bandwidth)² / 2)``.

    Parameters
    ----------
    drift : list of str, optional
        Terms as in `ExternalDriftKriging`. Default: every column but x and y.
    bandwidth : float or "auto"
        In the units of the coordinates. "auto" minimises the leave-one-out error, at 1,000
        scattered locations if there are more.
    ridge : float
        Pull of the local slopes towards the global ones, for standardised terms and a nearest
        sample of weight 1. It settles the slopes that nearby samples leave open: where a term is
        locally constant, or the target is so far away that one sample has all the weight.

    Attributes
    ----------
    bandwidth_ : float
    notes_ : list of str

    Examples
    --------
    >>> X = [[0, 0, 1], [100, 0, 2], [0, 100, 4], [100, 100, 3]]
    >>> model = GeographicallyWeightedRegression(bandwidth=80).fit(X, [12, 14, 18, 16])
    >>> model.predict([[50, 50, 5]]).round(6)
    array([20.])
    """

    def __init__(
        self, drift: DriftTerms | None = None, bandwidth: float | str = "auto", ridge: float = 1e-3
    ) -> None:
        self.drift = drift
        self.bandwidth = bandwidth
        self.ridge = ridge

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the global regression and choose the bandwidth."""
        require_positive("ridge", self.ridge)
        table, values, locations = self._samples(X, y)
        self.drift_ = Drift.fit(table, self.drift, locations)
        design, values = locations.average(self.drift_.matrix(table)), locations.average(values)
        self.global_coefficients_ = np.linalg.lstsq(design, values)[0]
        self._rows = np.column_stack([design, values - design @ self.global_coefficients_])
        self._tree = KDTree(locations.points)
        self.notes_ = locations.notes(table.index) + self.drift_.notes
        if self.bandwidth == "auto":
            self.bandwidth_ = self._best_bandwidth()
        else:
            require_positive("bandwidth, if not 'auto',", self.bandwidth)
            self.bandwidth_ = float(self.bandwidth)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The local regression at each target."""
        table = self._targets(X)

        def compute(rows: slice) -> np.ndarray:
            points, design = coordinates(table.iloc[rows]), self.drift_.matrix(table.iloc[rows])
            nearest = self._tree.query(points)[0]
            local = self._local(points, design, nearest, self.bandwidth_)
            return design @ self.global_coefficients_ + local

        return in_pieces(compute, len(table), self._rows.shape[1] ** 2)

    def _local(
        self, points: np.ndarray, design: np.ndarray, nearest: np.ndarray, bandwidth: float
    ) -> np.ndarray:
        """The local regression of the global residuals, on samples no nearer than `nearest`."""
        moments = _weighted_moments(self.locations_, self._rows, points, nearest, bandwidth)
        normal, right = moments[:, :-1, :-1], moments[:, :-1, -1:]
        slopes = np.arange(1, design.shape[1])
        normal[:, slopes, slopes] += self.ridge
        return np.einsum("ij,ij->i", design, np.linalg.solve(normal, right)[..., 0])

    def _best_bandwidth(self) -> float:
        if len(self.locations_) < 2:
            raise InputError("bandwidth='auto' needs 2 locations, not 1 sample. Give a distance.")
        held = scattered_order(len(self.locations_))[:_MOST_HELD_OUT]
        points, design, residuals = (
            self.locations_[held],
            self._rows[held, :-1],
            self._rows[held, -1],
        )
        nearest, extent = self._tree.query(points, 2)[0][:, 1], diagonal(self.locations_)

        def error(log_share: float) -> float:
            predicted = self._local(points, design, nearest, extent * math.exp(log_share))
            return float(np.mean((predicted - residuals) ** 2))

        trials = np.linspace(math.log(np.median(nearest) / 2 / extent), 0, _TRIAL_BANDWIDTHS)
        best = int(np.argmin([error(trial) for trial in trials]))
        bounds = trials[max(best - 1, 0)], trials[min(best + 1, len(trials) - 1)]
        found = optimize.minimize_scalar(error, bounds=bounds, options={"xatol": 0.02})
        return extent * math.exp(found.x)


@compiled
def _weighted_moments(
    samples: np.ndarray, rows: np.ndarray, points: np.ndarray, nearest: np.ndarray, bandwidth: float
) -> np.ndarray:
    """For each point, the weighted sum of the outer products of the rows.

    Samples are sorted by x. Weights are relative to a sample at the distance `nearest`, so they
    cannot all underflow. Where that distance is positive, a sample on the point is left out.
    """
    moments = np.zeros((len(points), rows.shape[1], rows.shape[1]))
    eastings, rate = samples[:, 0].copy(), 0.5 / bandwidth**2
    for target in range(len(points)):
        x, y, least = points[target, 0], points[target, 1], nearest[target] ** 2
        most = least * (1 + 1e-12) - _LOWEST_LOG_WEIGHT / rate
        first = np.searchsorted(eastings, x - math.sqrt(most))
        for sample in range(first, np.searchsorted(eastings, x + math.sqrt(most), side="right")):
            squared = (eastings[sample] - x) ** 2 + (samples[sample, 1] - y) ** 2
            if squared <= most and (squared > 0 or least == 0):
                excess = max(squared - least * (1 + 1e-12), 0.0)
                _add_outer_product(moments, target, rows, sample, math.exp(-rate * excess))
    return moments


@compiled
def _add_outer_product(
    moments: np.ndarray, target: int, rows: np.ndarray, sample: int, weight: float
) -> None:
    for i in range(rows.shape[1] - 1):
        scaled = weight * rows[sample, i]
        for j in range(rows.shape[1]):
            moments[target, i, j] += scaled * rows[sample, j]
