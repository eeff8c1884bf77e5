"""The options that say which data a job runs on, and which kriging model it uses."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import xarray as xr

from geostat_assess.errors import InputError, require_choice, require_count, require_positive
from geostat_assess.io.covariates import add_covariates
from geostat_assess.io.grids import read_grid
from geostat_assess.io.paths import PathLike
from geostat_assess.io.samples import Samples, read_samples
from geostat_assess.io.text import read_text
from geostat_assess.kriging.fitting import TRANSFORMS
from geostat_assess.parallel import worker_count
from geostat_assess.variogram.model import Variogram, family_name


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Each field is the command-line option of the same name; docs/command-line.md lists them."""

    samples: PathLike
    value: str
    out: PathLike
    x: str | None = None
    y: str | None = None
    crs: Any = None
    decimal: str | None = None
    unit: str | None = None
    covariates: Mapping[str, PathLike] = field(default_factory=dict)
    categorical: Sequence[str] = ()
    grid: PathLike | None = None
    resolution: float | None = None
    mask: PathLike | None = None
    zones: PathLike | None = None
    zone_field: str | None = None
    drift: Sequence[str] | None = None
    transform: str = "auto"
    variogram: PathLike = "auto"
    neighbors: int | str = "auto"
    radius: float | None = None
    trend: str = "global"
    seed: int = 0
    jobs: int | None = None
    overwrite: bool = False

    def read_samples(self) -> Samples:
        """The table of samples, without the rasters' values."""
        options = {"x": self.x, "y": self.y, "crs": self.crs, "decimal": self.decimal}
        return read_samples(self.samples, self.value, **options)

    def read_grid(self, samples: Samples) -> tuple[Samples, xr.Dataset]:
        """The grid, and the samples in its CRS with its covariates."""
        grid = read_grid(
            self.covariates,
            template=self.grid,
            resolution=self.resolution,
            crs="local" if str(self.crs).casefold() == "local" else None,
            mask=self.mask,
            zones=self.zones,
            zone_field=self.zone_field,
            categorical=self.categorical,
            samples=samples,
        )
        return add_covariates(samples, self.covariates, grid, categorical=self.categorical), grid

    def kriging_options(self) -> "KrigingOptions":
        """Check the model's options, and read the variogram if it is in a file."""
        require_choice("transform", self.transform, TRANSFORMS)
        require_choice("trend", self.trend, ("global", "local"))
        require_count("seed", self.seed, minimum=0)
        worker_count(self.jobs)
        if self.neighbors not in ("auto", "all"):
            require_count("neighbors", self.neighbors)
        if self.radius is not None:
            require_positive("radius", self.radius)
        neighbors = None if self.neighbors == "all" else self.neighbors
        options = KrigingOptions("auto", self.transform, neighbors, self.radius, self.trend)
        name = str(self.variogram)
        if name.lower().endswith(".json"):
            return _from_file(options, self.variogram)
        if name == "auto":
            return options
        return replace(options, variogram=[family_name(part.strip()) for part in name.split("+")])


@dataclass(frozen=True)
class KrigingOptions:
    """Arguments of the kriging estimators, with distances in metres."""

    variogram: Any
    transform: str
    neighbors: int | str | None
    radius: float | None
    trend: str

    def in_units_of(self, metres: float) -> dict[str, Any]:
        """Keyword arguments for coordinates whose unit is this many metres."""
        options = vars(self) | {"radius": self.radius and self.radius / metres}
        if isinstance(self.variogram, Variogram):
            options["variogram"] = self.variogram.rescaled(distance=1 / metres)
        return options


def _from_file(options: KrigingOptions, path: PathLike) -> KrigingOptions:
    """A summary.json also names the transform to whose scale its variogram belongs."""
    text = read_text(path)
    try:
        variogram = Variogram.from_json(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    stored = json.loads(text).get("transform", options.transform)
    if options.transform not in ("auto", stored):
        raise InputError(
            f"The variogram in {path} belongs to the transform {stored!r}, not "
            f"{options.transform!r}. Leave out --transform, or give a family to be fitted."
        )
    return replace(options, variogram=variogram, transform=stored)
