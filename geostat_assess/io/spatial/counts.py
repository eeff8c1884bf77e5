"""Sum counts, such as people or buildings, from a raster or from polygons into a grid's cells.

A count is taken to be spread evenly over its pixel or polygon. Each cell of the grid gets the part
that lies in it, so the total is kept whatever the CRS and the resolution.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from affine import Affine
from rasterio.warp import Resampling, reproject

from geostat_assess.errors import InputError, listing
from geostat_assess.grid.geometry import grid_frame, grid_transform
from geostat_assess.grid.overlaps import cell_overlaps
from geostat_assess.grid.storage import WINDOW_CELLS, Layer, row_windows
from geostat_assess.io.names import find_name
from geostat_assess.io.paths import PathLike
from geostat_assess.io.spatial.covariates import open_layer
from geostat_assess.io.spatial.crs import declared_crs, move_beside
from geostat_assess.io.spatial.placement import grid_box, placed_on_grid
from geostat_assess.io.spatial.polygons import Polygons, read_polygons
from geostat_assess.io.spatial.rasters import Raster, apply
from geostat_assess.notes import Note
from geostat_assess.parallel import slices

# The key in ``attrs`` for the sum of the counts that lie beyond the edges of the grid.
OFF_GRID = "off_grid"
_MOST_PIXELS_ADDED = 300_000_000  # a larger raster is read only where the grid is
_ANY_CRS = "EPSG:3857"  # GDAL needs one, even if the raster and the grid share a site grid


class _Source(NamedTuple):
    in_cells: Callable[[xr.Dataset], np.ndarray]  # the (y, x) counts in a band of the grid
    total: float | None  # None if it was not added up
    notes: list[str]


def read_counts(
    source: PathLike | gpd.GeoDataFrame, grid: xr.Dataset, field: str | None = None
) -> xr.DataArray:
    """Sum counts, such as people or buildings, into the cells of a grid.

    A count is spread evenly over its pixel or polygon, and each cell gets the part that lies in it.
    The total is therefore kept in any CRS and at any resolution.

    Parameters
    ----------
    source : path or GeoDataFrame
        A raster of counts per pixel (not of densities), or polygons with a count each, as in
        ``"districts.gpkg#population"``. Nodata counts as 0, and negative counts are refused.
    grid : xarray.Dataset
        From `make_grid` or `read_grid`. Its mask is not applied.
    field : str, optional
        The polygons' field that holds the counts, if the path does not name it.

    Returns
    -------
    DataArray (y, x)
        The count in each cell, for the `weights` of `map_exceedance`. ``attrs["off_grid"]`` is the
        sum of the counts beyond the grid's edges, and ``attrs["notes"]`` lists what was assumed.

    Examples
    --------
    >>> import geopandas as gpd, shapely
    >>> from geostat_assess import make_grid
    >>> village = gpd.GeoDataFrame({"people": [90]}, geometry=[shapely.box(50, 0, 200, 100)])
    >>> read_counts(village, make_grid((0, 0, 200, 100), 100), "people").values.tolist()
    [[30.0, 60.0]]
    """
    frame = grid_frame(grid)
    opened = read_polygons(source) if isinstance(source, gpd.GeoDataFrame) else open_layer(source)
    if opened is None:
        raise InputError(
            f"{source} is a table or a layer of points, but weights must be a raster or polygons. "
            "Count the points into a raster in a GIS, or buffer them to small polygons."
        )
    layer, notes = placed_on_grid(opened, declared_crs(frame.rio.crs), frame)
    counts = _of_raster(layer) if isinstance(layer, Raster) else _of_polygons(layer, field, frame)
    shape = frame.sizes["y"], frame.sizes["x"]
    values = Layer(shape, np.float32)
    on_grid = 0.0
    for rows in row_windows(shape):
        values[rows] = band = counts.in_cells(frame.isel(y=rows))
        on_grid += band.sum()
    if not on_grid:
        raise InputError(f"{layer.path} has no counts on the grid. Check its CRS and its extent.")
    attrs = {
        OFF_GRID: max((counts.total or 0) - on_grid, 0.0),
        "notes": [*layer.notes, *notes, *counts.notes],
    }
    return xr.DataArray(values.variable(), frame.coords, name="weights", attrs=attrs)


def _of_raster(raster: Raster) -> _Source:
    in_cells = partial(_raster_in_cells, raster)
    height, width = raster.shape
    if height * width > _MOST_PIXELS_ADDED:
        note = f"{raster.path.name} is large, so its counts beyond the grid were not added up."
        return _Source(in_cells, None, [note])
    strips = (_pixels(raster, rows, slice(0, width)) for rows in row_windows(raster.shape))
    return _Source(in_cells, sum(float(strip.sum()) for strip in strips), [])


def _pixels(raster: Raster, rows: slice, columns: slice) -> np.ndarray:
    counts = np.nan_to_num(raster.read(rows, columns), copy=False)
    if counts.min() < 0:
        raise InputError(
            f"{raster.path} holds {counts.min():g}, but counts cannot be negative. If that stands "
            "for nodata, declare it so in a GIS."
        )
    return counts


def _raster_in_cells(raster: Raster, band: xr.Dataset) -> np.ndarray:
    """GDAL's method "sum" divides each pixel among the cells by their overlaps."""
    crs = declared_crs(band.rio.crs)
    total = np.zeros((band.sizes["y"], band.sizes["x"]))
    rows, columns = _window_under(raster, band)
    if rows.start == rows.stop or columns.start == columns.stop:
        return total
    a, b, _, d, e, _ = tuple(raster.transform)[:6]
    height = max(1, WINDOW_CELLS // (columns.stop - columns.start))
    for part in slices(rows.stop - rows.start, height):
        strip = slice(rows.start + part.start, rows.start + part.stop)
        x, y = apply(raster.transform, (np.array(columns.start), np.array(strip.start)))
        total += reproject(
            _pixels(raster, strip, columns),
            np.zeros_like(total),
            src_transform=Affine(a, b, x, d, e, y),
            src_crs=raster.crs.to_wkt() if raster.crs else _ANY_CRS,
            dst_transform=grid_transform(band),
            dst_crs=crs.to_wkt() if crs else _ANY_CRS,
            resampling=Resampling.sum,
        )[0]
    return total


def _window_under(raster: Raster, band: xr.Dataset) -> tuple[slice, slice]:
    """The raster's rows and columns that may overlap `band`, a strip of the grid's rows."""
    across, down = np.meshgrid(*(np.linspace(0, band.sizes[axis], 101) for axis in "xy"))
    lattice = apply(grid_transform(band), (across.ravel(), down.ravel()))
    moved = move_beside(lattice, declared_crs(band.rio.crs), raster.crs, raster.points)
    spans = []
    for positions, size in zip(apply(~raster.transform, moved)[::-1], raster.shape, strict=True):
        known = positions[np.isfinite(positions)]
        ends = [known.min(initial=size + 2) - 2, known.max(initial=-3) + 3]
        start, stop = np.clip(ends, 0, size).astype(int).tolist()
        spans.append(slice(start, max(start, stop)))
    return spans[0], spans[1]


def _of_polygons(layer: Polygons, field: str | None, frame: xr.Dataset) -> _Source:
    counts, notes = _field_counts(layer, field or layer.field)
    shapes = layer.to_crs(declared_crs(frame.rio.crs)).shapes
    # Each part of a multi-polygon carries the count of the whole feature.
    feature = np.unique(layer.attributes.index, return_inverse=True)[1]
    areas = shapely.area(shapes)
    density = counts / np.bincount(feature, areas)[feature]
    in_cells = partial(_polygons_in_cells, shapely.STRtree(shapes), density)
    return _Source(in_cells, float(density @ areas), notes)


def _polygons_in_cells(tree: shapely.STRtree, density: np.ndarray, band: xr.Dataset) -> np.ndarray:
    shape = band.sizes["y"], band.sizes["x"]
    near = tree.query(grid_box(band))
    if not len(near):
        return np.zeros(shape)
    polygon, cell, covered = cell_overlaps(tree.geometries[near], band)
    counts = density[near][polygon] * covered * abs(grid_transform(band).determinant)
    return np.bincount(cell, counts, shape[0] * shape[1]).reshape(shape)


def _field_counts(layer: Polygons, field: str | None) -> tuple[np.ndarray, list[Any]]:
    """The count of each polygon's feature, and a note if some have none."""
    fields = list(map(str, layer.attributes.columns))
    if field is None:
        has = f"It has {listing(map(repr, fields), limit=30)}." if fields else "It has no fields."
        raise InputError(
            f"Say which field of {layer.path} holds the counts, as in {layer.path.name}#FIELD. "
            f"{has} To count the polygons themselves, add a field of ones."
        )
    column = layer.attributes.iloc[:, find_name(field, fields, layer.path, "field")]
    where = f"{layer.path}, field {column.name!r}"
    if not pd.api.types.is_numeric_dtype(column):
        # Text such as "1.200" could mean 1.2 or 1,200, so only whole numbers are read from text.
        text = column.astype("string").str.strip().replace("", pd.NA)
        wrong = text[~text.str.fullmatch(r"-?[0-9]+").fillna(True)]
        for feature, value in wrong[:1].items():
            raise InputError(
                f"{where}: feature {feature + 1} has the text {value!r}, which is not a count. "
                "Choose a field of numbers, or convert this one."
            )
        column = text.astype("Float64")
    counts = column.to_numpy(float, na_value=np.nan)
    for feature, value in column[(counts < 0) | np.isinf(counts)][:1].items():
        raise InputError(
            f"{where}: feature {feature + 1} has {value:g}, but counts cannot be negative or "
            "infinite. If that stands for an unknown count, leave it empty."
        )
    empty = column.index[np.isnan(counts)].unique()
    note = f"In {layer.path.name}, feature {listing(empty + 1)} has no count, and 0 was taken."
    return np.nan_to_num(counts), [Note(note, "missing counts", caution=True)] if len(empty) else []
