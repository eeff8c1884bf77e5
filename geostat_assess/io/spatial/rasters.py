"""Open rasters and read their values at points, with checks for undeclared nodata."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from affine import Affine
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import find_name, fold
from geostat_assess.io.paths import PathLike, split_source
from geostat_assess.io.spatial.crs import Points, declared_crs, move_beside
from geostat_assess.io.spatial.raster_formats import GDAL_OPTIONS, netcdf_transform, require_numbers

TILE = 1024
# A tolerance in cells, so that rounding does not decide which cell gets a point on an edge.
EDGE = 1e-7
# These values are never real data, nor is any value of magnitude _HUGE or more.
_CODES = (-9999, -99999, -32768)
_HUGE = 1e20 * (1 - 1e-6)
# These values can be real, such as a depth of -999 m. They count as nodata codes only if they lie
# well beyond all other values.
_POSSIBLE_CODES = (
    *(-99, -99.9, -99.99, -999, -999.9, -999.99, -9999.9, -999_999, 9999, 99_999, 999_999),
    *(255, -128, -32_767, 32_767, 65_535, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1),
)
_APART = 0.02  # the gap that sets a code apart, relative to the code's magnitude


@dataclass(frozen=True)
class Raster:
    """The georeferencing of one band of a raster file. Its values are read on demand."""

    path: Path
    crs: pyproj.CRS | None
    transform: Affine
    shape: tuple[int, int]
    dataset: str  # what GDAL opens: the file, or one of its variables
    band: int
    notes: list[str]
    driver: str

    @property
    def points(self) -> Points:
        """A lattice from edge to edge, which outlines the raster in any CRS."""
        rows, columns = np.meshgrid(*(np.linspace(0, size, 41) for size in self.shape))
        return apply(self.transform, (columns.ravel(), rows.ravel()))

    @property
    def is_scattered_points(self) -> bool:
        """Whether the file is a table of scattered points, which GDAL read as a sparse raster."""
        if self.driver != "XYZ":
            return False
        filled = np.pad(np.isfinite(self._overview), (0, 1))
        with_neighbour = filled[:-1, :-1] & (filled[1:, :-1] | filled[:-1, 1:])
        return bool(with_neighbour.sum() <= filled.sum() / 4)

    def sample(self, points: Points, crs: pyproj.CRS | None, *, interpolate: bool) -> np.ndarray:
        """The band at points: NaN off the raster and where the point's own cell is nodata.

        Only the tiles that hold a point are read.
        """
        column, row = apply(~self.transform, move_beside(points, crs, self.crs, self.points))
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
                    values[group] = self._sample_window(source, at, interpolate)
        return values

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        """The values of a window of the band, with NaN for nodata."""
        with _opened(self.path, self.dataset) as source:
            return self._read(source, rows, columns)

    def _sample_window(
        self, source: rasterio.DatasetReader, at: Points, interpolate: bool
    ) -> np.ndarray:
        column, row = at
        a, b = self.transform.a, self.transform.b
        top, rows = _spans(row, self.shape[0], self._circles_globe(b * self.shape[0]))
        left, columns = _spans(column, self.shape[1], self._circles_globe(a * self.shape[1]))
        cells = np.block(
            [[self._read(source, down, across) for across in columns] for down in rows]
        )
        column, row = column - left, row - top
        nearest = _cell_values(cells, column + EDGE, row + EDGE)
        if not interpolate:
            return nearest
        return nearest + _bilinear_change(cells, column - 0.5, row - 0.5, nearest)

    def _circles_globe(self, longitudes: float) -> bool:
        return self.crs is not None and self.crs.is_geographic and abs(abs(longitudes) - 360) < 1e-3

    def _read(self, source: rasterio.DatasetReader, rows: slice, columns: slice) -> np.ndarray:
        cells = read_valid(source, self.band, Window.from_slices(rows, columns))
        declares_nodata = source.nodatavals[self.band - 1] is not None
        require_declared(self.path, cells, lambda: self._overview, declares_nodata)
        return cells * source.scales[self.band - 1] + source.offsets[self.band - 1]

    @cached_property
    def _overview(self) -> np.ndarray:
        """The stored values of the whole band, thinned to the size of a tile."""
        shape = min(self.shape[0], TILE), min(self.shape[1], TILE)
        with _opened(self.path, self.dataset) as source:
            return read_valid(source, self.band, shape=shape)


def apply(transform: Affine, points: Points) -> Points:
    """An affine transform of arrays of points."""
    a, b, c, d, e, f = tuple(transform)[:6]
    return a * points[0] + b * points[1] + c, d * points[0] + e * points[1] + f


def is_raster(file: Path) -> bool:
    """Whether GDAL opens a file as a raster."""
    with suppress(InputError), _opened(file, str(file)):
        return True
    return False


def open_raster(path: PathLike) -> Raster:
    """Read a raster's georeferencing. The path may end in ``#band``, ``#variable`` or both."""
    file, selectors = split_source(path, 2)
    dataset, selectors = _choose_variable(file, selectors)
    with _opened(file, dataset) as source:
        require_numbers(file, source)
        transform = source.transform
        if source.driver == "netCDF":
            transform = netcdf_transform(file, source, partial(_netcdf_variable, file))
        if transform.is_identity or transform.is_degenerate:
            raise InputError(f"{file} does not say where its cells lie. Georeference it in a GIS.")
        band = _choose_band(file, source, selectors)
        notes = []
        count = source.count - len(alpha_bands(source))
        if count > 1 and not selectors:
            name = Path(path).name
            notes = [f"{name} has {count} bands; the first was used (see {name}#BAND)."]
        crs = declared_crs(source.crs)
        return Raster(file, crs, transform, source.shape, dataset, band, notes, source.driver)


