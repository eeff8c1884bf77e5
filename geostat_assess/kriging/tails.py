"""How the spline transform continues below the lowest and above the highest known value.

The samples say how much probability lies there, but not how far it reaches. Beyond measured values
that matters little. Below a detection limit, or above a result such as ">100", it can be most of
the survey, and so the parameter sets differ widely: in some, nearly all non-detects lie just below
their limit, and in others close to zero.
"""

import numpy as np
from scipy.special import ndtri

from geostat_assess.kriging.knots import Knots
from geostat_assess.kriging.piecewise import Piecewise

# The sd of the logarithm of a tail's slope: below and above measured values, and beyond limits.
_SPREADS, _CENSORED_SPREADS = (0.5, 0.5), (2.3, 1.5)
_FRACTIONS = np.array([1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4])  # of a limit
# Few detections cannot show the sd of the log values, so one is assumed, with this much weight.
_ASSUMED_SD, _ASSUMED_SAMPLES = 1.0, 3


def with_tails(
    knots: Knots,
    scores: np.ndarray,
    unit: float,
    counts: tuple[int, int],
    censored: tuple[bool, bool],
    normals: np.ndarray | None,
) -> Piecewise:
    """The whole transform, from the `scores` of ``knots.values``.

    Parameters
    ----------
    unit : float
        The standard deviation of the samples' scores.
    counts : (locations, locations other than non-detects)
    censored : (bool, bool)
        Whether the lowest and the highest value are limits.
    normals : array of shape (2,), optional
        The draws that make the lower and the upper tail longer or shorter than the likeliest.
    """
    values, (count, detected) = knots.values, counts
    spreads = np.where(censored, _CENSORED_SPREADS, _SPREADS)
    longer = np.ones(2) if normals is None else np.exp(spreads * normals)
    # A tail goes on at the slope of the outer standard deviation of the scores.
    inner = np.interp([scores[0] + unit, scores[-1] - unit], scores, values)
    run = np.clip(np.ptp(scores), unit / 2, unit)
    slopes = np.array([inner[0] - values[0], values[-1] - inner[1]]) / run
    slopes[slopes <= 0] = (np.ptp(values) or abs(values[0]) or 1.0) / unit
    if censored[1] and inner[1] > 0 and values[-1] > inner[1]:
        slopes[1] = values[-1] * np.log(values[-1] / inner[1]) / run
    scores = scores.copy()
    scores[0] -= unit * _pile_width(knots.piles[0], count)
    scores[-1] += unit * _pile_width(knots.piles[1], count)
    slopes *= longer
    if censored[0] and values[0] > 0:
        rates = np.log(inner[0] / values[0]) / run, _ASSUMED_SD / unit
        rate = np.average(rates, weights=[detected, _ASSUMED_SAMPLES]) * longer[0]
        scores = np.r_[scores[0] + np.log(_FRACTIONS) / rate, scores]
        values = np.r_[values[0] * _FRACTIONS, values]
        slopes[0] = values[0] * rate
    return Piecewise.with_tails("spline", values, scores, *slopes)


def _pile_width(ties: int, count: int) -> float:
    """The scores that an outermost value spans. The more samples share it, the less lies beyond."""
    return float(ndtri(ties / (count + 1)) - ndtri(1 / (ties * (count + 1)))) if ties > 1 else 0.0
