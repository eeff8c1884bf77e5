"""Name, compare and choose coordinate reference systems, and transform points between them.

Where PROJ knows no shift between two datums, it leaves longitude and latitude unchanged, which can
misplace points by a few hundred metres. `require_known_shift` checks for this.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyproj
import xarray as xr
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import LambertAzimuthalEqualAreaConversion, UTMConversion

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import (
    AREA_TOLERANCE,
    area_distortion,
    grid_transform,
    metres_per_unit,
    parse_crs,
)
from geostat_assess.samples.mix_ups import fits_degrees as fits_degrees

WGS84 = pyproj.CRS.from_epsg(4326)
CRS_OPTION = "crs= (--crs on the command line)"
# The largest accepted mean relative error of distances. National and continental CRSs meet it.
DISTANCE_TOLERANCE = 0.05
# This far from its centre, an equal-area projection changes distances by 10%.
PLANE_RADIUS_KM = 5_500

Bounds = tuple[float, float, float, float]
Points = tuple[np.ndarray, np.ndarray]
# In metres: the typical offset of a classical datum from WGS 84, and the error of published datum
# shifts, below which an offset is ignored.
_USUAL_SHIFT = 200.0
_NEGLIGIBLE = 5.0


def crs_label(crs: Any) -> str | None:
    """Name a CRS so that other software can read it back.

    Parameters
    ----------
    crs : EPSG code, anything that pyproj reads, or None
        The coordinate reference system.

    Returns
    -------
    str or None
        The EPSG code if one matches exactly, and otherwise WKT. None if `crs` is None.

    Examples
    --------
    >>> crs_label(28992)
    'EPSG:28992'
    """
    if crs is None:
        return None
    return _label(parse_crs(crs))


@lru_cache(maxsize=64)
def _label(crs: pyproj.CRS) -> str:
    """The search for a code can take a third of a second, and every figure asks for it."""
    if code := crs.to_epsg(min_confidence=100):
        return f"EPSG:{code}"
    code = crs.to_epsg()
    return f"EPSG:{code}" if code and same_crs(crs, parse_crs(code)) else crs.to_wkt()


def crs_name(crs: pyproj.CRS) -> str:
    """A short name for a message."""
    if crs.name == "unknown" and crs.ellipsoid:  # PROJ's name for a CRS from a PROJ string
        return f"an unnamed CRS on the ellipsoid {crs.ellipsoid.name}"
    label = str(crs_label(crs))
    return f"{label} ({crs.name})" if label.startswith("EPSG:") else crs.name


def same_crs(first: pyproj.CRS | None, second: pyproj.CRS | None) -> bool:
    """Whether two CRSs are equivalent, apart from the order of their axes."""
    if first is None or second is None:
        return first is second
    return first.equals(second, ignore_axis_order=True)


def declared_crs(crs: Any) -> pyproj.CRS | None:
    """Parse a layer's CRS. Return None for the placeholders that some formats write instead."""
    if not crs:
        return None
    crs = parse_crs(crs)
    located = crs.is_projected or crs.is_geographic
    return crs if located and not crs.name.startswith("Undefined") else None


def unit_length(crs: pyproj.CRS | None) -> float:
    """Metres per unit of a projected CRS."""
    return 1.0 if crs is None else float(crs.axis_info[0].unit_conversion_factor)


def move(
    points: Points, source: pyproj.CRS | None, target: pyproj.CRS | None, *, ballpark: bool = True
) -> Points:
    """Transform (east, north) coordinates. Points that cannot be transformed become NaN.

    With `ballpark`, PROJ omits the datum shift where it knows none. `require_known_shift` checks
    whether the resulting error matters.
    """
    if source is None or target is None or same_crs(source, target):
        return points
    try:
        transformer = _transformer(source, target, ballpark)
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


def move_beside(
    points: Points, source: pyproj.CRS | None, target: pyproj.CRS | None, beside: Points
) -> Points:
    """Transform points, and wrap longitudes to match those of `beside`, such as 0 to 360."""
    x, y = move(points, source, target)
    if target is not None and target.is_geographic:
        west, _, east, _ = bounds_of(beside)
        x = wrap_longitude(x, (west + east) / 2)
    return x, y


