"""Evaluate any correlation function inside compiled loops, from a table of polynomials.

The table is indexed by the squared scaled distance, with 16 intervals in each power of two. A
float's exponent and its first four mantissa bits thus give the interval, and its other bits are the
argument of that interval's polynomial. No square root or exponential has to be evaluated, the cusp
at zero is resolved, and the range of a bounded model falls on the border of two intervals.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geostat_assess.solvers.compiled import compiled, compiled_inline
from geostat_assess.solvers.lanes import (
    LANES,
    Lanes,
    if_less,
    load,
    padded,
    split_bits,
    store,
    table_columns,
)

_LOWEST_POWER, _HIGHEST_POWER = -80, 40
_PER_POWER = 16
_TERMS = LANES
_ARGUMENT_BITS = 48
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
    count = columns.shape[1]
    points, row = np.zeros((2, padded(count))), np.empty(padded(count))
    for axis in range(2):
        for j in range(count):
            points[axis, j] = columns[axis, j]
    for i in range(rows.shape[1]):
        x, y, first = rows[0, i], rows[1, i], i if upper else 0
        for j in range(first - first % LANES, count, LANES):
            dx, dy = load(points, (0, j)) - x, load(points, (1, j)) - y
            store(row, (j,), covariance_at(covariance, dx, dy))
        for j in range(np.uint64(first), np.uint64(count)):
            out[i, j] = row[j]


@compiled_inline
def covariance_at(covariance: Covariance, dx: Lanes, dy: Lanes) -> Lanes:
    """The covariances at some lags."""
    nugget, sills, axes, tables = covariance
    total = if_less(0.0, dx * dx + dy * dy, 0.0, nugget)
    for s in range(len(sills)):
        along = axes[s, 0, 0] * dx + axes[s, 0, 1] * dy
        across = axes[s, 1, 0] * dx + axes[s, 1, 1] * dy
        total += sills[s] * look_up(tables[s], along * along + across * across)
    return total


@compiled_inline
def look_up(table: np.ndarray, squared_distances: Lanes) -> Lanes:
    """The correlations at some squared scaled distances."""
    leading, fraction = split_bits(squared_distances, _ARGUMENT_BITS)
    rows = leading - _INDEX_OFFSET
    rows = if_less(rows, 0, 0, if_less(rows, _LAST_ROW, rows, _LAST_ROW))
    c, t = table_columns(table, rows), fraction - 0.5
    t2 = t * t
    # Estrin's scheme lets the processor evaluate the two halves of the polynomial at once.
    low = (c[0] + t * c[1]) + t2 * (c[2] + t * c[3])
    high = (c[4] + t * c[5]) + t2 * (c[6] + t * c[7])
    return low + (t2 * t2) * high
