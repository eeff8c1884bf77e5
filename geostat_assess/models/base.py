"""What the comparison models share: reading `X`, and predicting in pieces."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from geostat_assess.errors import InputError
from geostat_assess.parallel import slices
from geostat_assess.samples.drift import Drift
from geostat_assess.samples.estimator import TableEstimator
from geostat_assess.samples.replicates import Locations
from geostat_assess.samples.table import (
    coordinates,
    per_row,
)

NO_DRIFT = Drift((), {}, np.empty(0), np.empty(0))
_PIECE_ENTRIES = 2_000_000
_NO_TARGETS = "X has no rows. Pass at least 1 target."


class SpatialRegressor(RegressorMixin, TableEstimator):
    """A regressor on located samples.

    ``drift_`` and ``locations_`` tell `predict_grid` which covariates and categories it needs.
    """

    drift_: Any

    def _samples(self, X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray, Locations]:
        table = self._remember_columns(X)
        values = per_row(table, y, "y")
        if not len(table):
            raise InputError(f"X has no rows. {type(self).__name__} needs at least 1 sample.")
        locations = Locations.of(coordinates(table))
        self.locations_, self.drift_ = locations.points, NO_DRIFT
        return table, values, locations

    def _targets(self, X: Any) -> np.ndarray:
        """The (rows, 2) coordinates."""
        if not len(table := self.named(X)):
            raise InputError(_NO_TARGETS)
        return coordinates(table)


def in_pieces(compute: Callable[[slice], Any], count: int, width: int) -> np.ndarray:
    """Join ``compute(rows)`` along its last axis, for work that takes `width` numbers per row."""
    pieces = slices(count, max(1, _PIECE_ENTRIES // width))
    if not pieces:
        raise InputError(_NO_TARGETS)
    return np.concatenate([compute(rows) for rows in pieces], axis=-1)
