"""Read rasters at points."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from affine import Affine
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from geostat_assess.errors import InputError, listing
from geostat_assess.io.crs import Points, declared_crs, move, wrap_longitude
from geostat_assess.io.names import find_name, fold
from geostat_assess.io.numbers import HUGE
from geostat_assess.io.paths import PathLike, split_source

TILE = 1024
# In cells. It puts points on a cell's edge on the same side whatever the rounding.
EDGE = 1e-7
USUAL_NODATA = (-9999, -99999, -32768)


@dataclass(frozen=True)
class Raster:
    """Where a raster file's cells lie. Values are read on demand."""

    path: Path
    crs: pyproj.CRS | None
    transform: Affine
    shape: tuple[int, int]
    dataset: str  # what GDAL opens: the file, or one of its variables
    band: int
    notes: list[str]

    @property
    def points(self) -> Points:
        """A lattice from edge to edge, which outlines the raster in any CRS."""
        rows, columns = np.meshgrid(*(np.linspace(0, size, 41) for size in self.shape))
        return apply(self.transform, (columns.ravel(), rows.ravel()))

    def sample(self, points: Points, crs: pyproj.CRS | None, *, interpolate: bool) -> np.ndarray:
        """The band at points: NaN off the raster and where the point's own cell is nodata.

        Only the tiles that hold a point are read.
        """
        column, row = self._position(points, crs)
        height, width = self.shape
        inside = (np.abs(column - width / 2) <= width / 2 + EDGE) & (
            np.abs(row - height / 2) <= height / 2 + EDGE
        )
        tiles = row // TILE * (width // TILE + 2) + column // TILE
        order = np.flatnonzero(inside)[np.argsort(tiles[inside], kind="stable")]
        values = np.full(len(row), np.nan)
        with _opened(self.path, self.dataset) as source:
            for group in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
                if len(group):
                    at = column[group], row[group]
                    values[group] = _sample_window(source, self.band, at, interpolate)
        return values

    def _position(self, points: Points, crs: pyproj.CRS | None) -> Points:
        x, y = move(points, crs, self.crs)
        if self.crs is not None and self.crs.is_geographic:
            x = wrap_longitude(x, self.points[0].mean())
        return apply(~self.transform, (x, y))


def apply(transform: Affine, points: Points) -> Points:
    """An affine transform of arrays of points."""
    a, b, c, d, e, f = tuple(transform)[:6]
    return a * points[0] + b * points[1] + c, d * points[0] + e * points[1] + f


def open_raster(path: PathLike) -> Raster:
    """Read where a raster lies. The path may end in ``#band``, ``#variable`` or both."""
    file, selectors = split_source(path, 2)
    dataset, selectors = _choose_variable(file, selectors)
    with _opened(file, dataset) as source:
        if source.transform.is_identity or source.transform.is_degenerate:
            raise InputError(f"{file} does not say where its cells lie. Georeference it in a GIS.")
        band, notes = _choose_band(file, source, selectors), []
        if source.count > 1 and not selectors:
            name = Path(path).name
            notes = [f"{name} has {source.count} bands; the first was used (see {name}#BAND)."]
        crs = declared_crs(source.crs)
        return Raster(file, crs, source.transform, source.shape, dataset, band, notes)


def _choose_variable(file: Path, selectors: list[str]) -> tuple[str, list[str]]:
    """The data set to open, and the selectors left for its band."""
    with _opened(file, str(file)) as source:
        if source.count:
            own = source.tags(1).get("NETCDF_VARNAME")
            named = bool(own and selectors and fold(selectors[0]) == fold(own))
            return str(file), selectors[named:]
        tags = source.tags(ns="SUBDATASETS")
    datasets = [name for key, name in tags.items() if key.endswith("_NAME")]
    names = [name.rpartition(":")[2].strip('"/') for name in datasets]
    if not selectors:
        raise InputError(
            f"{file} holds several variables ({listing(map(repr, names), limit=30)}). Choose one "
            f"with {file.name}#VARIABLE."
        )
    return datasets[find_name(selectors[0], names, file, "variable")], selectors[1:]


def _choose_band(file: Path, source: rasterio.DatasetReader, selectors: list[str]) -> int:
    if not selectors:
        return 1
    name, numbers = "#".join(selectors), [str(band) for band in source.indexes]
    names = [text if text not in (None, *numbers) else "" for text in source.descriptions]
    described = source.descriptions
    if name in numbers and name in described and described.index(name) + 1 != int(name):
        raise InputError(f"{file}: {name} is one band's number and another's name. Rename it.")
    return find_name(name, numbers + names, file, "band or variable") % source.count + 1


@contextmanager
def _opened(file: Path, dataset: str) -> Iterator[rasterio.DatasetReader]:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            source = rasterio.open(dataset)
        with source:
            yield source
    except RasterioError as error:
        raise InputError(
            f"{file} cannot be read as a raster: it is damaged or of another kind. "
            "Give a GeoTIFF or another raster that GDAL reads."
        ) from error


def _sample_window(
    source: rasterio.DatasetReader, band: int, at: Points, interpolate: bool
) -> np.ndarray:
    column, row = at
    top, left = max(int(row.min()) - 1, 0), max(int(column.min()) - 1, 0)
    bottom, right = min(int(row.max()) + 2, source.height), min(int(column.max()) + 2, source.width)
    cells = _read(source, band, Window(left, top, right - left, bottom - top))
    column, row = column - left, row - top
    nearest = _cell_values(cells, column + EDGE, row + EDGE)
    if not interpolate:
        return nearest
    return nearest + _bilinear_change(cells, column - 0.5, row - 0.5, nearest)


def _read(source: rasterio.DatasetReader, band: int, window: Window) -> np.ndarray:
    cells = source.read(band, window=window, masked=True).astype(float).filled(np.nan)
    cells[np.isinf(cells)] = np.nan
    undeclared = cells[np.isin(cells, USUAL_NODATA) | (np.abs(cells) >= HUGE)]
    if len(undeclared):
        raise InputError(
            f"{source.name} holds {undeclared[0]:g}, which looks like nodata but is not declared "
            f"so. Declare it, for example with: gdal_edit -a_nodata {undeclared[0]:.17g} FILE"
        )
    return cells * source.scales[band - 1] + source.offsets[band - 1]


def _cell_values(cells: np.ndarray, column: np.ndarray, row: np.ndarray) -> np.ndarray:
    height, width = cells.shape
    return cells[row.astype(int).clip(0, height - 1), column.astype(int).clip(0, width - 1)]


def _bilinear_change(
    cells: np.ndarray, column: np.ndarray, row: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """What interpolating among the valid neighbours adds. A constant stays exactly constant."""
    left, top = np.floor(column), np.floor(row)
    change, total = np.zeros(len(row)), np.zeros(len(row))
    for i, j in [(top, left), (top, left + 1), (top + 1, left), (top + 1, left + 1)]:
        step = _cell_values(cells, j, i) - nearest
        weight = (1 - np.abs(row - i)) * (1 - np.abs(column - j)) * ~np.isnan(step)
        change += weight * np.nan_to_num(step)
        total += weight
    return np.divide(change, total, out=change, where=total > 0)
