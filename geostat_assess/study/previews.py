"""Maps that only a report shows. They are made on a thinned grid, to take seconds at any size."""

import math

import numpy as np
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import in_metres
from geostat_assess.grid.prediction import predict_grid
from geostat_assess.report.comparison_results import ComparisonResults, ModelPreviews
from geostat_assess.report.map_results import MapResults, RealizationPreview
from geostat_assess.simulation import simulate
from geostat_assess.validation.answers import explain, fit_rows
from geostat_assess.validation.engine import named_models
from geostat_assess.validation.task import Task

_MOST_ASSESSED, _MOST_CELLS = 25_000, 1_000_000
_REALIZATIONS = 3


def thinning(grid: xr.Dataset) -> int:
    """Every so-many-th row and column is kept."""
    mask = grid["mask"].values
    stride = math.ceil(max(mask.sum() / _MOST_ASSESSED, mask.size / _MOST_CELLS) ** 0.5)
    return max(1, min(stride, min(mask.shape) - 1))


def preview_realizations(results: MapResults, seed: int) -> RealizationPreview | None:
    """Simulate a few maps of point values. Return None if thinning leaves no assessed cell."""
    try:
        fields = simulate(results.first.model, _coarse(results.grid), _REALIZATIONS, seed)
    except InputError:
        return None
    return RealizationPreview(fields, thinning(results.grid))


def preview_models(results: ComparisonResults, seed: int) -> ModelPreviews:
    """The map of each ranked model, fitted to all samples, and why any is missing."""
    models, grid = named_models(results.models, seed), in_metres(_coarse(results.grid))
    samples = results.samples
    task = Task.of(
        models, results.X, results.y, results.threshold, samples.censored, above=samples.above
    )
    maps, missing, rows = {}, [], np.arange(len(results.y))
    for name in results.map_error.scores.dropna(subset="rmse")["model"]:
        try:
            maps[name] = predict_grid(fit_rows(models[name], task, rows), grid)["prediction"]
        except Exception as error:  # one model's map must not cost the whole comparison
            missing.append(f"There is no map of {name}. {explain(error)}")
    return ModelPreviews(maps, missing, thinning(results.grid))


def _coarse(grid: xr.Dataset) -> xr.Dataset:
    every = slice(None, None, thinning(grid))
    return grid.isel(x=every, y=every)
