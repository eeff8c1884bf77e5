"""What the comparison models share: reading `X`, and predicting in pieces."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError
from geostat_assess.parallel import slices
from geostat_assess.samples.drift import Drift
from geostat_assess.samples.replicates import Locations
from geostat_assess.samples.table import (
    as_table,
    coordinates,
    has_named_columns,
    per_row,
    require_columns,
)

NO_DRIFT = Drift((), {}, np.empty(0), np.empty(0))
_PIECE_ENTRIES = 2_000_000


class TableEstimator(BaseEstimator):
    """An estimator that finds columns by name in a DataFrame, and by position in an array."""

    def _remember_columns(self, X: Any) -> pd.DataFrame:
        table = as_table(X)
        if hasattr(self, "feature_names_in_"):
            delattr(self, "feature_names_in_")
        if has_named_columns(X):
            self.feature_names_in_ = table.columns.to_numpy(dtype=object)
        self._columns, self.n_features_in_ = list(table.columns), table.shape[1]
        return table

    def _targets(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        if has_named_columns(X):
            return as_table(X)
        table = as_table(X, min_columns=1)
        width = table.shape[1]
        if width == self.n_features_in_:
            return table.set_axis(self._columns, axis=1)
        if width != 2 or not hasattr(self, "drift_") or self.drift_.columns:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the same columns as to fit."
            )
        return table

    def _as_fitted(self, table: pd.DataFrame, names: list[str]) -> Any:
        """Some columns, as a DataFrame or an array according to what `fit` was given."""
        require_columns(table, names)
        return table[names] if hasattr(self, "feature_names_in_") else table[names].to_numpy()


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


def in_pieces(compute: Callable[[slice], Any], count: int, width: int) -> np.ndarray:
    """Join ``compute(rows)`` along its last axis, for work that takes `width` numbers per row."""
    pieces = slices(count, max(1, _PIECE_ENTRIES // width))
    if not pieces:
        raise InputError("X has no rows. Pass at least 1 target.")
    return np.concatenate([compute(rows) for rows in pieces], axis=-1)
