"""The samples that are held out in turn to judge a model's probabilities."""

from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.kriging.training import Training
from geostat_assess.validation.folds import PARTS, split_into_parts

_ENOUGH_TESTS = 2_000


def held_out_parts(training: Training, seed: int) -> list[np.ndarray]:
    """Masks of the rows to hold out in turn: fifths of the locations, or enough of those fifths."""
    parts = split_into_parts(training.locations.of_row, seed)
    needed = min(PARTS, -(-_ENOUGH_TESTS * PARTS // len(training.locations.points)))
    return [parts == part for part in range(needed) if (parts == part).any()]


def exceeding(training: Training, thresholds: list[float]) -> np.ndarray:
    """1 where a location's mean exceeds, 0 where not, NaN if unknown: (locations, thresholds)."""
    return np.column_stack([training.intervals.exceeding(threshold) for threshold in thresholds])


def held_out_locations(
    drift: Any, training: Training, held: np.ndarray
) -> tuple[np.ndarray, pd.DataFrame]:
    """The locations of the `held` rows, and a row for each, unless `drift` lacks its category."""
    rows = np.flatnonzero(held)
    unknown = drift.unknown_levels(training.table_of(rows)).values()
    rows = rows[~np.any([np.zeros(len(rows), dtype=bool), *unknown], axis=0)]
    locations, first = np.unique(training.locations.of_row[rows], return_index=True)
    return locations, training.table_of(rows[first])
