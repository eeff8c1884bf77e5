"""The trend of each well's yearly values: the Mann-Kendall test and Sen's slope.

One value a year keeps seasons and closely spaced visits from passing as independent evidence.
Values are intervals, so that non-detects need no substitute. Two years count as tied unless one is
certainly higher than the other.
"""

import math

import numpy as np
import pandas as pd
from scipy import stats

from geostat_assess.samples.intervals import Intervals, informative_rows, mean_intervals
from geostat_assess.samples.locations import Locations

# With three years, even a steady rise has a two-sided p-value of 1/3.
FEWEST_YEARS = 4
_MOST_YEARS_FOR_EXACT_TEST = 33


def well_trends(
    wells: np.ndarray, years: np.ndarray, results: Intervals, level: float
) -> pd.DataFrame:
    """Test the yearly means of each well for a trend. The table has a row for each well.

    A ``trend`` is "rising" or "falling" if its two-sided p-value is at most 1 - `level`.
    """
    visits = Locations.of(np.column_stack([wells, years]))
    kept = informative_rows(results, visits)
    visits = visits.subset(kept)
    shares = 1 / visits.counts[visits.of_row]
    means = mean_intervals(Intervals(results.low[kept], results.high[kept]), visits, shares)
    numbers, starts = np.unique(visits.points[:, 0], return_index=True)
    rows = [
        _trend(visits.points[own, 1], Intervals(means.low[own], means.high[own]), level)
        for own in np.split(np.arange(len(visits.points)), starts[1:])
    ]
    return pd.DataFrame(rows, numbers.astype(int))


def mann_kendall(values: Intervals) -> tuple[int, float]:
    """Kendall's S and its two-sided p-value, for values in order of time.

    Without ties the p-value is exact. Otherwise it comes from the normal distribution, with a
    correction for continuity and the variance of S over all orders of the values (Daniels 1944).
    For ordinary ties, that is the textbook variance.
    """
    count = len(values.low)
    higher = _certainly_higher(values)
    signs = higher.astype(int) - higher.T
    score = int(np.tril(signs).sum())
    ordered_pairs = int(higher.sum())
    if ordered_pairs == math.comb(count, 2) and count <= _MOST_YEARS_FOR_EXACT_TEST:
        ranks = higher.sum(axis=1)
        return score, float(stats.kendalltau(np.arange(count), ranks, method="exact").pvalue)
    if not score:
        return 0, 1.0
    variance = ((signs.sum(axis=1) ** 2).sum() + ordered_pairs) / 3
    return score, math.erfc((abs(score) - 1) / math.sqrt(2 * variance))


def sen_slope(times: np.ndarray, values: Intervals) -> float:
    """The median slope between all pairs of values, for rising `times`.

    A pair with a non-detect, which lies between 0 and its limit, has a range of slopes. The median
    of the ends of all ranges is the slope that leaves no trend in the residuals, and so the
    estimate of Akritas, Murphy and LaValley (1995). It is NaN if limits hide the slope.
    """
    if not values.measured.all() and not _certainly_higher(values).any():
        return math.nan
    low = np.where(values.censored, min(values.values.min(), 0), values.low)
    earlier, later = np.triu_indices(len(times), 1)
    rises = np.array([low[later] - values.high[earlier], values.high[later] - low[earlier]])
    with np.errstate(invalid="ignore"):
        slope = float(np.median(rises / (times[later] - times[earlier])))
    return slope if math.isfinite(slope) else math.nan


def _certainly_higher(values: Intervals) -> np.ndarray:
    """True at [i, j] if value i is above value j. A measured 5 is above "<5"."""
    low, high = values.low[:, None], values.high
    both_measured = values.measured[:, None] & values.measured
    return (low > high) | ((low == high) & ~both_measured)


def _trend(years: np.ndarray, values: Intervals, level: float) -> dict[str, object]:
    score = p_value = slope = math.nan
    trend = "too few years"
    if len(years) >= FEWEST_YEARS:
        score, p_value = mann_kendall(values)
        slope = sen_slope(years, values)
        trend = "none shown" if p_value > 1 - level else "rising" if score > 0 else "falling"
    return {
        "first_year": int(years[0]),
        "last_year": int(years[-1]),
        "years": len(years),
        "years_at_a_limit": int((values.censored | values.above).sum()),
        "kendall_s": score,
        "p_value": p_value,
        "slope_per_year": slope,
        "trend": trend,
    }
