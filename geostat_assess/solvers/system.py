"""What the dense and the moving-window kriging systems have in common.

Both implement `KrigingSystem`, and both split their targets into compact groups for the threads.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from geostat_assess.parallel import slices
from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import Covariance
from geostat_assess.solvers.whitening import Trend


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
    order, ends = _sorted_into_boxes(
        np.require(points, float, ["C", "W"]), min(len(points) / size, 15_000)
    )
    groups = np.split(order, ends[:-1])
    return [group[part] for group in groups for part in slices(len(group), 3 * size)]


@compiled
def _sorted_into_boxes(points: np.ndarray, wanted: float) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers sorted into about `wanted` square boxes, and where each box ends."""
    left, right, bottom, top = np.inf, -np.inf, np.inf, -np.inf
    for i in range(len(points)):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        bottom, top = min(bottom, points[i, 1]), max(top, points[i, 1])
    width, height = right - left, top - bottom
    side = max(np.sqrt(width * height / wanted), max(width, height) / wanted) or 1.0
    columns, rows = max(round(width / side), 1), max(round(height / side), 1)
    per_x, per_y = columns / (width or 1.0), rows / (height or 1.0)
    boxes = np.empty(len(points), np.uint16)
    for i in range(len(points)):
        column, row = int((points[i, 0] - left) * per_x), int((points[i, 1] - bottom) * per_y)
        boxes[i] = min(row, rows - 1) * columns + min(column, columns - 1)
    return _counting_sort(boxes)


@compiled
def _counting_sort(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = int(boxes.max()) + 1
    places, order = np.zeros(count + 1, np.int64), np.empty(len(boxes), np.int64)
    for box in boxes:
        places[box + 1] += 1
    for box in range(count):
        places[box + 1] += places[box]
    for i, box in enumerate(boxes):
        order[places[box]] = i
        places[box] += 1
    return order, places[:-1]
