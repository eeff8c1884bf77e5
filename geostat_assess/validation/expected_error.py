"""The error to expect at any place, from the held-out errors at the samples around it.

The mean loss is a product of two parts. One rises with the distance to the nearest sample. The
other is a local factor: how the losses of the samples nearby compare with what their distances
predict. It is 1 everywhere unless it helps to predict the loss of a sample that is left out.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.optimize import isotonic_regression
from scipy.spatial import KDTree

from geostat_assess.samples.locations import Locations

_NEIGHBORS = (8, 16, 32, 64, 128)
_PRIOR_WEIGHTS = (1 / 16, 1 / 4, 1, 4, 16)  # of a factor of 1, in samples
_LEAST_GAIN = 2.0  # in log-likelihood, for the two choices that are made
_MOST_TESTED = 5_000
_MOST_NODES = 160  # along each side of the lattice


@dataclass(frozen=True)
class ExpectedLoss:
    """One model's mean loss, such as the squared error, as a function of distance and place."""

    distances: np.ndarray
    losses: np.ndarray  # at those distances
    box: np.ndarray  # the corners of the samples' bounding box
    factors: np.ndarray  # on a lattice over that box

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        distance: np.ndarray,
        loss: np.ndarray,
        weight: np.ndarray,
        distance_class: np.ndarray,
    ) -> "ExpectedLoss":
        """Fit to the folds. Each has a test point, a distance, a loss or NaN, and a weight."""
        box = np.array([points.min(axis=0), points.max(axis=0)])
        scored = ~np.isnan(loss) & (weight > 0)
        if not scored.any():
            return cls(np.zeros(1), np.full(1, np.nan), box, np.ones((1, 1)))
        points, distance, loss, weight = (a[scored] for a in (points, distance, loss, weight))
        classes = np.unique(distance_class[scored], return_inverse=True)[1]
        totals = np.bincount(classes, weight)
        centres = np.bincount(classes, weight * distance) / totals
        rising = isotonic_regression(np.bincount(classes, weight * loss) / totals, weights=totals).x
        locations = Locations.of(points)
        usual = locations.total(weight * np.interp(distance, centres, rising))
        ratios = np.divide(
            locations.total(weight * loss), usual, out=np.ones(len(usual)), where=usual > 0
        )
        return cls(centres, rising, box, _local_factors(locations.points, ratios, box))

    def at(self, points: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """The mean loss at (n, 2) points that lie at `distances` from the nearest sample."""
        sides = np.ptp(self.box, axis=0)
        nodes = (points - self.box[0]) / np.where(sides, sides, 1) * (len(self.factors) - 1)
        factors = ndimage.map_coordinates(self.factors, nodes.T, order=1, mode="nearest")
        return factors * np.interp(distances, self.distances, self.losses)


def _local_factors(points: np.ndarray, ratios: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Smooth the samples' ratios of observed to usual loss onto a lattice."""
    tree = KDTree(points)
    smoothing = _best_smoothing(tree, ratios)
    if smoothing is None:
        return np.ones((1, 1))
    count, prior = smoothing
    side = min(_MOST_NODES, int(4 * len(points) ** 0.5))
    axes = np.linspace(box[0], box[1], side).T
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    distances, neighbors = tree.query(nodes, count)
    sums, totals = _kernel_sums(distances, neighbors, ratios)
    return ((sums + prior) / (totals + prior)).reshape(side, side)


def _best_smoothing(tree: KDTree, ratios: np.ndarray) -> tuple[int, float] | None:
    """The number of neighbours and the prior weight that best predict the ratios left out."""
    counts = [count for count in _NEIGHBORS if count < tree.n]
    if not counts:
        return None
    tested = slice(None, None, -(-tree.n // _MOST_TESTED))
    distances, neighbors = tree.query(tree.data[tested], counts[-1] + 1)
    kernels = {
        n: _kernel_sums(distances[:, 1 : n + 1], neighbors[:, 1 : n + 1], ratios) for n in counts
    }
    gains = {}
    for count, prior in product(counts, _PRIOR_WEIGHTS):
        sums, totals = kernels[count]
        factors = (sums + prior) / (totals + prior)
        # The log-likelihood of normal errors with these variances, less that with a factor of 1.
        gains[count, prior] = np.sum(ratios[tested] * (1 - 1 / factors) - np.log(factors)) / 2
    best = max(gains, key=gains.__getitem__)
    return best if gains[best] > _LEAST_GAIN else None


def _kernel_sums(
    distances: np.ndarray, neighbors: np.ndarray, ratios: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted sums of the ratios and of the weights, which fall to 0 at the last neighbour."""
    weights = (1 - (distances / distances[:, -1:]) ** 2) ** 2
    return np.sum(weights * ratios[neighbors], axis=1), weights.sum(axis=1)
