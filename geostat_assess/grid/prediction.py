"""Predict on a grid with any model."""

import copy
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from geostat_assess.errors import InputError
from geostat_assess.grid.cells import Cells, Findings, assess, covariate_names, layer
from geostat_assess.grid.geometry import grid_frame, require_overlap
from geostat_assess.model.joint_fields import JointFields
from geostat_assess.model.spatial_model import has_sd, needs_of
from geostat_assess.parallel import as_task, single_threaded_blas
from geostat_assess.samples.mix_ups import SAME_CRS

_LAZY = (
    "The maps are computed on demand, so the cells that lack a covariate or a known category, and "
    "those at which the drift is extrapolated, were not counted."
)


def predict_grid(model: Any, grid: xr.Dataset) -> xr.Dataset:
    """Predict at the centre of each cell of a grid.

    Parameters
    ----------
    model : fitted estimator
        A model of this package, or any scikit-learn regressor fitted on x, y and covariates.
    grid : xarray.Dataset
        From `make_grid` or `read_grid`, in the CRS of the samples. It needs a variable for each
        covariate of the model. If it has a ``mask``, only the cells inside it are assessed.

    Returns
    -------
    Dataset
        ``prediction``, and ``sd`` if the model has one, in data units and of shape (y, x). Cells
        that are not assessed hold NaN. ``attrs["notes"]`` counts the cells that were left out for
        a missing covariate or an unknown category. If the grid is backed by Dask, so are the
        maps, and nothing is read or computed yet.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.ExternalDriftKriging(drift=["sqrt_dist"]).fit(meuse.X, meuse.y)
    >>> int(ga.predict_grid(model, ga.datasets.load_meuse_grid()).sd.count())
    3103
    """
    require_fitted(model)
    if isinstance(model, JointFields):
        raise InputError(
            f"model has several fields. Map one at a time, as model.marginal({model.fields_[0]!r})."
        )
    if isinstance(grid, xr.Dataset) and any(v.chunks for v in grid.data_vars.values()):
        return _predict_lazily(model, grid)
    cells = Cells.of(grid, model)
    maps = cells.rasters(cells.map(_predict_table, (model,), "Mapping"), _outputs(model))
    return maps.assign_attrs(notes=cells.notes)


def require_fitted(model: Any) -> None:
    """Refuse a scikit-learn model that has not been fitted."""
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)


def _outputs(model: Any) -> list[str]:
    return ["prediction", "sd"] if has_sd(model) else ["prediction"]


def _predict_table(model: Any, table: pd.DataFrame) -> np.ndarray:
    """The prediction, and the sd if the model has one, as an array of shape (1 or 2, cells)."""
    needs = needs_of(model)
    # A wrapper hides its samples, so the grid could not be checked against them beforehand.
    table.attrs[SAME_CRS] = needs.locations is not None
    targets = needs.arranged(table)
    found = model.predict(targets, return_std=True) if has_sd(model) else [model.predict(targets)]
    return np.array([np.ravel(values) for values in found])


def _predict_lazily(model: Any, grid: xr.Dataset) -> xr.Dataset:
    import dask
    import dask.array

    needs = needs_of(model)
    frame = grid_frame(grid)
    names = covariate_names(grid, needs)
    outputs = _outputs(model)
    notes = [] if needs.locations is None else require_overlap(frame, needs.locations)
    sizes = grid.unify_chunks().chunksizes
    chunks = {axis: sizes.get(axis, -1) for axis in "yx"}
    used = {name: dict(grid[name].attrs) for name in [*names, "mask"] if name in grid}
    arguments = [(dask.array.from_array(grid[a].values, (chunks[a],)), a) for a in "yx"]
    arguments += [(layer(grid, name).chunk(chunks).data, "yx") for name in used]
    # The model enters the task graph once, as a copy, since the user may refit it before computing.
    held = dask.delayed((copy.deepcopy(model), names, used), traverse=False)
    stack = dask.array.blockwise(
        _predict_chunk,
        "kyx",
        *(held, None, *(part for pair in arguments for part in pair)),
        new_axes={"k": len(outputs)},
        meta=np.empty((0, 0, 0)),
    )
    variables = {name: (("y", "x"), stack[i]) for i, name in enumerate(outputs)}
    return xr.Dataset(variables, frame.coords, {"notes": [*notes, _LAZY]})


def _predict_chunk(held: tuple, y: np.ndarray, x: np.ndarray, *layers: np.ndarray) -> np.ndarray:
    model, names, used = held
    variables = {
        name: (("y", "x"), values, used[name]) for name, values in zip(used, layers, strict=True)
    }
    chunk = xr.Dataset(variables, {"y": y, "x": x})
    assessed, table = assess(chunk, names, needs_of(model), Findings())
    maps = np.full((len(_outputs(model)), *assessed.shape), np.nan)
    if len(table):
        with single_threaded_blas():
            maps[:, assessed] = as_task(_predict_table, model, table)
    return maps
