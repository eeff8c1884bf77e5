"""The covariances between all samples and a small patch of many targets, as a short product.

Across a patch, the covariance with a distant sample is smooth, and a few Chebyshev polynomials
give it to near rounding error. Only the samples for which they do not are evaluated at every
target: those close by, and those whose bounded range ends inside the patch.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from geostat_assess.solvers.covariance import Covariance

_DEGREE = 11
_TOLERANCE = 3e-12  # of the sill, for the first terms that are left out
_NODES = chebyshev.chebpts2(_DEGREE + 3)
_ORDERS = np.array(list(np.ndindex(len(_NODES), len(_NODES)))).T
_KEPT = _ORDERS.sum(axis=0) <= _DEGREE
_TO_TERMS = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_FEWEST_TARGETS = 500


class Factors(NamedTuple):
    """The covariances are ``left @ basis``."""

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
