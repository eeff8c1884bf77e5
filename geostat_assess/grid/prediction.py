"""Predict on a grid with any model."""

import inspect
from typing import Any

import numpy as np
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.cells import Cells


def predict_grid(model: Any, grid: xr.Dataset) -> xr.Dataset:
    """Map a fitted model: ours, or any scikit-learn regressor fitted on x, y and covariates.

    Returns
    -------
    Dataset
        ``prediction``, and ``sd`` if the model has one, with NaN in cells that are not assessed.
        ``attrs["notes"]`` counts the cells that a missing covariate or category cost.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.ExternalDriftKriging(drift=["sqrt_dist"]).fit(meuse.X, meuse.y)
    >>> int(ga.predict_grid(model, ga.datasets.load_meuse_grid()).sd.count())
    3103
    """
    require_fitted(model)
    cells = Cells.of(grid, model)
    targets: Any = cells.table
    if not hasattr(model, "drift_"):
        if hasattr(model, "feature_names_in_"):
            targets = targets[list(model.feature_names_in_)]
        elif hasattr(model, "n_features_in_"):
            targets = _as_array(cells, model.n_features_in_)
    if has_sd(model):
        layers = dict(
            zip(("prediction", "sd"), model.predict(targets, return_std=True), strict=True)
        )
    else:
        layers = {"prediction": model.predict(targets)}
    rasters = {name: cells.raster(np.ravel(values), name) for name, values in layers.items()}
    return xr.Dataset(rasters, attrs={"notes": cells.notes})


def require_fitted(model: Any) -> None:
    """Refuse a scikit-learn model that has not been fitted."""
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted

    if isinstance(model, BaseEstimator):
        check_is_fitted(model)


def has_sd(model: Any) -> bool:
    """Whether ``predict`` takes ``return_std``, itself or at the end of a pipeline."""
    while hasattr(model, "steps"):
        model = model.steps[-1][1]
    return "return_std" in inspect.signature(model.predict).parameters


def _as_array(cells: Cells, columns: int) -> np.ndarray:
    if columns == 2:
        return cells.points
    if columns != cells.table.shape[1] or columns > 3:
        raise InputError(
            f"The model was fitted on {columns} unnamed columns, which cannot be matched to the "
            "grid's variables. Fit it on a DataFrame with x, y and the covariates by name."
        )
    return cells.table.to_numpy()
