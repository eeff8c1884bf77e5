"""The `map` job for several substances, depth layers or periods."""

from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from geostat_assess.exceedance.coarse import stride_for
from geostat_assess.grid.geometry import metres_per_unit
from geostat_assess.grid.prediction import predict_grid
from geostat_assess.io.features import read_features
from geostat_assess.io.samples.fields import FieldSamples
from geostat_assess.io.spatial.counts import read_counts
from geostat_assess.joint.mapping import map_joint_exceedance
from geostat_assess.joint.result import JointExceedance
from geostat_assess.joint.self_check import check_joint_probabilities
from geostat_assess.models.cokriging.model import JointKriging
from geostat_assess.report.finding import Finding
from geostat_assess.report.joint_report import figure_files, joint_report
from geostat_assess.report.joint_results import (
    LAYERS,
    PERIODS,
    SUBSTANCES,
    JointResults,
    spoken,
)
from geostat_assess.study.job import start_job
from geostat_assess.study.joint_inputs import JointRequest
from geostat_assess.study.joint_outputs import output_names, summarize, write_results

if TYPE_CHECKING:
    from geostat_assess.study.mapping import MapStudy


@dataclass(frozen=True, eq=False)
class JointOutcome(JointResults):
    """What a `MapStudy` of several fields found. `summary` is the content of summary.json."""

    summary: dict[str, Any]
    folder: Path

    def plot(self, ax: Any = None) -> Any:
        """Draw the probability map of the main result, and return the axes."""
        return self.main.plot(ax)

    def _repr_html_(self) -> str:
        return (self.change if self.kind == PERIODS else self.result)._repr_html_()


def run_joint_study(study: "MapStudy") -> JointOutcome:
    """Fit the fields together, map them, and write the study's folder."""
    request = JointRequest.of(study)
    options = study.kriging_options()
    model = JointKriging(
        study.drift,
        variogram=options.variogram,
        transform=options.transform,
        neighbors=options.neighbors,
        n_jobs=study.jobs,
    )
    figures = figure_files(request.tags.values())
    with start_job(study, "map", output_names(request), figures) as job:
        results = _compute(study, request, model)
        write_results(job.folder, results, study)
        model.save(job.folder / "model.npz")
        found = summarize(results, study, model.notes_)
        summary = job.finish(found, partial(joint_report, results))
    computed = {entry.name: getattr(results, entry.name) for entry in fields(results)}
    return JointOutcome(**computed, summary=summary, folder=Path(study.out))


def _compute(study: "MapStudy", request: JointRequest, model: JointKriging) -> JointResults:
    samples = request.read(study._reader())
    rows, grid = study.read_grid(samples.rows)
    samples = samples.placed_as(rows)
    # This refuses a grid that is too large to simulate, before time is spent on the fit.
    stride_for(grid["mask"].values, study.coarsen, True)
    weights = read_counts(study.weights, grid) if study.weights else None
    parcels = None
    if study.parcels:
        parcels = read_features(study.parcels, grid.rio.crs, study.parcel_field, grid=grid)
        grid.attrs["notes"] += parcels.attrs["notes"]
    result = map_joint_exceedance(
        model.fit(*samples.tables()),
        grid,
        request.thresholds,
        study.realizations,
        study.seed,
        below=study.below,
        weights=weights,
        max_share=study.max_share,
        region=study.region,
        level=study.level,
        coarsen=study.coarsen,
    )
    value = ", ".join(samples.fields) if request.kind == SUBSTANCES else str(rows.y.name)
    results = JointResults(
        kind=request.kind,
        value=value,
        samples=samples,
        grid=grid,
        result=result,
        findings=_findings(request, samples, result, grid),
        maps={name: predict_grid(own.model, grid) for name, own in result.fields.items()},
        checks=check_joint_probabilities(model, request.thresholds, study.below),
        correlations=model.correlations_,
        models=_describe(model, metres_per_unit(grid)),
        thicknesses=request.thicknesses if request.kind == LAYERS else {},
        trends=samples.trends(study.merge, study.level) if request.kind == PERIODS else None,
        parcels=None,
    )
    if parcels is None:
        return results
    shares = results.main.designated.parcels(parcels, "name", study.parcel_share)
    return replace(results, parcels=shares)


def _findings(
    request: JointRequest, samples: FieldSamples, result: JointExceedance, grid: xr.Dataset
) -> dict[str, Finding]:
    findings = {}
    for name, own in samples.fields.items():
        found = result.fields[name]
        unit = request.options.unit or own.unit
        finding = Finding.of(own, unit, found, grid, found.applicable, request.tags[name])
        titles = {LAYERS: f"{own.y.name} at {name}", PERIODS: f"{own.y.name} in {spoken(name)}"}
        findings[name] = replace(finding, name=titles.get(request.kind, name))
    return findings


def _describe(model: JointKriging, metres: float) -> pd.DataFrame:
    marginals = [model.marginal(name) for name in model.fields_]
    columns = {
        "field": model.fields_,
        "locations": [len(own.locations_) for own in marginals],
        "transform": [str(own.transform_) for own in marginals],
        "variogram": [str(own.variogram_.rescaled(distance=metres)) for own in marginals],
    }
    return pd.DataFrame(columns)
