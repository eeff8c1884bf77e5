"""Compute the maps that only a report shows, on a thinned grid so that they take only seconds."""

import math

import numpy as np
import xarray as xr

from geostat_assess.grid.geometry import in_metres
from geostat_assess.grid.prediction import predict_grid
from geostat_assess.report.comparison_results import ComparisonResults, ModelPreviews
from geostat_assess.validation.answers import explain, fit_rows
from geostat_assess.validation.engine import named_models
from geostat_assess.validation.task import Task

_MOST_ASSESSED = 25_000
_MOST_CELLS = 1_000_000


def thinning(grid: xr.Dataset) -> int:
    """The step between the rows, and between the columns, that a preview keeps of the grid."""
    mask = grid["mask"].values
    stride = math.ceil(max(mask.sum() / _MOST_ASSESSED, mask.size / _MOST_CELLS) ** 0.5)
    return max(1, min(stride, min(mask.shape) - 1))


def preview_models(results: ComparisonResults, seed: int) -> ModelPreviews:
    """Fit each ranked model to all samples and map it. Say why for any that cannot be mapped."""
    models = named_models(results.models, seed)
    grid = in_metres(_thinned(results.grid))
    samples = results.samples
    task = Task.of(
        models, results.X, results.y, results.threshold, samples.censored, above=samples.above
    )
    rows = np.arange(len(results.y))
    maps = {}
    missing = []
    for name in results.map_error.scores.dropna(subset="rmse")["model"]:
        try:
            maps[name] = predict_grid(fit_rows(models[name], task, rows), grid)["prediction"]
        except Exception as error:  # One failed map is no reason to lose the whole comparison.
            missing.append(f"There is no map of {name}. {explain(error)}")
    return ModelPreviews(maps, missing, thinning(results.grid))


def _thinned(grid: xr.Dataset) -> xr.Dataset:
    every = slice(None, None, thinning(grid))
    return grid.isel(x=every, y=every)
