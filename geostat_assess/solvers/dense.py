"""Kriging from all samples."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from geostat_assess.parallel import parallel_map, single_threaded_blas, slices
from geostat_assess.solvers.chunks import spatial_chunks
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.likelihood import Trend
from geostat_assess.solvers.patches import Factors, factor_patch
from geostat_assess.solvers.system import Observations, Weights
from geostat_assess.solvers.whitening import dense_whitener

_BLOCK = 256  # targets whose covariances stay in the cache
_PATCH = 2_500
_BANDS = 8
# Below this share of the sill, a pivot would magnify the small errors of a patch's factors.
_WELL_CONDITIONED = 1e-5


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

        def solve(patch: np.ndarray) -> None:
            for rows, covariances in self._covariances(points, patch):
                means[rows] += _times(dual[None], covariances)[0]
                if variance:
                    explained, projected = self._explained(bands, covariances)
                    missed = self.trend.root.T @ drift[rows].T - projected
                    variances[rows] = self.covariance.sill + _squares(missed) - explained

        list(parallel_map(solve, spatial_chunks(points, _PATCH), n_jobs=n_jobs, label="Kriging"))
        return means, variances

    def weights(self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None) -> Weights:
        patches = spatial_chunks(points, _PATCH)

        def subtract(values: np.ndarray, fields: np.ndarray) -> None:
            dual, coefficients = self.dual(values.T)
            for patch in patches:
                for rows, covariances in self._covariances(points, patch):
                    fields[:, rows] -= _times(dual.T, covariances) + coefficients.T @ drift[rows].T

        return Weights(subtract, partial(self.predict, points, drift, n_jobs))

    def dual(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vectors a and β of (n,) or (n, m) values."""
        dual = self.whitener.transposed(self.trend.residuals(values))
        return dual, self.trend.coefficients(values)

    def _covariances(
        self, points: np.ndarray, patch: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray | Factors]]:
        """The covariances of a patch of targets: as factors, or else in blocks."""
        samples, targets = self.observations.points, points.take(patch, axis=0)
        if (
            len(patch) > len(samples)
            and self.whitener.variances.min() > _WELL_CONDITIONED * self.covariance.sill
        ):
            factors = factor_patch(self.covariance, samples, targets)
            if factors is not None:
                yield patch, factors
                return
        for block in slices(len(patch), _BLOCK):
            yield patch[block], self.covariance.between(samples, targets[block])

    @cached_property
    def _bands(self) -> list[np.ndarray]:
        """QᵀW, then W in bands of rows without their zeros, which saves nearly half the work."""
        with single_threaded_blas():
            matrix = self.whitener.matrix()
        rows = slices(len(matrix), max(32, -(-len(matrix) // (8 * _BANDS)) * 8))
        bands = [np.ascontiguousarray(matrix[band, : band.stop]) for band in rows]
        return [self.trend.basis.T @ matrix, *bands]

    def _explained(
        self, bands: list[np.ndarray], covariances: np.ndarray | Factors
    ) -> tuple[np.ndarray, np.ndarray]:
        """|Wc|² and QᵀWc of each target."""
        if not bands:
            assert isinstance(covariances, np.ndarray)
            whitened = self.whitener.whiten(covariances)
            return _squares(whitened), self.trend.basis.T @ whitened
        projected = _times(bands[0], covariances)
        if isinstance(covariances, Factors):
            left, basis = covariances
            whitened = np.concatenate([band @ left[: band.shape[1]] for band in bands[1:]])
            return np.einsum("ij,ij->j", basis, (whitened.T @ whitened) @ basis), projected
        parts = [_squares(band @ covariances[: band.shape[1]]) for band in bands[1:]]
        return np.sum(parts, axis=0), projected


def _times(matrix: np.ndarray, covariances: np.ndarray | Factors) -> np.ndarray:
    if isinstance(covariances, Factors):
        return (matrix @ covariances.left) @ covariances.basis
    return matrix @ covariances


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)
