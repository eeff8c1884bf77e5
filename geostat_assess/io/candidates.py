"""Read the places at which new samples can be taken: points, or polygons of accessible land."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely
import xarray as xr

from geostat_assess.errors import InputError, listing
from geostat_assess.io.features import read_features
from geostat_assess.io.names import fold, left_out_note
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.samples.coordinate_columns import find_coordinates, names_degrees
from geostat_assess.io.samples.coordinates import coordinate_factor
from geostat_assess.io.samples.naming import location_names
from geostat_assess.io.spatial.crs import (
    CRS_OPTION,
    WGS84,
    Points,
    crs_name,
    declared_crs,
    fits_degrees,
    move,
    require_known_shift,
)
from geostat_assess.io.spatial.placement import grid_box
from geostat_assess.io.spatial.vector_files import list_layers, read_layer
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.formats import read_table
from geostat_assess.io.tables.header import Wanted, without_units_row
from geostat_assess.io.tables.table import Table, require_rows
from geostat_assess.samples.table import coordinates, is_categorical

_FORMS = "a file, a GeoDataFrame of points or polygons, a table with x and y, or an (n, 2) array"


@dataclass(frozen=True)
class LikeSamples:
    """How the samples' table is written. A table of candidates is taken to be written likewise."""

    crs: pyproj.CRS | None = None
    x: str | None = None
    y: str | None = None
    xy_unit: str | None = None
    well: str | None = None
    decimal: str | None = None
    encoding: str | None = None


def read_candidates(
    source: Any, grid: xr.Dataset, like: LikeSamples | None = None
) -> gpd.GeoDataFrame:
    """Read points or polygons, and bring them into the grid's CRS.

    The result has the column ``name``, and ``attrs["notes"]``. It may be read again unchanged.
    """
    crs = declared_crs(grid.rio.crs)
    is_file = isinstance(source, str | os.PathLike)
    if is_file and _holds_polygons(source):
        return read_features(source, crs, grid=grid)
    if is_file:
        return _from_table(source, grid, like or LikeSamples())
    frame = _as_frame(source)
    if not isinstance(frame, gpd.GeoDataFrame):
        return _points(_names(frame), tuple(coordinates(frame).T), crs, [])
    shapes = frame.geometry.to_numpy()
    notes = list(frame.attrs.get("notes", []))
    if (shapely.get_dimensions(shapes) > 0).any():
        polygons = read_features(frame.assign(name=_names(frame)), crs, "name", grid=grid)
        polygons.attrs["notes"] = notes + polygons.attrs["notes"]
        return polygons
    if (wrong := (shapely.get_type_id(shapes) != 0) | shapely.is_empty(shapes)).any():
        raise InputError(
            f"candidates: the geometry is not a single point in row {listing(frame.index[wrong])}. "
            "Remove those rows, or split them with explode()."
        )
    points = tuple(shapely.get_coordinates(shapes).T)
    points, remarks = _placed("The candidates", points, declared_crs(frame.crs), [crs], grid)
    return _points(_names(frame), points, crs, notes + remarks)


def _holds_polygons(source: PathLike) -> bool:
    """Whether a file, or the layer that it selects, holds shapes other than points."""
    file, selectors = split_source(source, 2)
    layers = {}
    with suppress(InputError):
        layers = list_layers(file)
    selected = {
        name: kind for name, kind in layers.items() if [fold(name)] == [*map(fold, selectors[:1])]
    }
    found = set()
    for name, kind in (selected or layers).items():
        if kind == "Unknown":
            shapes = read_layer(file, name, "Polygon", "")[0].geometry.to_numpy()
            found.add(bool((shapely.get_dimensions(shapes) > 0).any()))
        else:
            found.add("Point" not in kind)
    if len(found) > 1:
        raise InputError(
            f"{file} holds several layers ({listing(map(repr, layers), limit=30)}). Choose that of "
            f"the candidates with {file.name}#LAYER."
        )
    return True in found


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source)
    elif isinstance(source, list | tuple | np.ndarray):
        with suppress(ValueError, TypeError):
            source = pd.DataFrame(np.asarray(source, dtype=float), columns=["x", "y"])
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"candidates must be {_FORMS}, not this {type(source).__name__}.")
    if not isinstance(source, gpd.GeoDataFrame) and not {"x", "y"} <= set(source.columns):
        raise InputError(
            f"candidates has the columns {listing(map(repr, source.columns))}. Name the "
            "coordinates 'x' and 'y', in the grid's CRS, or give a GeoDataFrame."
        )
    if source.empty:
        raise InputError("candidates has no rows. Leave it out to choose from the assessed area.")
    return source


def _names(frame: pd.DataFrame) -> np.ndarray:
    """The column "name", or else the first column of distinct texts, or else the rows' labels."""
    if "name" in frame:
        return frame["name"].to_numpy()
    for _, column in frame.select_dtypes(exclude=["geometry", "bool"]).items():
        if is_categorical(column) and column.notna().all() and column.astype(str).is_unique:
            return column.to_numpy()
    return frame.index.to_numpy()


