"""Whitening of correlated samples, for generalised least squares and the restricted likelihood.

A whitener is a factor W of the inverse of the samples' covariance matrix, K⁻¹ = WᵀW. It is exact
for few samples, and Vecchia's sparse approximation for many.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from geostat_assess.method_limits import EXACT_LIKELIHOOD_UP_TO
from geostat_assess.solvers.conditionals import conditionals, earlier_neighbors, scattered_order
from geostat_assess.solvers.covariance import Covariance, by_axis

VECCHIA_NEIGHBORS = 30
# A conditional variance below this share of the sill is mostly rounding error.
_SINGULAR = 1e-13
_WELL_CONDITIONED = 30.0


class SingularCovariance(np.linalg.LinAlgError):
    """The covariance matrix is singular, because the other samples determine `sample` exactly."""

    def __init__(self, sample: int) -> None:
        super().__init__(sample)
        self.sample = sample


class Whitener(Protocol):
    """Turns correlated values into independent ones of unit variance."""

    @property
    def variances(self) -> np.ndarray:
        """Each sample's variance given the earlier ones. Their product is det K."""

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        """W times (n, m) columns."""

    def transposed(self, columns: np.ndarray) -> np.ndarray:
        """Wᵀ times (n, m) columns."""

    def precisions(self) -> np.ndarray:
        """The diagonal of K⁻¹."""


@dataclass(frozen=True)
class DenseWhitener:
    """W = L⁻¹, with K = LLᵀ."""

    lower: np.ndarray

    @property
    def variances(self) -> np.ndarray:
        return self.lower.diagonal() ** 2

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        return linalg.lapack.dtrtrs(self.lower, columns, lower=True)[0]

    def transposed(self, columns: np.ndarray) -> np.ndarray:
        return linalg.lapack.dtrtrs(self.lower, columns, lower=True, trans=1)[0]

    def precisions(self) -> np.ndarray:
        matrix = self.matrix()
        return np.einsum("ij,ij->j", matrix, matrix)

    def matrix(self) -> np.ndarray:
        """W itself."""
        return linalg.lapack.dtrtri(self.lower, lower=True)[0]


@dataclass(frozen=True)
class SparseWhitener:
    """Each row of W takes a sample minus its prediction from a few earlier ones."""

    entries: np.ndarray  # (n, k)
    columns: np.ndarray  # (n, k), shared by all whiteners of the same points
    variances: np.ndarray

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        return self._factor @ columns

    def transposed(self, columns: np.ndarray) -> np.ndarray:
        return self._transpose @ columns

    def precisions(self) -> np.ndarray:
        return self._matrix(self.entries**2).T @ np.ones(len(self.variances))

    def weighted(self, weights: np.ndarray) -> "SparseWhitener":
        """The whitener under which each sample's squared residual counts with its weight."""
        return SparseWhitener(
            np.sqrt(weights)[:, None] * self.entries, self.columns, self.variances
        )

    def __reduce__(self) -> tuple:
        """Leave out the cached matrices, which share the arrays but would be pickled as copies."""
        return type(self), (self.entries, self.columns, self.variances)

    @cached_property
    def _factor(self) -> sparse.csr_array:
        return self._matrix(self.entries)

    @cached_property
    def _transpose(self) -> sparse.csc_array:
        return self._factor.T

    def _matrix(self, entries: np.ndarray) -> sparse.csr_array:
        count, width = entries.shape
        starts = np.arange(0, entries.size + 1, width, dtype=self.columns.dtype)
        return sparse.csr_array((entries.ravel(), self.columns.ravel(), starts), (count, count))


def dense_whitener(covariance: Covariance, points: np.ndarray, noise: np.ndarray) -> DenseWhitener:
    """Factor the full covariance matrix of (n, 2) points with error variances `noise`."""
    matrix = covariance.upper_triangle(points).T
    matrix.T.ravel()[:: len(points) + 1] += noise
    lower, failed = linalg.lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise SingularCovariance(failed - 1)
    whitener = DenseWhitener(lower)
    _require_regular(whitener.variances, covariance)
    return whitener


