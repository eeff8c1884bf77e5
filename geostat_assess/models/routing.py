"""Pass `censored` and the other per-row arguments of `fit` through wrappers to the model inside."""

import inspect
from collections.abc import Mapping
from typing import Any

from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from geostat_assess.errors import InputError
from geostat_assess.models.base import SpatialRegressor
from geostat_assess.models.nonspatial import WithoutCoordinates


def fit_arguments(model: Any, row_arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments by which ``model.fit`` takes them, without those it has no use for.

    A wrapper that would hide one from a model that needs it is refused.
    """
    keywords = {name: _keyword(model, name) for name in row_arguments}
    return {keyword: row_arguments[name] for name, keyword in keywords.items() if keyword}


def _keyword(model: Any, name: str) -> str | None:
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
        # A blend hands any keyword to its parts. Our other composites krige no concentrations.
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
