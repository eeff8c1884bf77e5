"""Checks that the samples' coordinates are what their CRS says, and the CRS to work in."""

from typing import Any

import numpy as np
import pandas as pd
import pyproj

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import parse_crs
from geostat_assess.io.columns import names_degrees
from geostat_assess.io.crs import (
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
from geostat_assess.io.lines import name_lines

SWAP_REMEDY = "Exchange x= and y= (--x and --y on the command line)."


def is_local(crs: Any) -> bool:
    """Whether the user said that coordinates are metres on a site grid."""
    return isinstance(crs, str) and crs.casefold() == "local"


def stated_crs(crs: Any) -> pyproj.CRS | None:
    """The CRS that the user gave, if it places points on the Earth."""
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
    """Which points lie over ten times the spread of the others away from them."""
    xy = np.column_stack(points)
    low = np.quantile(xy, 0.1, axis=0, method="higher")
    high = np.quantile(xy, 0.9, axis=0, method="lower")
    reach = 10 * (high - low).max()
    return ((xy < low - reach) | (xy > high + reach)).any(axis=1) & (reach > 0)


def check_coordinates(x: pd.Series, y: pd.Series, crs: Any, path: object) -> list[str]:
    """Refuse coordinates that contradict `crs`, or need one, and note doubtful ones."""
    where = f"{path}, columns {x.name!r} and {y.name!r}"
    points = x.to_numpy(), y.to_numpy()
    stray, source = is_stray(points), stated_crs(crs)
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
                "site grid."
            )
        notes.append("The samples have no CRS: they count as metres unless a layer supplies one.")
    elif source.is_geographic:
        _check_degrees(x, y, source, where)
    else:
        notes += _check_projected(usual, source, named, where)
    if stray.any():
        lines = name_lines(x.index[stray])
        notes.append(f"Far from all other samples, so check the coordinates: {lines}.")
    return notes


def working_crs(points: Points, source: pyproj.CRS) -> tuple[pyproj.CRS, list[str]]:
    """The samples' own CRS if it is in metres and keeps areas, else one that is, with a note."""
    if source.is_geographic:
        flaw = "is in degrees"
    elif unit_length(source) != 1:
        flaw = f"has the {source.axis_info[0].unit_name} as its unit"
    elif not is_true_to_scale(source, points):
        flaw = "distorts distances here"
    else:
        return source, []
    target = metric_crs(points, source)
    return target, [f"{crs_name(source)} {flaw}; the samples were projected to {crs_name(target)}."]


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
            f"the CRS that they are written in with {CRS_OPTION}, such as 4326."
        )
    if _within_use(move(points, crs, WGS84), crs):
        return []
    outside = f"lie outside the region for which {crs_name(crs)} is meant"
    if crs.area_of_use and _within_use(move((y, x), crs, WGS84), crs):
        raise InputError(f"{where}: the samples {outside}, unless axes are swapped. {SWAP_REMEDY}")
    if not keeps_areas(crs, points):
        raise InputError(f"{where}: the samples {outside}. Give the true CRS with {CRS_OPTION}.")
    return [f"The samples {outside}. Check the CRS."]


def _within_use(degrees: Points, crs: pyproj.CRS, unknown: bool = True) -> bool:
    """Whether most points are in the region of a CRS, or as near as zones are often stretched."""
    longitude, latitude = degrees
    if crs.area_of_use is None:
        return unknown and not np.isnan(longitude).any()
    west, south, east, north = crs.area_of_use.bounds
    half = (east - west + (360 if east < west else 0)) / 2
    offset = np.abs(wrap_longitude(longitude, west + half) - west - half)
    return bool(
        ((offset < half + 6) & (latitude > south - 2) & (latitude < north + 2)).mean() > 0.5
    )
