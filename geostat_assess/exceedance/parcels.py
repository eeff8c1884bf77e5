"""How much of each parcel lies in a region."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.grid.overlaps import cell_overlaps
from geostat_assess.io.features import read_features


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
    parcel, cell, covered = cell_overlaps(shapes, region)
    state = region.values.ravel()[cell]
    covered = covered * abs(transform.determinant) / areas[parcel]
    inside, assessed = (
        np.bincount(parcel, covered * m, len(shapes)) for m in (state == 1, state <= 1)
    )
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
