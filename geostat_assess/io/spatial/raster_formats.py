"""Guard against the ways in which GDAL misreads NetCDF files and text rasters.

In NetCDF, GDAL takes the last two dimensions as y and x, in that order, and assumes evenly spaced
cells. Both assumptions are checked against the file's own coordinates.

In Esri ASCII grids and XYZ tables, GDAL reads a word such as NA as 0, and shifts all later cells of
a grid if a row is too short. The text is checked for both.
"""

import gzip
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from scipy.io import netcdf_file

from geostat_assess.errors import InputError
from geostat_assess.io.spatial.crs import declared_crs, unit_length, wrap_longitude

# With this option GDAL places the cells by the coordinates, whatever their names. Otherwise it may
# fall back on a stored transform, which is stale once the variable has been cut or transposed.
GDAL_OPTIONS = {"GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS": "YES"}

# The names of a coordinate, and the values of its attributes that tell its direction.
_NAMES = (
    ("x", "lon", "long", "longitude", "rlon", "east", "easting"),
    ("y", "lat", "latitude", "rlat", "north", "northing"),
)
_ATTRIBUTES = (
    {"x", "longitude", "projection_x_coordinate", "grid_longitude", "degrees_east"},
    {"y", "latitude", "projection_y_coordinate", "grid_latitude", "degrees_north"},
)
_KILOMETRES = {"km", "kilometer", "kilometers", "kilometre", "kilometres"}
_TOLERANCE = 0.05  # cells, which allows for rounded coordinates

ReadVariable = Callable[[str], np.ndarray | None]
_HEADERS = {
    "AAIGrid": re.compile(rb"(\s*(ncols|nrows|[xy]ll\w+|cellsize|d[xy]|nodata_value)[ \t]+\S+)*"),
    "XYZ": re.compile(rb"([#/].*\n)*(.*[a-df-z].*)?"),
}
_NUMERIC = b"0123456789.e+-,; \t\r\n\x1a"
_LONE_DASH, _THOUSANDS = re.compile(rb"-(?![\d.])"), re.compile(rb",\d+[.,]")
_CHUNK = 1 << 24  # bytes


def netcdf_transform(file: Path, source: rasterio.DatasetReader, read: ReadVariable) -> Affine:
    """The transform that agrees with the file's coordinates. `read` gives a variable, or None."""
    attributes: dict[str, dict[str, str]] = defaultdict(dict)
    for key, value in source.tags().items():
        variable, _, attribute = key.partition("#")
        attributes[variable][attribute] = value.casefold()
    east, north = (_find_axis(direction, attributes, read) for direction in (0, 1))
    if east is None or north is None:
        return source.transform
    (x_name, x), (y_name, y) = east, north
    # GDAL gives no transform at all if the first or the last step is uneven.
    tolerance = 1e-6 if source.transform.is_identity else _TOLERANCE
    for name, centres in (east, north):
        _require_even(file, name, centres, tolerance)
    a, _, c, _, e, f = tuple(source.transform)[:6]
    columns = c + a * (np.arange(source.width) + 0.5)
    rows = f + e * (np.arange(source.height) + 0.5)
    upright = _agree(x, columns, a) and _agree(y, rows, e)
    transposed = _agree(x, rows, e) and _agree(y, columns, a)
    if upright and transposed:
        transposed = _dimensions(file, source.tags(1)["NETCDF_VARNAME"])[-1] == y_name
    if not (upright or transposed):
        raise InputError(
            f"{file}: {y_name} and {x_name} are not the variable's last two dimensions. Save it "
            f"in that order, in xarray with .transpose(..., {y_name!r}, {x_name!r})."
        )
    transform = Affine(0, e, f, a, 0, c) if transposed else source.transform
    if attributes[x_name].get("units") in _KILOMETRES:
        scale = 1000 / unit_length(declared_crs(source.crs))
        return Affine(*np.multiply(transform[:6], scale))
    return transform


