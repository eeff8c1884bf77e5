"""Rasters: reading them at points, and writing results as GeoTIFF."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import xarray as xr
from affine import Affine
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.crs import Points, declared_crs, move, wrap_longitude
from geostat_assess.io.numbers import HUGE
from geostat_assess.io.paths import PathLike, existing_path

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
    bands: int

    @property
    def points(self) -> Points:
        """A lattice from edge to edge, which outlines the raster in any CRS."""
        rows, columns = np.meshgrid(*(np.linspace(0, size, 41) for size in self.shape))
        return apply(self.transform, (columns.ravel(), rows.ravel()))

    def sample(self, points: Points, crs: pyproj.CRS | None, *, interpolate: bool) -> np.ndarray:
        """The first band at points: NaN off the raster and where the point's own cell is nodata.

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
        with _opened(self.path) as source:
            for group in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
                if len(group):
                    values[group] = _sample_window(source, column[group], row[group], interpolate)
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
    """Read where a raster lies, refusing a file that is none or does not say."""
    file = existing_path(path)
    with _opened(file) as source:
        if source.count == 0:
            raise InputError(f"{file} holds several data sets. Export the one you need as GeoTIFF.")
        if source.transform.is_identity or source.transform.is_degenerate:
            raise InputError(f"{file} does not say where its cells lie. Georeference it in a GIS.")
        return Raster(file, declared_crs(source.crs), source.transform, source.shape, source.count)


@contextmanager
def _opened(file: Path) -> Iterator[rasterio.DatasetReader]:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            source = rasterio.open(file)
        with source:
            yield source
    except RasterioError as error:
        raise InputError(
            f"{file} cannot be read as a raster: it is damaged or of another kind. "
            "Give a GeoTIFF or another raster that GDAL reads."
        ) from error


def _sample_window(
    source: rasterio.DatasetReader, column: np.ndarray, row: np.ndarray, interpolate: bool
) -> np.ndarray:
    top, left = max(int(row.min()) - 1, 0), max(int(column.min()) - 1, 0)
    bottom, right = min(int(row.max()) + 2, source.height), min(int(column.max()) + 2, source.width)
    cells = _read(source, Window(left, top, right - left, bottom - top))
    column, row = column - left, row - top
    nearest = _cell_values(cells, column + EDGE, row + EDGE)
    if not interpolate:
        return nearest
    return nearest + _bilinear_change(cells, column - 0.5, row - 0.5, nearest)


def _read(source: rasterio.DatasetReader, window: Window) -> np.ndarray:
    cells = source.read(1, window=window, masked=True).astype(float).filled(np.nan)
    cells[np.isinf(cells)] = np.nan
    undeclared = cells[np.isin(cells, USUAL_NODATA) | (np.abs(cells) >= HUGE)]
    if len(undeclared):
        raise InputError(
            f"{source.name} holds {undeclared[0]:g}, which looks like nodata but is not declared "
            f"so. Declare it, for example with: gdal_edit -a_nodata {undeclared[0]:.17g} FILE"
        )
    return cells * source.scales[0] + source.offsets[0]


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


def write_raster(path: PathLike, data: xr.DataArray, description: str) -> None:
    """Write a map as a tiled, compressed GeoTIFF.

    Parameters
    ----------
    path : path
        The file, which is replaced if it exists.
    data : DataArray, dimensions y and x
        Written as uint8 with nodata 255 if it is uint8 or boolean, else as float32 with NaN.
    description : str
        The band's description.
    """
    if set(data.dims) != {"y", "x"}:
        raise InputError(f"A raster needs the dimensions y and x, not {data.dims}. Select one map.")
    classes = data.dtype in (np.uint8, np.bool_)
    cells = data.transpose("y", "x").to_numpy().astype("uint8" if classes else "float32")
    profile = {
        "height": cells.shape[0],
        "width": cells.shape[1],
        "dtype": cells.dtype,
        "crs": data.rio.crs,
        "transform": grid_transform(data),
        "nodata": 255 if classes else np.nan,
        "predictor": 1 if classes else 3,
    }
    # GDAL only logs a failed flush, so a full disk would go unnoticed if it wrote the file itself.
    with rasterio.MemoryFile() as memory:
        with memory.open("GTiff", count=1, tiled=True, compress="deflate", **profile) as target:
            target.write(cells, 1)
            target.set_band_description(1, description)
        try:
            Path(path).write_bytes(memory.getbuffer())
        except OSError as error:
            raise InputError(
                f"{path} cannot be written: {error.strerror}. Choose another folder."
            ) from error
