"""Evaluate any correlation function inside compiled loops, from a table of polynomials.

The table is indexed by the squared scaled distance, with 16 intervals in each power of two. A
float's exponent and its first four mantissa bits thus give the interval, and its other bits are the
argument of that interval's polynomial. No square root or exponential has to be evaluated, the cusp
at zero is resolved, and the range of a bounded model falls on the border of two intervals.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geostat_assess.solvers.compiled import compiled

_LOWEST_POWER, _HIGHEST_POWER = -80, 40
_PER_POWER = 16
_TERMS = 8
_ARGUMENT_BITS = 48
_ARGUMENT_MASK = (1 << _ARGUMENT_BITS) - 1
_ARGUMENT_UNIT = 2.0**-_ARGUMENT_BITS
_INDEX_OFFSET = (1023 + _LOWEST_POWER) * _PER_POWER - 1
TABLE_SHAPE = ((_HIGHEST_POWER - _LOWEST_POWER) * _PER_POWER + 2, _TERMS)
_LAST_ROW = TABLE_SHAPE[0] - 1


class Covariance(NamedTuple):
    """A nugget and nested structures, in the form that compiled loops read."""

    nugget: float
    sills: np.ndarray  # (structures,)
    axes: np.ndarray  # (structures, 2, 2), turning a lag into scaled isotropic coordinates
    tables: np.ndarray  # (structures, *TABLE_SHAPE)

    @property
    def sill(self) -> float:
        """Variance at a point."""
        return self.nugget + float(self.sills.sum())

    def without_nugget(self) -> "Covariance":
        """The continuous part."""
        return self._replace(nugget=0.0)

    def at(self, dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
        """Covariance at lags of any broadcastable shape."""
        dx, dy = np.broadcast_arrays(dx, dy)
        lags = np.stack([dx.ravel(), dy.ravel()], dtype=float).T
        return self.between(np.zeros((1, 2)), lags).reshape(dx.shape)

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Covariance matrix of two sets of points, each of shape (n, 2)."""
        out = np.empty((len(rows), len(columns)))
        fill_covariances(self, by_axis(rows), by_axis(columns), out, False)
        return out

    def upper_triangle(self, points: np.ndarray) -> np.ndarray:
        """Covariance matrix of one set of points, with zeros below the diagonal."""
        out = np.zeros((len(points), len(points)))
        fill_covariances(self, by_axis(points), by_axis(points), out, True)
        return out


def by_axis(points: np.ndarray) -> np.ndarray:
    """(n, 2) points in the contiguous (2, n) layout of the compiled loops."""
    return np.array(points.T, dtype=float, order="C")


def tabulate(correlation: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Table of a correlation function of scaled distance. It is 1 below and 0 above the table."""
    nodes = np.polynomial.chebyshev.chebpts1(_TERMS) / 2
    mantissas = 1 + (np.arange(_PER_POWER)[:, None] + 0.5 + nodes) / _PER_POWER
    powers = 2.0 ** np.arange(_LOWEST_POWER, _HIGHEST_POWER)
    values = correlation(np.sqrt(np.multiply.outer(powers, mantissas)).ravel()).reshape(-1, _TERMS)
    table = np.zeros(TABLE_SHAPE)
    table[0, 0] = 1
    table[1:-1] = np.linalg.solve(np.vander(nodes, increasing=True), values.T).T
    # Products of tiny values become subnormal numbers, which processors handle very slowly.
    table[np.abs(table[:, 0]) < 1e-30] = 0
    return table


@compiled
def fill_covariances(
    covariance: Covariance,
    rows: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
    upper: bool,
) -> None:
    """Write the covariances of two (2, n) sets of points into the top left of `out`.

    With `upper`, entries below the diagonal are left as they are.
    """
    nugget, sills, axes, tables = covariance
    count = columns.shape[1]
    squared = np.empty(count)
    for i in range(rows.shape[1]):
        x, y = rows[0, i], rows[1, i]
        first, stop = np.uint64(i if upper else 0), np.uint64(count)
        for j in range(first, stop):
            out[i, j] = nugget if (columns[0, j] == x) & (columns[1, j] == y) else 0.0
        for s in range(len(sills)):
            sill, table = sills[s], tables[s]
            a, b, c, d = axes[s, 0, 0], axes[s, 0, 1], axes[s, 1, 0], axes[s, 1, 1]
            # Two loops run twice as fast as one, because the first is vectorised.
            for j in range(first, stop):
                dx, dy = columns[0, j] - x, columns[1, j] - y
                squared[j] = (a * dx + b * dy) ** 2 + (c * dx + d * dy) ** 2
            for j in range(first, stop):
                out[i, j] += sill * look_up(table, squared[j])


@compiled
def look_up(table: np.ndarray, squared_distance: float) -> float:
    """The correlation at a squared scaled distance."""
    bits = int(np.float64(squared_distance).view(np.int64))
    row = np.uint64(min(max((bits >> _ARGUMENT_BITS) - _INDEX_OFFSET, 0), _LAST_ROW))
    t = (bits & _ARGUMENT_MASK) * _ARGUMENT_UNIT - 0.5
    t2 = t * t
    # Estrin's scheme lets the processor evaluate the two halves of the polynomial at once.
    low = (table[row, 0] + t * table[row, 1]) + t2 * (table[row, 2] + t * table[row, 3])
    high = (table[row, 4] + t * table[row, 5]) + t2 * (table[row, 6] + t * table[row, 7])
    return low + (t2 * t2) * high
