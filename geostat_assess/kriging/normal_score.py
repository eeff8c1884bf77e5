"""The declustered normal-score transform."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from geostat_assess.errors import InputError
from geostat_assess.kriging.transforms import Transform
from geostat_assess.samples.replicates import Locations
from geostat_assess.solvers.compiled import compiled

_KNOT_SPACING = 0.05
_PILE = 0.05  # ties with this share of the weight are a point mass
_FAR = 50.0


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


@dataclass(frozen=True, eq=False)
class NormalScore(Transform):
    """Straight lines through knots (value, score), which continue beyond the data.

    A large pile of equal values is a flat piece of the inverse, and its samples take the mean
    score of that piece. If no sample is negative, the inverse stops at 0.
    """

    values: np.ndarray  # never falling
    scores: np.ndarray  # rising, from -_FAR to _FAR
    name: ClassVar[str] = "normal-score"

    @classmethod
    def fit(cls, values: np.ndarray, weights: np.ndarray) -> "NormalScore":
        """Match the weighted distribution of the values to the standard normal."""
        distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(distinct) < 2:
            raise InputError(
                f"All values are {distinct[0]:g}, and constant values have no normal scores."
            )
        mass = np.bincount(which, weights) / weights.sum()
        # A pile spans all its probability but for half a sample's at each end.
        half = np.where((mass >= _PILE) & (counts > 1), mass / 2 * (1 - 1 / counts), 0)
        middle = np.cumsum(mass) - mass / 2
        scores, first = np.unique(ndtri(np.c_[middle - half, middle + half]), return_index=True)
        kept = _thinned(scores, half[first // 2] > 0)
        return cls(*_with_tails(distinct[first // 2][kept], scores[kept]))

    @property
    def floor(self) -> float:
        return float(self.values[0])

    def forward(self, values: np.ndarray) -> np.ndarray:
        high = np.interp(values, self.values, self.scores)
        low = np.interp(-values, -self.values[::-1], self.scores[::-1])
        flat = high > low + 1e-9
        ends = np.array([low[flat], high[flat]])
        density, below = np.exp(-(ends**2) / 2) / math.sqrt(2 * math.pi), ndtr(ends)
        high[flat] = (density[0] - density[1]) / (below[1] - below[0])
        return high

    def cut(self, threshold: float) -> float:
        return float(np.interp(threshold, self.values, self.scores, -math.inf, math.inf))

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.values)

    def slope(self, values: np.ndarray) -> np.ndarray:
        """A secant that spans the steps between samples."""
        scores = self.forward(values)
        rise = self.inverse(scores + 0.25) - self.inverse(scores - 0.25)
        secant = np.diff(self.inverse(np.array([-3.0, 3.0])))[0] / 12
        return 0.5 / np.where(rise > 0, rise, secant)

    def moments(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _piecewise_moments(self.scores, self.values, mean, sd, self.inverse(mean))


def _thinned(scores: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """Mask of the ends, the needed knots, and one knot in each step of the scores."""
    kept = needed | (np.diff(scores // _KNOT_SPACING, prepend=-np.inf) > 0)
    kept[-1] = True
    return kept


def _with_tails(values: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Continue both ends at the slope of their outer unit of scores."""
    overall = np.ptp(values) / np.ptp(scores)
    inner = np.interp([scores[0] + 1, scores[-1] - 1], scores, values)
    lower, upper = inner[0] - values[0], values[-1] - inner[1] or overall
    bottom = [(values[0] - lower * (scores[0] + _FAR), -_FAR)]
    if values[0] >= 0 > bottom[0][0]:
        bottom = [(0.0, -_FAR)] + [(0.0, scores[0] - values[0] / lower)] * bool(values[0] > 0)
    top = [(values[-1] + upper * (_FAR - scores[-1]), _FAR)]
    knots = np.r_[bottom, np.c_[values, scores], top]
    return knots[:, 0].copy(), knots[:, 1].copy()


@compiled
def _piecewise_moments(
    scores: np.ndarray, values: np.ndarray, mean: np.ndarray, sd: np.ndarray, median: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Integrate each straight piece a + b·t exactly against the standard normal density of t."""
    expected, spread = np.empty(len(mean)), np.empty(len(mean))
    for i in range(len(mean)):
        first = second = below = density = t = 0.0
        for k in range(len(scores) - 1):
            end = (scores[k + 1] - mean[i]) / sd[i]
            if end < -8:
                continue
            end_below = math.erfc(-end / math.sqrt(2)) / 2
            end_density = math.exp(-end * end / 2) / math.sqrt(2 * math.pi)
            b = (values[k + 1] - values[k]) / (scores[k + 1] - scores[k]) * sd[i]
            a = values[k + 1] - b * end - median[i]
            m0, m1 = end_below - below, density - end_density
            m2 = m0 + t * density - end * end_density
            first += a * m0 + b * m1
            second += a * a * m0 + 2 * a * b * m1 + b * b * m2
            t, below, density = end, end_below, end_density
            if end > 8:
                break
        expected[i], spread[i] = median[i] + first, math.sqrt(max(second - first * first, 0.0))
    return expected, spread
