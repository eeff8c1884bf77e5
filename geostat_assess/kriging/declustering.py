"""Weights that undo the clustering of samples."""

import math

import numpy as np

from geostat_assess.samples.replicates import Locations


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


def row_weights(locations: Locations) -> np.ndarray:
    """Declustering weights of the rows. Replicates share that of their location."""
    return (declustering_weights(locations.points) / locations.counts)[locations.of_row]
