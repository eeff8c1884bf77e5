"""Read point layers and Parquet files as tables."""

from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from geostat_assess.errors import InputError
from geostat_assess.io.names import name_lines
from geostat_assess.io.spatial.vector_files import layer_crs, read_layer
from geostat_assess.io.tables.table import Table, column_names, line_index, require_rows

GEOMETRY = ["geometry x", "geometry y"]


def read_point_layer(file: Path, layer: str | None) -> Table:
    """Read a layer of points with its fields."""
    frame, notes = read_layer(file, layer, "Point", "layer= (--layer on the command line)")
    return _with_points(file, frame, notes)


def read_parquet(file: Path) -> Table:
    """Read Parquet or GeoParquet."""
    try:
        located = b"geo" in (pq.ParquetDataset(file).schema.metadata or {})
        frame = gpd.read_parquet(file) if located else pd.read_parquet(file)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(
            f"{file} cannot be read as Parquet: it is damaged or of another kind. Export it again."
        ) from error
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    return _with_points(file, frame, []) if located else _table(file, frame, [])


def _with_points(file: Path, frame: gpd.GeoDataFrame, notes: list[str]) -> Table:
    parts, rows = shapely.get_parts(frame.geometry.to_numpy(), return_index=True)
    wrong = (shapely.get_type_id(parts) != 0) | (np.bincount(rows)[rows] > 1)
    if wrong.any():
        raise InputError(
            f"{file}, {name_lines(np.unique(rows[wrong]) + 1)} of the layer: the geometry is not "
            "a single point. Give a layer with one point per sample."
        )
    xy = np.full((len(frame), 2), np.nan)
    xy[rows] = shapely.bounds(parts)[:, :2]
    fields = pd.DataFrame(frame.drop(columns=frame.geometry.name)).reset_index(drop=True)
    points = pd.DataFrame(xy, columns=GEOMETRY)
    table = _table(file, pd.concat([points, fields], axis=1), notes)
    return replace(table, points=(0, 1), crs=layer_crs(frame, file))


def _table(file: Path, frame: pd.DataFrame, notes: list[str]) -> Table:
    require_rows(file, len(frame))
    cells, stored = zip(*(_cells(column) for _, column in frame.items()), strict=True)
    lines = line_index(np.arange(len(frame)) + 1)
    names = column_names(frame.columns)
    return Table(file, names, [*cells], lines, notes, stored=[*stored], has_schema=True)


def _cells(column: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """Convert a column to text at full precision, and say which of its cells are numbers."""
    try:
        typed = pa.array(column)
        text = typed.cast(pa.large_string())
    except pa.ArrowException:
        text = pa.array(column.map(str), pa.large_string(), mask=column.isna().to_numpy())
        return text.fill_null(""), np.array([type(cell) in (int, float) for cell in column])
    kind = typed.type.value_type if pa.types.is_dictionary(typed.type) else typed.type
    numeric = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    return text.fill_null(""), np.full(len(column), numeric)
