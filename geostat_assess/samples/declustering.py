"""Weights that undo the clustering of samples."""

import math

import numpy as np

from geostat_assess.samples.replicates import Locations

_CHANCE_VARIANCE = 0.2  # of the weights of random points, whose mean is 1


def declustering_weights(points: np.ndarray) -> np.ndarray:
    """Weights of (n, 2) points that sum to 1: each occupied cell counts once.

    Cells are two mean spacings wide, and the weights are averaged over 16 origins.
    """
    sides = np.ptp(points, axis=0)
    size = 2 * max(math.sqrt(sides.prod() / len(points)), sides.max() / len(points)) or 1.0
    scaled = (points - points.min(axis=0)) / size
    weights = np.zeros(len(points))
    for origin in np.ndindex(4, 4):
        cells = Locations.of(np.floor(scaled + (np.array(origin) + 0.37) / 4))
        weights += 1 / (cells.counts[cells.of_row] * len(cells.counts))
    return weights / weights.sum()


def likelihood_weights(points: np.ndarray) -> np.ndarray:
    """Declustering weights that add up to the effective number of samples.

    The weights of random points vary too, which only adds noise. So they are evened out by as much
    of their variation as chance explains.
    """
    weights = declustering_weights(points) * len(points)
    weights = 1 + (weights - 1) * max(1 - _CHANCE_VARIANCE / max(weights.var(), 1e-9), 0) ** 0.5
    return weights / np.mean(weights**2)
