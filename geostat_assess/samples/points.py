"""A GeoDataFrame or GeoSeries of points as a table with the columns x and y."""

from typing import Any

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, listing


def has_geometry(X: Any) -> bool:
    """Whether `X` is a GeoSeries, or a GeoDataFrame with its geometry. GeoPandas is not loaded."""
    if not hasattr(type(X), "geom_type") or not isinstance(X, pd.Series | pd.DataFrame):
        return False
    return isinstance(X, pd.Series) or X.active_geometry_name in X.columns


def require_projected(geometry: Any) -> None:
    """Refuse a GeoSeries in degrees."""
    if geometry.crs is not None and geometry.crs.is_geographic:
        raise InputError(
            f"The geometry is in degrees ({geometry.crs.name}), which measure no distance. Project "
            "it with .to_crs(), to the CRS of the other data or to .estimate_utm_crs()."
        )


def point_table(X: Any) -> pd.DataFrame:
    """The coordinates, then the columns that hold no geometry. Columns x and y are kept."""
    geometry = X.geometry
    frame = pd.DataFrame(X)
    table = frame.loc[:, (frame.dtypes.astype(str) != "geometry").to_numpy()]
    own = [name for name in ("x", "y") if name in table.columns]
    only_points = (geometry.geom_type.dropna() == "Point").all()
    if len(own) == 2 and (not only_points or (geometry.crs and geometry.crs.is_geographic)):
        return table
    if not only_points:
        kinds = listing(sorted(set(geometry.geom_type.dropna()) - {"Point"}))
        raise InputError(
            f"X holds {kinds} geometries. Give one point for each row, such as its .centroid."
        )
    require_projected(geometry)
    points = {"x": geometry.x.to_numpy(), "y": geometry.y.to_numpy()}
    for name in own:
        # Columns are often rounded, and go stale when the geometry is projected.
        offsets = np.abs(pd.to_numeric(table[name], errors="coerce") - points[name])
        if (offsets > 1).any() or offsets.isna().all():
            raise InputError(
                f"Column {name!r} of X is not the {name} coordinate of its geometry. Drop or "
                "rename the column to use the geometry, or drop the geometry to use the columns."
            )
    if len(own) == 2:
        return table
    return table.assign(**points)[["x", "y", *table.columns.drop(own)]]
