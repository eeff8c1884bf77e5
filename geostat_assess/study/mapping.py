"""The `map` job: from files of samples and covariates to a folder of results."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from geostat_assess.errors import InputError, require_choice
from geostat_assess.exceedance.coarse import require_coarsening, stride_for
from geostat_assess.exceedance.contrast import contrast_areas
from geostat_assess.exceedance.mapping import checked_thresholds, map_exceedances, require_options
from geostat_assess.exceedance.regions import require_share
from geostat_assess.exceedance.self_check import check_probabilities
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.io.features import read_features
from geostat_assess.io.paths import PathLike
from geostat_assess.io.spatial.counts import read_counts
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.report.map_report import figure_files, map_report
from geostat_assess.report.map_results import MapResults
from geostat_assess.study.declaration import with_parameters
from geostat_assess.study.inputs import Inputs, KrigingOptions
from geostat_assess.study.job import start_job
from geostat_assess.study.joint_mapping import JointOutcome, run_joint_study
from geostat_assess.study.map_model import map_model, require_map_model
from geostat_assess.study.map_outputs import (
    output_names,
    settings_summary,
    summarize,
    write_results,
)
from geostat_assess.study.model_description import describe_models
from geostat_assess.study.options import MapOptions

_NAMED_SUPPORTS = ("point", "cell")


@dataclass(frozen=True, eq=False)
class MapOutcome(MapResults[KrigingModel]):
    """What a `MapStudy` found. `summary` is the content of summary.json."""

    summary: dict[str, Any]
    folder: Path

    def plot(self, ax: Any = None) -> Any:
        """Draw the probability map of the first threshold, and return the axes."""
        return self.first.plot(ax)

    def _repr_html_(self) -> str:
        return self.first._repr_html_()


@with_parameters
@dataclass(frozen=True, kw_only=True)
class MapStudy(MapOptions, Inputs):
    """Map a pollutant and the area that exceeds a threshold, as ``geostat-assess map`` does.

    All arguments are given by keyword. They are the command's options, and distances are in
    metres. Nothing is read or written before `run`.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import geostat_assess as ga
    >>> table = ga.datasets.meuse_files()["samples"]
    >>> study = ga.MapStudy(samples=table, value="lead", thresholds=[200], crs=28992, out="lead")
    >>> study.run().summary["areas"][0]["share"]  # doctest: +SKIP
    """

    def run(self) -> MapOutcome | JointOutcome:
        """Check the options and the inputs, fit the model, map it, and write the folder `out`.

        Returns
        -------
        MapOutcome
            ``summary`` is the content of summary.json, and ``folder`` is where it lies. ``maps``
            holds the predicted mean and standard deviation in data units and where the model
            applies, ``exceedances`` an `Exceedance` for each threshold, and ``areas()`` their areas
            in km². It also has the ``samples``, the ``grid``, the fitted ``model`` and the
            self-check, ``check``.
        JointOutcome
            With several substances, layers or periods. It has the ``summary`` and the ``folder``
            too, the `JointExceedance` as ``result``, and the tables ``areas()``, ``volumes()``,
            ``changes()`` and ``trends``.

        Raises
        ------
        InputError
            If an option or an input file cannot be used. Earlier results stay as they were.
        """
        self._check_options()
        if self.is_joint:
            return run_joint_study(self)
        thresholds = checked_thresholds(self.thresholds)
        options = self.kriging_options()
        files = output_names(self, thresholds)
        with start_job(self, "map", files, figure_files(thresholds)) as job:
            results = self._compute(thresholds, options)
            rasters = write_results(job.folder, results, self)
            settings = settings_summary(self, results.samples.unit)
            found = summarize(results) | settings | {"rasters": rasters}
            summary = job.finish(found, partial(map_report, results))
        return MapOutcome(**vars(results), summary=summary, folder=Path(self.out))

    def _check_options(self) -> None:
        require_options(
            self.realizations, self.seed, self.focus, self.region, self.level, self.max_share
        )
        require_coarsening(self.coarsen, self.support == "point")
        require_share(self.parcel_share)
        require_map_model(self, self.focus)
        if self.parcel_field and not self.parcels:
            raise InputError("--parcel-field names the parcels of --parcels, which is not given.")
        if self.support not in _NAMED_SUPPORTS and not Path(self.support).suffix:
            require_choice("support", self.support, (*_NAMED_SUPPORTS, "POLYGONS.gpkg"))

    def _compute(
        self, thresholds: list[float], options: KrigingOptions
    ) -> MapResults[KrigingModel]:
        samples, grid = self.read_grid(self.read_samples(), [self.strata] if self.strata else [])
        # This refuses a grid that is too large to simulate, before time is spent on the fit.
        stride_for(grid["mask"].values, self.coarsen, self.support == "point")
        support = self.support
        if support not in _NAMED_SUPPORTS:
            support = self._polygons(support, None, grid)
        parcels = self._polygons(self.parcels, self.parcel_field, grid) if self.parcels else None
        weights = read_counts(self.weights, grid) if self.weights else None
        model = map_model(self, options, grid, self.focus)
        model.fit(samples.X, samples.y, samples.censored, samples.above)
        exceedances = map_exceedances(
            model,
            grid,
            thresholds,
            self.realizations,
            self.seed,
            below=self.below,
            weights=weights,
            max_share=self.max_share,
            focus=self.focus,
            support=support,
            region=self.region,
            level=self.level,
            coarsen=self.coarsen,
            with_maps=True,
        )
        first = exceedances[thresholds[0]]
        assert first.maps is not None
        maps = first.maps.assign(applicable=first.applicable)
        shares = None if parcels is None else self._parcel_shares(exceedances, parcels)
        focus = self.support == "point" and self.focus
        check = check_probabilities(model, thresholds, focus, below=self.below)
        contrast = contrast_areas(model, grid, thresholds, maps.prediction, below=self.below)
        descriptions, focused_descriptions = describe_models(
            model, first.model, metres_per_unit(grid), with_curves=self.report
        )
        return MapResults(
            label=self.label(samples),
            samples=samples,
            grid=grid,
            model=model,
            maps=maps,
            exceedances=exceedances,
            check=check,
            contrast=contrast,
            parcels=shares,
            model_notes=model.notes_,
            descriptions=descriptions,
            focused_descriptions=focused_descriptions,
        )

    def _parcel_shares(self, exceedances: dict[float, Any], parcels: Any) -> pd.DataFrame:
        tables = {
            threshold: result.designated.parcels(parcels, "name", self.parcel_share)
            for threshold, result in exceedances.items()
        }
        return pd.concat(tables, names=["threshold"]).reset_index(level=0)

    def _polygons(self, source: PathLike, field: str | None, grid: xr.Dataset) -> Any:
        features = read_features(source, grid.rio.crs, field, grid=grid)
        grid.attrs["notes"] += features.attrs["notes"]
        return features
