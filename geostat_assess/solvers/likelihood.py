"""Generalised least squares and the restricted likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from geostat_assess.solvers.whitening import Whitener

_WELL_CONDITIONED = 30.0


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
        """Minus twice the restricted log-likelihood of `residuals`, up to a constant, and a factor.

        With `profile`, the covariance is first multiplied by the factor that fits best.
        """
        squares = float(residuals @ residuals)
        freedom = self.basis.shape[0] - self.basis.shape[1]
        factor = max(squares / freedom, 1e-300) if profile else 1.0
        volume = np.log(self.whitener.variances).sum() - np.log(self.root.diagonal() ** 2).sum()
        return float(volume + freedom * np.log(factor) + squares / factor), factor


def _orthonormalized(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Q and R⁻¹, by Cholesky's method, or by slower reflections if the columns nearly coincide."""
    # LAPACK is called directly because validation does this for thousands of small systems.
    products = columns.T @ columns
    upper, failed = lapack.dpotrf(products)
    root = lapack.dtrtri(upper)[0]
    if not failed and ((root * root).T * products.diagonal()).max() < _WELL_CONDITIONED**2:
        return columns @ root, root
    packed, reflectors, *_ = lapack.dgeqrf(columns)
    root = lapack.dtrtri(np.triu(packed[: len(root)]))[0]
    return lapack.dorgqr(packed, reflectors)[0], root
