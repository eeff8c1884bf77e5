"""Changes of datum for which no shift is known.

PROJ then keeps longitude and latitude as they are, which misplaces points by some hundred metres.
"""

from itertools import pairwise

import numpy as np
import pyproj
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform, metres_per_unit
from geostat_assess.io.crs import (
    Points,
    crs_name,
    declared_crs,
    ground_distances,
    is_geocentric,
    move,
    same_crs,
    shift_is_known,
    spread_points,
)

# In metres: the usual distance of a classical datum from WGS 84, and the error of published shifts.
_USUAL_SHIFT, _NEGLIGIBLE = 200.0, 5.0


def require_known_shift(
    name: object, route: list[pyproj.CRS | None], grid: xr.Dataset, at: Points | None = None
) -> list[str]:
    """Refuse data that an unknown datum shift may misplace by over half a cell, and else note it.

    The data pass through the CRSs of the `route` on their way to the grid's. The shift is judged
    `at` some points in the grid's CRS, by default around its middle.
    """
    crs = declared_crs(grid.rio.crs)
    if at is None:
        x, y = np.meshgrid(*(np.quantile(grid[axis].values, [0.25, 0.5, 0.75]) for axis in "xy"))
        at = x.ravel(), y.ravel()
    transform, notes = grid_transform(grid), []
    cell = min(abs(transform.a), abs(transform.e)) * metres_per_unit(grid)
    for source, target in pairwise([*route, crs]):
        if source is None or target is None or same_crs(source, target):
            continue
        metres = _neglected_shift(move(spread_points(at), crs, source), source, target)
        if metres < _NEGLIGIBLE:
            continue
        cause = (
            f"{name} is converted from {crs_name(source)} to {crs_name(target)}. No shift between "
            f"their datums is known here, so positions may be about {metres:.0f} m off"
        )
        if metres > cell / 2:
            raise InputError(
                f"{cause}, beside cells of {cell:g} m. Give each input its full CRS, such as an "
                "EPSG code, or convert all to one CRS in a GIS with the official shift. To accept "
                "the error, give resolution= (--resolution on the command line) of at least "
                f"{np.ceil(2 * metres):.0f}."
            )
        notes.append(f"{cause}, which is less than half a cell.")
    return notes


def _neglected_shift(points: Points, source: pyproj.CRS, target: pyproj.CRS) -> float:
    """How far, in metres, `move` may misplace these points."""
    if not shift_is_known(source, target):
        return 0.0 if is_geocentric(source) and is_geocentric(target) else _USUAL_SHIFT
    # PROJ applies no shift outside the region for which one was published, as for AGD66 outside
    # Canberra. Applying it all the same shows the size of what is left out.
    usual = move(points, source, target)
    shifted = move(points, source, target, ballpark=False)
    return float(np.nanmax(ground_distances(usual, shifted, target), initial=0))
