"""The kriging errors at some targets: their correlations, and what each sample does for them.

Let K be the covariance matrix of the samples, F their drift, and Σ the covariance of the drift's
coefficients. A target with covariances c and drift f misses the drift m = f - FᵀK⁻¹c, and the
errors at two targets s and t have the covariance ``C(s, t) - c_sᵀK⁻¹c_t + m_sᵀΣm_t``.

With Q the samples' block of the inverse kriging matrix, leaving out a sample i of weight λ adds
λ²/Q_ii to a target's variance and -λ(Qz)_i/Q_ii to its mean (Dubrule 1983).

This is exact up to 1,000 samples. In a larger survey K holds only the samples around the targets,
which screen off the others, while Σ still comes from all samples, as in a moving window.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.kriging.field import Field
from geostat_assess.method_limits import ALL_UP_TO
from geostat_assess.model.target_errors import Omission, TargetErrors
from geostat_assess.solvers.system import KrigingSystem, spatial_chunks
from geostat_assess.solvers.whitening import dense_whitener

_NEIGHBORS = 32
_MOST_SAMPLES = 1_500
_CHUNK = 1_000
_LEAST_VARIANCE = 1e-9  # of the sill; anything less is rounding error
# If a sample's precision falls below this share, it alone determines a drift term.
_SINGULAR = 1e-3


class KrigingErrors(TargetErrors):
    """The errors of a field at (m, 2) points with (m, terms) drift, on the transformed scale."""

    def __init__(self, field: Field, points: np.ndarray, drift: np.ndarray) -> None:
        self._system = field.system
        self._points = points
        self._drift = drift
        # A new sample is taken to have the usual measurement error of the present ones.
        noise = field.system.observations.noise[field.training.noise > 0]
        usual = 2 * len(noise) > len(field.training.noise)
        self._noise = float(np.median(noise)) if usual else 0.0

    def correlation(self, rows: np.ndarray, sites: np.ndarray) -> np.ndarray:
        samples = self._samples_around(np.r_[rows, sites])
        to_rows, missed_rows = samples.reach(self._points[rows], self._drift[rows])
        to_sites, missed_sites = samples.reach(self._points[sites], self._drift[sites])
        covariance = self._system.covariance.between(self._points[rows], self._points[sites])
        covariance -= np.r_[to_rows, missed_rows].T @ np.r_[samples.solve(to_sites), -missed_sites]
        covariance /= np.sqrt(self._variances[rows, None])
        covariance /= np.sqrt(self._variances[sites] + self._noise)
        return covariance.clip(-1, 1, out=covariance)

    def omission(self, rows: np.ndarray, locations: np.ndarray) -> Omission:
        samples = self._samples_around(rows, locations)
        own = samples.numbers.searchsorted(locations), np.arange(len(locations))
        chosen = np.zeros((len(samples.numbers), len(locations)))
        chosen[own] = 1
        inverse = samples.solve(chosen)
        leverage = samples.drift_weights[own[0]]
        precision = np.maximum(inverse[own] - np.sum(leverage**2, axis=1), _SINGULAR * inverse[own])
        covariances, missed = samples.reach(self._points[rows], self._drift[rows])
        weights = covariances.T @ inverse + missed.T @ leverage.T
        weights /= np.sqrt(self._variances[rows, None])
        dual = self._residuals[samples.numbers] @ inverse
        return Omission(-weights * dual / precision, weights**2 / precision)

    @cached_property
    def _variances(self) -> np.ndarray:
        sill = self._system.covariance.sill
        variances = np.empty(len(self._points))
        for rows in spatial_chunks(self._points, _CHUNK):
            samples = self._samples_around(rows)
            covariances, missed = samples.reach(self._points[rows], self._drift[rows])
            explained = np.sum(samples.whitener.whiten(covariances) ** 2, axis=0)
            variances[rows] = sill - explained + np.sum(missed**2, axis=0)
        return variances.clip(_LEAST_VARIANCE * sill)

    @cached_property
    def _residuals(self) -> np.ndarray:
        _, values, drift, _ = self._system.observations
        return values - drift @ self._system.trend.coefficients(values)

    @cached_property
    def _nearest(self) -> np.ndarray:
        return KDTree(self._system.observations.points).query(self._points, _NEIGHBORS)[1]

    @cached_property
    def _all_samples(self) -> "_Samples":
        return _Samples(self._system, np.arange(len(self._system.observations.values)))

    def _samples_around(self, targets: np.ndarray, wanted: np.ndarray | None = None) -> "_Samples":
        """The samples nearest to the targets, and in any case those `wanted`."""
        count = len(self._system.observations.values)
        if count <= ALL_UP_TO:
            return self._all_samples
        taken = np.zeros(count, dtype=bool)
        if wanted is not None:
            taken[wanted] = True
        for neighbors in self._nearest[targets].T:
            taken[neighbors] = True
            if np.count_nonzero(taken) > _MOST_SAMPLES:
                break
        return _Samples(self._system, np.flatnonzero(taken))


class _Samples:
    """Some of a system's samples, with their covariance matrix factored."""

    def __init__(self, system: KrigingSystem, numbers: np.ndarray) -> None:
        points, _, drift, noise = system.observations
        self.numbers = numbers
        self._points = points[numbers]
        self._covariance = system.covariance
        self._root = system.trend.root
        self.whitener = dense_whitener(system.covariance, self._points, noise[numbers])
        self.drift_weights = self.solve(drift[numbers]) @ self._root

    def solve(self, columns: np.ndarray) -> np.ndarray:
        """K⁻¹ times (samples, m) columns."""
        return self.whitener.transposed(self.whitener.whiten(columns))

    def reach(self, points: np.ndarray, drift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns c of some targets, and their missed drift m times a square root of Σ."""
        covariances = self._covariance.between(self._points, points)
        return covariances, (drift @ self._root).T - self.drift_weights.T @ covariances
