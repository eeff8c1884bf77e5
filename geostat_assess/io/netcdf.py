"""Where the cells of a NetCDF variable lie.

GDAL takes the last two dimensions for y and x, in that order, and spaces the cells evenly between
the first and the last. The file's own coordinates show whether that is so.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from scipy.io import netcdf_file

from geostat_assess.errors import InputError
from geostat_assess.io.crs import declared_crs, unit_length, wrap_longitude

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
    """GDAL does not name a variable's dimensions, and SciPy reads only the classic format."""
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
    """GDAL may reverse an axis, and write longitudes beyond 180 as negative ones."""
    if len(coordinates) != len(centres):
        return False
    offsets = np.sort(coordinates) - np.sort(centres)
    if np.abs(offsets).max() < 361:
        offsets = wrap_longitude(offsets, 0)
    return bool(np.abs(offsets).max() <= 2 * _TOLERANCE * abs(step))
