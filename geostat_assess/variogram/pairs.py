"""Sum over all pairs of samples by distance and direction, without storing the pairs."""

from functools import reduce

import numpy as np

from geostat_assess.parallel import parallel_map
from geostat_assess.solvers.compiled import compiled_exactly
from geostat_assess.solvers.covariance import by_axis

_PAIRS_PER_TASK = 4_000_000


def pair_sums(
    points: np.ndarray,
    values: np.ndarray,
    edges: np.ndarray,
    azimuths: np.ndarray,
    tolerance: float,
    robust: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """Count, total distance and total increment by direction and lag: (directions, lags, 3).

    `points` are distinct and sorted by x. Lags are of equal width and closed on the right. An
    increment is the squared difference of the values, or if `robust` the root of its size.
    """
    xy, angles = by_axis(points), np.radians(azimuths)
    directions = np.array([np.sin(angles), np.cos(angles)]).T.copy()
    cosine = np.cos(np.radians(tolerance)) * (1 - 1e-12) if tolerance < 90 else 0.0
    stops = np.searchsorted(xy[0], xy[0] + edges[-1] * (1 + 1e-9), side="right")
    tasks = min(max(len(points) ** 2 // (2 * _PAIRS_PER_TASK), 1), 200)

    def add_up(task: int) -> np.ndarray:
        return _sums(xy, values, stops, task, tasks, edges, directions, cosine, robust)

    return reduce(np.add, parallel_map(add_up, range(tasks), n_jobs=n_jobs))


@compiled_exactly
def _sums(
    xy: np.ndarray,
    values: np.ndarray,
    stops: np.ndarray,
    first: int,
    step: int,
    edges: np.ndarray,
    directions: np.ndarray,
    cosine: float,
    robust: bool,
) -> np.ndarray:
    count, beyond = len(values), len(edges) - 1
    sums = np.zeros((len(directions), beyond + 1, 3))
    distances, increments = np.empty(count), np.empty(count)
    lags = np.empty(count, np.int32)
    # A pair that lies on an edge but for rounding belongs to the lag below.
    per_unit = beyond / edges[-1] * (1 - 1e-12)
    for i in range(first, count, step):
        partners = np.uint64(i + 1), np.uint64(stops[i])
        for d in range(len(directions)):
            east, north = directions[d, 0], directions[d, 1]
            x, y, value = xy[0, i], xy[1, i], values[i]
            for j in range(*partners):
                dx, dy, difference = xy[0, j] - x, xy[1, j] - y, values[j] - value
                distance = np.sqrt(dx * dx + dy * dy)
                inside = abs(dx * east + dy * north) >= cosine * distance
                lags[j] = np.int32(min(distance * per_unit, beyond) if inside else beyond)
                distances[j], increments[j] = distance, difference
            for j in range(*partners):
                increments[j] = np.sqrt(abs(increments[j])) if robust else increments[j] ** 2
            for j in range(*partners):
                lag = np.uint32(lags[j])
                sums[d, lag, 0] += 1
                sums[d, lag, 1] += distances[j]
                sums[d, lag, 2] += increments[j]
    return sums[:, :beyond]
