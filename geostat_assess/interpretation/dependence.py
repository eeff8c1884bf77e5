"""scikit-learn's partial dependence, in any space and in the form of the other effects."""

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
    """The mean prediction when a feature has the same value in all samples.

    With correlated features this asks the model about combinations that never occur. The
    arguments, and the values of each feature, are those of `accumulated_local_effects`.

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
    response, curves = Response.of(model, X, space), {}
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
    """A response as an estimator, since scikit-learn would not keep the type of a category."""

    def __init__(self, response: Response) -> None:
        self.response = response

    def fit(self, X: Any, y: Any) -> "_Coded":
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.response(X)

    def __sklearn_is_fitted__(self) -> bool:
        return True
