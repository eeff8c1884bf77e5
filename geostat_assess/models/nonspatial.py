"""Hide the coordinates from an estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from geostat_assess.errors import InputError
from geostat_assess.model.spatial_model import SpatialModel, has_sd
from geostat_assess.samples.table import COORDINATES, in_row_order


def without_coordinates(estimator: Any) -> "WithoutCoordinates":
    """Wrap a regressor, classifier or pipeline so that it sees every column but x and y.

    Its parameters become ``estimator__<name>``, and the fitted clone is ``estimator_``.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = without_coordinates(LinearRegression()).fit([[0, 0, 1], [5, 9, 2]], [10, 20])
    >>> model.estimator_.coef_.round(6)
    array([10.])
    """
    return (WithoutCoordinatesWithSd if has_sd(estimator) else WithoutCoordinates)(estimator)


def _passed_through(method: str) -> Any:
    """A method that exists only if the wrapped estimator has it."""

    def call(self: "WithoutCoordinates", X: Any) -> np.ndarray:
        covariates = self._covariates(X)
        return getattr(self.estimator_, method)(covariates)

    call.__name__, call.__doc__ = method, f"The estimator's ``{method}`` of the covariates."
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))(
        call
    )


class WithoutCoordinates(MetaEstimatorMixin, SpatialModel):
    """What `without_coordinates` returns."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """Fit a clone of the estimator on the covariates."""
        table = self._remember_columns(X)
        self._names = [name for name in table.columns if name not in COORDINATES]
        if not self._names:
            raise InputError(
                "X has only the 2 feature(s) x and y, which without_coordinates hides. Add a "
                "covariate, or use the estimator as it is."
            )
        covariates = self._as_fitted(table, self._names)
        values = in_row_order(table, y, "y")
        self.estimator_ = clone(self.estimator).fit(covariates, values, **options)
        return self

    predict = _passed_through("predict")
    predict_proba = _passed_through("predict_proba")
    predict_log_proba = _passed_through("predict_log_proba")
    decision_function = _passed_through("decision_function")

    def score(self, X: Any, y: Any, **options: Any) -> float:
        """The estimator's own score."""
        covariates = self._covariates(X)
        return self.estimator_.score(covariates, y, **options)

    @property
    def classes_(self) -> np.ndarray:
        """The labels of a classifier."""
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Tags:
        tags = get_tags(self.estimator)
        inputs = replace(tags.input_tags, sparse=False)
        return replace(tags, input_tags=inputs, transformer_tags=None, array_api_support=False)

    def _covariates(self, X: Any) -> Any:
        return self._as_fitted(self.named(X), self._names)


class WithoutCoordinatesWithSd(WithoutCoordinates):
    """A class of its own, since a model is known to have an sd by the signature of `predict`."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The estimator's prediction, and with `return_std` its standard deviation."""
        covariates = self._covariates(X)
        return self.estimator_.predict(covariates, **({"return_std": True} if return_std else {}))
