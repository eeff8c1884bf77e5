"""Means of the nearest samples, weighted by inverse distance."""

import numpy as np

from geostat_assess.parallel import parallel_map
from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import by_axis
from geostat_assess.solvers.system import spatial_chunks
from geostat_assess.solvers.tiles import Tile, all_pending, next_tile

_CHUNK = 16_384


def inverse_distance_means(
    samples: np.ndarray,
    values: np.ndarray,
    points: np.ndarray,
    neighbors: int,
    power: float,
    n_jobs: int | None,
) -> np.ndarray:
    """Weighted means at (m, 2) points, each from its `neighbors` nearest of (n, 2) samples.

    The samples must be at distinct locations. Of two equally distant ones, the earlier is taken.
    """
    means, sources = np.empty(len(points)), by_axis(samples)
    values = np.require(values, float, ["C", "W"])

    def solve(order: np.ndarray) -> None:
        targets = by_axis(points.take(order, axis=0))
        _fill(means, sources, values, targets, order, int(neighbors), float(power))

    list(parallel_map(solve, spatial_chunks(points, _CHUNK), n_jobs=n_jobs))
    return means


@compiled
def _fill(
    means: np.ndarray,
    samples: np.ndarray,
    values: np.ndarray,
    targets: np.ndarray,
    order: np.ndarray,
    neighbors: int,
    power: float,
) -> None:
    pending = all_pending(samples, targets)
    while pending:
        tile = next_tile(pending, samples, targets, order, neighbors, np.inf)
        squared, window = _windows(tile, samples, values, targets)
        for t, mean in enumerate(_weighted_means(squared, window, power)):
            means[order[tile.start + t]] = mean


@compiled
def _windows(
    tile: Tile, samples: np.ndarray, values: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The squared distances and values of each target's neighbours: (neighbours, targets).

    There is no search radius, so every target has the same number of neighbours.
    """
    xs, ys = targets[0, tile.start : tile.stop], targets[1, tile.start : tile.stop]
    squared = np.empty((tile.core + len(tile.chosen), len(xs)))
    window = np.empty_like(squared)
    for i in range(len(squared)):
        for t in range(len(xs)):
            sample = tile.samples[i if i < tile.core else tile.chosen[i - tile.core, t]]
            squared[i, t] = (xs[t] - samples[0, sample]) ** 2 + (ys[t] - samples[1, sample]) ** 2
            window[i, t] = values[sample]
    return squared, window


@compiled
def _weighted_means(squared: np.ndarray, window: np.ndarray, power: float) -> np.ndarray:
    """The inverse-distance mean of each column of `window`.

    Weights are relative to that of the nearest sample, so no power or unit makes them overflow.
    """
    rows, count = squared.shape
    shortest, sums, totals = squared[0].copy(), np.zeros(count), np.zeros(count)
    for i in range(rows):
        for t in range(count):
            shortest[t] = min(shortest[t], squared[i, t])
    for i in range(rows):
        for t in range(count):
            ratio = shortest[t] / squared[i, t] if squared[i, t] > 0 else 1.0
            weight = ratio if power == 2 else ratio ** (power / 2)
            sums[t] += weight * window[i, t]
            totals[t] += weight
    return sums / totals
