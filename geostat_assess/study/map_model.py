"""The model that the option --model names, for `map` and `plan`."""

from typing import Any

from geostat_assess.errors import InputError, listing, require_choice
from geostat_assess.kriging.estimators import ExternalDriftKriging, Kriging, OrdinaryKriging
from geostat_assess.models.additive import METHODS, require_method
from geostat_assess.models.auto.estimator import AutoKriging
from geostat_assess.models.catalog import MODEL_NAMES
from geostat_assess.models.regressors import REGRESSORS
from geostat_assess.samples.drift import DriftTerms
from geostat_assess.variogram.model import Variogram

# These two combine a forest with kriging, as a forest in the drift does.
_FORESTS_WITH_KRIGING = ("rk", "okrf")
MAP_MODELS = ("auto", "ok", "ked", *REGRESSORS, *_FORESTS_WITH_KRIGING)


def require_map_model(name: str, focus: Any = "auto") -> None:
    """Check the name of the model, and that it can be focused if that is asked for."""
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


def map_model(
    name: str,
    drift: DriftTerms | None,
    settings: dict[str, Any],
    n_jobs: int | None,
    focus: Any = "auto",
) -> Kriging:
    """The unfitted model. `settings` are the keyword arguments that all kriging models take.

    A given variogram, or a focus that is switched on or off, describes the textbook model. With
    either, "auto" therefore means "ked".
    """
    require_map_model(name, focus)
    if name == "ok":
        return OrdinaryKriging(n_jobs=n_jobs, **settings)
    textbook = isinstance(settings.get("variogram"), Variogram) or focus != "auto"
    if name == "ked" or (name == "auto" and textbook):
        return ExternalDriftKriging(drift, n_jobs=n_jobs, **settings)
    learner = "rf" if name in _FORESTS_WITH_KRIGING else name
    return AutoKriging(learner, drift, n_jobs=n_jobs, **settings)
