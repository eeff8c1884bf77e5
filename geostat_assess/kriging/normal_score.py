"""The normal-score transform."""

import numpy as np
from scipy.special import ndtri

from geostat_assess.errors import TooLittleData
from geostat_assess.kriging.piecewise import Piecewise
from geostat_assess.samples.intervals import Intervals

_KNOT_SPACING = 0.05
_PILE = 0.05  # ties with this share of the weight are a point mass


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
    distinct, counts, below, mass = distinct[held], counts[held], below[held], mass[held]
    # A pile spans all its probability but for half a sample's at each end.
    half = np.where((mass >= _PILE) & (counts > 1), mass / 2 * (1 - 1 / counts.clip(1)), 0)
    middle = (below + mass / 2).clip(weights.min() / weights.sum() / 2)
    scores, first = np.unique(ndtri(np.c_[middle - half, middle + half]), return_index=True)
    kept = (half[first // 2] > 0) | (np.diff(scores // _KNOT_SPACING, prepend=-np.inf) > 0)
    kept[-1] = True
    knots, scores = distinct[first // 2][kept], scores[kept]
    # The tails continue at the slope of their outer unit of scores.
    inner = np.interp([scores[0] + 1, scores[-1] - 1], scores, knots)
    usual = np.ptp(knots) / max(np.ptp(scores), 1) or abs(knots[0]) or 1.0
    lower, upper = inner[0] - knots[0], knots[-1] - inner[1] or usual
    return Piecewise.with_tails(
        "normal-score", knots, scores, lower if len(knots) > 1 else usual, upper
    )
