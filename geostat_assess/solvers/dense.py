"""Kriging from all samples."""

from functools import cached_property

import numpy as np

from geostat_assess.parallel import parallel_map, slices
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.likelihood import Trend
from geostat_assess.solvers.system import Observations, Subtractor
from geostat_assess.solvers.whitening import dense_whitener

_BLOCK = 256  # targets whose covariances stay in the cache
_TASK_ENTRIES = 8_000_000
_BANDS = 8


class DenseSystem:
    """Universal kriging through one Cholesky factor.

    With W the whitener and WF = QR, a target with covariances c and drift f has the variance
    ``sill - |Wc|² + |R⁻ᵀf - QᵀWc|²``. The mean needs no factor: it is ``cᵀa + fᵀβ``, where
    ``a = K⁻¹(z - Fβ)``.
    """

    def __init__(self, covariance: Covariance, observations: Observations) -> None:
        self.covariance = covariance
        self.observations = observations
        self.whitener = dense_whitener(covariance, observations.points, observations.noise)
        self.trend = Trend.fit(self.whitener, observations.drift)

    def predict(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, variance: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        dual, coefficients = self.dual(self.observations.values)
        means, variances = drift @ coefficients, np.zeros(len(points))
        # Inverting the factor pays once there are more targets than samples.
        bands = self._bands if variance and len(points) > len(dual) else []

        def solve(blocks: list[slice]) -> None:
            for block in blocks:
                covariances = self.covariance.between(self.observations.points, points[block])
                means[block] += dual @ covariances
                if variance:
                    variances[block] = self._variance(bands, covariances, drift[block])

        blocks = slices(len(points), _BLOCK)
        per_task = max(1, _TASK_ENTRIES // (_BLOCK * len(dual)))
        tasks = [blocks[part] for part in slices(len(blocks), per_task)]
        list(parallel_map(solve, tasks, n_jobs=n_jobs, label="Kriging"))
        return means, variances

    def subtractor(self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None) -> Subtractor:
        def subtract(values: np.ndarray, fields: np.ndarray) -> None:
            dual, coefficients = self.dual(values.T)
            for block in slices(len(points), _BLOCK):
                covariances = self.covariance.between(self.observations.points, points[block])
                fields[:, block] -= dual.T @ covariances + (drift[block] @ coefficients).T

        return subtract

    def dual(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vectors a and β of (n,) or (n, m) values."""
        dual = self.whitener.transposed(self.trend.residuals(values))
        return dual, self.trend.coefficients(values)

    @cached_property
    def _bands(self) -> list[np.ndarray]:
        """QᵀW, then W in bands of rows without their zeros, which saves nearly half the work."""
        matrix = self.whitener.matrix()
        rows = slices(len(matrix), max(32, -(-len(matrix) // (8 * _BANDS)) * 8))
        bands = [np.ascontiguousarray(matrix[band, : band.stop]) for band in rows]
        return [self.trend.basis.T @ matrix, *bands]

    def _variance(
        self, bands: list[np.ndarray], covariances: np.ndarray, drift: np.ndarray
    ) -> np.ndarray:
        if bands:
            projected = bands[0] @ covariances
            whitened = [band @ covariances[: band.shape[1]] for band in bands[1:]]
        else:
            whitened = [self.whitener.whiten(covariances)]
            projected = self.trend.basis.T @ whitened[0]
        missed = self.trend.root.T @ drift.T - projected
        explained = sum(np.einsum("ij,ij->j", part, part) for part in whitened)
        return self.covariance.sill + np.einsum("ij,ij->j", missed, missed) - explained
