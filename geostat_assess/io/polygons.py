"""Polygon layers, and the cells whose centres they hold."""

import json
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import rasterio.features
import shapely
import xarray as xr
from affine import Affine
from pyogrio.errors import DataLayerError, DataSourceError

from geostat_assess.errors import InputError, listing
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.crs import Points, crs_name, declared_crs, fits_degrees, move, same_crs
from geostat_assess.io.paths import PathLike, existing_path

# In cells. A centre on a shared border must fall to one polygon; GDAL can give it to both.
NUDGE = (1.0e-6, 1.7e-6)


@dataclass(frozen=True)
class Polygons:
    """Valid single polygons, each with the attributes of the feature that it came from."""

    path: Path
    crs: pyproj.CRS | None
    shapes: np.ndarray
    attributes: pd.DataFrame
    notes: list[str]

    @property
    def points(self) -> Points:
        """The vertices."""
        x, y = shapely.get_coordinates(self.shapes).T
        return x, y

    def to_crs(self, crs: pyproj.CRS | None) -> "Polygons":
        """The layer in another CRS. Long edges are divided first, because they bend."""
        if crs is None or same_crs(crs, self.crs):
            return self
        step = np.ptp(self.points, axis=1).max() / 500
        shapes = shapely.segmentize(self.shapes, step)
        moved = np.column_stack(move(tuple(shapely.get_coordinates(shapes).T), self.crs, crs))
        if np.isnan(moved).any():
            raise InputError(
                f"{self.path} reaches outside {crs_name(crs)}, the CRS of the grid. "
                "Check its CRS, or clip it to the study area."
            )
        return replace(self, crs=crs, shapes=shapely.set_coordinates(shapes, moved))


def read_polygons(path: PathLike) -> Polygons:
    """Read a layer of polygons, repairing invalid ones."""
    file = existing_path(path)
    frame = _read_layer(file)
    parts, features = _single_parts(frame.geometry.to_numpy())
    _require_geometries(file, len(frame), features)
    others = {part.geom_type for part in parts[shapely.get_dimensions(parts) != 2]}
    if others or not shapely.area(shapely.make_valid(parts)).any():
        found = f"{listing(sorted(others))} geometries" if others else "no area"
        raise InputError(f"{file} holds {found}. Give a layer of polygons only.")
    invalid = listing(np.unique(features[~shapely.is_valid(parts)]) + 1)
    notes = (
        [f"Invalid polygons were repaired in {file.name}: feature {invalid}."] if invalid else []
    )
    shapes, origins = _single_parts(shapely.make_valid(parts))
    areal = shapely.get_dimensions(shapes) == 2
    attributes = pd.DataFrame(frame.drop(columns=frame.geometry.name)).iloc[
        features[origins][areal]
    ]
    layer = Polygons(file, declared_crs(frame.crs), shapes[areal], attributes, notes)
    # GDAL calls every GeoJSON file without a CRS longitude and latitude, also one in metres.
    if _is_json(file) and layer.crs and layer.crs.is_geographic:
        return layer if fits_degrees(layer.points) else replace(layer, crs=None)
    return layer


def _read_layer(file: Path) -> gpd.GeoDataFrame:
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            layers = [name for name, geometry in pyogrio.list_layers(file) if geometry]
            frame = gpd.read_file(file, layer=layers[0]) if len(layers) == 1 else None
    except (DataSourceError, DataLayerError, shapely.errors.GEOSException, ValueError) as error:
        raise InputError(
            f"{file} cannot be read as polygons: it is damaged, incomplete or of another kind. "
            "Give a GeoPackage, a GeoJSON file in UTF-8, or a Shapefile with its companion files."
        ) from error
    if frame is None:
        found = f"several layers ({listing(layers)})" if layers else "no geometries"
        raise InputError(f"{file} holds {found}. Give a file with one layer of polygons.")
    if _is_json(file) and len(frame) < _listed_features(file):
        raise InputError(f'{file} has features whose "type" is not "Feature". Correct them.')
    return frame


def _is_json(file: Path) -> bool:
    return file.suffix.lower().endswith("json")


def _listed_features(file: Path) -> int:
    """How many features a GeoJSON file lists. GDAL skips malformed ones without a word."""
    with suppress(ValueError, KeyError, TypeError):
        return len(json.loads(file.read_bytes())["features"])
    return 0


def _single_parts(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The non-empty parts, and where each came from. A collection may hold multi-polygons."""
    outer, first = shapely.get_parts(geometries, return_index=True)
    parts, second = shapely.get_parts(outer, return_index=True)
    filled = ~shapely.is_empty(parts)
    return parts[filled], first[second][filled]


def _require_geometries(file: Path, count: int, features: np.ndarray) -> None:
    """GDAL reads a damaged geometry as none, and leaving it out would shrink the area."""
    lost = np.setdiff1d(np.arange(count), features) + 1
    if len(lost):
        raise InputError(
            f"{file}, feature {listing(lost)}: the geometry is missing or damaged. "
            "Repair or delete the feature."
        )


def covered_cells(shapes: np.ndarray, grid: xr.Dataset) -> np.ndarray:
    """Which cells have their centre in any of the polygons."""
    covered = np.zeros((grid.sizes["y"], grid.sizes["x"]), dtype=bool)
    for window, cells in burn([shapes], grid):
        covered[window] = cells
    return covered


def burn(
    groups: list[np.ndarray], grid: xr.Dataset
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """For each group of polygons, a window of the grid and the cells that they hold in it."""
    width, _, west, _, height, north = tuple(grid_transform(grid))[:6]
    for shapes in groups:
        left, bottom, right, top = shapely.total_bounds(shapes)
        rows = _span((top - north) / height, (bottom - north) / height, grid.sizes["y"])
        columns = _span((left - west) / width, (right - west) / width, grid.sizes["x"])
        cells = np.zeros((rows.stop - rows.start, columns.stop - columns.start), dtype="uint8")
        x, y = west + width * (columns.start + NUDGE[0]), north + height * (rows.start + NUDGE[1])
        if cells.size:
            rasterio.features.rasterize(
                shapes, out=cells, transform=Affine(width, 0, x, 0, height, y)
            )
        yield (rows, columns), cells.astype(bool)


def _span(start: float, stop: float, size: int) -> slice:
    return slice(*np.clip([np.floor(start), np.ceil(stop)], 0, size).astype(int).tolist())
