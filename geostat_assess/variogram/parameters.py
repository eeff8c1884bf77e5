"""The free parameters of a variogram fit, and their mapping to an optimiser's coordinates.

The "amplitudes" are the nugget and the partial sills. The "geometry" is the vector of all other
free parameters: the scales, shapes and anisotropies.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geostat_assess.errors import InputError, require_choice, require_positive
from geostat_assess.variogram.families import FAMILIES
from geostat_assess.variogram.model import Structure, Variogram, family_name

Families = str | Sequence[str]
Fixed = Mapping[str, Any]

MAX_STRUCTURES = 4
_STRUCTURE_PARAMETERS = ("partial_sill", "scale", "shape", "azimuth", "ratio")
_LOG_NARROWEST = math.log(0.05)
# Scales run from far below any spacing to where the model is a straight line over the samples.
_LOG_SCALES = math.log(1e-6), math.log(3)
_SMOOTHEST_FIT = 5.0


@dataclass(frozen=True)
class Form:
    """One structure to be fitted.

    An optimiser sees the logarithms of the scale (in units of `extent`) and of the shape. Free
    anisotropy is a vector of length -log(ratio) at twice the azimuth, which is smooth through
    isotropy, and the scale is then the geometric mean of the two axes.
    """

    family: str
    fixed: Fixed
    anisotropic: bool
    extent: float

    def bounds(self) -> dict[str, tuple[float, float]]:
        """The optimiser's coordinates and their limits."""
        limits = {"scale": _LOG_SCALES}
        if shape := FAMILIES[self.family].shape:
            limits["shape"] = math.log(shape.lowest), math.log(min(shape.highest, _SMOOTHEST_FIT))
        if self.anisotropic and self.fixed.get("ratio") != 1:
            if {"azimuth", "ratio"} & set(self.fixed):
                limits |= {"azimuth": (-np.inf, np.inf), "ratio": (_LOG_NARROWEST, 0.0)}
            else:
                limits |= dict.fromkeys(("cosine", "sine"), (_LOG_NARROWEST, -_LOG_NARROWEST))
        return {name: limit for name, limit in limits.items() if name not in self.fixed}

    def structure(self, free: Mapping[str, float], partial_sill: float) -> Structure:
        """The structure that the optimiser's coordinates `free` describe."""
        found = {name: math.exp(free[name]) for name in ("scale", "shape", "ratio") if name in free}
        if "ratio" in free:
            found["ratio"] = min(found["ratio"], 1.0)
        if "azimuth" in free:
            found["azimuth"] = math.degrees(free["azimuth"]) % 180
        if "cosine" in free:
            found["ratio"] = math.exp(
                max(-math.hypot(free["cosine"], free["sine"]), _LOG_NARROWEST)
            )
            found["azimuth"] = math.degrees(math.atan2(free["sine"], free["cosine"])) / 2 % 180
        if "scale" in free:
            found["scale"] *= self.extent / math.sqrt(found.get("ratio", 1))
        if shape := FAMILIES[self.family].shape:
            found["shape"] = min(max(found.get("shape", 1), shape.lowest), shape.highest)
        return Structure(self.family, **{**found, **self.fixed, "partial_sill": partial_sill})

    def locate(self, structure: Structure) -> list[float]:
        """The optimiser's coordinates of a structure, clipped to their bounds."""
        stretch, angle = -math.log(structure.ratio), math.radians(structure.azimuth)
        to_mean_axis = 0 if "ratio" in self.fixed else stretch / 2  # as `structure` reads the scale
        point = {
            "scale": math.log(structure.scale / self.extent) - to_mean_axis,
            "shape": math.log(structure.shape or 1),
            "azimuth": angle,
            "ratio": -stretch,
            "cosine": stretch * math.cos(2 * angle),
            "sine": stretch * math.sin(2 * angle),
        }
        return [min(max(point[name], low), high) for name, (low, high) in self.bounds().items()]

    def guesses(self, ranges: Sequence[float]) -> list[Structure]:
        """Structures to start from, with these practical ranges."""
        per_scale = Structure(self.family, 1, 1, shape=self.fixed.get("shape")).practical_range
        azimuths = (0, 45, 90, 135) if "azimuth" in self.bounds() else (0,)
        return [
            Structure(self.family, 1, reach / per_scale, a) for reach in ranges for a in azimuths
        ]


