"""The areas that simpler maps would designate."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.events import Limit
from geostat_assess.exceedance.mapping import checked_limits
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.prediction import predict_grid
from geostat_assess.grid.storage import read_windows
from geostat_assess.model.random_field import RandomField, require_random_field
from geostat_assess.models.inverse_distance import InverseDistance, NearestNeighbor

_METHODS = ["voronoi", "idw", "kriging"]


def contrast_areas(
    model: RandomField,
    grid: xr.Dataset,
    thresholds: Sequence[float],
    prediction: xr.DataArray | None = None,
    *,
    below: bool = False,
) -> pd.DataFrame:
    """Compute the area above each threshold on a Voronoi, an inverse-distance and a kriged map.

    Contouring such a map is a common way to designate land, so these areas are a comparison for
    those of `map_exceedance`. Smooth maps understate the area above a high threshold and overstate
    the area above a low one, and none gives an interval. The first two maps take non-detects at
    their detection limits.

    Parameters
    ----------
    model : fitted kriging model
        All three maps are made from its samples.
    grid : xarray.Dataset
        The cells to assess, with the model's covariates.
    thresholds : list of float
        In data units.
    prediction : DataArray (y, x), optional
        The model's prediction on the grid, if you already have it. Default: it is computed.
    below : bool
        Give the areas below the thresholds instead.

    Returns
    -------
    DataFrame
        A row per ``threshold`` and ``method`` ("voronoi", "idw" or "kriging"), with the ``share``
        of the assessed cells above the threshold and their ``area_km2``.

    Examples
    --------
    >>> import geostat_assess as ga
    >>> meuse = ga.datasets.load_meuse()
    >>> model = ga.ExternalDriftKriging(["sqrt_dist"], transform="log").fit(meuse.X, meuse.y)
    >>> areas = ga.contrast_areas(model, ga.datasets.load_meuse_grid(), [500])
    >>> areas["method"].tolist()
    ['voronoi', 'idw', 'kriging']
    """
    require_random_field(model)
    cells = Cells.of(grid, model)
    training = model.survey_
    samples = training.locations.points, training.intervals.values
    limits = checked_limits(thresholds, below)
    thresholds = [limit.threshold for limit in limits]
    models = [m.fit(*samples) for m in (NearestNeighbor(), InverseDistance())]
    counts = np.zeros((len(thresholds), 3))
    for _, found in cells.map(partial(_count_simple, limits), (models,), "Simpler maps"):
        counts[:, :2] += found
    prediction = predict_grid(model, grid)["prediction"] if prediction is None else prediction
    for _, values in read_windows(prediction):
        counts[:, 2] += [np.count_nonzero(limit.holds_for(values)) for limit in limits]
    rows = pd.MultiIndex.from_product([thresholds, _METHODS], names=["threshold", "method"])
    areas = {
        "share": counts.ravel() / cells.count,
        "area_km2": counts.ravel() * cells.area_km2()[0],
    }
    return pd.DataFrame(areas, rows).reset_index()


def _count_simple(limits: list[Limit], models: list[Any], table: pd.DataFrame) -> np.ndarray:
    """Count the cells that each model predicts to be affected: (limits, models)."""
    maps = [model.predict(table[["x", "y"]].to_numpy()) for model in models]
    return np.array([[limit.holds_for(values).sum() for values in maps] for limit in limits])
