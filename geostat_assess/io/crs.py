"""Coordinate reference systems: naming them, moving between them and choosing a metric one."""

from typing import Any

import numpy as np
import pyproj
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import LambertAzimuthalEqualAreaConversion

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import AREA_TOLERANCE, area_distortion, parse_crs

WGS84 = pyproj.CRS.from_epsg(4326)
CRS_OPTION = "crs= (--crs on the command line)"

Bounds = tuple[float, float, float, float]
Points = tuple[np.ndarray, np.ndarray]


def crs_label(crs: Any) -> str | None:
    """Name a CRS so that other software can read it back.

    Parameters
    ----------
    crs : anything that pyproj reads, or None

    Returns
    -------
    str or None
        The EPSG code if one matches exactly, else WKT. None for no CRS.

    Examples
    --------
    >>> crs_label(28992)
    'EPSG:28992'
    """
    if crs is None:
        return None
    crs = parse_crs(crs)
    if code := crs.to_epsg(min_confidence=100):
        return f"EPSG:{code}"
    code = crs.to_epsg()
    return f"EPSG:{code}" if code and same_crs(crs, parse_crs(code)) else crs.to_wkt()


def crs_name(crs: pyproj.CRS) -> str:
    """A short name for a message."""
    label = str(crs_label(crs))
    return f"{label} ({crs.name})" if label.startswith("EPSG:") else crs.name


def same_crs(first: pyproj.CRS | None, second: pyproj.CRS | None) -> bool:
    """Whether coordinates mean the same in both."""
    if first is None or second is None:
        return first is second
    return first.equals(second, ignore_axis_order=True)


def declared_crs(crs: Any) -> pyproj.CRS | None:
    """The CRS of a layer, or None for the stand-ins that formats write when there is none."""
    if not crs:
        return None
    crs = parse_crs(crs)
    located = crs.is_projected or crs.is_geographic
    return crs if located and not crs.name.startswith("Undefined") else None


def unit_length(crs: pyproj.CRS | None) -> float:
    """Metres per unit of a projected CRS."""
    return 1.0 if crs is None else float(crs.axis_info[0].unit_conversion_factor)


def move(points: Points, source: pyproj.CRS | None, target: pyproj.CRS | None) -> Points:
    """Transform (east, north) coordinates. Points that have no image become NaN."""
    if source is None or target is None or same_crs(source, target):
        return points
    try:
        transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"There is no way from {crs_name(source)} to {crs_name(target)}. Check both CRSs."
        ) from error
    x, y = (np.asarray(axis, dtype=float) for axis in points)
    # pyproj takes an array of one for a scalar, which NumPy deprecates.
    east, north = (axis.item() if axis.size == 1 else axis for axis in (x, y))
    moved = np.array(transformer.transform(east, north)).reshape(2, *x.shape)
    moved[:, ~np.isfinite(moved).all(axis=0)] = np.nan
    return moved[0], moved[1]


def bounds_of(points: Points) -> Bounds:
    """The box around the finite points, or NaNs if there are none."""
    x, y = points
    if np.isnan(x).all():
        return (np.nan,) * 4
    return float(np.nanmin(x)), float(np.nanmin(y)), float(np.nanmax(x)), float(np.nanmax(y))


def fits_degrees(points: Points) -> bool:
    """Whether all points could be longitude and latitude, or a raster's edge just beyond them."""
    return bool((np.abs(points[0]) <= 362).all() and (np.abs(points[1]) <= 92).all())


def wrap_longitude(longitude: np.ndarray, centre: float) -> np.ndarray:
    """The same meridians, written within 180 degrees of `centre`."""
    return longitude - 360 * np.round((longitude - centre) / 360)


def keeps_areas(crs: pyproj.CRS, points: Points) -> bool:
    """Whether a CRS is projected and shows areas near their true size at these points."""
    spread = np.linspace(0, len(points[0]) - 1, min(len(points[0]), 200)).astype(int)
    chosen = np.lexsort(points)[spread]
    x, y = (axis[chosen] for axis in points)
    if not crs.is_projected or np.isnan(move((x, y), crs, WGS84)).any():
        return False
    return abs(area_distortion(crs, x, y) - 1) <= AREA_TOLERANCE


def metric_crs(points: Points, source: pyproj.CRS) -> pyproj.CRS:
    """A CRS in metres for these points: their UTM zone, or an equal-area one if they outgrow it.

    >>> metric_crs((np.array([179.8, -179.9]), np.array([-17.0, -16.5])), WGS84).name
    'WGS 84 / UTM zone 60S'
    """
    longitude, latitude = move(points, source, WGS84)
    mean_direction = np.angle(np.nanmean(np.exp(1j * np.radians(longitude))), deg=True)
    west, south, east, north = bounds_of((wrap_longitude(longitude, mean_direction), latitude))
    centre, middle = ((west + east) / 2 + 180) % 360 - 180, (south + north) / 2
    if east - west <= 6 and north - south <= 8 and south >= -80 and north <= 84:
        zone = int((centre + 180) // 6) + 1
        return pyproj.CRS.from_epsg((32600 if middle >= 0 else 32700) + zone)
    if east - west > 180 and south * north > 0 and abs(middle) > 60:
        middle = np.copysign(90, middle)
    origin = round(middle), round(centre)
    name = "Lambert azimuthal equal-area at latitude {}, longitude {}".format(*origin)
    return parse_crs(ProjectedCRS(LambertAzimuthalEqualAreaConversion(*origin), name).to_wkt())
