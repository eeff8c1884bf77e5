"""Piecewise linear transforms, and the normal-score transform, which is one of them."""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from scipy.special import eval_hermitenorm, ndtr, ndtri

from geostat_assess.errors import TooLittleData
from geostat_assess.kriging.transforms.formulas import Transform
from geostat_assess.samples.intervals import Intervals
from geostat_assess.solvers.compiled import compiled, compiled_exactly

_FAR = 1_000.0  # scores beyond the outer knots up to which the tails run
_REACH = 8
_PER_UNIT = 64
_DEGREE = 6
_STEPS = 512
_KNOT_SPACING = 0.05
_PILE = 0.05  # ties with this share of the weight are a point mass


@dataclass(frozen=True, eq=False)
class Piecewise(Transform):
    """Straight lines through knots (value, score).

    Where the inverse is flat, a whole interval of scores gives one value. That value is a point
    mass, and the score of a sample with it is only known to lie in the interval.
    """

    kind: str
    values: np.ndarray = field(repr=False)  # non-decreasing
    scores: np.ndarray = field(repr=False)  # increasing

    @classmethod
    def with_tails(
        cls, kind: str, values: np.ndarray, scores: np.ndarray, lower: float, upper: float
    ) -> "Piecewise":
        """Extend the inverse beyond the knots, with slopes `lower` and `upper` in value per score.

        If no knot is negative, the lower tail stops at 0.
        """
        far = max(_FAR, 10 * np.ptp(scores))
        bottom = [(values[0] - lower * far, scores[0] - far)]
        if values[0] >= 0 > bottom[0][0]:
            zero = [(0.0, scores[0] - values[0] / lower)] if values[0] > 0 else []
            bottom = [(0.0, scores[0] - far), *zero]
        top = [(values[-1] + upper * far, scores[-1] + far)]
        knots = np.r_[bottom, np.c_[values, scores], top]
        return cls(kind, knots[:, 0].copy(), knots[:, 1].copy())

    @property
    def name(self) -> str:
        return self.kind

    @property
    def highest_score(self) -> float:
        return float(self.scores[-2])

    def forward(self, values: np.ndarray) -> np.ndarray:
        return np.interp(np.maximum(values, self.values[0]), self.values, self.scores)

    def first_score(self, values: np.ndarray) -> np.ndarray:
        scores = np.interp(-values, -self.values[::-1], self.scores[::-1])
        highest = self.forward(values)
        scores = np.where(highest - scores > 1e-9, scores, highest)
        return np.where((values <= 0) & (self.values[0] == 0), -np.inf, scores)

    def cut(self, thresholds: np.ndarray | float) -> np.ndarray:
        return np.interp(thresholds, self.values, self.scores, -math.inf, math.inf)

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        flat = np.require(scores, float, ["C", "W"]).ravel()
        return _interpolate(flat, *self._pieces).reshape(np.shape(scores))[()]

    def __reduce__(self) -> tuple:
        """Leave out the cached table, or a cluster would take the model for a changed one."""
        return type(self), (self.kind, self.values, self.scores)

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, ...]:
        """The knots, their slopes, and the piece in which each of some equal steps begins."""
        scores, values = (np.array(own, dtype=float) for own in (self.scores, self.values))
        slopes = np.r_[np.diff(values) / np.diff(scores), 0]
        inner = min(scores[1], scores[-2]) - 1, max(scores[1], scores[-2]) + 1
        starts = np.linspace(*inner, _STEPS, endpoint=False) - 1e-9 * np.ptp(inner)
        first = (scores.searchsorted(starts, "right") - 1).clip(0).astype(np.uint32)
        return np.r_[scores, np.inf], values, slopes, first, np.array(inner)

    def clipped(self, low: float, high: float) -> "Piecewise":
        """The transform whose inverse stops at two values."""
        bends = self.cut(np.array([low, high]))
        scores = np.union1d(self.scores, bends[np.isfinite(bends)])
        return Piecewise(self.kind, self.inverse(scores).clip(low, high), scores)

    def moments(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        median = self.inverse(mean)
        endless = np.full(len(mean), np.inf)
        first, second = self.partial_moments(mean, sd, median, -endless, endless)
        return median + first, np.sqrt((second - first**2).clip(0))

    def partial_moments(
        self, mean: np.ndarray, sd: np.ndarray, centre: np.ndarray, *between: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first two moments of the values about `centre`, over a part of a normal distribution.

        That part lies `between` two arrays of bounds, in standard deviations from the mean.
        """
        knots = self.scores[1:], self.values[1:], np.diff(self.values) / np.diff(self.scores)
        return _partial_moments(knots, _normal_table(), mean, sd, centre, *between)


def normal_scores(known: Intervals, weights: np.ndarray) -> Piecewise:
    """Match the weighted distribution of the values to the standard normal.

    A non-detect hands its weight down to the values below its limit (Kaplan and Meier's estimate).
    The weight of a result such as ">100" lies just above its limit.
    """
    values = np.where(known.above, np.nextafter(known.low, np.inf), known.values)
    distinct, which = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        raise TooLittleData(
            f"All values are {distinct[0]:g}, and constant values have no normal scores."
        )
    hazard = np.bincount(which, weights * ~known.censored) / np.cumsum(np.bincount(which, weights))
    below = np.cumprod(1 - hazard[::-1])[::-1]
    mass = np.diff(below, append=1)
    counts, beyond = (np.bincount(which, rows) for rows in (~known.censored, known.above))
    # A limit is a single knot, at the edge of the probability that lies beyond it.
    held = (mass > 0) | (np.arange(len(mass)) == 0)
    mass = np.where(beyond > 0, 0, mass)
    distinct = distinct[held]
    counts = counts[held]
    below = below[held]
    mass = mass[held]
    # A point mass spans its whole probability, less half a sample's share at each end.
    half = np.where((mass >= _PILE) & (counts > 1), mass / 2 * (1 - 1 / counts.clip(1)), 0)
    middle = (below + mass / 2).clip(weights.min() / weights.sum() / 2)
    scores, first = np.unique(ndtri(np.c_[middle - half, middle + half]), return_index=True)
    kept = (half[first // 2] > 0) | (np.diff(scores // _KNOT_SPACING, prepend=-np.inf) > 0)
    kept[-1] = True
    knots = distinct[first // 2][kept]
    scores = scores[kept]
    # The tails continue at the slope of their outer unit of scores.
    inner = np.interp([scores[0] + 1, scores[-1] - 1], scores, knots)
    usual = np.ptp(knots) / max(np.ptp(scores), 1) or abs(knots[0]) or 1.0
    lower, upper = inner[0] - knots[0], knots[-1] - inner[1] or usual
    return Piecewise.with_tails(
        "normal-score", knots, scores, lower if len(knots) > 1 else usual, upper
    )


@compiled_exactly
def _interpolate(
    wanted: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    first: np.ndarray,
    inner: np.ndarray,
) -> np.ndarray:
    """As `numpy.interp`, but a table of `first` pieces replaces its slow binary search."""
    found = np.empty(len(wanted))
    per_score = len(first) / (inner[1] - inner[0])
    for i in range(len(wanted)):
        if np.isnan(wanted[i]):
            found[i] = np.nan
            continue
        score = min(max(wanted[i], scores[0]), scores[-2])
        piece = first[np.uint64(min(max((score - inner[0]) * per_score, 0), len(first) - 1))]
        while scores[piece + 1] <= score:
            piece += 1
        found[i] = values[piece] + slopes[piece] * (score - scores[piece])
    return found


@cache
def _normal_table() -> np.ndarray:
    """Taylor coefficients of the normal distribution function, to avoid calling erfc and exp."""
    nodes = np.arange(-_REACH * _PER_UNIT, _REACH * _PER_UNIT + 1) / _PER_UNIT
    density = np.exp(-(nodes**2) / 2) / math.sqrt(2 * math.pi)
    terms = [eval_hermitenorm(n, -nodes) * density / math.factorial(n + 1) for n in range(_DEGREE)]
    return np.column_stack([ndtr(nodes), *terms])


@compiled
def _normal(table: np.ndarray, t: float) -> tuple[float, float]:
    """The standard normal distribution function and density, to 1e-15, within the table's reach."""
    node = np.uint64((t + _REACH) * _PER_UNIT + 0.5)
    offset = t + _REACH - node / _PER_UNIT
    below = table[node, _DEGREE]
    density = 0.0
    for power in range(_DEGREE - 1, -1, -1):
        below, density = below * offset + table[node, power], density * offset + below
    return below, density


@compiled
def _partial_moments(
    knots: tuple[np.ndarray, np.ndarray, np.ndarray],
    table: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray,
    centre: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Integrate each straight piece a + b·t exactly against the standard normal density of t.

    `knots` holds the score and the value at the end of each piece, and its slope.
    """
    scores, values, slopes = knots
    firsts, seconds = np.zeros(len(mean)), np.zeros(len(mean))
    for i in range(len(mean)):
        t, last = max(start[i], -_REACH), min(stop[i], _REACH)
        if t >= last:
            continue
        first = second = 0.0
        below, density = _normal(table, t)
        per_score = 1 / sd[i]
        for k in range(len(scores)):
            knot = (scores[k] - mean[i]) * per_score
            if knot <= t:
                continue
            end = min(knot, last)
            end_below, end_density = _normal(table, end)
            b = slopes[k] * sd[i]
            a = values[k] + slopes[k] * (mean[i] - scores[k]) - centre[i]
            m0, m1 = end_below - below, density - end_density
            m2 = m0 + t * density - end * end_density
            first += a * m0 + b * m1
            second += a * a * m0 + 2 * a * b * m1 + b * b * m2
            t, below, density = end, end_below, end_density
            if end == last:
                break
        firsts[i], seconds[i] = first, second
    return firsts, seconds
