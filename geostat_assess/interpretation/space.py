"""The base class of feature spaces: invertible transformations of some of the features."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError, listing
from geostat_assess.interpretation.features import feature_table, number_matrix
from geostat_assess.plotting.interpretation import plot_loadings
from geostat_assess.samples.table import as_table, has_geometry, has_named_columns, require_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUND_TRIP = 1e-9  # tolerance of the inverse, relative to a column's largest magnitude


class Space(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The identity transformation, and the base class of all other feature spaces.

    A subclass implements `_prepare`, `_forward` and `_backward`. Each component takes the place of
    one input column, and the other columns pass through unchanged.

    Attributes
    ----------
    inputs_, components_ : list of str
        The columns that are replaced, and those that replace them.
    loadings_ : DataFrame of shape (n_inputs, n_components)
        By default, the correlation of each input with each component.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the transformation, and check that its inverse restores the samples.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The original features.
        y : any
            Ignored.

        Returns
        -------
        self
        """
        table = feature_table(X)
        self.feature_names_in_ = table.columns.to_numpy(dtype=object)
        self.n_features_in_ = table.shape[1]
        self.inputs_, self.components_ = self._prepare(table)
        names = pd.Index(self.get_feature_names_out())
        if names.has_duplicates:
            raise InputError(
                f"The space would have two columns named {names[names.duplicated()][0]!r}. "
                "Rename the column or the component."
            )
        self._require_inverse(table)
        self.loadings_ = pd.DataFrame(self._loadings(table), self.inputs_, self.components_)
        return self

    def fitted_to(self, X: Any) -> Self:
        """Return a fitted space for these samples, without changing this one.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The original features.

        Returns
        -------
        Space
            If this space is fitted, the space itself, after checking that its inverse restores
            `X`. Otherwise a copy fitted to `X`.
        """
        if not hasattr(self, "loadings_"):
            return clone(self).fit(X)
        table = feature_table(X)
        if extra := [name for name in table.columns if name not in self.feature_names_in_]:
            raise InputError(
                f"X has the columns {listing(map(repr, extra))}, which the space was not fitted "
                "to. Fit it to the same columns, or pass it unfitted."
            )
        self._require_inverse(table)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Replace the input columns by the components.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_features)
            The original features, with the same columns as in `fit`.

        Returns
        -------
        DataFrame of shape (n_rows, n_features)
            The components and the unchanged columns.
        """
        check_is_fitted(self)
        table = _named(X, self.feature_names_in_)
        if not self.inputs_:
            return table
        return _replaced(table, self.inputs_, self.components_, self._forward(table))

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """Restore the original features from the components.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_features)
            The columns that `transform` returns.

        Returns
        -------
        DataFrame of shape (n_rows, n_features)
            The original features.
        """
        check_is_fitted(self)
        table = _named(X, self.get_feature_names_out())
        if not self.inputs_:
            return table
        return _replaced(table, self.components_, self.inputs_, self._backward(table))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : any
            Ignored. scikit-learn's pipelines pass it.

        Returns
        -------
        array of str, of shape (n_features,)
        """
        renamed = dict(zip(self.inputs_, self.components_, strict=True))
        return np.array([renamed.get(name, name) for name in self.feature_names_in_], dtype=object)

    def plot(self, ax: "Axes | None" = None, components: list[str] | None = None) -> "Axes":
        """Draw the loadings as a heat map.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. Default: those of a new figure.
        components : list of str, optional
            The components to draw. Default: the first 12. For principal components, those that
            explain 90% of each group's variance, and at most 6 of each group.

        Returns
        -------
        matplotlib Axes
        """
        check_is_fitted(self)
        chosen = self._leading() if components is None else components
        require_columns(self.loadings_, chosen)
        return plot_loadings(self.loadings_[chosen], ax)

    def _prepare(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        """Fit the transformation, and return the names of its inputs and of its components."""
        return [], []

    def _forward(self, table: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def _backward(self, table: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def _leading(self) -> list[str]:
        return self.components_[:12]

    def _loadings(self, table: pd.DataFrame) -> np.ndarray:
        if not self.inputs_:
            return np.empty((0, 0))
        inputs = number_matrix(table, self.inputs_)
        components = self._forward(table)
        return _standardized(inputs).T @ _standardized(components) / len(table)

    def _require_inverse(self, table: pd.DataFrame) -> None:
        if not self.inputs_:
            return
        original = number_matrix(table, self.inputs_)
        restored = self.inverse_transform(self.transform(table))[self.inputs_].to_numpy()
        errors = np.abs(restored - original).max(axis=0)
        for position in np.flatnonzero(
            errors > _ROUND_TRIP * np.abs(original).max(axis=0).clip(1e-3)
        ):
            raise InputError(
                f"The space does not invert: column {self.inputs_[position]!r} comes back off by "
                f"up to {errors[position]:.3g}. Use a map with an exact inverse."
            )


def spreads(values: np.ndarray) -> np.ndarray:
    """The standard deviation of each column, and 1 for a constant one."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)


def _named(X: Any, names: np.ndarray) -> pd.DataFrame:
    """The columns in their fitted order, found by name or, in an array, by position."""
    if has_named_columns(X):
        table = as_table(X) if has_geometry(X) else X
        require_columns(table, names)
        return table[list(names)]
    if np.ndim(X) != 2 or np.shape(X)[1] != len(names):
        raise InputError(f"X has the shape {np.shape(X)}. Pass the {len(names)} fitted columns.")
    return pd.DataFrame(np.asarray(X), columns=list(names)).infer_objects()


def _replaced(
    table: pd.DataFrame, old: list[str], new: list[str], values: np.ndarray
) -> pd.DataFrame:
    if values.shape != (len(table), len(new)):
        raise InputError(
            f"The space does not invert: it turns {len(old)} columns into the shape "
            f"{values.shape}. Keep as many components as features."
        )
    for position in np.flatnonzero(~np.isfinite(values).all(axis=0)):
        count = (~np.isfinite(values[:, position])).sum()
        raise InputError(
            f"The space gives no finite {new[position]!r} in {count:,} of {len(table):,} rows. Use "
            "a map that is defined, both ways, for every combination of the features' values."
        )
    swaps = dict(zip(old, zip(new, values.T, strict=True), strict=True))
    columns = dict(swaps.get(name) or (name, table[name].array) for name in table.columns)
    return pd.DataFrame(columns, table.index)


def _standardized(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / spreads(values)
