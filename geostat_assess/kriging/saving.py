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
from geostat_assess.kriging.adjustments import Adjustments
from geostat_assess.kriging.archive import read_archive, write_archive
from geostat_assess.kriging.estimators import ExternalDriftKriging, Kriging, OrdinaryKriging
from geostat_assess.kriging.field import Field
from geostat_assess.kriging.piecewise import Piecewise
from geostat_assess.kriging.recipe import Parameters
from geostat_assess.kriging.strata import KrigingModel, StratifiedKriging
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms import BoxCox, Identity, Log, Transform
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
        return _model(content)
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(
            f"{path} is damaged: {error!r}. Write it again with model.save."
        ) from error


def _content(model: KrigingModel) -> dict[str, Any]:
    content = {
        "feature_names": getattr(model, "feature_names_in_", None),
        "n_features": model.n_features_in_,
        "samples": _samples(
            model.training_, [*model.drift_.columns, *model.drift_.levels], _terms(model)
        ),
    }
    if isinstance(model, StratifiedKriging):
        options = {
            "by": model.by,
            "min_samples": model.min_samples,
            "model": model.model and _options(model.model),
        }
        strata = {name: _content(part) for name, part in model.models_.items()}
        return content | {"options": options, "strata": strata, "notes": model.own_notes_}
    adjustments, members = model.parameters_.adjustments, model.members()
    return content | {
        "options": _options(model),
        "caps": [
            [_labels(pd.Index([label]))[0], value, bound]
            for (label, value), bound in adjustments.caps.items()
        ],
        "censored_up_to": adjustments.level,
        "field": _field(model.field_),
        "members": [_field(member) for member in members if member is not model.field_],
        "notes": model.notes_,
    }


def _model(content: dict[str, Any]) -> Any:
    training, options = _training(content["samples"]), content["options"]
    model: Any
    if "strata" in content:
        model = StratifiedKriging(
            **options | {"model": options["model"] and _unfitted(options["model"])}
        )
        model.adopt(
            training,
            {name: _model(part) for name, part in content["strata"].items()},
            content["notes"],
        )
    else:
        model = _unfitted(options)
        field, *members = (
            _restored(model, training, f) for f in (content["field"], *content["members"])
        )
        caps = {(label, value): bound for label, value, bound in content["caps"]}
        parameters = Parameters(
            field.transform, field.variogram, Adjustments(caps, content["censored_up_to"])
        )
        model.adopt(parameters, field, members or [field], content["notes"])
    model.n_features_in_ = content["n_features"]
    if content["feature_names"] is not None:
        model.feature_names_in_ = np.array(content["feature_names"], dtype=object)
    return model


def _terms(model: KrigingModel) -> list[str]:
    """The drift by name, since columns that it does not use are not stored."""
    factors = [[name for name, _ in term.factors] for term in model.training_.drift.terms]
    used = {name for names in factors for name in names}
    return list(
        dict.fromkeys(
            [*map(":".join, factors), *(n for n in model.training_.drift.levels if n not in used)]
        )
    )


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


def _samples(training: Training, covariates: list[str], terms: list[str]) -> dict[str, Any]:
    table = training.table.iloc[training.rows]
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
        "drift": terms,
        "values": training.values,
        "censored": training.censored,
        "error_variance": training.error_variance,
    }


def _labels(index: pd.Index) -> np.ndarray:
    return np.array(index if index.dtype.kind in "iu" else list(map(str, index)))


def _training(samples: dict[str, Any]) -> Training:
    table = pd.DataFrame(
        samples["columns"], pd.Index(samples["labels"], name=samples["label_name"])
    )
    table = table.astype(
        {name: pd.CategoricalDtype(levels) for name, levels in samples["levels"].items()}
    )
    return Training.of(
        table, samples["values"], samples["drift"], samples["error_variance"], samples["censored"]
    )


def _transform(transform: Any) -> dict[str, Any]:
    return {"type": type(transform).__name__, **asdict(transform)}


def _as_transform(content: dict[str, Any]) -> Transform:
    return _TRANSFORMS[content["type"]](**{k: v for k, v in content.items() if k != "type"})


def _field(field: Field) -> dict[str, Any]:
    observations = field.system.observations
    return {
        "transform": _transform(field.transform),
        "variogram": field.variogram.to_dict(),
        "scores": field.scores,
        "observed": observations.values,
        "noise": observations.noise,
    }


def _restored(model: Kriging, training: Training, content: dict[str, Any]) -> Field:
    variogram = Variogram.from_dict(content["variogram"])
    observations = training.observations(Identity())._replace(
        values=content["observed"], noise=content["noise"]
    )
    system = model.recipe().system(variogram.compiled(), observations, training)
    return Field(
        _as_transform(content["transform"]), variogram, system, training, content["scores"]
    )
