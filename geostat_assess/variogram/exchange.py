"""Convert variograms, in the form of `Variogram.to_dict`, to and from GSTools and PyKrige."""

import math
from typing import Any

from geostat_assess.errors import InputError, listing
from geostat_assess.variogram.families import FAMILIES, gstools_model

# PyKrige's range for a scale of 1.
_PYKRIGE_RANGES = {"exponential": 3.0, "gaussian": 7 / 4, "spherical": 1.0}


def to_gstools(variogram: dict[str, Any]) -> Any:
    """A ``CovModel``, or a ``SumModel`` for nested structures."""
    import gstools

    parts = variogram["structures"]
    frames = {(part["ratio"], part["azimuth"] % 180 * (part["ratio"] < 1)) for part in parts}
    if len(frames) > 1:
        raise InputError(
            "GSTools gives nested structures one common anisotropy, but these differ in ratio or "
            "azimuth. Convert each structure on its own."
        )
    if not parts:
        return gstools.Nugget(dim=2, nugget=variogram["nugget"])
    frame = {"anis": parts[0]["ratio"], "angles": math.radians(90 - parts[0]["azimuth"])}
    models = [
        gstools_model(p["family"], p.get("shape"), p["scale"], var=p["partial_sill"], **frame)
        for p in parts
    ]
    model = models[0] if len(models) == 1 else gstools.SumModel(*models)
    model.nugget = variogram["nugget"]
    return model


def from_gstools(model: Any) -> dict[str, Any]:
    """The variogram of a GSTools model, which is the inverse of `to_gstools`."""
    if model.dim != 2 or model.latlon or model.temporal:
        raise InputError(
            f"The GSTools model must be planar with dim=2, but is {model!r}. Project the "
            "coordinates and set dim=2."
        )
    parts = getattr(model, "models", [model])
    return {"nugget": float(model.nugget), "structures": [_gstools_part(part) for part in parts]}


def _gstools_part(model: Any) -> dict[str, Any]:
    import gstools

    for family, spec in FAMILIES.items():
        if type(model) is getattr(gstools, spec.gstools_class):
            shape = getattr(model, spec.shape.gstools_name) if spec.shape else None
            scale = model.len_rescaled / spec.length(shape)
            axes = _long_axis(scale, math.degrees(model.angles[0]), model.anis[0])
            return {"family": family, "partial_sill": model.var, "shape": shape, **axes}
    supported = listing(spec.gstools_class for spec in FAMILIES.values())
    raise InputError(f"The GSTools model {type(model).__name__} is not one of {supported}.")


def to_pykrige(variogram: dict[str, Any]) -> dict[str, Any]:
    """PyKrige's own parameters where it has the family, and otherwise a GSTools model."""
    parts = variogram["structures"]
    if len(parts) != 1 or parts[0]["family"] not in _PYKRIGE_RANGES:
        return {"variogram_model": to_gstools(variogram)}
    (part,) = parts
    return {
        "variogram_model": part["family"],
        "variogram_parameters": {
            "psill": part["partial_sill"],
            "range": part["scale"] * _PYKRIGE_RANGES[part["family"]],
            "nugget": variogram["nugget"],
        },
        "anisotropy_scaling": 1 / part["ratio"],
        "anisotropy_angle": 90 - part["azimuth"],
    }


def from_pykrige(kriging: Any) -> dict[str, Any]:
    """The variogram that a PyKrige object uses."""
    if getattr(kriging, "model", None) is not None:
        return from_gstools(kriging.model)
    family = kriging.variogram_model
    if family not in _PYKRIGE_RANGES or getattr(kriging, "coordinates_type", "") == "geographic":
        raise InputError(
            f"PyKrige's {family} model cannot be converted. Use projected coordinates and one of "
            f"{listing(_PYKRIGE_RANGES)}."
        )
    partial_sill, reach, nugget = kriging.variogram_model_parameters
    scale = reach / _PYKRIGE_RANGES[family]
    axes = _long_axis(scale, kriging.anisotropy_angle, 1 / kriging.anisotropy_scaling)
    part = {"family": family, "partial_sill": partial_sill, **axes}
    return {"nugget": nugget, "structures": [part]}


def _long_axis(scale: float, angle: float, ratio: float) -> dict[str, float]:
    """The scale, azimuth and ratio of an ellipse that is described by either of its axes.

    That axis has the length `scale` and points `angle` degrees anticlockwise from east. The other
    axis is `ratio` times as long.
    """
    if ratio > 1:
        scale, angle, ratio = scale * ratio, angle + 90, 1 / ratio
    return {"scale": scale, "azimuth": (90 - angle) % 180 if ratio < 1 else 0.0, "ratio": ratio}
