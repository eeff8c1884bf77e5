"""The `map` job: from files of samples and covariates to a folder of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.exceedance.mapping import checked_thresholds, map_exceedances
from geostat_assess.exceedance.result import Exceedance
from geostat_assess.grid.geometry import grid_transform, metres_per_unit
from geostat_assess.grid.prediction import predict_grid
from geostat_assess.io.rasters import write_raster
from geostat_assess.io.samples import Samples
from geostat_assess.kriging.estimators import ExternalDriftKriging
from geostat_assess.simulation.conditional import require_simulation
from geostat_assess.study.folder import SUMMARY, output_folder
from geostat_assess.study.inputs import Inputs
from geostat_assess.study.overview import write_overview
from geostat_assess.study.records import as_records, summary_head, write_json, write_table


@dataclass(frozen=True, eq=False)
class MapOutcome:
    """What a `MapStudy` found. `summary` is the content of summary.json."""

    samples: Samples
    maps: xr.Dataset
    exceedances: dict[float, Exceedance]
    summary: dict[str, Any]
    folder: Path


@dataclass(frozen=True, kw_only=True)
class MapStudy(Inputs):
    """Everything that ``geostat-assess map`` does, with the same defaults and the same numbers.

    Examples
    --------
    >>> import tempfile, geostat_assess as ga
    >>> table = ga.datasets.meuse_files()["samples"]
    >>> with tempfile.TemporaryDirectory() as out:
    ...     study = ga.MapStudy(
    ...         samples=table, value="lead", thresholds=[200], crs=28992, resolution=100, out=out
    ...     )
    ...     study.run().summary["assessed_area"]
    'convex hull'
    """

    thresholds: Sequence[float]
    realizations: int = 500
    level: float = 0.9

    def run(self) -> MapOutcome:
        """Check the options, read, fit, map and write."""
        thresholds = checked_thresholds(self.thresholds, self.level)
        options, files = self.kriging_options(), _file_names(thresholds)
        require_simulation(ExternalDriftKriging(), self.realizations, self.seed)
        inputs = [self.samples, *self.covariates.values(), *filter(None, [self.grid])]
        with output_folder(self.out, files, self.overwrite, inputs) as staging:
            samples, grid = self.read_grid(self.read_samples())
            arguments = options.in_units_of(metres_per_unit(grid))
            model = ExternalDriftKriging(self.drift, n_jobs=self.jobs, **arguments)
            model.fit(samples.X, samples.y, censored=samples.censored)
            maps = predict_grid(model, grid)
            results = map_exceedances(
                model, grid, thresholds, self.realizations, self.seed, level=self.level
            )
            areas = pd.concat([result.areas for result in results.values()], ignore_index=True)
            summary = self._summary(samples, grid, list(results.values()), areas) | {"files": files}
            self._write_maps(staging, maps, list(results.values()))
            write_table(staging / "areas.csv", areas)
            write_json(staging / SUMMARY, summary)
        return MapOutcome(samples, maps, results, summary, Path(self.out))

    def _write_maps(self, folder: Path, maps: xr.Dataset, results: list[Exceedance]) -> None:
        label = self.value + (f" ({self.unit})" if self.unit else "")
        write_raster(folder / "prediction.tif", maps.prediction, f"Predicted mean of {label}")
        write_raster(folder / "sd.tif", maps.sd, f"Predictive standard deviation of {label}")
        for result in results:
            event = f"{label} > {result.threshold:g}, {result.support} support"
            probability, region = _threshold_files(result.threshold)
            write_raster(folder / probability, result.probability, f"Probability of {event}")
            write_raster(folder / region, result.region, f"Area-true region of {event}")
        write_overview(folder / "overview.png", maps, results, label)

    def _summary(
        self, samples: Samples, grid: xr.Dataset, results: list[Exceedance], areas: pd.DataFrame
    ) -> dict[str, Any]:
        model, metres, transform = results[0].model, metres_per_unit(grid), grid_transform(grid)
        variogram = model.variogram_.rescaled(distance=metres)
        notes = samples.notes + grid.attrs["notes"] + model.notes_
        notes += [note for result in results for note in result.notes]
        return summary_head(samples) | {
            "unit": self.unit,
            "transform": model.transform_.name,
            "transform_detail": str(model.transform_),
            "support": results[0].support,
            "variogram": variogram.to_dict(),
            "practical_ranges": [part.practical_range for part in variogram.structures],
            "drift": as_records(model.coefficients_.reset_index()),
            "assessed_area": grid.attrs["assessed_area"],
            "cells": int(results[0].probability.count()),
            "cell_size_m": [abs(transform.a) * metres, abs(transform.e) * metres],
            "realizations": int(self.realizations),
            "seed": int(self.seed),
            "level": self.level,
            "areas": as_records(areas),
            "notes": list(dict.fromkeys(notes)),
        }


def _threshold_files(threshold: float) -> tuple[str, str]:
    return f"exceedance_{threshold:g}.tif", f"region_{threshold:g}.tif"


def _file_names(thresholds: list[float]) -> list[str]:
    rasters = [name for threshold in thresholds for name in _threshold_files(threshold)]
    if len(set(rasters)) < len(rasters):
        raise InputError(
            f"The thresholds {thresholds} agree in six digits, so their files would have one name. "
            "Run them one at a time."
        )
    return ["prediction.tif", "sd.tif", *rasters, "areas.csv", "overview.png", SUMMARY]
