"""Read a saved model of the current or an earlier format; see docs/saved-models.md."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike
from geostat_assess.kriging.estimators import ExternalDriftKriging, Kriging, OrdinaryKriging
from geostat_assess.kriging.options import Parameters
from geostat_assess.kriging.saving import read_archive, restored_field, restored_transform
from geostat_assess.kriging.strata import KrigingModel, StratifiedKriging
from geostat_assess.kriging.training import Training
from geostat_assess.models.auto.estimator import AutoKriging
from geostat_assess.models.auto.saving import restored_drift, restored_part
from geostat_assess.models.cokriging.chain import Link
from geostat_assess.models.cokriging.model import JointKriging
from geostat_assess.models.cokriging.overlays import Overlay, Overlays, overlay_training
from geostat_assess.models.cokriging.sites import Sites, survey_of_rows
from geostat_assess.samples.locations import Locations
from geostat_assess.samples.survey import Survey
from geostat_assess.variogram.model import Variogram


def load_model(path: PathLike) -> Any:
    """Read a model that ``model.save`` wrote. It predicts and simulates as it did then.

    Parameters
    ----------
    path : str or Path
        The saved file. It holds no pickle, so loading it runs no code.

    Returns
    -------
    AutoKriging, OrdinaryKriging, ExternalDriftKriging, StratifiedKriging or JointKriging
        The fitted model, with its samples and notes.

    Examples
    --------
    >>> import tempfile, geostat_assess as ga
    >>> model = ga.OrdinaryKriging(variogram=ga.Variogram(1)).fit([[0, 0], [1, 1]], [1, 3])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.npz")
    ...     ga.load_model(f"{folder}/model.npz").predict([[5, 5]])
    array([2.])
    """
    content = read_archive(path)
    try:
        return _model(_from_format_1(content) if content["format"] == 1 else content)
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(
            f"{path} is damaged: {error!r}. Write it again with model.save."
        ) from error


def _model(content: dict[str, Any]) -> Any:
    if "chains" in content:
        model: Any = _as_joint(content)
    else:
        restore = _as_strata if "strata" in content else _as_single
        model = restore(content, _training(content["samples"]))
    model.n_features_in_ = content["n_features"]
    if content["feature_names"] is not None:
        model.feature_names_in_ = np.array(content["feature_names"], dtype=object)
    return model


def _as_strata(content: dict[str, Any], training: Training) -> KrigingModel:
    options = content["options"]
    template = options["model"] and _unfitted(options["model"])
    models = {name: _model(part) for name, part in content["strata"].items()}
    model = StratifiedKriging(**options | {"model": template})
    return model.set_fitted_state(training, models, content["notes"])


def _as_single(content: dict[str, Any], training: Training) -> KrigingModel:
    model = _unfitted(content["options"])
    if isinstance(model, AutoKriging):
        drift = restored_drift(content, training)
        options, learned = model.checked_options(), drift.applied()
        restored = [restored_part(own, options, learned) for own in content["parts"]]
        parts, part_sets = zip(*restored, strict=True)
        model.set_fitted_parts(drift, parts, part_sets, content["notes"])
        return model
    field = restored_field(model.checked_options(), training, content["field"])
    sets = [restored_field(model.checked_options(), training, own) for own in content["members"]]
    parameters = Parameters(field.transform, field.variogram)
    model.set_fitted_state(parameters, field, sets or [field], content["notes"])
    return model


def _as_joint(content: dict[str, Any]) -> JointKriging:
    table = _table(content["samples"])

    def survey(own: dict[str, Any]) -> Survey:
        return survey_of_rows(table, *(own[n] for n in ("rows", "values", "censored", "above")))

    def overlay(own: dict[str, Any]) -> Overlay:
        options = replace(model.checked_options(), censor_below=own["level"])
        training = overlay_training(sites, survey(own), own["columns"])
        sets = [restored_field(options, training, one) for one in own["sets"]]
        return Overlay(own["level"], own["columns"], sets)

    surveys = {own["name"]: survey(own) for own in content["fields"]}
    links = [[Link(**_with_objects(own)) for own in chain] for chain in content["chains"]]
    model = JointKriging(**_with_objects(content["options"]))
    sites = Sites.of(surveys, content["samples"]["drift"])
    stored = content["overlays"]
    overlays = Overlays([own and overlay(own) for own in stored["each"]], stored["correlations"])
    model.set_fitted_state(list(surveys), sites, links, overlays, content["notes"])
    return model


def _unfitted(options: dict[str, Any]) -> Kriging:
    options = _with_objects(options)
    if "learner" in options:
        return AutoKriging(**options)
    return ExternalDriftKriging(**options) if "drift" in options else OrdinaryKriging(**options)


def _with_objects(options: dict[str, Any]) -> dict[str, Any]:
    """The options with any stored variogram and transform restored."""
    options = dict(options)
    if isinstance(options["variogram"], dict):
        options["variogram"] = Variogram.from_dict(options["variogram"])
    if isinstance(options["transform"], dict):
        options["transform"] = restored_transform(options["transform"])
    return options


def _table(samples: dict[str, Any]) -> pd.DataFrame:
    index = pd.Index(samples["labels"], name=samples["label_name"])
    kinds = {name: pd.CategoricalDtype(levels) for name, levels in samples["levels"].items()}
    return pd.DataFrame(samples["columns"], index).astype(kinds)


def _training(samples: dict[str, Any]) -> Training:
    names = "values", "drift", "error_variance", "censored", "above"
    return Training.of(_table(samples), *(samples[name] for name in names))


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Convert the content of a format 1 file to format 2, leaving the estimates as they are.

    Format 2 marks results such as ">100". It also stores the bounds on the value at each location,
    which format 1 derived from the rows and the scores.
    """
    samples = content["samples"] | {"above": None}
    if "strata" in content:
        strata = {name: _from_format_1(own) for name, own in content["strata"].items()}
        return content | {"samples": samples, "strata": strata}
    field, *sets = (
        own | _certain(samples, restored_transform(own["transform"]).inverse(own["scores"]))
        for own in (content["field"], *content["members"])
    )
    return content | {"samples": samples, "field": field, "members": sets}


def _certain(samples: dict[str, Any], means: np.ndarray) -> dict[str, Any]:
    """The bounds on the value at each location, by the rule of format 1.

    With error-free detections, the value is the mean, clipped to their range. With only
    non-detects, it is at most the highest detection limit. Otherwise it is unbounded.
    """
    locations = Locations.of(np.column_stack([samples["columns"][axis] for axis in "xy"]))
    values = samples["values"]
    censored = samples["censored"]
    exact = (samples["error_variance"] == 0) & ~censored
    lowest = locations.lowest(np.where(exact, values, np.inf))
    highest = -locations.lowest(np.where(exact, -values, np.inf))
    known = lowest <= highest
    value = np.minimum(np.maximum(means, lowest), highest)
    limits = np.where(locations.total(~censored) == 0, -locations.lowest(-values), np.inf)
    return {"low": np.where(known, value, -np.inf), "high": np.where(known, value, limits)}
