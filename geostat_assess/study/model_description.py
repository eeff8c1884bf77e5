"""Describe a fitted kriging model in plain data, for summary.json and for the report."""

import math
from typing import Any

import numpy as np

from geostat_assess.errors import InputError
from geostat_assess.kriging.estimators import Kriging
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.model.random_field import RandomField
from geostat_assess.models.auto.estimator import AutoKriging
from geostat_assess.report.map_results import ModelCurves, ModelDescription

_MOST_STRATA_DRAWN = 6
_MOST_PAIRED_LOCATIONS = 25_000


def describe_models(
    model: KrigingModel, focused: RandomField, metres: float, with_curves: bool
) -> tuple[list[ModelDescription], list[ModelDescription]]:
    """Describe each stratum of the concentration model, and of the focused model.

    A stratum that the two models share has the same description in both lists. `metres` is the
    length of the coordinates' unit. Only a report needs the curves, which take time to compute.
    """
    descriptions, focused_descriptions = [], []
    focused_strata = _strata(focused)
    for number, (stratum, part) in enumerate(_strata(model).items()):
        drawn = with_curves and number < _MOST_STRATA_DRAWN
        description = _describe(part, stratum, metres, drawn)
        descriptions.append(description)
        if focused_strata[stratum] is not part:
            description = _describe(focused_strata[stratum], stratum, metres, drawn)
        focused_descriptions.append(description)
    return descriptions, focused_descriptions


def _strata(model: RandomField) -> dict[str | None, Kriging]:
    assert isinstance(model, KrigingModel)
    return {None: model} if isinstance(model, Kriging) else dict(model.models_.items())


def _describe(model: Kriging, stratum: str | None, metres: float, drawn: bool) -> ModelDescription:
    return ModelDescription(
        stratum=stratum,
        n_locations=len(model.locations_),
        transform=model.transform_.name,
        transform_detail=str(model.transform_),
        censored_up_to=model.censor_below,
        variogram=model.variogram_.rescaled(distance=metres),
        coefficients=model.coefficients_.reset_index(),
        curves=_curves(model) if drawn else None,
        adaptations=_adaptations(model) if isinstance(model, AutoKriging) else None,
    )


def _adaptations(model: AutoKriging) -> dict[str, Any]:
    plain, second = model.parts_[0], model.parts_[-1]
    factors = plain.scale.at(model.locations_).expected
    weight = 1.0 if second.hot_spots else second.count / (plain.count + second.count)
    return {
        "learner": model.learner if model.learned_drift_.learner else None,
        "local_scale": np.quantile(factors, [0.05, 0.95]).tolist(),
        "second_field": None
        if second is plain
        else {"level": second.level, "hot_spots": second.hot_spots, "weight": weight},
    }


def _curves(model: Kriging) -> ModelCurves:
    n_locations = len(model.locations_)
    every = math.ceil(n_locations / _MOST_PAIRED_LOCATIONS)
    try:
        empirical = model.empirical_variogram(every, n_lags=15 if n_locations < 1_000 else 40)
    except InputError:  # With a given variogram, the samples may be too few to fill any lag.
        empirical = None
    return ModelCurves(
        variogram=model.variogram_,
        empirical_variogram=empirical,
        paired_one_in=every,
        transform=model.transform_.forward,
        values=model.training_.censored_up_to(model.censor_below).intervals.values,
    )
