"""Find values that stand apart from all others: hot spots, or slips such as a wrong unit."""

import numpy as np

from geostat_assess.errors import listing
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import BoxCox
from geostat_assess.notes import Note
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.table import name_rows

_MIN_SAMPLES = 20
_FEWEST_ORDINARY = 5
_LARGEST_SHARE = 0.15  # at most this share of the samples can be outliers
_DISTANCE, _GAP = 5.0, 2.0  # in standard deviations of the other samples


def outlier_notes(training: Training, transform: str) -> list[str]:
    """Name the rows whose values are extreme. They are used as measured."""
    values = training.values
    measured = ~(training.censored | training.above)
    top = top_of_background(Intervals.of(values, training.censored, training.above))
    low = _beyond_gap(-values, len(values)) if len(values) >= _MIN_SAMPLES else np.arange(0)
    high = np.flatnonzero(values > top) if top is not None else np.arange(0)
    by_rank = transform in ("spline", "normal-score")
    effect = "" if by_rank else f" Under the transform {transform!r} it may distort the whole map."
    return [
        Note(
            f"Extreme outlier in {name_rows(training.index, rows)} "
            f"({listing(f'{value:g}' for value in values[rows])}): check the value and its unit. "
            f"It counts as measured.{effect}",
            "outlier",
            caution=True,
        )
        for rows in (high[measured[high]], np.sort(low[measured[low]]))
        if len(rows)
    ]


def top_of_background(known: Intervals) -> float | None:
    """The highest of the ordinary values, if a wide gap sets a few hot spots apart from them.

    The gap is judged on the log scale, so that skewness alone makes no hot spot.
    """
    values = known.values[~known.censored]
    if len(known.low) < _MIN_SAMPLES or len(values) < _FEWEST_ORDINARY or not np.ptp(values):
        return None
    # A few very low values must not shift the log scale of the others.
    usual = values[values >= min(np.quantile(values, 0.05), 0)]
    logs = BoxCox.for_values(usual, np.ones(len(usual))).forward(values.clip(usual.min()))
    apart = _beyond_gap(logs, len(known.low))
    return float(np.delete(values, apart).max()) if len(apart) else None


def _beyond_gap(scores: np.ndarray, samples: int) -> np.ndarray:
    """The indices of the highest scores, if a wide gap separates them from the rest."""
    order = np.argsort(scores)
    ranked = scores[order] - np.median(scores)
    count = np.arange(1, len(scores))
    mean = np.cumsum(ranked)[:-1] / count
    spread = np.sqrt((np.cumsum(ranked**2)[:-1] / count - mean**2).clip(0))
    far = ranked[1:] > np.maximum(mean + _DISTANCE * spread, ranked[:-1] + _GAP * spread)
    # Where most of the rest are equal, their spread says nothing.
    varied = ranked[3 * count // 4] > ranked[count // 4]
    fewest = max(len(scores) - _LARGEST_SHARE * samples, len(scores) / 2, _FEWEST_ORDINARY)
    cuts = count[far & varied & (count >= fewest)]
    return order[cuts[0] :] if len(cuts) else order[:0]
