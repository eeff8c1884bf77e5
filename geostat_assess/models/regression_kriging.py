"""Any regressor, plus kriging of its residuals."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline

from geostat_assess.errors import InputError, require_count
from geostat_assess.kriging.estimators import OrdinaryKriging
from geostat_assess.models.base import Composite
from geostat_assess.models.encoded import EncodedRegressor
from geostat_assess.models.wrappers import WithoutCoordinates
from geostat_assess.samples.locations import Locations, find_points
from geostat_assess.samples.table import coordinates, is_categorical
from geostat_assess.solvers.conditionals import scattered_order

# With fewer trees a sample may be in every bootstrap sample, and so have no out-of-bag prediction.
_ENOUGH_TREES = 40


class RegressionKriging(Composite):
    """A regressor's prediction plus the kriged residual.

    A flexible regressor nearly reproduces its training values, so its own residuals are too small.
    The residuals are therefore taken out of bag for a forest without replicates, and otherwise by
    cross-validation over locations. Rows that agree in every column are merged first. A target on
    a sampled location gets the mean of the samples there.

    Parameters
    ----------
    regressor : scikit-learn regressor
        The model of the trend. It receives all columns of `X`.
    kriging : OrdinaryKriging or ExternalDriftKriging, optional
        The model of the residuals.
        Default: ``OrdinaryKriging(transform="none", fit_method="matheron")``.
    n_splits : int
        Number of folds, if the residuals are cross-validated.

    Attributes
    ----------
    regressor_, kriging_ : estimators
        The fitted clones.
    residuals_ : array
        The held-out residual of each distinct row of `X`, in the units of `y`.
    notes_ : list of str
        What was decided during the fit, and any warnings.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> from sklearn.linear_model import LinearRegression
    >>> meuse = ga.datasets.load_meuse()
    >>> model = RegressionKriging(LinearRegression()).fit(meuse.X[["x", "y", "dist"]], meuse.y)
    >>> list(ga.predict_grid(model, ga.datasets.load_meuse_grid()))
    ['prediction', 'sd']
    """

    def __init__(self, regressor: Any, kriging: Any = None, *, n_splits: int = 5) -> None:
        self.regressor = regressor
        self.kriging = kriging
        self.n_splits = n_splits

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the regressor, then fit the kriging model to its held-out residuals.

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
        require_count("n_splits", self.n_splits, minimum=2)
        table, values, locations = self._samples(X, y)
        if len(locations.points) < 2:
            raise InputError("Held-out residuals need 2 or more locations, not 1 sample location.")
        self.values_ = locations.average(values)
        if len(locations.points) < len(table):
            table, values = _merge_equal_rows(table, values)
        self.residuals_ = values - self._fit_regressor(table, values)
        kriging = residual_kriging() if self.kriging is None else clone(self.kriging)
        self.kriging_ = kriging.fit(table, self.residuals_)
        self.notes_ = self.kriging_.notes_
        return self

    def _parts(self) -> list[Any]:
        return [self.regressor_, self.kriging_]

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the trend plus the residual. The sd is the kriging sd of the residual alone.

        Parameters
        ----------
        X : DataFrame or array of shape (n_targets, n_columns)
            The targets, with the same columns as in `fit`.
        return_std : bool
            Whether to return the standard deviation too.

        Returns
        -------
        mean : array of shape (n_targets,)
            The predictions, in the units of `y`.
        sd : array of shape (n_targets,)
            In the same units. Returned only with `return_std`.
        """
        table = self.named(X)
        kriged = self.kriging_.predict(table, return_std=return_std)
        mean = self._predict_part(self.regressor_, table) + (kriged[0] if return_std else kriged)
        # At a sample the regressor already fits part of the held-out residual, so adding the two
        # would count that part twice.
        location = find_points(coordinates(table), self.locations_)
        mean = np.where(location < 0, mean, self.values_[location])
        return (mean, kriged[1]) if return_std else mean

    def _fit_regressor(self, table: pd.DataFrame, values: np.ndarray) -> np.ndarray:
        """Fit ``regressor_``, and predict each row without the rows at its location."""
        features = self._as_fitted(table, self._columns)
        locations = Locations.of(coordinates(table))
        regressor = clone(self.regressor)
        out_of_bag = len(locations.points) == len(table) and _is_bagged(_innermost(regressor))
        if out_of_bag:
            _innermost(regressor).set_params(oob_score=True)
        self.regressor_ = regressor.fit(features, values)
        if out_of_bag:
            return np.ravel(_innermost(regressor).oob_prediction_)
        folds = _folds(table, locations, self.n_splits)
        return np.ravel(cross_val_predict(self.regressor, features, values, cv=folds))


def residual_kriging(**options: Any) -> OrdinaryKriging:
    """Return ordinary kriging for residuals: by default untransformed, with a least-squares fit."""
    return OrdinaryKriging(**{"transform": "none", "fit_method": "matheron", **options})


def _merge_equal_rows(table: pd.DataFrame, values: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    keys = pd.util.hash_pandas_object(table, index=False).to_numpy()
    codes = pd.factorize(keys)[0]
    first = np.unique(codes, return_index=True)[1]
    return table.iloc[first], np.bincount(codes, values) / np.bincount(codes)


def _innermost(model: Any) -> Any:
    """The estimator inside wrappers that leave its predictions as they are."""
    if isinstance(model, Pipeline):
        return _innermost(model[-1])
    if isinstance(model, EncodedRegressor | WithoutCoordinates):
        return _innermost(getattr(model, "estimator_", model.estimator))
    return model


def _is_bagged(model: Any) -> bool:
    bagged = hasattr(model, "oob_score") and getattr(model, "bootstrap", False)
    return bool(bagged and model.n_estimators >= _ENOUGH_TREES)


def _folds(
    table: pd.DataFrame, locations: Locations, n_splits: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split the locations into random folds.

    If a fold holds all rows of a category, they stay in its training set too, because a model
    cannot predict a category that it has not seen.
    """
    fold = (scattered_order(len(locations.points)) % n_splits)[locations.of_row]
    categories = [pd.factorize(column)[0] for _, column in table.items() if is_categorical(column)]
    splits = []
    for number in np.unique(fold):
        test, train = fold == number, fold != number
        for codes in categories:
            train |= ~np.isin(codes, codes[train])
        splits.append((np.flatnonzero(train), np.flatnonzero(test)))
    return splits
