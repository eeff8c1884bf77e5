"""Check that the samples' coordinates agree with their CRS, and choose the CRS to work in."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyproj

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import parse_crs
from geostat_assess.io.names import name_lines, spaced_words
from geostat_assess.io.samples.coordinate_columns import names_degrees
from geostat_assess.io.spatial.crs import (
    CRS_OPTION,
    WGS84,
    Points,
    crs_name,
    fits_degrees,
    is_true_to_scale,
    keeps_areas,
    metric_crs,
    move,
    unit_length,
    wrap_longitude,
)
from geostat_assess.notes import Note

SWAP_REMEDY = "Exchange x= and y= (--x and --y on the command line)."
XY_UNITS = {"m": 1.0, "km": 1000.0, "ft": 0.3048}
_IF_KILOMETRES = "If they are kilometres, give xy_unit='km' (--xy-unit km)"


def is_local(crs: Any) -> bool:
    """Whether the user gave "local", meaning coordinates in metres without a CRS."""
    return isinstance(crs, str) and crs.casefold() == "local"


def stated_crs(crs: Any) -> pyproj.CRS | None:
    """Parse the CRS that the user gave. Return None if it is absent or "local"."""
    if crs is None or is_local(crs):
        return None
    parsed = parse_crs(crs)
    if not (parsed.is_projected or parsed.is_geographic):
        raise InputError(
            f"{crs_name(parsed)} is not a CRS for maps. Give a projected or geographic one with "
            f"{CRS_OPTION}, or 'local' for metres on a site grid."
        )
    return parsed


def is_stray(points: Points) -> np.ndarray:
    """Which points lie outside the bulk of the points by more than ten times its extent."""
    xy = np.column_stack(points)
    low = np.quantile(xy, 0.1, axis=0, method="higher")
    high = np.quantile(xy, 0.9, axis=0, method="lower")
    reach = 10 * (high - low).max()
    return ((xy < low - reach) | (xy > high + reach)).any(axis=1) & (reach > 0)


def coordinate_factor(
    x: pd.Series, y: pd.Series, label: str, crs: Any, unit: str | None, path: object
) -> tuple[float, list[str]]:
    """Return the factor that converts coordinates to the unit of their CRS, and notes.

    Their unit is `unit` if the user gave one, and is otherwise read from the x column's `label`.
    """
    source = stated_crs(crs)
    where = f"{path}, columns {x.name!r} and {y.name!r}"
    if source is not None and source.is_geographic:
        if unit is not None:
            raise InputError(f"{crs_name(source)} is in degrees. Leave out xy_unit= (--xy-unit).")
        return 1.0, []
    words = spaced_words(label)
    metres = unit_length(source)
    if unit is None and re.search(r"\b(km|kilomet\w+)\b", words):
        unit = "km"
    elif unit is None and re.search(r"\b(ft|feet)\b", words) and crs is not None and metres == 1:
        raise InputError(
            f"{where}: the coordinates are said to be in feet, but the CRS is in metres. Give a "
            f"CRS in feet with {CRS_OPTION}, or convert them with xy_unit='ft' (--xy-unit ft)."
        )
    elif unit is None and source is not None and _fit_as_kilometres(x, y, source):
        raise InputError(
            f"{where}: the coordinates are a thousandth of those usual in {crs_name(source)}. "
            f"{_IF_KILOMETRES}; if they are metres, --xy-unit m."
        )
    factor = 1.0 if unit is None else XY_UNITS[unit] / metres
    # The international foot and the US survey foot differ by two in a million.
    if np.isclose(factor, 1, rtol=1e-5):
        return 1.0, []
    return factor, [f"The coordinates were converted from {unit}."]


def check_coordinates(x: pd.Series, y: pd.Series, crs: Any, path: object) -> list[str]:
    """Refuse coordinates that contradict `crs`, or need one, and note doubtful ones."""
    where = f"{path}, columns {x.name!r} and {y.name!r}"
    points = x.to_numpy(), y.to_numpy()
    stray = is_stray(points)
    source = stated_crs(crs)
    usual = points[0][~stray], points[1][~stray]
    named = names_degrees(str(x.name), str(y.name))
    if names_degrees(str(y.name), str(x.name)):
        raise InputError(f"{where}: latitude and longitude are swapped. {SWAP_REMEDY}")
    notes = []
    if source is None:
        if not is_local(crs) and (named or _could_be_degrees(usual)):
            raise InputError(
                f"{where}: the coordinates look like degrees, but no CRS was given. Give it with "
                f"{CRS_OPTION}: 4326 for GPS longitude and latitude, 'local' for metres on a "
                f"site grid. {_IF_KILOMETRES}."
            )
        notes.append("The samples have no CRS: they count as metres unless a layer supplies one.")
    elif source.is_geographic:
        _check_degrees(x, y, source, where)
    else:
        notes += _check_projected(_thinned(usual), source.to_2d(), named, where)
    if stray.any():
        lines = name_lines(x.index[stray])
        text = f"Far from all other samples, so check the coordinates: {lines}."
        notes.append(Note(text, "stray samples", caution=True))
    return notes


def working_crs(points: Points, source: pyproj.CRS) -> tuple[pyproj.CRS, list[str]]:
    """Keep the samples' CRS if it is in metres and true to scale, or else choose one that is."""
    if source.is_geographic:
        flaw = "is in degrees"
    elif unit_length(source) != 1:
        flaw = f"has the {source.axis_info[0].unit_name} as its unit"
    elif not is_true_to_scale(source, _thinned(points)):
        flaw = "distorts distances here"
    else:
        return source, []
    target = metric_crs(points, source)
    return target, [f"{crs_name(source)} {flaw}; the samples were projected to {crs_name(target)}."]


