"""The areas that simpler maps would designate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from geostat_assess.exceedance.mapping import checked_thresholds
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.geometry import cell_area_km2
from geostat_assess.kriging.strata import KrigingModel
from geostat_assess.models.inverse_distance import InverseDistance
from geostat_assess.models.nearest import NearestNeighbor
from geostat_assess.simulation.conditional import require_kriging


def contrast_areas(
    model: KrigingModel,
    grid: xr.Dataset,
    thresholds: Sequence[float],
    prediction: xr.DataArray | None = None,
) -> pd.DataFrame:
    """The area above each threshold on a Voronoi, an inverse-distance and the kriged map.

    These are common ways to designate land. Smooth maps understate the area beyond a threshold far
    from the mean, and none has an interval. Non-detects count as their limits in the first two.
    `prediction` is the model's own map, if that is at hand.
    """
    require_kriging(model)
    cells, training = Cells.of(grid, model), model.training_
    points = training.locations.points[training.locations.of_row]
    maps = {
        "voronoi": NearestNeighbor().fit(points, training.values).predict(cells.points),
        "idw": InverseDistance().fit(points, training.values).predict(cells.points),
        "kriging": model.predict(cells.table)
        if prediction is None
        else prediction.values[cells.assessed],
    }
    total = cell_area_km2(cells.frame, *cells.points.T)[0] * len(cells.table)
    rows = [
        (t, name, np.mean(values > t))
        for t in checked_thresholds(thresholds)
        for name, values in maps.items()
    ]
    table = pd.DataFrame(rows, columns=["threshold", "method", "share"])
    return table.assign(area_km2=table["share"] * total)