def require_numbers(file: Path, source: rasterio.DatasetReader) -> None:
    """Refuse a text raster unless each cell is one plain number. Other formats pass."""
    if source.driver not in _HEADERS:
        return
    is_grid = source.driver == "AAIGrid"
    cells = 0
    # GDAL reads these words correctly, but only in a floating-point band.
    words = [b"nan", b"null"] if is_grid else [b"nan"]
    for first_line, text in _body(file, _HEADERS[source.driver]):
        for word in words if "float" in source.dtypes[0] else []:
            text = text.replace(word, b"0")
        wrong = [text.index(letter) for letter in text.translate(None, _NUMERIC)[:1]]
        patterns = [_LONE_DASH, _THOUSANDS] if is_grid else [_LONE_DASH]
        wrong += [found.start() for pattern in patterns if (found := pattern.search(text))]
        if wrong:
            line = first_line + text.count(b"\n", 0, min(wrong))
            raise InputError(
                f"{file}, line {line}: a cell is not a plain number. Write missing cells as a "
                "number that is declared as nodata, or save the raster as a GeoTIFF."
            )
        cells += len(text.replace(b"\x1a", b"").split()) if is_grid else 0
    if is_grid and cells != source.width * source.height:
        raise InputError(
            f"{file} holds {cells:,} values for its {source.height:,} rows of {source.width:,} "
            "cells. Export it again."
        )


def _find_axis(
    direction: int, attributes: dict[str, dict[str, str]], read: ReadVariable
) -> tuple[str, np.ndarray] | None:
    """The name and the values of the coordinate that runs east (0) or north (1)."""
    described = [
        name
        for name, own in attributes.items()
        if name.casefold() in _NAMES[direction]
        or {own.get(key) for key in ("axis", "standard_name", "units")} & _ATTRIBUTES[direction]
    ]
    # GDAL lists only the coordinates that have attributes.
    for name in dict.fromkeys([*described, *_NAMES[direction]]):
        if (values := read(name)) is not None:
            return name, values.astype(float)
    return None


def _dimensions(file: Path, variable: str) -> tuple[str, ...]:
    """Read a variable's dimensions with SciPy (classic NetCDF only), as GDAL omits them."""
    try:
        with netcdf_file(file) as content:
            return content.variables[variable].dimensions
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{file} has the same values for x and for y, so it cannot be told which of its "
            "dimensions runs east. Save the variable as a GeoTIFF."
        ) from error


def _require_even(file: Path, name: str, centres: np.ndarray, tolerance: float) -> None:
    even = np.linspace(centres[0], centres[-1], len(centres))
    offset = np.abs(centres - even).max()
    if not offset <= tolerance * abs(even[1] - even[0]):
        raise InputError(
            f"{file}: the coordinate {name!r} is not evenly spaced, so cells would lie up to "
            f"{offset:.3g} off. Resample it to even steps, in xarray with .interp({name}=...)."
        )


def _agree(coordinates: np.ndarray, centres: np.ndarray, step: float) -> bool:
    """Whether a coordinate matches GDAL's cell centres, which may be reversed or wrapped."""
    if len(coordinates) != len(centres):
        return False
    offsets = np.sort(coordinates) - np.sort(centres)
    if np.abs(offsets).max() < 361:
        offsets = wrap_longitude(offsets, 0)
    return bool(np.abs(offsets).max() <= 2 * _TOLERANCE * abs(step))


def _body(file: Path, header: re.Pattern[bytes]) -> Iterator[tuple[int, bytes]]:
    """Pieces of the text below the header, in lower case, with the number of their first line."""
    with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
        line = 1
        while text := (stream.read(_CHUNK) + stream.readline()).lower():
            text = text.removeprefix(b"\xef\xbb\xbf")
            start = found.end() if line == 1 and (found := header.match(text)) else 0
            yield line + text.count(b"\n", 0, start), text[start:]
            line += text.count(b"\n")