def _fit_as_kilometres(x: pd.Series, y: pd.Series, crs: pyproj.CRS) -> bool:
    """Whether small coordinates that cannot be degrees fit a regional CRS as kilometres."""
    points = (x.to_numpy(), y.to_numpy())
    area = crs.to_2d().area_of_use
    if area is None or area.east - area.west > 60 or np.abs(points).max() > 40_000:
        return False
    factor = XY_UNITS["km"] / unit_length(crs)
    longitude, latitude = move((points[0] * factor, points[1] * factor), crs, WGS84)
    inside = (area.west < longitude) & (longitude < area.east)
    inside &= (area.south < latitude) & (latitude < area.north)
    return inside.mean() > 0.9 and not _could_be_degrees(points)


def _thinned(points: Points) -> Points:
    """Enough of the points to tell where they lie."""
    step = 1 + len(points[0]) // 50_000
    return points[0][::step], points[1][::step]


def _could_be_degrees(points: Points) -> bool:
    x, y = points
    return fits_degrees((x, y)) or (fits_degrees((y, x)) and np.abs(y).max() <= 180)


def _check_degrees(x: pd.Series, y: pd.Series, crs: pyproj.CRS, where: str) -> None:
    wrong = x.index[(x.abs() > 360) | (y.abs() > 90)]
    if len(wrong):
        swapped = _could_be_degrees((x.to_numpy(), y.to_numpy()))
        remedy = f"Correct them, or give the true CRS with {CRS_OPTION}."
        raise InputError(
            f"{where}, {name_lines(wrong)}: ({x[wrong[0]]:.10g}, {y[wrong[0]]:.10g}) is not a "
            f"longitude and latitude, but {crs_name(crs)} is in degrees. "
            + (f"If the axes are swapped: {SWAP_REMEDY}" if swapped else remedy)
        )


def _check_projected(points: Points, crs: pyproj.CRS, named: bool, where: str) -> list[str]:
    x, y = points
    if _could_be_degrees(points) and (
        named or np.ptp(points, axis=1).max() < 20 or _within_use(points, crs, unknown=False)
    ):
        raise InputError(
            f"{where}: the coordinates look like degrees, but {crs_name(crs)} is projected. Give "
            f"the CRS that they are written in with {CRS_OPTION}, such as 4326. {_IF_KILOMETRES}."
        )
    if _within_use(move(points, crs, WGS84), crs):
        return []
    outside = f"lie outside the region for which {crs_name(crs)} is meant"
    if crs.area_of_use and _within_use(move((y, x), crs, WGS84), crs):
        raise InputError(f"{where}: the samples {outside}, unless axes are swapped. {SWAP_REMEDY}")
    if not keeps_areas(crs, points):
        raise InputError(f"{where}: the samples {outside}. Give the true CRS with {CRS_OPTION}.")
    return [Note(f"The samples {outside}. Check the CRS.", "doubtful crs", caution=True)]


def _within_use(degrees: Points, crs: pyproj.CRS, unknown: bool = True) -> bool:
    """Whether most points lie in a CRS's area of use, widened as zones often are in practice.

    If the CRS states no area, the answer is `unknown`, provided that all points are valid.
    """
    longitude, latitude = degrees
    if crs.area_of_use is None:
        return unknown and not np.isnan(longitude).any()
    west, south, east, north = crs.area_of_use.bounds
    half = (east - west + (360 if east < west else 0)) / 2
    offset = np.abs(wrap_longitude(longitude, west + half) - west - half)
    return bool(
        ((offset < half + 6) & (latitude > south - 2) & (latitude < north + 2)).mean() > 0.5
    )
