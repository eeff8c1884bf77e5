"""The cells of a raster band that hold no data, declared or not."""

import re
from collections.abc import Callable

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from geostat_assess.errors import InputError

# Values that are never data, as is anything of a size from _HUGE.
_CODES, _HUGE = (-9999, -99999, -32768), 1e20 * (1 - 1e-6)
# Values that may be data, such as a depth of -999 m, unless they stand apart from all others.
_POSSIBLE_CODES = (
    *(-99, -99.9, -99.99, -999, -999.9, -999.99, -9999.9, -999_999, 9999, 99_999, 999_999),
    *(255, -128, -32_767, 32_767, 65_535, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1),
)
_APART = 0.02  # of the code's size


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
    """A band's stored values, thinned to `shape`, and NaN wherever the file says that it has none.

    GDAL heeds only one of a mask band, a nodata value and an alpha band, and the last only for
    unsigned integers. Here all of them count, and so does NetCDF's ``missing_value``.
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
    """Refuse cells that hold a usual code for nodata. `overview` gives values of the whole band."""
    values = cells[~np.isnan(cells)]
    if not len(values):
        return
    found = values[np.isin(values, _CODES) | (np.abs(values) >= _HUGE)].tolist()
    for extreme in (values.min(), values.max()):
        # A byte has so few values that 255 is taken for data once the file names another code.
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


def _is_alone(code: float, values: np.ndarray) -> bool:
    return not ((values != code) & (np.abs(values - code) <= _APART * abs(code))).any()


def _stands_apart(code: float, values: np.ndarray, overview: np.ndarray) -> bool:
    """Whether a code lies well beyond all other values. A band of 0 and 255 is a yes or no."""
    others = np.setdiff1d(np.append(values, overview[~np.isnan(overview)]), [code])
    if code == 255 and len(others) < 2:
        return False
    return _is_alone(code, others) and bool((np.sign(code) * (code - others) > 0).all())
