"""Recognise coordinates in degrees, in kilometres, with swapped axes or in another CRS.

Models hold no CRS, so these mix-ups show only in where the numbers lie. A box is an array of shape
(2, 2): its lower left corner, then its upper right one.
"""

from numbers import Real

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError

# Set in the ``attrs`` of a table of targets that are known to share the samples' CRS: the cells of
# a checked grid, and held-out samples. Any part of them may lie far from any part of the samples.
SAME_CRS = "same_crs_as_samples"

# Both distances are in the unit of the coordinates.
_NEAR = 10_000  # a mix-up of map coordinates moves points farther than this
_OUT_OF_REACH = 1_000_000  # no extrapolation within one CRS goes this far
_PROJECT = "Project them to the CRS of the {}, for example with GeoDataFrame.to_crs."


def fits_degrees(points: tuple[np.ndarray, np.ndarray]) -> bool:
    """Whether all points could be longitude and latitude, or a raster's edge just beyond them."""
    return bool((np.abs(points[0]) <= 362).all() and (np.abs(points[1]) <= 92).all())


def box_around(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The smallest box that holds the points."""
    return np.array([[x.min(), y.min()], [x.max(), y.max()]], dtype=float)


def box_text(box: np.ndarray) -> str:
    """Describe a box for an error message."""
    return "x {0:.7g} to {2:.7g}, y {1:.7g} to {3:.7g}".format(*box.ravel())


def looks_like_degrees(box: np.ndarray) -> bool:
    """Whether a box is in the range of degrees and away from (0, 0), where local grids start."""
    x, y = box.T
    return (fits_degrees((x, y)) or fits_degrees((y, x))) and _is_off_origin(box)


def require_near_samples(targets: pd.DataFrame, samples: np.ndarray) -> None:
    """Refuse targets whose columns x and y cannot be in the CRS of the (n, 2) samples.

    Distance alone is no fault, since a model may be asked to extrapolate. Distant targets are
    refused if a usual mix-up explains where they lie, or if several lie out of any map's reach.
    """
    if targets.attrs.get(SAME_CRS) or not len(targets) or _starts_near(targets, samples):
        return
    columns = (pd.to_numeric(targets[axis], errors="coerce") for axis in "xy")
    wanted = box_around(*(column.to_numpy(float, na_value=np.nan) for column in columns))
    sampled = box_around(*samples.T)
    # Coordinates that are not finite numbers are refused where they are read.
    if not np.isfinite(wanted).all() or (gap := _gap(sampled, wanted)) <= _NEAR:
        return
    cause = _mix_up(sampled, wanted, "targets")
    out_of_reach = gap > max(_OUT_OF_REACH, 100 * _diagonal(sampled))
    # One distant point is the usual way to ask a model for its trend.
    if cause or (len(targets) > 1 and (out_of_reach or looks_like_degrees(sampled))):
        raise InputError(
            f"The targets ({box_text(wanted)}) lie nowhere near the samples "
            f"({box_text(sampled)}). {cause or _other_crs(sampled, 'targets')}"
        )


def require_grid_near_samples(grid: np.ndarray, sampled: np.ndarray) -> None:
    """Refuse a grid whose box lies far from that of the samples, relative to their sizes."""
    if _gap(sampled, grid) > 2 * max(_diagonal(sampled), _diagonal(grid)):
        cause = _mix_up(sampled, grid, "cells") or _other_crs(sampled, "grid")
        raise InputError(
            f"The samples ({box_text(sampled)}) miss the grid ({box_text(grid)}). {cause}"
        )


def _starts_near(targets: pd.DataFrame, samples: np.ndarray) -> bool:
    """Whether the first target is near the samples, a quick test that most calls pass."""
    some = samples[:: 1 + len(samples) // 64]
    for axis, sampled in zip("xy", some.T.tolist(), strict=True):
        first = targets.iat[0, targets.columns.get_loc(axis)]
        low, high = min(sampled) - _NEAR / 2, max(sampled) + _NEAR / 2
        if not (isinstance(first, Real) and low < float(first) < high):
            return False
    return True


def _mix_up(sampled: np.ndarray, wanted: np.ndarray, name: str) -> str | None:
    """The mistake that would move the `wanted` box off the samples, and its remedy."""
    size = _diagonal(sampled)

    def meets(corrected: np.ndarray) -> bool:
        return _gap(sampled, corrected) <= size / 10

    if _gap(sampled, wanted) > 2 * size and meets(wanted[:, ::-1]):
        return "They meet if x and y are swapped. Give the easting as x and the northing as y."
    if meets(wanted * 1000):
        return f"The {name} seem to be in kilometres. Give them in metres, like the samples."
    if meets(wanted / 1000) and _is_off_origin(sampled):
        return f"The samples seem to be in kilometres. Fit on metres, like those of the {name}."
    if looks_like_degrees(wanted) and not looks_like_degrees(sampled):
        return f"The {name} seem to be in degrees. {_PROJECT.format('samples')}"
    return None


def _other_crs(sampled: np.ndarray, name: str) -> str:
    if looks_like_degrees(sampled):
        return f"The samples seem to be in degrees. {_PROJECT.format(name)} Then fit again."
    return "Check that both are in the same CRS and unit, and that x and y are not swapped."


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.hypot(*np.maximum(np.maximum(first[0] - second[1], second[0] - first[1]), 0)))


def _diagonal(box: np.ndarray) -> float:
    return float(np.hypot(*(box[1] - box[0])))


def _is_off_origin(box: np.ndarray) -> bool:
    return _gap(box, np.zeros((2, 2))) > _diagonal(box) / 4