def ground_distances(starts: Points, ends: Points, crs: pyproj.CRS) -> np.ndarray:
    """The distances in metres, on the ellipsoid, between pairs of points in one CRS."""
    x, y = (np.stack(np.broadcast_arrays(*axis)) for axis in zip(starts, ends, strict=True))
    longitude, latitude = move((x, y), crs, WGS84)
    # As lists, because pyproj takes an array of one for a scalar.
    degrees = (axis[end].ravel().tolist() for end in (0, 1) for axis in (longitude, latitude))
    return np.reshape(pyproj.Geod(ellps="WGS84").inv(*degrees)[2], x.shape[1:])


def shift_is_known(source: pyproj.CRS, target: pyproj.CRS) -> bool:
    """Whether two CRSs share a datum, or a shift between theirs is published for some region."""
    try:
        _transformer(source, target, False)
    except pyproj.exceptions.ProjError:
        return False
    return True


def is_geocentric(crs: pyproj.CRS) -> bool:
    """Whether a CRS shares the longitudes and latitudes of WGS 84, to a metre or two.

    Modern datums, such as CGCS2000, use an ellipsoid of the same size. Satellite and weather
    products put WGS 84 coordinates on a sphere.
    """
    ellipsoid = crs.ellipsoid
    return ellipsoid is not None and (
        ellipsoid.semi_major_metre in (6_378_137, ellipsoid.semi_minor_metre)
    )


def bounds_of(points: Points) -> Bounds:
    """The box around the finite points, or NaNs if there are none."""
    x, y = points
    if np.isnan(x).all():
        return (np.nan,) * 4
    return float(np.nanmin(x)), float(np.nanmin(y)), float(np.nanmax(x)), float(np.nanmax(y))


def wrap_longitude(longitude: np.ndarray, centre: float) -> np.ndarray:
    """The same meridians, written within 180 degrees of `centre`."""
    return longitude - 360 * np.round((longitude - centre) / 360)


def spread_points(points: Points) -> Points:
    """Up to 200 of the points, taken evenly from south to north."""
    spread = np.linspace(0, len(points[0]) - 1, min(len(points[0]), 200)).astype(int)
    chosen = np.lexsort(points)[spread]
    return points[0][chosen], points[1][chosen]


def keeps_areas(crs: pyproj.CRS, points: Points) -> bool:
    """Whether a CRS is projected and shows areas near their true size at these points."""
    x, y = spread_points(points)
    if not crs.is_projected or np.isnan(move((x, y), crs, WGS84)).any():
        return False
    return abs(area_distortion(crs, x, y) - 1) <= AREA_TOLERANCE


def is_true_to_scale(crs: pyproj.CRS, points: Points) -> bool:
    """Whether a CRS nearly preserves areas, and distances in all directions, at these points.

    Equal-area projections of the whole world, such as the sinusoidal one, preserve only areas.
    """
    x, y = spread_points(points)
    if not keeps_areas(crs, (x, y)):
        return False
    metres = 100
    angles = np.radians(np.arange(0, 180, 15))
    step = metres / unit_length(crs)
    x, y = x[:, None], y[:, None]
    ground = ground_distances((x, y), (x + step * np.cos(angles), y + step * np.sin(angles)), crs)
    return bool(np.abs(ground / metres - 1).max(axis=1).mean() <= DISTANCE_TOLERANCE)


