"""How much of each parcel lies in a region."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.features import read_features
from geostat_assess.parallel import slices

_PAIRS = 200_000


def require_share(share: object) -> None:
    """Refuse a share that is not a fraction."""
    if not (isinstance(share, Real) and 0 < float(share) <= 1):
        raise InputError(
            f"A parcel's share must be above 0 and at most 1, such as 0.2, not {share!r}."
        )


def parcel_table(
    parcels: Any,
    field: str | None,
    share: float,
    region: xr.DataArray,
    cell_km2: float,
    outlines: np.ndarray | None,
) -> pd.DataFrame:
    """Shares by exact area, of the region's cells or, for polygon support, its `outlines`."""
    require_share(share)
    features = read_features(parcels, region.rio.crs, field, grid=region.to_dataset())
    shapes, transform = features.geometry.to_numpy(), grid_transform(region)
    areas = shapely.area(shapes)
    inside, assessed = _cell_overlaps(shapes, region) / areas
    if outlines is not None:
        merged = shapely.get_parts(shapely.union_all(outlines))
        parcel, part = shapely.STRtree(merged).query(shapes, "intersects")
        common = shapely.area(shapely.intersection(shapes[parcel], merged[part]))
        inside = np.bincount(parcel, common, len(shapes)) / areas
    table = {
        "parcel": features["name"].to_numpy(),
        "area_km2": areas * cell_km2 / abs(transform.determinant),
        "share_assessed": assessed.round(9),
        "share_inside": inside.round(9),
        "flagged": inside.round(9) >= share,
    }
    return pd.DataFrame(table)


def _cell_overlaps(shapes: np.ndarray, region: xr.DataArray) -> np.ndarray:
    """Each shape's area in the region's cells, and in all assessed cells."""
    transform, values = grid_transform(region), region.values
    origin, step = np.array([transform.c, transform.f]), np.array([transform.a, transform.e])
    ends = np.sort((shapely.bounds(shapes).reshape(-1, 2, 2) - origin) / step, axis=1)
    low = np.floor(ends[:, 0]).clip(0, values.shape[::-1]).astype(int)
    sides = np.ceil(ends[:, 1]).clip(0, values.shape[::-1]).astype(int) - low
    starts, totals = np.append(0, np.cumsum(sides.prod(axis=1))), np.zeros((2, len(shapes)))
    shapely.prepare(shapes)
    for part in slices(starts[-1], _PAIRS):
        pair = np.arange(part.start, part.stop)
        shape = np.searchsorted(starts, pair, side="right") - 1
        cell = low[shape] + np.column_stack(np.divmod(pair - starts[shape], sides[shape, 0])[::-1])
        boxes = shapely.box(*(origin + cell * step).T, *(origin + (cell + 1) * step).T)
        whole = shapely.contains(shapes[shape], boxes)
        cut = ~whole & shapely.intersects(shapes[shape], boxes)
        common = whole * np.abs(step).prod()
        common[cut] = shapely.area(shapely.intersection(shapes[shape[cut]], boxes[cut]))
        state = values[cell[:, 1], cell[:, 0]]
        totals += [
            np.bincount(shape, common * chosen, len(shapes)) for chosen in (state == 1, state <= 1)
        ]
    return totals
