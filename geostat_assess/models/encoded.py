"""Machine-learning regressors on numerically encoded features."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from geostat_assess.models.base import SpatialRegressor, in_pieces
from geostat_assess.samples.drift import Drift, Term
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.table import COORDINATES, is_categorical, numbers


class EncodedRegressor(SpatialRegressor):
    """Any regressor, fitted to the coordinates and covariates after encoding them as numbers.

    Numeric columns are standardised, and each category becomes an indicator column.

    Parameters
    ----------
    estimator : scikit-learn regressor
        It receives an array that begins with x and y.
    full_rank : bool
        Whether to drop reference categories and constant or collinear columns. A linear model
        needs this, whereas trees can make use of those columns.

    Attributes
    ----------
    estimator_ : scikit-learn regressor
        The fitted clone.
    notes_ : list of str
        What was decided during the fit, and any warnings.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"x": [0, 1, 2, 3], "y": [0, 0, 0, 0], "soil": list("abab")})
    >>> model = EncodedRegressor(LinearRegression(), full_rank=True).fit(X, [1, 7, 3, 9])
    >>> model.predict(X.assign(soil="a")).round(6)
    array([1., 2., 3., 4.])
    """

    def __init__(self, estimator: Any, *, full_rank: bool = False) -> None:
        self.estimator = estimator
        self.full_rank = full_rank

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the encoding and a clone of the estimator. Replicates are not merged.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_columns)
            The projected coordinates x and y, and any covariates. In an array, the first two
            columns are the coordinates.
        y : array of shape (n_samples,)
            The measured values.

        Returns
        -------
        self
        """
        table, values, _ = self._samples(X, y)
        names = [*COORDINATES, *(name for name in table.columns if name not in COORDINATES)]
        # Rows are not merged here, so a covariate that varies within a location is of use.
        rows = Locations(np.empty((len(table), 2)), np.arange(len(table)), np.ones(len(table)))
        encode = Drift.fit if self.full_rank else every_term
        self.drift_ = encode(table, names, rows)
        self.notes_ = self.drift_.notes
        self.estimator_ = clone(self.estimator).fit(self._features(table), values)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Encode the targets and predict them with the fitted estimator.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.

        Returns
        -------
        array of shape (n_targets,)
            The predictions, in the units of `y`.
        """
        table = self.named(X)
        return in_pieces(
            lambda rows: np.ravel(self.estimator_.predict(self._features(table.iloc[rows]))),
            len(table),
            1 + len(self.drift_.terms),
        )

    def _features(self, table: pd.DataFrame) -> np.ndarray:
        matrix = self.drift_.matrix(table)
        return matrix[:, 1:] if self.drift_.terms else matrix


def every_term(table: pd.DataFrame, names: list[str], rows: Locations) -> Drift:
    """Standardise each numeric column and give each category an indicator, even if redundant."""
    categorical = [name for name in names if is_categorical(table[name])]
    levels = Drift.fit(table, categorical, rows).levels if categorical else {}
    terms = []
    scales = []
    for name in names:
        if name in levels:
            terms += [Term(((name, level),)) for level in levels[name]]
            scales += [(0.0, 1.0)] * len(levels[name])
        else:
            column = numbers(table[name], f"Column {name!r}")
            terms.append(Term(((name, None),)))
            scales.append((column.mean(), column.std() if np.ptp(column) else 1.0))
    centres, spreads = np.transpose(scales)
    return Drift(tuple(terms), levels, centres, spreads)