class Factorizer:
    """Makes whiteners of one set of (n, 2) points, for any covariance.

    With `neighbors` None they are exact. Otherwise each sample is conditioned on that many of the
    nearest earlier ones, in a fixed shuffled order.
    """

    def __init__(self, points: np.ndarray, neighbors: int | None) -> None:
        self.points = points
        self._lists = None if neighbors is None else _NeighborLists.of(points, neighbors)

    def __call__(self, covariance: Covariance, noise: np.ndarray) -> Whitener:
        if not len(covariance.sills):
            variances = covariance.nugget + noise
            _require_regular(variances, covariance)
            own = np.arange(len(noise))[:, None]
            return SparseWhitener(variances[:, None] ** -0.5, own, variances)
        if self._lists is None:
            return dense_whitener(covariance, self.points, noise)
        points, groups, columns = self._lists
        weights, variances = conditionals(covariance, points, noise, groups, 0.0)
        _require_regular(variances, covariance)
        entries, scales = np.empty(groups.shape), variances[:, None] ** -0.5
        np.multiply(weights, -scales, out=entries[:, :-1])
        entries[:, -1:] = scales
        return SparseWhitener(entries, columns, variances)


class _NeighborLists(NamedTuple):
    """Each sample's earlier neighbours and then itself, as the solver and the factor read them."""

    points: np.ndarray  # (2, n)
    groups: np.ndarray  # -1 for none
    columns: np.ndarray  # 0 for none

    @classmethod
    def of(cls, points: np.ndarray, neighbors: int) -> "_NeighborLists":
        order = scattered_order(len(points))
        earlier = earlier_neighbors(points[order], min(neighbors, len(points)))
        groups = np.empty((len(points), earlier.shape[1] + 1), dtype=np.int64)
        groups[order] = np.c_[np.where(earlier < 0, -1, order[earlier]), order]
        return cls(by_axis(points), groups, groups.clip(0).astype(np.int32))


class Factorizers:
    """Chooses the exact or the approximate `Factorizer` for one set of points.

    The approximate one is kept, so that its neighbours are searched only once.
    """

    def __init__(self) -> None:
        self._approximate: Factorizer | None = None

    def of(self, points: np.ndarray, exact_up_to: int = EXACT_LIKELIHOOD_UP_TO) -> Factorizer:
        """Exact for few points, and Vecchia's approximation for many."""
        if len(points) <= exact_up_to:
            return Factorizer(points, None)
        self._approximate = self._approximate or Factorizer(points, VECCHIA_NEIGHBORS)
        return self._approximate


@dataclass(frozen=True)
class Trend:
    """The GLS fit of a drift F, through the decomposition WF = QR of its whitened columns."""

    whitener: Whitener
    basis: np.ndarray  # Q, (n, terms)
    root: np.ndarray  # R⁻¹, so that the coefficients' covariance is R⁻¹R⁻ᵀ

    @classmethod
    def fit(cls, whitener: Whitener, drift: np.ndarray) -> "Trend":
        return cls(whitener, *_orthonormalized(whitener.whiten(drift)))

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        """The estimates from (n,) or (n, m) values."""
        return self.root @ (self.basis.T @ self.whitener.whiten(values))

    def estimator(self) -> np.ndarray:
        """The (terms, n) matrix that turns values into coefficients."""
        return self.root @ self.whitener.transposed(self.basis).T

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Whitened residuals of (n,) or (n, m) values."""
        whitened = self.whitener.whiten(values)
        return whitened - self.basis @ (self.basis.T @ whitened)

    def deviance(self, residuals: np.ndarray, profile: bool) -> tuple[float, float]:
        """The deviance of whitened `residuals`, and the factor applied to the covariance.

        The deviance is minus twice the restricted log-likelihood, up to a constant. With `profile`,
        the covariance is first multiplied by the factor that fits best. Otherwise the factor is 1.
        """
        squares = float(residuals @ residuals)
        freedom = self.basis.shape[0] - self.basis.shape[1]
        factor = max(squares / freedom, 1e-300) if profile else 1.0
        volume = np.log(self.whitener.variances).sum() - np.log(self.root.diagonal() ** 2).sum()
        return float(volume + freedom * np.log(factor) + squares / factor), factor


def _require_regular(variances: np.ndarray, covariance: Covariance) -> None:
    if not variances.min() > _SINGULAR * covariance.sill:
        raise SingularCovariance(int(variances.argmin()))


def _orthonormalized(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Q and R⁻¹ by Cholesky's method, or by slower Householder QR for nearly collinear columns."""
    # LAPACK is called directly because validation does this for thousands of small systems.
    products = columns.T @ columns
    upper, failed = lapack.dpotrf(products)
    root = lapack.dtrtri(upper)[0]
    if not failed and ((root * root).T * products.diagonal()).max() < _WELL_CONDITIONED**2:
        return columns @ root, root
    packed, reflectors, *_ = lapack.dgeqrf(columns)
    root = lapack.dtrtri(np.triu(packed[: len(root)]))[0]
    return lapack.dorgqr(packed, reflectors)[0], root
