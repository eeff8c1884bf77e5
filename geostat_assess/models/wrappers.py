"""Estimators inside wrappers: hiding the coordinates from them, and passing on fit arguments."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from geostat_assess.errors import InputError
from geostat_assess.model.spatial_model import SpatialModel, has_sd
from geostat_assess.models.base import SpatialRegressor
from geostat_assess.samples.table import COORDINATES, in_row_order


def without_coordinates(estimator: Any) -> "WithoutCoordinates":
    """Wrap an estimator so that it sees every column except x and y.

    Mapping and spatial validation need the coordinates in `X`. This keeps a model from using them
    as features.

    Parameters
    ----------
    estimator : scikit-learn regressor, classifier or pipeline
        The model to wrap. It is cloned when the wrapper is fitted.

    Returns
    -------
    WithoutCoordinates
        An unfitted estimator. The parameters of the wrapped model are named
        ``estimator__<name>``, and the fitted clone is ``estimator_``.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = without_coordinates(LinearRegression()).fit([[0, 0, 1], [5, 9, 2]], [10, 20])
    >>> model.estimator_.coef_.round(6)
    array([10.])
    """
    return (WithoutCoordinatesWithSd if has_sd(estimator) else WithoutCoordinates)(estimator)


def _passed_through(method: str) -> Any:
    """Make a method that calls the wrapped estimator's, and exists only if that one does."""

    def call(self: "WithoutCoordinates", X: Any) -> np.ndarray:
        covariates = self._covariates(X)
        return getattr(self.estimator_, method)(covariates)

    call.__name__ = method
    call.__doc__ = f"Call the estimator's ``{method}`` on the covariates."
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))(
        call
    )


class WithoutCoordinates(MetaEstimatorMixin, SpatialModel):
    """An estimator that is fitted to the covariates only. See `without_coordinates`."""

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
    """The wrapper for an estimator that also predicts a standard deviation.

    It is a separate class because `has_sd` looks for ``return_std`` in the signature of `predict`.
    """

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The estimator's prediction, and with `return_std` its standard deviation."""
        covariates = self._covariates(X)
        return self.estimator_.predict(covariates, **({"return_std": True} if return_std else {}))


def fit_arguments(model: Any, row_arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Turn per-row arguments such as `censored` into keyword arguments of ``model.fit``.

    Arguments that the model does not take are dropped. If a wrapper would not pass one on to a
    model inside it that does take it, `InputError` is raised.
    """
    keywords = {name: _keyword(model, name) for name in row_arguments}
    return {keyword: row_arguments[name] for name, keyword in keywords.items() if keyword}


def _keyword(model: Any, name: str) -> str | None:
    """Return the keyword under which ``model.fit`` takes the argument `name`, or None."""
    if has_fit_parameter(model, name):
        return name
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        keyword = _keyword(last, name)
        return keyword and f"{step}__{keyword}"
    if isinstance(model, BaseSearchCV | WithoutCoordinates) and (
        keyword := _keyword(model.estimator, name)
    ):
        return keyword
    if isinstance(model, SpatialRegressor):
        # A blend passes every keyword on to its parts. The other composite models krige residuals
        # or indicators, to which the detection limits and errors of the values do not apply.
        return name if inspect.getfullargspec(model.fit).varkw else None
    settings = model.get_params() if hasattr(model, "get_params") else {}
    for part in _estimators_in(settings):
        if has_fit_parameter(part, name):
            raise InputError(
                f"{type(model).__name__} would not pass {name}= on to the {type(part).__name__} "
                "inside it. Use that model alone, as the last step of a Pipeline, or as the "
                "estimator of GridSearchCV."
            )
    return None


def _estimators_in(settings: Any) -> list[Any]:
    """The models among a wrapper's parameters, also those in a grid of candidates."""
    if isinstance(settings, Mapping):
        settings = list(settings.values())
    if isinstance(settings, list | tuple):
        return [part for setting in settings for part in _estimators_in(setting)]
    return [settings] if hasattr(settings, "fit") else []
