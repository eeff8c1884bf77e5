"""Read a polygon layer in which each feature, such as a parcel, is assessed separately."""

from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.io.paths import PathLike
from geostat_assess.io.samples.coordinates import stated_crs
from geostat_assess.io.spatial.crs import declared_crs
from geostat_assess.io.spatial.placement import grid_box, placed_on_grid
from geostat_assess.io.spatial.polygons import NAME_FIELD, Polygons, read_polygons


def read_features(
    source: PathLike | gpd.GeoDataFrame,
    crs: Any,
    field: str | None = None,
    *,
    grid: xr.Dataset | None = None,
) -> gpd.GeoDataFrame:
    """Read one valid polygon or multi-polygon per feature, in the order of the file.

    Parameters
    ----------
    source : path or GeoDataFrame
        A polygon layer. A path can select a layer or a field, as in ``path#layer``,
        ``path#field`` or ``path#layer#field``.
    crs : EPSG code, anything that pyproj reads, or None
        The CRS of the result. None means local coordinates in metres, and requires that the
        layer has no CRS either.
    field : str, optional
        The field that names the features. By default they are numbered from 1.
    grid : Dataset, optional
        A grid that the layer must overlap. It is required if `crs` is given and the layer has no
        CRS, because the overlap is the check on the CRS that is then assumed.

    Returns
    -------
    GeoDataFrame
        One row per feature, with the text column ``name`` and the geometry. ``attrs["notes"]``
        lists what was assumed or repaired. The names are kept if the result is passed to this
        function again.

    Examples
    --------
    >>> from geostat_assess.datasets import meuse_files
    >>> read_features(meuse_files()["area"], 28992)["name"].tolist()
    ['1']
    """
    target = stated_crs(crs)
    layer, notes = _placed(read_polygons(source, named=True), target, grid)
    layer = layer.to_crs(target)
    features, starts = np.unique(layer.attributes.index, return_index=True)
    names = (features + 1).astype(str)
    if field is not None or layer.field is not None:
        names = layer.labels(field, "field=")[0][starts]
    groups = np.split(shapely.make_valid(layer.shapes), starts[1:])
    shapes = [parts[0] if len(parts) == 1 else shapely.union_all(parts) for parts in groups]
    frame = gpd.GeoDataFrame({"name": names}, geometry=list(map(_areal, shapes)), crs=target)
    frame.attrs = {"notes": notes + layer.notes, NAME_FIELD: "name"}
    return frame


def _areal(shape: shapely.Geometry) -> shapely.Geometry:
    """Drop the stray lines that repairing a projected polygon can leave beside it."""
    return shape if isinstance(shape, shapely.Polygon | shapely.MultiPolygon) else shape.buffer(0)


def _placed(
    layer: Polygons, crs: pyproj.CRS | None, grid: xr.Dataset | None
) -> tuple[Polygons, list[str]]:
    """Settle the layer's CRS and check that the layer overlaps the grid, if there is one."""
    layer, notes = placed_on_grid(layer, crs, grid)
    if grid is not None:
        shapes = layer.to_crs(declared_crs(grid.rio.crs)).shapes
        if not shapely.intersects(grid_box(grid), shapely.envelope(shapes)).any():
            raise InputError(f"{layer.path} misses the grid. Check its CRS and its extent.")
    return layer, notes