def _from_table(path: PathLike, grid: xr.Dataset, like: LikeSamples) -> gpd.GeoDataFrame:
    named = [name for name in (like.x, like.y, like.well) if name]
    table = read_table(path, Wanted(None, named), encoding=like.encoding)
    axes = _coordinate_columns(table, like)
    table = without_units_row(table, list(axes))
    x, y = (_numbers(table, position, like.decimal) for position in axes)
    located = (x.notna() & y.notna()).to_numpy()
    require_rows(table.path, int(located.sum()))
    notes = list(table.notes)
    if not located.all():
        lacking = left_out_note("no coordinates", table.lines[~located].tolist())
        notes.append(f"{table.path.name}: {lacking}")
    x, y = x[located], y[located]
    crs = declared_crs(grid.rio.crs)
    assumed = [like.crs, crs, WGS84]
    if names_degrees(str(x.name), str(y.name)):
        assumed = [own for own in assumed if own is not None and own.is_geographic]
    elif like.xy_unit and not table.points:
        factor = coordinate_factor(x, y, "", like.crs, like.xy_unit, table.path)[0]
        x, y = x * factor, y * factor
    points, remarks = _placed(
        table.path.name, (x.to_numpy(), y.to_numpy()), table.crs, assumed, grid
    )
    well = table.find(like.well) if like.well and _has(table, like.well) else None
    names = location_names(replace(table, points=axes), well, x.index, len(x))
    numbered = [f"{'feature' if table.points else 'line'} {line}" for line in x.index]
    labels = numbered if names is None else np.where(names == "", numbered, names)
    return _points(np.array(labels, object), points, crs, notes + remarks)


def _has(table: Table, name: str | None) -> bool:
    return name is not None and fold(name) in map(fold, table.names)


def _coordinate_columns(table: Table, like: LikeSamples) -> tuple[int, int]:
    alike = not table.points and _has(table, like.x) and _has(table, like.y)
    x, y = (like.x, like.y) if alike else (None, None)
    geographic = like.crs is not None and like.crs.is_geographic
    try:
        return find_coordinates(table, x, y, value=None, geographic=geographic)
    except InputError as error:
        raise InputError(
            f"{table.path}: the candidates' coordinates were not recognised among "
            f"{listing(map(repr, table.names), limit=30)}. Name one pair of columns x and y, or "
            "longitude and latitude."
        ) from error


def _numbers(table: Table, position: int, decimal: str | None) -> pd.Series:
    """A column of coordinates, with NaN for its empty cells."""
    cells = table.column(position)
    filled = cells[~numbers.is_missing(cells)]
    both = numbers.read_both_ways(filled, table.is_stored(position, filled.index))
    where = f"{table.path}, column {cells.name!r}"
    numbers.require_numbers(both, where, lambda _: "Correct it, or leave the cell empty.")
    return numbers.settle_numbers(both, where, decimal, ()).reindex(cells.index).rename(cells.name)


def _placed(
    name: str,
    points: Points,
    declared: pyproj.CRS | None,
    assumed: list[pyproj.CRS | None],
    grid: xr.Dataset,
) -> tuple[Points, list[str]]:
    """Move points to the grid's CRS: from their own, or the first `assumed` one that fits."""
    crs = declared_crs(grid.rio.crs)
    if crs is None and declared is not None:
        raise InputError(
            f"{name}: their CRS is {crs_name(declared)}, but the grid has none. Give the "
            f"samples' CRS with {CRS_OPTION}."
        )
    if crs is None:
        return points, []
    if declared is not None:
        return move(points, declared, crs), require_known_shift(name, [declared], grid)
    for source in filter(None, assumed):
        if source.is_geographic and not fits_degrees(points):
            continue
        moved = move(points, source, crs)
        if shapely.intersects_xy(grid_box(grid), *moved).any():
            note = f"{name}: no CRS is stated. {crs_name(source)} was assumed, which fits the grid."
            return moved, [note, *require_known_shift(name, [source], grid)]
    tried = listing(dict.fromkeys(map(crs_name, filter(None, assumed))))
    raise InputError(
        f"{name}: no candidate lies on the grid, if read as {tried}. Check the order of the "
        "coordinates, or give a layer that states its CRS."
    )


def _points(
    names: np.ndarray, points: Points, crs: pyproj.CRS | None, notes: list[str]
) -> gpd.GeoDataFrame:
    if (lost := ~np.isfinite(points).all(axis=0)).any():
        raise InputError(
            f"These candidates have no place in the grid's CRS: {listing(names[lost])}. Check "
            "their coordinates, or remove them."
        )
    frame = gpd.GeoDataFrame({"name": names}, geometry=gpd.points_from_xy(*points), crs=crs)
    frame.attrs["notes"] = notes
    return frame
