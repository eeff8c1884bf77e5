"""The model that the option --model names, for `map` and `plan`."""

from typing import Any

import xarray as xr

from geostat_assess.errors import InputError, listing, require_choice
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.kriging.estimators import ExternalDriftKriging, Kriging, OrdinaryKriging
from geostat_assess.kriging.strata import KrigingModel, StratifiedKriging
from geostat_assess.models.additive import METHODS, require_method
from geostat_assess.models.auto.estimator import AutoKriging
from geostat_assess.models.catalog import MODEL_NAMES
from geostat_assess.models.regressors import REGRESSORS
from geostat_assess.study.inputs import KrigingOptions
from geostat_assess.study.options import MapOptions, PlanOptions
from geostat_assess.variogram.model import Variogram

# These two combine a forest with kriging, as a forest in the drift does.
_FORESTS_WITH_KRIGING = ("rk", "okrf")
MAP_MODELS = ("auto", "ok", "ked", *REGRESSORS, *_FORESTS_WITH_KRIGING)


def require_map_model(study: MapOptions | PlanOptions, focus: Any = "auto") -> None:
    """Check the model's name and its strata, and that it can be focused if that is asked for."""
    name, strata = study.model, study.strata
    if name not in MAP_MODELS and (name in MODEL_NAMES or "+" in str(name)):
        raise InputError(
            f"--model {name} gives no realisations, and so no interval for the area. Choose from "
            f"{listing(MAP_MODELS, len(MAP_MODELS))}."
        )
    require_choice("model", name, MAP_MODELS)
    if name in METHODS:
        require_method(name)
    if focus in ("on", True) and name not in ("auto", "ok", "ked"):
        raise InputError(f"--focus on needs --model ok or ked, not {name}. Leave out --focus.")
    if strata is not None and strata not in study.covariates:
        raise InputError(f"--strata {strata} needs --covariate {strata}=RASTER_OR_POLYGONS.")


def map_model(
    study: MapOptions | PlanOptions, options: KrigingOptions, grid: xr.Dataset, focus: Any = "auto"
) -> KrigingModel:
    """The unfitted model, in the grid's unit of distance.

    A given variogram, or a focus that is switched on or off, describes the textbook model. With
    either, "auto" therefore means "ked".
    """
    name = study.model
    settings: dict[str, Any] = options.in_units_of(metres_per_unit(grid)) | {"n_jobs": study.jobs}
    textbook = isinstance(options.variogram, Variogram) or focus != "auto"
    model: Kriging
    if name == "ok":
        model = OrdinaryKriging(**settings)
    elif name == "ked" or (name == "auto" and textbook):
        model = ExternalDriftKriging(study.drift, **settings)
    else:
        learner = "rf" if name in _FORESTS_WITH_KRIGING else name
        model = AutoKriging(learner, study.drift, **settings)
    return StratifiedKriging(model, study.strata) if study.strata else model