def alpha_bands(source: rasterio.DatasetReader) -> list[int]:
    """The numbers of the bands that hold transparency."""
    kinds = zip(source.indexes, source.colorinterp, strict=True)
    return [band for band, kind in kinds if kind == ColorInterp.alpha]


def read_valid(
    source: rasterio.DatasetReader,
    band: int,
    window: Window | None = None,
    shape: tuple[int, int] | None = None,
) -> np.ndarray:
    """Read a band's unscaled values, thinned to `shape`, with NaN wherever data are missing.

    GDAL honours only one of a mask band, a nodata value and an alpha band, and the last only for
    unsigned integers. This function honours all three, and NetCDF's ``missing_value``.
    """
    stored = source.read(band, window=window, out_shape=shape, masked=True)
    missing = np.ma.getmaskarray(stored) | np.isinf(stored.data)
    declared = re.findall(r"-?\d[\d.]*(?:e[+-]?\d+)?", source.tags(band).get("missing_value", ""))
    for value in [source.nodatavals[band - 1], *declared]:
        if value is not None:
            with np.errstate(over="ignore"):
                missing |= stored.data == float(value)
    for alpha in set(alpha_bands(source)) - {band}:
        missing |= ~(source.read(alpha, window=window, out_shape=shape) > 0)
    return np.where(missing, np.nan, stored.data.astype(float))


def require_declared(
    file: object, cells: np.ndarray, overview: Callable[[], np.ndarray], declares_nodata: bool
) -> None:
    """Refuse cells that hold a common nodata code which the file does not declare.

    `overview` returns a thinned copy of the whole band, against which doubtful codes are judged.
    """
    values = cells[~np.isnan(cells)]
    if not len(values):
        return
    found = values[np.isin(values, _CODES) | (np.abs(values) >= _HUGE)].tolist()
    for extreme in (values.min(), values.max()):
        # 255 is a common value in 8-bit data, so it is accepted if the file declares another code.
        if extreme == 255 and declares_nodata:
            continue
        is_code = np.isclose(extreme, _POSSIBLE_CODES, rtol=1e-7, atol=0).any()
        if is_code and _is_alone(extreme, values) and _stands_apart(extreme, values, overview()):
            found.append(extreme)
    if found:
        raise InputError(
            f"{file} holds {found[0]:.10g}, which looks like nodata but is not declared so. Set "
            f'those cells to nodata in a GIS, or run: gdal_edit -a_nodata {found[0]:.17g} "{file}"'
        )


def _netcdf_variable(file: Path, name: str) -> np.ndarray | None:
    """The values of a variable that has one dimension, such as a coordinate."""
    with suppress(InputError), _opened(file, f'NETCDF:"{file}":{name}') as source:
        if source.count == source.height == 1 < source.width:
            return source.read(1)[0] * float(source.scales[0]) + source.offsets[0]
    return None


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
    name = "#".join(selectors)
    numbers = [str(band) for band in source.indexes]
    names = [text if text not in (None, *numbers) else "" for text in source.descriptions]
    described = source.descriptions
    if name in numbers and name in described and described.index(name) + 1 != int(name):
        raise InputError(f"{file}: {name} is one band's number and another's name. Rename it.")
    return find_name(name, numbers + names, file, "band or variable") % source.count + 1


@contextmanager
def _opened(file: Path, dataset: str) -> Iterator[rasterio.DatasetReader]:
    try:
        quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
        with quiet, rasterio.Env(**GDAL_OPTIONS):
            source = rasterio.open(dataset)
        with source:
            yield source
    except RasterioError as error:
        raise InputError(
            f"{file} cannot be read as a raster: it is damaged or of another kind. "
            "Give a GeoTIFF or another raster that GDAL reads."
        ) from error


def _spans(positions: np.ndarray, size: int, circular: bool) -> tuple[int, list[slice]]:
    """Return the first index and the slices to read around some positions on one axis.

    On a `circular` axis, the first cell and the last are neighbours.
    """
    start, stop = int(positions.min()) - 1, int(positions.max()) + 2
    within = slice(max(start, 0), min(stop, size))
    before = [slice(size - 1, size)] if circular and start < 0 else []
    after = [slice(0, 1)] if circular and stop > size else []
    return within.start - len(before), [*before, within, *after]


def _cell_values(cells: np.ndarray, column: np.ndarray, row: np.ndarray) -> np.ndarray:
    height, width = cells.shape
    return cells[row.astype(int).clip(0, height - 1), column.astype(int).clip(0, width - 1)]


def _bilinear_change(
    cells: np.ndarray, column: np.ndarray, row: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """Return the bilinear interpolation among valid neighbours, minus the `nearest` value.

    Interpolating differences keeps a constant raster exactly constant.
    """
    left, top = np.floor(column), np.floor(row)
    change, total = np.zeros(len(row)), np.zeros(len(row))
    for i, j in [(top, left), (top, left + 1), (top + 1, left), (top + 1, left + 1)]:
        step = _cell_values(cells, j, i) - nearest
        weight = (1 - np.abs(row - i)) * (1 - np.abs(column - j)) * ~np.isnan(step)
        change += weight * np.nan_to_num(step)
        total += weight
    return np.divide(change, total, out=change, where=total > 0)


def _is_alone(code: float, values: np.ndarray) -> bool:
    return not ((values != code) & (np.abs(values - code) <= _APART * abs(code))).any()


def _stands_apart(code: float, values: np.ndarray, overview: np.ndarray) -> bool:
    """Whether a code lies well beyond all other values. A binary band of 0 and 255 is exempt."""
    others = np.setdiff1d(np.append(values, overview[~np.isnan(overview)]), [code])
    if code == 255 and len(others) < 2:
        return False
    return _is_alone(code, others) and bool((np.sign(code) * (code - others) > 0).all())
