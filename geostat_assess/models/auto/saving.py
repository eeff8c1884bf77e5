"""What is stored of a fitted `AutoKriging`, and how its parts are restored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from geostat_assess.errors import InputError
from geostat_assess.kriging.options import Options, Parameters
from geostat_assess.kriging.saving import (
    field_content,
    model_content,
    restored_field,
    restored_transform,
    transform_content,
)
from geostat_assess.kriging.training import Training
from geostat_assess.models.auto.learned_drift import (
    LearnedDrift,
    RandomTrees,
    Regression,
    ShrunkSum,
)
from geostat_assess.models.auto.local_scale import LocalScale
from geostat_assess.models.auto.parts import ParameterSet, Part


def auto_content(model: Any, sets: Sequence[Sequence[ParameterSet]]) -> dict[str, Any]:
    """The content of the file, given the parameter sets of each part."""
    if not isinstance(model.learner, str | None):
        raise InputError(
            f"A model with the learner {type(model.learner).__name__} cannot be saved without "
            "pickle. Give the learner by its short name, such as 'rf', or use pickle.dump."
        )
    drift = model.learned_drift_
    learner = drift.learner and {k: v for k, v in vars(drift.learner).items() if k != "estimator"}
    return model_content(model) | {
        "shrunk": drift.shrunk and vars(drift.shrunk),
        "learner": learner,
        "parts": list(map(_part_content, model.parts_, sets)),
    }


def restored_drift(content: dict[str, Any], training: Training) -> LearnedDrift:
    """The automatic trees are stored whole. A named regressor is refitted to its stored scores."""
    shrunk = content["shrunk"] and ShrunkSum(**content["shrunk"])
    learner = content["learner"]
    if learner and "nodes" in learner:
        learner = RandomTrees(**learner)
    elif learner:
        name = content["options"]["learner"]
        learner = Regression.fit(name, training, learner["scores"], learner["at_samples"])
    return LearnedDrift(training, shrunk, learner)


def restored_part(
    content: dict[str, Any], options: Options, training: Training
) -> tuple[Part, list[ParameterSet]]:
    """One part of the model, and its parameter sets. `training` has the learned drift."""
    options = replace(options, censor_below=content["level"], hot_spots_above=content["top"])
    field = restored_field(options, training, content["field"])
    sets = [
        ParameterSet(
            restored_field(options, training, own["field"]) if own["field"] else field,
            list(map(restored_transform, own["transforms"])),
        )
        for own in content["sets"]
    ]
    parameters = Parameters(field.transform, field.variogram)
    scale = LocalScale(**content["scale"])
    kind = content["shared"], content["hot_spots"]
    return Part(options, parameters, field, scale, len(sets), *kind), sets


def _part_content(part: Part, sets: Sequence[ParameterSet]) -> dict[str, Any]:
    return {
        "level": part.level,
        "top": part.options.hot_spots_above,
        "shared": part.shared,
        "hot_spots": part.hot_spots,
        "field": field_content(part.field),
        "scale": {key: getattr(part.scale, key) for key in ("origin", "step", "centre", "modes")},
        "sets": [
            {
                "field": None if own.field is part.field else field_content(own.field),
                "transforms": list(map(transform_content, own.transforms)),
            }
            for own in sets
        ],
    }
