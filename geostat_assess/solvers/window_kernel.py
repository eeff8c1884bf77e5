"""Compiled moving-window kriging, a tile at a time.

With K the covariance of a window's samples, F their drift, z their residuals from the global
trend, and c, f and s a target's covariances, drift and variance, each target has the matrix::

    K  F  z  c
       0  0  f
          0  0
             s

Eliminating K leaves simple kriging: minus the estimate in row z of the last column, the variance
in the corner, and in the rows of F the drift that the weights miss. Eliminating F too gives
universal kriging in the window. The global trend supplies any drift that is still missed.

The core of a tile is eliminated once for all its targets, and each target is left with a small
matrix for its own part of the fringe.
"""

from typing import NamedTuple

import numpy as np

from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import Covariance, covariance_at
from geostat_assess.solvers.elimination import (
    back_substitute,
    back_substitute_each,
    eliminate,
    eliminate_each,
)
from geostat_assess.solvers.lanes import LANES, aligned, load, padded, store
from geostat_assess.solvers.tiles import Tile, all_pending, next_tile

# A drift term with less than this share of its own variation is collinear in the window.
_COLLINEAR = 1e-11


class Windows(NamedTuple):
    """The samples, and the settings that select each target's window."""

    covariance: Covariance
    sill: float
    points: np.ndarray  # (2, n)
    noise: np.ndarray  # (n,)
    columns: np.ndarray  # (n, terms + 1): the drift, intercept first, and then the residuals
    neighbors: int
    radius: float
    local_trend: bool


class Blocks(NamedTuple):
    """The kriging weights of some tiles, with one tile's entries after another's."""

    sources: np.ndarray  # sample numbers, then n + term for each drift term
    weights: np.ndarray  # each tile's (sources, targets) matrix, flat and in float32
    shapes: np.ndarray  # (tiles, 2)


@compiled
def solve_windows(
    windows: Windows, targets: np.ndarray, order: np.ndarray, drift: np.ndarray, keep_weights: bool
) -> tuple[np.ndarray, Blocks]:
    """Krige (2, m) targets, whose drift is in the rows `order` of `drift`.

    `order` is permuted into tiles. Returned in that order are the missed drift, the residual and
    its variance, as (terms + 2, m), and the weights if they are to be kept.
    """
    terms = drift.shape[1]
    out = np.empty((terms + 2, len(order)))
    blocks = []
    pending = all_pending(windows.points, targets)
    while pending:
        tile = next_tile(pending, windows.points, targets, order, windows.neighbors, windows.radius)
        centre = _drift_centre(windows, tile)
        shared = _tile_matrix(windows, tile, targets, order, drift, centre)
        inverse = eliminate(shared, tile.core, 0.0)
        own = _target_matrices(shared, inverse, tile, windows.sill)
        pivots = _eliminate_targets(own, len(tile.chosen), windows.local_trend, windows.sill)
        _read_off(own, pivots, centre, out, tile)
        if keep_weights:
            weights = _weights(shared, inverse, own, pivots, tile)
            blocks.append(_block(weights, out, tile, len(windows.noise)))
    return out, _joined(blocks)


@compiled
def _drift_centre(windows: Windows, tile: Tile) -> np.ndarray:
    """The drift at one sample of the tile, which is subtracted to avoid cancellation errors."""
    centre = np.zeros(windows.columns.shape[1])
    if len(tile.samples):
        for term in range(1, len(centre) - 1):
            centre[term] = windows.columns[tile.samples[0], term]
    return centre


@compiled
def _tile_matrix(
    windows: Windows,
    tile: Tile,
    targets: np.ndarray,
    order: np.ndarray,
    drift: np.ndarray,
    centre: np.ndarray,
) -> np.ndarray:
    """The matrix of all samples of the tile, with a last column for each target."""
    size, count = len(tile.samples), tile.stop - tile.start
    rows = size + len(centre)
    points = np.zeros((2, padded(rows) + padded(count)))
    for axis in range(2):
        for i, sample in enumerate(tile.samples):
            points[axis, i] = windows.points[axis, sample]
        for t in range(count):
            points[axis, rows + t] = targets[axis, tile.start + t]
    matrix = _covariances(windows.covariance, points, size, rows)
    for i, sample in enumerate(tile.samples):
        matrix[i, i] += windows.noise[sample]
        for term in range(len(centre)):
            matrix[i, size + term] = windows.columns[sample, term] - centre[term]
    for t in range(count):
        for term in range(len(centre) - 1):
            matrix[size + term, rows + t] = drift[order[tile.start + t], term] - centre[term]
    return matrix


@compiled
def _covariances(covariance: Covariance, points: np.ndarray, size: int, rows: int) -> np.ndarray:
    """A matrix whose first `size` rows hold the upper triangle of the points' covariances."""
    matrix = aligned((rows, points.shape[1]))
    matrix[:] = 0
    for i in range(size):
        for j in range(i - i % LANES, points.shape[1], LANES):
            dx, dy = load(points, (0, j)) - points[0, i], load(points, (1, j)) - points[1, i]
            store(matrix, (i, j), covariance_at(covariance, dx, dy))
    return matrix