@dataclass(frozen=True)
class Template:
    """A variogram to be fitted. Its amplitudes are the nugget and the partial sills."""

    forms: tuple[Form, ...]
    amplitudes: np.ndarray  # NaN where free

    @classmethod
    def of(
        cls, families: Families, fixed: Fixed | None, anisotropic: bool, extent: float
    ) -> "Template":
        """Make a template from the user's arguments `family` and `fixed`, after checking them."""
        names: list[Any] = list(families) if isinstance(families, list | tuple) else [families]
        if len(names) > MAX_STRUCTURES:
            raise InputError(
                f"At most {MAX_STRUCTURES} structures can be fitted, not {len(names)}."
            )
        fixed = dict(fixed or {})
        nugget = fixed.pop("nugget", None)
        if nugget is not None:
            require_positive("The fixed nugget", nugget, or_zero=True)
        forms = []
        for name, own in zip(names, _by_structure(fixed, len(names)), strict=True):
            if own:  # let the structure check the values
                Structure(name, **{"partial_sill": 1.0, "scale": 1.0, **own})
            oriented = anisotropic or "azimuth" in own or "ratio" in own
            forms.append(Form(family_name(name), own, oriented, extent))
        amplitudes = [nugget, *(form.fixed.get("partial_sill") for form in forms)]
        return cls(tuple(forms), np.array(amplitudes, dtype=float))

    def bounds(self) -> np.ndarray:
        """Lower and upper limits of the geometry vector: (parameters, 2)."""
        limits = [limit for form in self.forms for limit in form.bounds().values()]
        return np.array(limits).reshape(-1, 2)

    def structures(self, geometry: np.ndarray, sills: np.ndarray) -> list[Structure]:
        """The structures at a geometry vector."""
        values = iter(geometry.tolist())
        return [
            form.structure({name: next(values) for name in form.bounds()}, sill)
            for form, sill in zip(self.forms, sills, strict=True)
        ]

    def variogram(self, geometry: np.ndarray, amplitudes: np.ndarray) -> Variogram:
        """The model at a geometry vector."""
        return Variogram(amplitudes[0], self.structures(geometry, amplitudes[1:]))

    def locate(self, structures: Sequence[Structure]) -> np.ndarray:
        """The geometry vector of some structures, clipped to its bounds."""
        pairs = zip(self.forms, structures, strict=True)
        return np.array([value for form, part in pairs for value in form.locate(part)])

    def guesses(self, ranges: Sequence[float]) -> list[np.ndarray]:
        """Geometry vectors to start from: the structures take the ranges in every order."""
        vectors = {}
        chosen = list(itertools.permutations(ranges, len(self.forms)))
        for reaches in chosen[:: max(1, len(chosen) // 100)]:
            options = [form.guesses([r]) for form, r in zip(self.forms, reaches, strict=True)]
            for structures in itertools.product(*options):
                vector = self.locate(structures)
                vectors[tuple(vector)] = vector
        return list(vectors.values())


def _by_structure(fixed: Fixed, count: int) -> list[dict[str, Any]]:
    """Split ``{"scale": [100, None], "ratio": 1}`` into one mapping per structure."""
    parts: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, value in fixed.items():
        require_choice("fixed", name, ("nugget", *_STRUCTURE_PARAMETERS))
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        if len(values) != count:
            raise InputError(
                f"fixed[{name!r}] has {len(values)} values for {count} structures. Give one per "
                "structure, with None for those to be fitted."
            )
        for part, entry in zip(parts, values, strict=True):
            if entry is not None:
                part[name] = entry
    return parts
