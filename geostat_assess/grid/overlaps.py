"""The exact area that polygons share with each cell."""

import numpy as np
import shapely
import xarray as xr

from geostat_assess.grid.geometry import grid_transform
from geostat_assess.parallel import slices

_PAIRS = 200_000


def cell_overlaps(
    shapes: np.ndarray, grid: xr.Dataset | xr.DataArray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each polygon and cell that meet: the polygon, the cell by rows, its covered share."""
    transform, size = grid_transform(grid), np.array([grid.sizes["x"], grid.sizes["y"]])
    origin, step = np.array([transform.c, transform.f]), np.array([transform.a, transform.e])
    ends = np.sort((shapely.bounds(shapes).reshape(-1, 2, 2) - origin) / step, axis=1)
    low = np.floor(ends[:, 0]).clip(0, size).astype(int)
    sides = np.ceil(ends[:, 1]).clip(0, size).astype(int) - low
    starts, found = np.append(0, np.cumsum(sides.prod(axis=1))), []
    shapely.prepare(shapes)
    for part in slices(starts[-1], _PAIRS) or [slice(0, 0)]:
        pair = np.arange(part.start, part.stop)
        shape = np.searchsorted(starts, pair, side="right") - 1
        cell = low[shape] + np.column_stack(np.divmod(pair - starts[shape], sides[shape, 0])[::-1])
        boxes = shapely.box(*(origin + cell * step).T, *(origin + (cell + 1) * step).T)
        share = 1.0 * shapely.contains(shapes[shape], boxes)
        cut = (share == 0) & shapely.intersects(shapes[shape], boxes)
        share[cut] = (
            shapely.area(shapely.intersection(shapes[shape[cut]], boxes[cut])) / np.abs(step).prod()
        )
        found.append([array[share > 0] for array in (shape, cell @ [1, size[0]], share)])
    polygons, cells, shares = map(np.concatenate, zip(*found, strict=True))
    return polygons, cells, shares
