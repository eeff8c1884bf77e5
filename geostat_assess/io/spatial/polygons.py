"""Read polygon layers, and find the grid cells whose centres lie in them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio.features
import shapely
import xarray as xr
from affine import Affine

from geostat_assess.errors import InputError, listing
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.names import find_name, fold, tidy
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.spatial.crs import Points, crs_name, move, same_crs
from geostat_assess.io.spatial.vector_files import layer_crs, list_layers, read_layer

# A tiny offset of the grid, in cells. Without it, GDAL can assign a cell centre on a shared border
# to both polygons.
NUDGE = (1.0e-6, 1.7e-6)
# The key in a GeoDataFrame's ``attrs`` that plays the role of ``#field`` in a path.
NAME_FIELD = "name_field"


@dataclass(frozen=True)
class Polygons:
    """Valid single polygons, each with the attributes of the feature that it came from."""

    path: Path
    crs: pyproj.CRS | None
    shapes: np.ndarray
    attributes: pd.DataFrame
    notes: list[str]
    field: str | None = None  # as named in path#field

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

    def labels(
        self, field: str | None, option: str, *, required: bool = True
    ) -> tuple[np.ndarray, list[str]]:
        """Each polygon's name, and all names sorted: numbers by size, text by alphabet.

        Several fields, as in "county,state", give names such as "Lake, Illinois".
        """
        field = field or self.field
        several = [part.strip() for part in (field or "").split(",") if part.strip()]
        if len(several) > 1 and fold(str(field)) not in map(fold, self.attributes.columns):
            parts = [self.labels(part, option, required=required)[0] for part in several]
            joined = [", ".join(names) if all(names) else "" for names in zip(*parts, strict=True)]
            return np.array(joined, object), sorted(set(joined) - {""})
        column = self._column(field, option)
        whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all()
        spell = "{:.0f}".format if whole else str
        labels = np.array([tidy(spell(name)) if pd.notna(name) else "" for name in column], object)
        unnamed = column.index[labels == ""].unique()
        if len(unnamed) and (required or not labels.any()):
            raise InputError(
                f"{self.path}, field {column.name!r}: feature {listing(unnamed + 1)} has no name. "
                f"Fill it in, or choose another field with {option}."
            )
        return labels, sorted(set(labels) - {""}, key=float if column.dtype.kind in "iuf" else str)

    def _column(self, field: str | None, option: str) -> pd.Series:
        fields = list(map(str, self.attributes.columns))
        if not fields:
            raise InputError(f"{self.path} has no fields. Add one that names the polygons.")
        if field is None and len(fields) > 1:
            raise InputError(
                f"Say which field of {self.path} names the polygons with {option}: "
                f"{listing(map(repr, fields), limit=30)}."
            )
        return self.attributes.iloc[:, find_name(field or fields[0], fields, self.path, "field")]


def read_polygons(path: PathLike | gpd.GeoDataFrame, *, named: bool = False) -> Polygons:
    """Read a layer of polygons, repairing invalid ones.

    The path may end in ``#layer``. With `named`, it may also end in ``#field`` or ``#layer#field``.
    """
    if isinstance(path, gpd.GeoDataFrame):
        if path.active_geometry_name is None:
            raise InputError("The GeoDataFrame has no geometry. Choose it with set_geometry.")
        polygons = _polygons(path.reset_index(drop=True), Path("the GeoDataFrame"), [])
        field = path.attrs.get(NAME_FIELD)
        return replace(polygons, field=field if field in path.columns else None)
    file, selectors = split_source(path, 2 if named else 1)
    layer, field = [*selectors, None, None][:2]
    only = list(list_layers(file)) if named and len(selectors) == 1 else []
    if len(only) == 1:
        layer, field = None, layer
    frame, notes = read_layer(file, layer, "Polygon", f"{file.name}#LAYER")
    # In a file with one layer, a single selector names a field if there is such a field. Otherwise
    # it may be the layer's name.
    if field and fold(field) in set(map(fold, only)) - set(map(fold, frame.columns)):
        field = None
    return replace(_polygons(frame, file, notes), field=field)


def _polygons(frame: gpd.GeoDataFrame, file: Path, notes: list[str]) -> Polygons:
    parts, features = _single_parts(shapely.force_2d(frame.geometry.to_numpy()))
    _require_geometries(file, len(frame), features)
    others = {part.geom_type for part in parts[shapely.get_dimensions(parts) != 2]}
    if others or not shapely.area(shapely.make_valid(parts)).any():
        found = f"{listing(sorted(others))} geometries" if others else "no area"
        raise InputError(f"{file} holds {found}. Give a layer of polygons only.")
    invalid = listing(np.unique(features[~shapely.is_valid(parts)]) + 1)
    if invalid:
        notes = [*notes, f"Invalid polygons were repaired in {file.name}: feature {invalid}."]
    shapes, origins = _single_parts(shapely.make_valid(parts))
    areal = shapely.get_dimensions(shapes) == 2
    fields = pd.DataFrame(frame.drop(columns=frame.geometry.name))
    attributes = fields.iloc[features[origins][areal]]
    return Polygons(file, layer_crs(frame, file), shapes[areal], attributes, notes)


def _single_parts(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The non-empty parts, and where each came from. A collection may hold multi-polygons."""
    outer, first = shapely.get_parts(geometries, return_index=True)
    parts, second = shapely.get_parts(outer, return_index=True)
    filled = ~shapely.is_empty(parts)
    return parts[filled], first[second][filled]


def _require_geometries(file: Path, count: int, features: np.ndarray) -> None:
    """Refuse features without a geometry, which is how GDAL reads damaged ones.

    Leaving them out would silently shrink the area.
    """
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
    """Rasterise each group of polygons. Yield a window of the grid and the cells covered in it."""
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
