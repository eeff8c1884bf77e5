"""The part of a large survey on which the variogram's form is chosen."""

import numpy as np
from scipy.spatial import KDTree

from geostat_assess.kriging.training import Training

# (patches, locations in each). Single ones show the long scales, and patches the shorter ones.
_PATCHES = ((2_500, 1), (250, 12), (10, 250))
_ENOUGH_DETECTED = 0.3  # share of the locations; with less, the pilot grows in proportion
_WORTHWHILE = 1.5  # times the pilot's size


def pilot_rows(training: Training) -> np.ndarray | None:
    """The rows at about 8,000 locations, or None if that would be most of the survey.

    Only the number of detected values matters to the choice, never where they are.
    """
    points, detected = training.locations.points, np.mean(~training.intervals.censored)
    growth = max(1.0, _ENOUGH_DETECTED / max(detected, 1e-9))
    if len(points) <= _WORTHWHILE * growth * sum(count * size for count, size in _PATCHES):
        return None
    tree, random = KDTree(points), np.random.default_rng(0)
    patches = [
        np.ravel(tree.query(random.choice(points, int(growth * count), replace=False), size)[1])
        for count, size in _PATCHES
    ]
    return np.flatnonzero(training.locations.rows_at(np.concatenate(patches)))
