"""The interface of any model that can be mapped: which columns and categories it needs.

The models of this package derive from `SpatialModel` and state their needs. For any other
estimator, `needs_of` infers them from scikit-learn's attributes.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError
from geostat_assess.samples.drift import Drift
from geostat_assess.samples.mix_ups import require_near_samples
from geostat_assess.samples.table import (
    COORDINATES,
    array_columns,
    as_table,
    has_named_columns,
    require_columns,
)


@dataclass(frozen=True)
class Needs:
    """What a fitted model must be given to predict."""

    # The columns that it reads. None means all that are available.
    columns: tuple[str, ...] | None = None
    # It can predict only for the categories in these drifts. With `strata`, each stratum has one.
    drifts: tuple[Drift, ...] = ()
    strata: Drift | None = None
    locations: np.ndarray | None = None  # of its samples, if it exposes them
    by_name: bool = False  # whether it finds its columns in any table that has them
    width: int | None = None  # the number of columns, if it was fitted on a plain array
    cautions: Callable[[pd.DataFrame], Counter[str]] | None = None  # counts doubtful targets

    @classmethod
    def of_drift(cls, drift: Drift | None, locations: np.ndarray | None) -> "Needs":
        """The needs of a model that reads no covariates but those of its drift."""
        if drift is None:
            return cls((), locations=locations, by_name=True)
        columns = tuple(dict.fromkeys([*drift.columns, *drift.levels]))
        return cls(columns, (drift,), locations=locations, by_name=True)

    def covariates(self, available: Iterable[str]) -> list[str]:
        """The covariates that the model needs, or all those `available` if it names none."""
        names = available if self.columns is None else self.columns
        return [name for name in names if name not in COORDINATES]

    def unknown_categories(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each categorical column, a mask of the rows whose category no sample has."""
        unknown = {}
        if self.strata:
            (by,) = self.strata.levels
            codes = self.strata.codes(table[by])
            unknown[by] = codes < 0
        for code, drift in enumerate(self.drifts):
            served = codes == code if self.strata else True
            for name, rows in drift.unknown_levels(table).items():
                unknown[name] = unknown.get(name, False) | (rows & served)
        return unknown

    def can_predict(self, table: pd.DataFrame) -> np.ndarray:
        """True for the rows that have only known categories."""
        unknown = self.unknown_categories(table).values()
        return ~np.any([np.zeros(len(table), dtype=bool), *unknown], axis=0)

    def arranged(self, table: pd.DataFrame) -> Any:
        """Targets with x, y and the covariates, in the form that the model was fitted on."""
        if self.by_name or (self.columns is None and self.width is None):
            return table
        if self.columns is not None:
            return table[list(self.columns)]
        if self.width == 2:
            return table[COORDINATES].to_numpy()
        if self.width != table.shape[1] or table.shape[1] > 3:
            raise InputError(
                f"The model was fitted on {self.width} unnamed columns, which cannot be matched to "
                "the grid's variables. Fit it on a DataFrame with x, y and the covariates by name."
            )
        return table.to_numpy()


def needs_of(model: Any) -> Needs:
    """The needs of any fitted model. A third-party one needs the columns it was fitted on."""
    return model.needs() if isinstance(model, SpatialModel) else _fitted_columns(model)


def has_sd(model: Any) -> bool:
    """Whether ``predict`` takes ``return_std``, itself or at the end of a pipeline."""
    while hasattr(model, "steps"):
        model = model.steps[-1][1]
    return "return_std" in inspect.signature(model.predict).parameters


def _fitted_columns(model: Any) -> Needs:
    if hasattr(model, "feature_names_in_"):
        return Needs(tuple(model.feature_names_in_))
    return Needs(width=getattr(model, "n_features_in_", None))


class SpatialModel(BaseEstimator):
    """An estimator that finds columns by name in a DataFrame, and by position in an array."""

    _sampled: np.ndarray | None = None

    def needs(self) -> Needs:
        """State what the fitted model must be given to predict.

        Returns
        -------
        Needs
            The columns that it reads, the categories that it knows, and its sampled locations.
        """
        return replace(_fitted_columns(self), locations=self._sampled)

    @property
    def locations_(self) -> np.ndarray:
        """The distinct locations of the samples: (locations, 2)."""
        if self._sampled is None:
            raise AttributeError(f"This {type(self).__name__} has no sampled locations.")
        return self._sampled

    @locations_.setter
    def locations_(self, points: np.ndarray) -> None:
        self._sampled = points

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
        """Convert targets to a table with the column names that the model was fitted on.

        Parameters
        ----------
        X : DataFrame or array of shape (targets, columns)
            The targets. They are refused if their coordinates cannot be in the samples' CRS.

        Returns
        -------
        DataFrame
            A row for each target.
        """
        check_is_fitted(self)
        table = self._with_names(X)
        if self._sampled is not None:
            require_near_samples(table, self._sampled)
        return table

    def _with_names(self, X: Any) -> pd.DataFrame:
        if has_named_columns(X):
            return as_table(X)
        table = as_table(X, min_columns=1)
        width = table.shape[1]
        if width == self.n_features_in_:
            return table.set_axis(self._columns, axis=1)
        if width != 2 or self.needs().columns != ():
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the same columns as to fit."
            )
        return table

    def _as_fitted(self, table: pd.DataFrame, names: list[str]) -> Any:
        """Some columns, as a DataFrame or an array according to what `fit` was given."""
        require_columns(table, names)
        return table[names] if hasattr(self, "feature_names_in_") else table[names].to_numpy()
