"""The file of a saved model: what it holds, and how it is written and read.

It is a NumPy archive of JSON and plain arrays, without pickle; see docs/saved-models.md. Every
estimate is stored, so a loaded model does not depend on how later versions fit one.
"""

import json
import os
import zipfile
import zlib
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike, existing_path
from geostat_assess.kriging.field import Field
from geostat_assess.kriging.options import Options
from geostat_assess.kriging.training import Training
from geostat_assess.kriging.transforms.formulas import BoxCox, Identity, Log, Transform
from geostat_assess.kriging.transforms.piecewise import Piecewise
from geostat_assess.notes import Note, as_note
from geostat_assess.samples.drift import Drift
from geostat_assess.samples.intervals import Intervals
from geostat_assess.samples.table import COORDINATES, is_categorical
from geostat_assess.variogram.model import Variogram

FORMAT = 2
_KIND = "geostat_assess model"
_TRANSFORMS: dict[str, Any] = {kind.__name__: kind for kind in (Identity, Log, BoxCox, Piecewise)}


def kriging_content(model: Any) -> dict[str, Any]:
    """What is stored of a fitted `OrdinaryKriging` or `ExternalDriftKriging`."""
    return model_content(model) | {
        "field": field_content(model.field_),
        "members": [
            field_content(own) for own in model.parameter_sets() if own is not model.field_
        ],
    }


def model_content(model: Any) -> dict[str, Any]:
    """The samples, options and notes of a fitted kriging model."""
    return _common(model) | {"options": _options(model), "notes": _notes(model.notes_)}


def strata_content(model: Any) -> dict[str, Any]:
    """What is stored of a fitted `StratifiedKriging`."""
    options = {
        "by": model.by,
        "min_samples": model.min_samples,
        "model": model.model and _options(model.model),
    }
    strata = {name: part.stored_content() for name, part in model.models_.items()}
    return _common(model) | {
        "options": options,
        "strata": strata,
        "notes": _notes(model.own_notes_),
    }


def joint_content(model: Any) -> dict[str, Any]:
    """What is stored of a fitted `JointKriging`."""
    sites = model.sites_
    rows = np.unique(np.concatenate([field.survey.rows for field in sites.fields]))
    table = sites.fields[0].survey.table.iloc[rows]

    def samples(survey: Any) -> dict[str, Any]:
        known = {name: getattr(survey, name) for name in ("values", "censored", "above")}
        return {"rows": rows.searchsorted(survey.rows)} | known

    fields = [
        {"name": field.name} | samples(field.survey)
        for field in (sites.fields[position] for position in model.positions())
    ]
    overlays = [
        own
        and own._asdict()
        | samples(own.sets[0].training)
        | {"sets": list(map(field_content, own.sets))}
        for own in model.overlays_.each
    ]
    chains = [
        [
            vars(link)
            | {
                "transform": transform_content(link.transform),
                "variogram": link.variogram.to_dict(),
            }
            for link in chain.links
        ]
        for chain in model.chains_
    ]
    return {
        "feature_names": getattr(model, "feature_names_in_", None),
        "n_features": model.n_features_in_,
        "options": _options(model),
        "samples": _table(table, model.needs().columns) | {"drift": _terms(sites.drift)},
        "fields": fields,
        "chains": chains,
        "overlays": {"each": overlays, "correlations": model.overlays_.correlations},
        "notes": _notes(model.notes_),
    }


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Write nested dicts, lists and arrays. An old file is replaced only by a complete one."""
    arrays: dict[str, Any] = {}

    def encode(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, np.ndarray):
            raise InputError(f"A model with {item!r} among its options or labels cannot be saved.")
        if item.dtype.kind not in "biuf":
            return item.tolist()
        arrays[f"array_{len(arrays)}"] = item
        return {"$array": f"array_{len(arrays) - 1}"}

    header = json.dumps({"kind": _KIND, "format": FORMAT, **content}, default=encode)
    file = Path(path).expanduser()
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it, or save elsewhere.")
    unfinished = file.with_name(f".{file.name}.{os.getpid()}.incomplete")
    try:
        with unfinished.open("wb") as stream:
            np.savez_compressed(stream, header=np.array(header), **arrays)
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


def read_archive(path: PathLike) -> dict[str, Any]:
    """The content that `write_archive` was given."""
    file = existing_path(path)
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            content = json.loads(str(archive["header"]), object_hook=partial(_decode, archive))
        kind = content["kind"]
        version = content["format"]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        kind = None
    if kind != _KIND:
        raise InputError(
            f"{file} is not a saved model, or is damaged. Write it again with model.save."
        )
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{file} has format {version}, and this version reads up to {FORMAT}. Upgrade "
            "geostat-assess."
        )
    return content


def _common(model: Any) -> dict[str, Any]:
    return {
        "feature_names": getattr(model, "feature_names_in_", None),
        "n_features": model.n_features_in_,
        "samples": _samples(model.training_, model.needs().columns),
    }


def _notes(notes: list[str]) -> list[dict[str, Any]]:
    return [{"$note": [own, own.kind, own.caution]} for own in map(as_note, notes)]


def _decode(archive: Any, item: dict[str, Any]) -> Any:
    if "$note" in item:
        return Note(*item["$note"])
    return archive[item["$array"]] if "$array" in item else item


def _terms(drift: Drift) -> list[str]:
    """The drift terms by column name. Positions would shift, as unused columns are not stored."""
    products = [":".join(name for name, _ in term.factors) for term in drift.terms]
    dropped = [name for name in drift.levels if name not in drift.columns]
    return list(dict.fromkeys(products + dropped))


def _options(model: Any) -> dict[str, Any]:
    options = model.get_params()
    checked = model.checked_options()
    if checked.given:
        options["variogram"] = checked.given.to_dict()
    if isinstance(checked.transform, Transform):
        options["transform"] = transform_content(checked.transform)
    if not isinstance(options.get("drift"), str | None):
        options["drift"] = list(options["drift"])
    return options


def _table(table: pd.DataFrame, covariates: tuple[str, ...]) -> dict[str, Any]:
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
    }


def _samples(training: Training, covariates: tuple[str, ...]) -> dict[str, Any]:
    return _table(training.table_of(), covariates) | {
        "drift": _terms(training.drift),
        "values": training.values,
        "censored": training.censored,
        "above": training.above,
        "error_variance": training.error_variance,
    }


def _labels(index: pd.Index) -> np.ndarray:
    return np.array(index if index.dtype.kind in "iu" else list(map(str, index)))


def transform_content(transform: Any) -> dict[str, Any]:
    """What is stored of a transform."""
    return {"type": type(transform).__name__, **asdict(transform)}


def field_content(field: Field) -> dict[str, Any]:
    """What is stored of a conditioned field."""
    observations = field.system.observations
    return {
        "transform": transform_content(field.transform),
        "variogram": field.variogram.to_dict(),
        "low": field.certain.low,
        "high": field.certain.high,
        "observed": observations.values,
        "noise": observations.noise,
    }


def restored_transform(content: dict[str, Any]) -> Transform:
    """The transform that `transform_content` describes."""
    return _TRANSFORMS[content["type"]](**{k: v for k, v in content.items() if k != "type"})


def restored_field(options: Options, training: Training, content: dict[str, Any]) -> Field:
    """The field that `field_content` describes."""
    variogram = Variogram.from_dict(content["variogram"])
    observations = training.observations(content["observed"])._replace(noise=content["noise"])
    system = options.system(variogram.compiled(), observations, training)
    transform = restored_transform(content["transform"])
    return Field(transform, variogram, system, training, Intervals(content["low"], content["high"]))
