"""The samples that are held out in turn to judge a model's probabilities."""

from typing import Any

import numpy as np

from geostat_assess.kriging.training import Training, known_exceedance
from geostat_assess.validation.folds import PARTS, split_into_parts

_ENOUGH_TESTS = 2_000


def held_out_parts(training: Training, seed: int) -> list[np.ndarray]:
    """Masks of the rows to hold out in turn: fifths of the locations, or enough of those fifths."""
    parts = split_into_parts(training.locations.of_row, seed)
    needed = min(PARTS, -(-_ENOUGH_TESTS * PARTS // len(parts)))
    return [parts == part for part in range(needed) if (parts == part).any()]


def exceeding(training: Training, thresholds: list[float]) -> np.ndarray:
    """The `known_exceedance` of the samples: (rows, thresholds)."""
    values, censored = training.values[:, None], training.censored[:, None]
    return known_exceedance(values, censored, np.array(thresholds))


def predictable(drift: Any, training: Training, held: np.ndarray) -> np.ndarray:
    """The held-out rows without a category that the rest lacks."""
    rows = np.flatnonzero(held)
    unknown = drift.unknown_levels(training.table_of(rows)).values()
    return rows[~np.any([np.zeros(len(rows), dtype=bool), *unknown], axis=0)]
