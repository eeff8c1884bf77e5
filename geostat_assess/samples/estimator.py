"""How an estimator finds its columns."""

from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError
from geostat_assess.grid.mix_ups import require_near_samples
from geostat_assess.samples.table import array_columns, as_table, has_named_columns, require_columns


class TableEstimator(BaseEstimator):
    """An estimator that finds columns by name in a DataFrame, and by position in an array."""

    @property
    def _columns(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", array_columns(self.n_features_in_)))

    def _remember_columns(self, X: Any) -> pd.DataFrame:
        table = as_table(X)
        if hasattr(self, "feature_names_in_"):
            delattr(self, "feature_names_in_")
        if has_named_columns(X):
            self.feature_names_in_ = table.columns.to_numpy(dtype=object)
        self.n_features_in_ = table.shape[1]
        return table

    def named(self, X: Any) -> pd.DataFrame:
        """New rows as a table with the column names of the samples, whose CRS they must share."""
        check_is_fitted(self)
        table = self._with_names(X)
        if hasattr(self, "locations_"):
            require_near_samples(table, self.locations_)
        return table

    def _with_names(self, X: Any) -> pd.DataFrame:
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