@compiled
def _target_matrices(
    shared: np.ndarray, inverse: np.ndarray, tile: Tile, sill: float
) -> np.ndarray:
    """Gather each target's rows and columns of the Schur complement: (size, size, targets)."""
    slots, count = tile.chosen.shape
    rows, samples = len(shared), len(tile.samples)
    size = slots + rows - samples + 1
    index = np.empty((size, count), np.int64)
    for i in range(size):
        for t in range(count):
            if i < slots:
                index[i, t] = tile.chosen[i, t]
            else:
                index[i, t] = rows + t if i == size - 1 else samples + i - slots
    own = aligned((size, size, count))
    for i in range(size - 1):
        for j in range(i, size):
            for t in range(count):
                row, column = index[i, t], index[j, t]
                own[i, j, t] = shared[np.uint64(row), np.uint64(column)] if row | column >= 0 else 0
    own[-1, -1] = sill
    for t in range(0, count, LANES):
        variance = load(own, (size - 1, size - 1, t))
        for i in range(tile.core):
            covariance = load(shared, (i, rows + t))
            variance -= covariance * covariance * inverse[i]
        store(own, (size - 1, size - 1, t), variance)
    return own


@compiled
def _eliminate_targets(own: np.ndarray, slots: int, local_trend: bool, sill: float) -> int:
    """Eliminate the fringe and, for a local trend, the drift. Returns the number of pivots."""
    floor = np.zeros(own.shape[1:])
    eliminate_each(own, 0, slots, floor)
    if not local_trend:
        return slots
    pivots = len(own) - 2
    for i in range(slots, pivots):
        for t in range(own.shape[2]):
            floor[i, t] = _COLLINEAR * abs(own[i, i, t]) + _COLLINEAR**2 / sill
    eliminate_each(own, slots, pivots, floor)
    return pivots


@compiled
def _read_off(
    own: np.ndarray, pivots: int, centre: np.ndarray, out: np.ndarray, tile: Tile
) -> None:
    """Copy each target's missed drift, kriged residual and variance from its matrix to `out`."""
    terms, start = len(centre) - 1, tile.start
    for t in range(tile.stop - start):
        for term in range(terms):
            i = len(own) - 2 - terms + term
            missed = own[i, -1, t] if i >= pivots or own[i, i, t] == 0 else 0.0
            out[term, start + t] = missed + (centre[term] * out[0, start + t] if term else 0.0)
        out[terms, start + t] = -own[-2, -1, t]
        out[terms + 1, start + t] = own[-1, -1, t]


@compiled
def _weights(
    shared: np.ndarray, inverse: np.ndarray, own: np.ndarray, pivots: int, tile: Tile
) -> np.ndarray:
    """Each target's weights for the samples of the tile, then its Lagrange multipliers."""
    slots, count = tile.chosen.shape
    solved = back_substitute_each(own, pivots)
    weights = aligned((len(shared) - 1, count))
    weights[:] = 0
    for i in range(pivots):
        for t in range(count):
            row = tile.chosen[i, t] if i < slots else len(tile.samples) + i - slots
            if row >= 0:
                weights[row, t] = solved[i, t]
    back_substitute(shared, inverse, weights)
    return weights


@compiled
def _block(
    weights: np.ndarray, out: np.ndarray, tile: Tile, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pack the weights, with the missed drift as the weights of the global coefficients."""
    size, count = len(tile.samples), tile.stop - tile.start
    sources = np.empty(len(weights), np.int32)
    packed = np.empty((len(weights), count), np.float32)
    for i in range(len(weights)):
        sources[i] = tile.samples[i] if i < size else n + i - size
        for t in range(count):
            packed[i, t] = weights[i, t] if i < size else out[i - size, tile.start + t]
    return sources, packed


@compiled
def _joined(blocks: list[tuple[np.ndarray, np.ndarray]]) -> Blocks:
    shapes = np.empty((len(blocks), 2), np.int64)
    source = weight = 0
    for block, (_, packed) in enumerate(blocks):
        shapes[block, 0], shapes[block, 1] = packed.shape
        source, weight = source + len(packed), weight + packed.size
    joined = Blocks(np.empty(source, np.int32), np.empty(weight, np.float32), shapes)
    source = weight = 0
    for sources, packed in blocks:
        _copy(sources, joined.sources[source:])
        _copy(packed.ravel(), joined.weights[weight:])
        source, weight = source + len(packed), weight + packed.size
    return joined


@compiled
def _copy(values: np.ndarray, to: np.ndarray) -> None:
    """Numba compiles and runs this loop much faster than an assignment to a slice."""
    for i in range(len(values)):
        to[i] = values[i]