def metric_crs(points: Points, source: pyproj.CRS) -> pyproj.CRS:
    """Choose a CRS in metres: the points' UTM zone or, for a larger extent, an equal-area one.

    Its datum is WGS 84, unless no shift to WGS 84 is known. Points that span too much of the globe
    for any map projection are refused.

    >>> metric_crs((np.array([179.8, -179.9]), np.array([-17.0, -16.5])), WGS84).name
    'WGS 84 / UTM zone 60S'
    """
    longitude, latitude = move(points, source, WGS84)
    mean_direction = np.angle(np.nanmean(np.exp(1j * np.radians(longitude))), deg=True)
    west, south, east, north = bounds_of((wrap_longitude(longitude, mean_direction), latitude))
    centre, middle = ((west + east) / 2 + 180) % 360 - 180, (south + north) / 2
    datum = WGS84 if is_geocentric(source) or shift_is_known(source, WGS84) else source.geodetic_crs
    if east - west <= 6 and north - south <= 8 and south >= -80 and north <= 84:
        zone = int((centre + 180) // 6) + 1
        half = "N" if middle >= 0 else "S"
        if datum is WGS84:
            return pyproj.CRS.from_epsg((32600 if half == "N" else 32700) + zone)
        name = f"UTM zone {zone}{half} on the datum of the input"
        return parse_crs(ProjectedCRS(UTMConversion(str(zone), half), name, None, datum).to_wkt())
    if east - west > 180 and south * north > 0 and abs(middle) > 60:
        middle = np.copysign(90, middle)
    _require_plane(longitude, latitude, (centre, middle))
    origin = round(middle), round(centre)
    name = "Lambert azimuthal equal-area at latitude {}, longitude {}".format(*origin)
    conversion = LambertAzimuthalEqualAreaConversion(*origin)
    own_datum = None if datum is WGS84 else datum
    return parse_crs(ProjectedCRS(conversion, name, None, own_datum).to_wkt())


def require_known_shift(
    name: object, route: list[pyproj.CRS | None], grid: xr.Dataset, at: Points | None = None
) -> list[str]:
    """Refuse data that an unknown datum shift may misplace by more than half a cell.

    A smaller error is returned as a note. The data pass through the CRSs in `route` on their way to
    the grid's CRS. The error is evaluated at the points `at`, given in the grid's CRS, and by
    default at nine points around the middle of the grid.
    """
    crs = declared_crs(grid.rio.crs)
    if at is None:
        x, y = np.meshgrid(*(np.quantile(grid[axis].values, [0.25, 0.5, 0.75]) for axis in "xy"))
        at = x.ravel(), y.ravel()
    transform = grid_transform(grid)
    notes = []
    cell = min(abs(transform.a), abs(transform.e)) * metres_per_unit(grid)
    for source, target in pairwise([*route, crs]):
        if source is None or target is None or same_crs(source, target):
            continue
        metres = _neglected_shift(move(spread_points(at), crs, source), source, target)
        if metres < _NEGLIGIBLE:
            continue
        cause = (
            f"{name} is converted from {crs_name(source)} to {crs_name(target)}. No shift between "
            f"their datums is known here, so positions may be about {metres:.0f} m off"
        )
        if metres > cell / 2:
            raise InputError(
                f"{cause}, beside cells of {cell:g} m. Give each input its full CRS, such as an "
                "EPSG code, or convert all to one CRS in a GIS with the official shift. To accept "
                "the error, give resolution= (--resolution on the command line) of at least "
                f"{np.ceil(2 * metres):.0f}."
            )
        notes.append(f"{cause}, which is less than half a cell.")
    return notes


@lru_cache
def _transformer(source: pyproj.CRS, target: pyproj.CRS, ballpark: bool) -> pyproj.Transformer:
    """Cache transformers, since PROJ's database search usually takes longer than their use."""
    return pyproj.Transformer.from_crs(source, target, always_xy=True, allow_ballpark=ballpark)


def _require_plane(
    longitude: np.ndarray, latitude: np.ndarray, centre: tuple[float, float]
) -> None:
    # A raster's edge may lie just beyond a pole.
    x, y = np.radians(longitude - centre[0]), np.radians(latitude.clip(-90, 90))
    middle = np.radians(centre[1])
    cosine = np.sin(y) * np.sin(middle) + np.cos(y) * np.cos(middle) * np.cos(x)
    farthest = np.nanargmin(cosine)
    reach = 6371 * np.arccos(cosine[farthest].clip(-1, 1))
    if reach > PLANE_RADIUS_KM:
        raise InputError(
            "The data span too much of the globe for one map: longitude "
            f"{longitude[farthest]:.4g}, latitude {latitude[farthest]:.4g} lies {reach:,.0f} km "
            "from their centre. A plane keeps distances within 10% for an extent of at most "
            f"{2 * PLANE_RADIUS_KM:,} km. Map each region on its own: keep only its samples, and "
            "give its area with mask= (--mask on the command line)."
        )


def _neglected_shift(points: Points, source: pyproj.CRS, target: pyproj.CRS) -> float:
    """How far, in metres, `move` may misplace these points."""
    if not shift_is_known(source, target):
        return 0.0 if is_geocentric(source) and is_geocentric(target) else _USUAL_SHIFT
    # PROJ applies no shift outside the region for which one was published, as for AGD66 outside
    # Canberra. Forcing it to apply the shift shows how large the omitted one is.
    usual = move(points, source, target)
    shifted = move(points, source, target, ballpark=False)
    return float(np.nanmax(ground_distances(usual, shifted, target), initial=0))
