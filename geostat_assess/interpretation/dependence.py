"""Partial dependence of a model on its features or their components, by scikit-learn."""

from typing import Any

import numpy as np
from sklearn import inspection
from sklearn.base import BaseEstimator, RegressorMixin

from geostat_assess.errors import require_count
from geostat_assess.interpretation.ale import Intervals
from geostat_assess.interpretation.features import Patterns
from geostat_assess.interpretation.wrapped import Response
from geostat_assess.models.effects import Effects


def partial_dependence(
    model: Any, X: Any, features: Patterns | None = None, *, space: Any = None, bins: int = 20
) -> Effects:
    """Compute the mean prediction when a feature is set to the same value in all samples.

    With correlated features this evaluates the model at combinations that never occur.
    `accumulated_local_effects` avoids that, and uses the same values of each feature.

    Parameters
    ----------
    model : estimator
        A fitted regressor, or a fitted classifier with ``predict_proba``.
    X : DataFrame or array of shape (n_samples, n_features)
        The samples, with the columns that the model was fitted to.
    features : str or list of str, optional
        Names or patterns such as ``"ndvi*"``, among the columns of the space. Default: all.
    space : feature space or scikit-learn transformer, optional
        An invertible transformation such as `PrincipalComponents`, whose components are then
        explained. Default: the original features.
    bins : int
        A numeric feature is evaluated at ``bins + 1`` quantiles. Ties make them fewer.

    Returns
    -------
    Effects
        The mean prediction, or mean class probability, along each feature.

    References
    ----------
    Friedman (2001).

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"depth": [0, 1, 2]})
    >>> effects = partial_dependence(LinearRegression().fit(X, [5, 8, 11]), X)
    >>> effects.curve("depth")["prediction"].round(6).tolist()
    [5.0, 8.0, 11.0]
    """
    require_count("bins", bins)
    response = Response.of(model, X, space)
    curves = {}
    for name in response.features(features):
        axis = Intervals.of(response, name, bins)
        found = inspection.partial_dependence(
            _Coded(response),
            response.matrix,
            [axis.column],
            custom_values={axis.column: axis.edges},
            method="brute",
        )
        curves[name] = axis.labels, found["average"].T
    return Effects.of("Partial dependence", curves, response.outputs, response.table)


class _Coded(RegressorMixin, BaseEstimator):
    """An estimator of encoded features, since scikit-learn would lose a category's dtype."""

    def __init__(self, response: Response) -> None:
        self.response = response

    def fit(self, X: Any, y: Any) -> "_Coded":
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.response(X)

    def __sklearn_is_fitted__(self) -> bool:
        return True
