"""Turn fitted models into the content of an archive and back. docs/saved-models.md has the format.

Everything that was estimated is stored, so a loaded model does not depend on how later versions
fit one.
"""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike
from geostat_assess.kriging.archive import read_archive, write_archive
from geostat_assess.kriging.estimators import ExternalDriftKriging, Kriging, OrdinaryKriging
from geostat_assess.kriging.field import Field
from geostat_assess.kriging.migration import from_format_1
from geostat_assess.kriging.piecewise import Piecewise
from geostat_assess.kriging.recipe import Parameters
from geostat_assess.kriging.strata import KrigingModel, StratifiedKriging
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import BoxCox, Identity, Log, Transform
from geostat_assess.samples.drift import Drift
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.table import COORDINATES, is_categorical
from geostat_assess.variogram.model import Variogram

_TRANSFORMS: dict[str, Any] = {kind.__name__: kind for kind in (Identity, Log, BoxCox, Piecewise)}


def save_model(model: KrigingModel, path: PathLike) -> None:
    """See `ExternalDriftKriging.save`."""
    write_archive(path, _content(model))


def load_model(path: PathLike) -> KrigingModel:
    """Read a model that ``model.save`` wrote. It predicts and simulates as it did then.

    Examples
    --------
    >>> import tempfile, geostat_assess as ga
    >>> model = ga.OrdinaryKriging(variogram=ga.Variogram(1)).fit([[0, 0], [1, 1]], [1, 3])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.npz")
    ...     load_model(f"{folder}/model.npz").predict([[5, 5]])
    array([2.])
    """
    content = read_archive(path)
    try:
        return _model(from_format_1(content, _as_transform) if content["format"] == 1 else content)
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(
            f"{path} is damaged: {error!r}. Write it again with model.save."
        ) from error


def _content(model: KrigingModel) -> dict[str, Any]:
    common = {
        "feature_names": getattr(model, "feature_names_in_", None),
        "n_features": model.n_features_in_,
        "samples": _samples(model.training_, [*model.drift_.columns, *model.drift_.levels]),
    }
    return common | (_strata(model) if isinstance(model, StratifiedKriging) else _single(model))


def _model(content: dict[str, Any]) -> Any:
    restore = _as_strata if "strata" in content else _as_single
    model = restore(content, _training(content["samples"]))
    model.n_features_in_ = content["n_features"]
    if content["feature_names"] is not None:
        model.feature_names_in_ = np.array(content["feature_names"], dtype=object)
    return model


def _strata(model: StratifiedKriging) -> dict[str, Any]:
    options = {
        "by": model.by,
        "min_samples": model.min_samples,
        "model": model.model and _options(model.model),
    }
    strata = {name: _content(part) for name, part in model.models_.items()}
    return {"options": options, "strata": strata, "notes": model.own_notes_}


def _as_strata(content: dict[str, Any], training: Training) -> KrigingModel:
    options = content["options"]
    template = options["model"] and _unfitted(options["model"])
    models = {name: _model(part) for name, part in content["strata"].items()}
    model = StratifiedKriging(**options | {"model": template})
    return model.adopt(training, models, content["notes"])


def _single(model: Kriging) -> dict[str, Any]:
    return {
        "options": _options(model),
        "field": _field(model.field_),
        "members": [_field(member) for member in model.members() if member is not model.field_],
        "notes": model.notes_,
    }


def _as_single(content: dict[str, Any], training: Training) -> KrigingModel:
    model = _unfitted(content["options"])
    field = _restored(model, training, content["field"])
    members = [_restored(model, training, member) for member in content["members"]]
    parameters = Parameters(field.transform, field.variogram)
    model.adopt(parameters, field, members or [field], content["notes"])
    return model


def _terms(drift: Drift) -> list[str]:
    """The drift by name, since columns that it does not use are not stored."""
    products = [":".join(name for name, _ in term.factors) for term in drift.terms]
    dropped = [name for name in drift.levels if name not in drift.columns]
    return list(dict.fromkeys(products + dropped))


def _options(model: Kriging) -> dict[str, Any]:
    options, recipe = model.get_params(), model.recipe()
    if recipe.given:
        options["variogram"] = recipe.given.to_dict()
    if isinstance(recipe.transform, Transform):
        options["transform"] = _transform(recipe.transform)
    if not isinstance(options.get("drift"), str | None):
        options["drift"] = list(options["drift"])
    return options


def _unfitted(options: dict[str, Any]) -> Kriging:
    options = dict(options)
    if isinstance(options["variogram"], dict):
        options["variogram"] = Variogram.from_dict(options["variogram"])
    if isinstance(options["transform"], dict):
        options["transform"] = _as_transform(options["transform"])
    return ExternalDriftKriging(**options) if "drift" in options else OrdinaryKriging(**options)


def _samples(training: Training, covariates: list[str]) -> dict[str, Any]:
    table = training.table_of()
    columns = {name: table[name].to_numpy() for name in dict.fromkeys([*COORDINATES, *covariates])}
    levels = {
        name: list(pd.factorize(table[name], sort=True)[1])
        for name in columns
        if is_categorical(table[name])
    }
    return {
        "columns": columns,
        "levels": levels,
        "labels": _labels(table.index),
        "label_name": table.index.name,
        "drift": _terms(training.drift),
        "values": training.values,
        "censored": training.censored,
        "above": training.above,
        "error_variance": training.error_variance,
    }


def _labels(index: pd.Index) -> np.ndarray:
    return np.array(index if index.dtype.kind in "iu" else list(map(str, index)))


def _training(samples: dict[str, Any]) -> Training:
    index = pd.Index(samples["labels"], name=samples["label_name"])
    kinds = {name: pd.CategoricalDtype(levels) for name, levels in samples["levels"].items()}
    table = pd.DataFrame(samples["columns"], index).astype(kinds)
    names = "values", "drift", "error_variance", "censored", "above"
    return Training.of(table, *(samples[name] for name in names))


def _transform(transform: Any) -> dict[str, Any]:
    return {"type": type(transform).__name__, **asdict(transform)}


def _as_transform(content: dict[str, Any]) -> Transform:
    return _TRANSFORMS[content["type"]](**{k: v for k, v in content.items() if k != "type"})


def _field(field: Field) -> dict[str, Any]:
    observations = field.system.observations
    return {
        "transform": _transform(field.transform),
        "variogram": field.variogram.to_dict(),
        "low": field.certain.low,
        "high": field.certain.high,
        "observed": observations.values,
        "noise": observations.noise,
    }


def _restored(model: Kriging, training: Training, content: dict[str, Any]) -> Field:
    variogram = Variogram.from_dict(content["variogram"])
    observations = training.observations(content["observed"])._replace(noise=content["noise"])
    system = model.recipe().system(variogram.compiled(), observations, training)
    transform = _as_transform(content["transform"])
    return Field(transform, variogram, system, training, Intervals(content["low"], content["high"]))
