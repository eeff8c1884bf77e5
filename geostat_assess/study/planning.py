"""The `plan` job: from files of samples and covariates to the sites of new samples."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.measurements import sample_table
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import grid_transform, metres_per_unit
from geostat_assess.io.candidates import LikeSamples, read_candidates
from geostat_assess.io.samples.reading import Samples
from geostat_assess.io.spatial.counts import read_counts
from geostat_assess.io.spatial.crs import WGS84, move
from geostat_assess.planning.candidates import Candidates
from geostat_assess.planning.plan import plan_samples, require_plan_options
from geostat_assess.planning.result import SamplingPlan
from geostat_assess.report.interactive import MAP, write_interactive_map
from geostat_assess.report.plan_report import (
    FIGURES,
    PlanResults,
    plan_layers,
    plan_report,
    plan_title,
)
from geostat_assess.study.declaration import with_parameters
from geostat_assess.study.inputs import Inputs
from geostat_assess.study.job import as_records, start_job, summary_head, write_table
from geostat_assess.study.map_model import map_model, require_map_model
from geostat_assess.study.map_outputs import with_styles, write_layers
from geostat_assess.study.options import PlanOptions

_TABLES = ["sites.csv", "existing.csv", "curve.csv", "zones.csv"]
_LAYERS = with_styles(["sites.gpkg", "existing.gpkg", "probability.tif"])
_DEGREE_DIGITS = 7  # about a centimetre


@dataclass(frozen=True, eq=False)
class PlanOutcome(PlanResults):
    """What a `PlanStudy` found. `summary` is the content of summary.json."""

    summary: dict[str, Any]
    folder: Path

    def plot(self, ax: Any = None) -> Any:
        """Map the sites over the present probability, and return the axes."""
        return self.plan.plot(ax)

    def _repr_html_(self) -> str:
        return self.plan._repr_html_()


@with_parameters
@dataclass(frozen=True, kw_only=True)
class PlanStudy(PlanOptions, Inputs):
    """Choose where to take new samples, as ``geostat-assess plan`` does.

    All arguments are given by keyword. They are the command's options, and distances are in
    metres. Nothing is read or written before `run`.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import geostat_assess as ga
    >>> table = ga.datasets.meuse_files()["samples"]
    >>> study = ga.PlanStudy(samples=table, value="lead", threshold=200, add=20, out="plan")
    >>> study.run().sites.head()  # doctest: +SKIP
    """

    def run(self) -> PlanOutcome:
        """Check the options and the inputs, fit the model, plan, and write the folder `out`.

        Returns
        -------
        PlanOutcome
            ``summary`` is the content of summary.json, and ``folder`` is where it lies. ``sites``
            and ``existing`` are the tables of sites.csv and existing.csv, and ``plan`` is the
            `SamplingPlan`. It also has the ``samples`` and the ``grid``.

        Raises
        ------
        InputError
            If an option or an input file cannot be used. Earlier results stay as they were.
        """
        require_plan_options(self.threshold, self.add, self.aim, self.seed)
        require_map_model(self)
        options = self.kriging_options()
        with start_job(self, "plan", _TABLES + _LAYERS, [*FIGURES, MAP]) as job:
            samples, grid = self.read_grid(
                self.read_samples(), [self.strata] if self.strata else []
            )
            candidates = self._candidates(samples, grid)
            weights = read_counts(self.weights, grid) if self.weights else None
            model = map_model(self, options, grid)
            model.fit(samples.X, samples.y, samples.censored, samples.above)
            plan = plan_samples(
                model,
                grid,
                self.threshold,
                self.add,
                candidates,
                aim=self.aim,
                below=self.below,
                weights=weights,
                seed=self.seed,
            )
            sites = _for_files(plan.sites, samples)
            results = PlanResults(samples, grid, plan, sites, _existing(plan, samples))
            found = self._summary(results, model.notes_)
            self._write(job.folder, results, found)
            summary = job.finish(found, partial(plan_report, results))
        return PlanOutcome(**vars(results), summary=summary, folder=Path(self.out))

    def _candidates(self, samples: Samples, grid: xr.Dataset) -> Any:
        """Read any candidates. If there are too few places, say so before the model is fitted."""
        given = None
        if self.candidates is not None:
            names = "x", "y", "xy_unit", "well", "decimal", "encoding"
            like = LikeSamples(samples.source_crs, **{name: getattr(self, name) for name in names})
            given = read_candidates(self.candidates, grid, like)
        Candidates.of(given, grid, Cells.of(grid), samples.X[["x", "y"]].to_numpy(), self.add)
        return given

    def _write(self, folder: Path, results: PlanResults, summary: dict[str, Any]) -> None:
        tables = results.sites, results.existing, results.plan.curve, results.plan.zones
        for name, table in zip(_TABLES, tables, strict=True):
            write_table(folder / name, table)
        layers = plan_layers(results, summary)
        write_layers(folder, layers)
        if self.report:
            write_interactive_map(folder, layers, self.title or plan_title(summary), self.author)

    def _summary(self, results: PlanResults, model_notes: list[str]) -> dict[str, Any]:
        plan, grid = results.plan, results.grid
        metres, transform = metres_per_unit(grid), grid_transform(grid)
        notes = results.samples.notes + grid.attrs["notes"] + model_notes + plan.notes
        return summary_head(results.samples) | {
            "unit": self.unit or results.samples.unit,
            "threshold": float(self.threshold),
            "below": self.below,
            "weights": self.weights and str(self.weights),
            "seed": int(self.seed),
            "assessed_area": grid.attrs["assessed_area"],
            "cells": plan.present.designated.support.cells.count,
            "cell_size_m": [abs(transform.a) * metres, abs(transform.e) * metres],
            "model": self.model,
            "aim": plan.aim,
            "measure": plan.measure,
            "candidates": plan.candidates,
            "headline": plan.headline,
            "helps_little": plan.reservation is not None,
            "sites": as_records(results.sites),
            "curve": as_records(plan.curve),
            "zones": as_records(plan.zones),
            "notes": list(dict.fromkeys(notes)),
        }


def _existing(plan: SamplingPlan, samples: Samples) -> pd.DataFrame:
    """The sampled locations with their names and values, most valuable first."""
    ranked = plan.existing.merge(sample_table(samples, {}), on=["x", "y"])
    return _for_files(ranked[["name", "x", "y", "loss", "qualifier", "value", "line"]], samples)


def _for_files(table: pd.DataFrame, samples: Samples) -> pd.DataFrame:
    """Add each row's rank, and its longitude and latitude in WGS 84 unless the grid is local."""
    table = table.copy()
    table.insert(0, "rank", np.arange(len(table)) + 1)
    if samples.crs is not None:
        degrees = move((table["x"].to_numpy(), table["y"].to_numpy()), samples.crs, WGS84)
        for name, values in zip(("latitude", "longitude"), degrees[::-1], strict=True):
            table.insert(list(table).index("y") + 1, name, values.round(_DEGREE_DIGITS))
    return table
