"""What the dense and the moving-window kriging systems have in common.

Both implement `KrigingSystem`, and both split their targets into compact groups for the threads.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from geostat_assess.parallel import slices
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.whitening import Trend

_SLACK = 1e-9  # keeps the farthest point inside the last box


class Weights(NamedTuple):
    """The kriging weights of some targets, ready to be applied many times."""

    # Kriges (realisations, samples) values, and subtracts the estimates in place from its second
    # argument, of shape (realisations, targets).
    subtract: Callable[[np.ndarray, np.ndarray], None]
    # Takes `variance` and gives what `predict` would, where possible without solving again.
    predict: Callable[[bool], tuple[np.ndarray, np.ndarray]]


class Observations(NamedTuple):
    """Samples at distinct locations, on the Gaussian scale."""

    points: np.ndarray  # (n, 2)
    values: np.ndarray  # (n,)
    drift: np.ndarray  # (n, terms), with the intercept first
    noise: np.ndarray  # (n,) variance of the measurement error


class KrigingSystem(Protocol):
    """Kriging from fixed observations to any (m, 2) points with (m, terms) drift."""

    covariance: Covariance
    observations: Observations

    @property
    def trend(self) -> Trend:
        """The drift, as estimated from all observations."""

    def predict(
        self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None, variance: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mean and variance. Without `variance` the second array may be left at zero."""

    def weights(self, points: np.ndarray, drift: np.ndarray, n_jobs: int | None) -> Weights:
        """Prepare to apply the same kriging weights to many other sets of values."""


def spatial_chunks(points: np.ndarray, size: int) -> list[np.ndarray]:
    """Split the row numbers of (n, 2) points into compact groups of about `size` or fewer."""
    if len(points) <= size:
        return [np.arange(len(points))]
    offsets = [axis - axis.min() for axis in points.T]
    sides, wanted = np.array([axis.max() for axis in offsets]), min(len(points) / size, 15_000)
    width = max(np.sqrt(sides.prod() / wanted), sides.max() / wanted) or 1.0
    counts = np.maximum(np.round(sides / width), 1)
    factors = counts * (1 - _SLACK) / np.where(sides, sides, 1)
    column, row = ((offsets[axis] * factors[axis]).astype(np.uint16) for axis in range(2))
    boxes = row * np.uint16(counts[0]) + column  # 16 bits get a radix sort
    groups = np.split(np.argsort(boxes, kind="stable"), np.cumsum(np.bincount(boxes))[:-1])
    return [group[part] for group in groups for part in slices(len(group), 3 * size)]
