"""What every study does with its options: read the samples and the grid, and set up kriging."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import xarray as xr

from geostat_assess.errors import InputError, require_choice, require_count, require_positive
from geostat_assess.io.paths import PathLike
from geostat_assess.io.samples.reading import SampleReader, Samples
from geostat_assess.io.samples.stations import SampleTable
from geostat_assess.io.spatial.covariates import add_covariates
from geostat_assess.io.spatial.grids import read_grid
from geostat_assess.io.tables.delimited import read_text
from geostat_assess.io.tables.header import Wanted
from geostat_assess.io.tables.table import Table
from geostat_assess.kriging.fit.joint import TRANSFORMS
from geostat_assess.study.declaration import declared
from geostat_assess.study.options import NON_DETECTS, SAMPLES, CommonOptions
from geostat_assess.study.recording import with_paths
from geostat_assess.variogram.model import Variogram, family_name

_TABLE = tuple(option.name for option in fields(SampleTable))
_READING = tuple(
    entry.name
    for entry in fields(CommonOptions)
    if declared(entry).panel in (SAMPLES, NON_DETECTS)
    and entry.name not in ("samples", "value", "unit")
)


@dataclass(frozen=True, kw_only=True)
class Inputs(CommonOptions):
    """The base of the studies, which reads the files that their common options name."""

    def input_files(self) -> list[PathLike]:
        """List the files that the run must not replace.

        Returns
        -------
        list of paths
            Every file that the study reads, except a variogram file. That may be the
            summary.json of the results that the run replaces.
        """
        paths: list[PathLike] = []
        with_paths(type(self), vars(self) | {"variogram": None}, paths.append)
        return [path for path in paths if path]

    def label(self, samples: Samples) -> str:
        """Name the value for a figure or a raster.

        Parameters
        ----------
        samples : Samples
            The samples, as `read_samples` returns them.

        Returns
        -------
        str
            The value's column with its unit, if that is known, such as "zinc (mg/kg)".
        """
        unit = self.unit or samples.unit
        return f"{samples.y.name} ({unit})" if unit else str(samples.y.name)

    def read_table(self) -> Table:
        """Read the samples' table without interpreting its cells.

        Returns
        -------
        Table
            The rows that `where` keeps, as text, with the columns of their `stations`.
        """
        source = SampleTable(**{name: getattr(self, name) for name in _TABLE})
        return source.read(self.samples, Wanted(self.value))[0]

    def read_samples(
        self,
        path: PathLike | None = None,
        columns: Sequence[str] = (),
        extra: str | None = None,
        classes: bool = False,
    ) -> Samples:
        """Read a table of samples with the study's options.

        Parameters
        ----------
        path : path, optional
            The table. By default it is the study's `samples`.
        columns : list of str
            Columns of the table to read as covariates.
        extra : str, optional
            A further column for ``Samples.extra``, such as a group label or a design weight.
        classes : bool
            Whether the value's column holds classes.

        Returns
        -------
        Samples
            They do not yet have the covariates from rasters and polygons; `read_grid` adds those.
        """
        if len(self.periods) > 1:
            raise InputError(
                f"--period is given {len(self.periods)} times, but only map compares periods. "
                "Give it once."
            )
        reader = replace(self._reader(columns), extra=[extra] if extra else [], classes=classes)
        return reader.samples(path or self.samples, self.value)

    def _reader(self, columns: Sequence[str] = ()) -> SampleReader:
        """The study's options for reading samples, with these `columns` as covariates."""
        known = [*self.covariates, *columns]
        terms = [
            name.strip()
            for term in self.drift or ()
            if term not in known
            for name in re.split("[:*]", term)
        ]
        for option, names, allowed in (
            ("--categorical", self.categorical, known),
            ("--drift", terms, [*known, "x", "y"]),
        ):
            for name in set(names) - set(allowed):
                raise InputError(
                    f"{option} {name} is not a covariate. Add --covariate {name}=FILE, or correct "
                    "the name."
                )
        options = {name: getattr(self, name) for name in _READING}
        categorical = [name for name in self.categorical if name in columns]
        return SampleReader(covariates=columns, categorical=categorical, **options)

    def read_grid(
        self, samples: Samples, classes: Sequence[str] = ()
    ) -> tuple[Samples, xr.Dataset]:
        """Build the study's grid, and look up its covariates at the samples.

        Parameters
        ----------
        samples : Samples
            The samples, as `read_samples` returns them.
        classes : list of str
            Covariates to treat as categorical, beside the study's `categorical`.

        Returns
        -------
        samples : Samples
            The samples in the grid's CRS, with a column for each covariate.
        grid : xarray.Dataset
            The cells, with their covariates, the mask and any zones.
        """
        classes = [name for name in self.covariates if name in (*self.categorical, *classes)]
        grid = read_grid(
            self.covariates,
            template=self.grid,
            resolution=self.resolution,
            crs="local" if str(self.crs).casefold() == "local" else None,
            mask=self.mask,
            zones=self.zones,
            zone_field=self.zone_field,
            categorical=classes,
            samples=samples,
        )
        return add_covariates(samples, self.covariates, grid, categorical=classes), grid

    def kriging_options(self) -> "KrigingOptions":
        """Check the kriging options, `seed` and `jobs`, and read the variogram if it is in a file.

        Returns
        -------
        KrigingOptions
            The arguments for a kriging estimator, with distances in metres.
        """
        require_choice("transform", self.transform, TRANSFORMS)
        require_choice("trend", self.trend, ("global", "local"))
        require_count("seed", self.seed, minimum=0)
        if self.jobs is not None and self.jobs != -1:
            require_count("jobs", self.jobs)
        if self.neighbors not in ("auto", "all"):
            require_count("neighbors, if not 'all',", self.neighbors)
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
        """The keyword arguments of an estimator, for coordinates whose unit is `metres` long."""
        options = vars(self) | {"radius": self.radius and self.radius / metres}
        if isinstance(self.variogram, Variogram):
            options["variogram"] = self.variogram.rescaled(distance=1 / metres)
        return options


def _from_file(options: KrigingOptions, path: PathLike) -> KrigingOptions:
    """Read the variogram from a JSON file.

    A summary.json also names its transform. That is adopted, because a variogram holds only for
    the transformed values to which it was fitted.
    """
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
