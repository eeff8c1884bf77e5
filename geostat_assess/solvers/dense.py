"""Kriging from all samples (a global neighbourhood).

For a compact patch of many targets, the covariances with the samples are kept as a low-rank
product. Across a patch, the covariance with a distant sample is smooth, and a few Chebyshev
polynomials give it almost to rounding error. Only the other samples are evaluated at every target:
those close by, and those whose bounded range ends inside the patch.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from geostat_assess.parallel import parallel_map, single_threaded_blas, slices
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.system import Observations, Weights, spatial_chunks
from geostat_assess.solvers.whitening import Trend, dense_whitener

_DEGREE = 11
_TOLERANCE = 3e-12  # of the sill, for the first terms that are left out
_NODES = chebyshev.chebpts2(_DEGREE + 3)
_ORDERS = np.array(list(np.ndindex(len(_NODES), len(_NODES)))).T
_KEPT = _ORDERS.sum(axis=0) <= _DEGREE
_TO_TERMS = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_FEWEST_TARGETS = 500
_BLOCK = 256  # the covariances of this many targets fit in the processor's cache
_PATCH = 2_500
_BANDS = 8
# Below this share of the sill, a pivot would magnify the small errors of a patch's factors.
_WELL_CONDITIONED = 1e-5


class Factors(NamedTuple):
    """The covariances between the samples and a patch of targets, as ``left @ basis``."""

    left: np.ndarray  # (samples, rank)
    basis: np.ndarray  # (rank, targets): the polynomials, then the covariances that are exact


def factor_patch(covariance: Covariance, samples: np.ndarray, points: np.ndarray) -> Factors | None:
    """The factors for (n, 2) samples and (m, 2) targets, or None if they would save little."""
    terms = int(_KEPT.sum())
    if len(points) < _FEWEST_TARGETS or len(samples) < 1.5 * terms:
        return None
    low, high = (np.array([reduce(axis) for axis in points.T]) for reduce in (np.min, np.max))
    centre, half = (low + high) / 2, (high - low) / 2
    series = _series(covariance, samples - centre, half)
    close = (np.abs(samples - centre) <= half + half.max() / 2).all(axis=1)
    rough = np.abs(series[:, ~_KEPT]).max(axis=1) > _TOLERANCE * covariance.sill
    exact = np.flatnonzero(close | rough)
    if terms + len(exact) > 0.7 * len(samples):
        return None
    series[exact] = 0
    polynomials = _polynomials((points - centre) / np.where(half, half, 1))
    basis = np.concatenate([*polynomials, covariance.between(samples[exact], points)])
    chosen = np.arange(len(samples))[:, None] == exact
    return Factors(np.concatenate([series[:, _KEPT], chosen], axis=1), basis)


def _series(covariance: Covariance, offsets: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Each sample's Chebyshev coefficients over a box of these half sides around the origin."""
    values = covariance.between(offsets, _NODES[_ORDERS.T] * half)
    along_y = values.reshape(-1, len(_NODES)) @ _TO_TERMS.T
    return (_TO_TERMS @ along_y.reshape(-1, len(_NODES), len(_NODES))).reshape(values.shape)


def _polynomials(scaled: np.ndarray) -> list[np.ndarray]:
    """The kept terms at (m, 2) points within ±1, as one (terms, m) block per order in x."""
    x, y = (chebyshev.chebvander(axis, _DEGREE).T for axis in scaled.T)
    return [x[order] * y[: _DEGREE + 1 - order] for order in range(_DEGREE + 1)]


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
