"""Find isolated values that are extreme on every scale, such as a slipped decimal point."""

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import BoxCox, Identity, Transform
from geostat_assess.samples.table import name_rows

_MIN_SAMPLES = 20
_MOST = 5
_DISTANCE, _GAP = 5.0, 2.0  # in standard deviations of the other samples
_NEIGHBORS, _NEIGHBOR_SHARE = (8, 50), 0.05


def screen_outliers(
    training: Training, cap: bool
) -> tuple[dict[tuple[object, float], float], list[str]]:
    """Caps just beyond the other samples, and notes that name the outliers as capped or not.

    High values are judged on the log scale and low ones in data units, so that skewness alone
    makes no outlier. Extreme values that lie near each other are a hot spot and stay.
    """
    values = training.values
    caps: dict[tuple[object, float], float] = {}
    notes: list[str] = []
    if len(values) < _MIN_SAMPLES or not np.ptp(values):
        return caps, notes
    # A few very low values must not shift the log scale of the others.
    usual = values[values >= min(np.quantile(values, 0.05), 0)]
    scales: dict[int, Transform] = {
        1: BoxCox.for_values(usual, np.ones(len(usual))),
        -1: Identity(),
    }
    for sign, scale in scales.items():
        scores = scale.forward(values.clip(usual.min()) if sign > 0 else values)
        rows, limit = _beyond_gap(sign * scores)
        rows = _isolated(training, rows[~training.censored[rows]])
        if not len(rows):
            continue
        bound = scale.inverse(np.array([sign * limit]))[0]
        bound = max(bound, np.delete(values, rows).min()) if sign < 0 else bound
        shown = ", ".join(f"{value:g}" for value in values[rows])
        treatment = (
            f"It is kept at its own location, and counts as {bound:.4g} elsewhere; name a "
            "transform to use it as it is."
            if cap
            else "It is used as it is, and may distort the map."
        )
        notes.append(
            f"Extreme outlier in {name_rows(training.index, rows)} ({shown}): check the value and "
            f"its unit. {treatment}"
        )
        caps.update({(training.index[row], values[row]): bound for row in rows})
    return caps, notes


def _beyond_gap(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """The highest scores if a wide gap sets them apart, and a limit just above the rest."""
    order = np.argsort(scores)
    for count in range(min(_MOST, len(scores) // _MIN_SAMPLES), 0, -1):
        rest, lowest = scores[order[:-count]], scores[order[-count]]
        spread = rest.std()
        far = lowest > max(rest.mean() + _DISTANCE * spread, rest[-1] + _GAP * spread)
        if far and rest[-1] > rest[0]:
            return order[-count:], rest[-1] + spread
    return order[:0], np.inf


def _isolated(training: Training, rows: np.ndarray) -> np.ndarray:
    if len(rows) < 2:
        return rows
    points = training.locations.points[training.locations.of_row]
    neighbors = int(np.clip(_NEIGHBOR_SHARE * len(points), *_NEIGHBORS))
    nearest = KDTree(points).query(points[rows], 1 + neighbors)[1]
    return rows[np.isin(nearest, rows).sum(axis=1) <= 1]
