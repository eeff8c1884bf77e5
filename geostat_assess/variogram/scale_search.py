"""The least-squares fit of a nugget and one structure of which only the scale is unknown.

This usual case is compiled whole, because validation repeats it in thousands of folds.
"""

import numpy as np

from geostat_assess.solvers.compiled import compiled
from geostat_assess.solvers.covariance import look_up

_GRID = 40
_GOLDEN = (5**0.5 - 1) / 2


@compiled
def best_scale(
    table: np.ndarray,
    distances: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    low: float,
    high: float,
) -> tuple[float, float, float, float]:
    """The misfit, nugget, partial sill and scale, by a grid and then by golden sections."""
    curve = np.empty(len(distances))

    def trial(log_scale: float) -> tuple[float, float, float, float]:
        scale = np.exp(log_scale)
        for i in range(len(curve)):
            curve[i] = 1 - look_up(table, (distances[i] / scale) ** 2)
        return (*_amplitudes(curve, target, weights), scale)

    step = np.log(high / low) / _GRID
    best, least = 0, np.inf
    for i in range(_GRID + 1):
        misfit = trial(np.log(low) + i * step)[0]
        if misfit < least * (1 - 1e-12):
            best, least = i, misfit
    left, right = np.log(low) + max(best - 1, 0) * step, np.log(low) + min(best + 1, _GRID) * step
    while right - left > 1e-7:
        inner = _GOLDEN * (right - left)
        if trial(right - inner)[0] <= trial(left + inner)[0]:
            right = left + inner
        else:
            left = right - inner
    return trial(left)


@compiled
def _amplitudes(
    curve: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> tuple[float, float, float]:
    """Misfit, intercept and slope of the weighted line in `curve`, neither of them negative."""
    total = x = y = 0.0
    for i in range(len(curve)):
        w = weights[i] ** 2
        total, x, y = total + w, x + w * curve[i], y + w * target[i]
    x, y = x / total, y / total
    xx = xy = 0.0
    for i in range(len(curve)):
        w = weights[i] ** 2 * (curve[i] - x) / total
        xx, xy = xx + w * (curve[i] - x), xy + w * (target[i] - y)
    sill = max(xy / xx, 0.0) if xx > 1e-14 * x * x else 0.0
    nugget = y - sill * x
    if nugget < 0:
        nugget, sill = 0.0, (xy + x * y) / (xx + x * x)
    misfit = 0.0
    for i in range(len(curve)):
        misfit += (weights[i] * (nugget + sill * curve[i] - target[i])) ** 2
    return misfit, nugget, sill
