"""Check that layers, samples and grid overlap, and use the overlap to infer a missing CRS."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyproj
import shapely
import xarray as xr

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_transform
from geostat_assess.io.samples.coordinates import SWAP_REMEDY
from geostat_assess.io.samples.reading import Samples
from geostat_assess.io.spatial.crs import (
    CRS_OPTION,
    WGS84,
    Points,
    bounds_of,
    crs_name,
    declared_crs,
    fits_degrees,
    ground_distances,
    move,
    move_beside,
    require_known_shift,
    same_crs,
    unit_length,
)
from geostat_assess.io.spatial.polygons import Polygons
from geostat_assess.io.spatial.rasters import Raster, apply
from geostat_assess.io.spatial.vector_files import is_json

Layer = TypeVar("Layer", bound=Raster | Polygons)
Located = Raster | Polygons | Samples

_SAME_PLACE = 10  # metres


def locate(
    layer: Layer,
    stated: Iterable[pyproj.CRS | None],
    others: Sequence[Located],
    *,
    local: bool = False,
) -> tuple[Layer, list[str]]:
    """Give a layer without a CRS the first plausible one in which it overlaps the other data.

    The candidates are the `stated` CRSs, those of the `others`, and finally WGS 84. The layer is
    refused if two of the stated or other CRSs fit but put it in different places. Returns the layer
    and notes on what was assumed.
    """
    if layer.crs is not None:
        if layer.crs.is_geographic and not fits_degrees(layer.points):
            raise InputError(
                f"{layer.path} declares {crs_name(layer.crs)}, but its coordinates are not "
                "degrees. Assign its true CRS in a GIS."
            )
        return layer, []
    anchors = [other for other in others if other.crs is not None]
    given = [crs for crs in stated if crs is not None]
    given += [other.crs for other in anchors if not isinstance(other, Samples) and other.crs]
    lacks = f"{layer.path.name} has no CRS."
    if not anchors and not given and (local or _is_site_grid(layer, others)):
        return layer, [f"{lacks} Its coordinates were taken as metres, like those of all inputs."]
    fitting = [crs for crs in given if _plausible(layer.points, crs, anchors)]
    # The formats based on JSON prescribe WGS 84 for degrees.
    prescribed = is_json(layer.path) and all(crs.is_geographic for crs in fitting)
    if (prescribed or (anchors and not fitting)) and _plausible(layer.points, WGS84, anchors):
        fitting = [WGS84]
    if fitting:
        _require_one_place(layer, fitting)
        check = "it overlaps the other data" if anchors else "its coordinates are in range"
        note = f"{lacks} {crs_name(fitting[0])} was assumed, under which {check}."
        return replace(layer, crs=fitting[0]), [note]
    raise InputError(
        f"{layer.path} has no CRS, and none could be confirmed from the other inputs. Assign its "
        f"CRS in a GIS, or give it with {CRS_OPTION}: 'local' for metres on a site grid."
    )


def placed_on_grid(
    layer: Layer, crs: pyproj.CRS | None, grid: xr.Dataset | None
) -> tuple[Layer, list[str]]:
    """Prepare a layer for use in `crs`.

    If the layer declares no CRS, one is assumed, and checked by its overlap with the grid.
    """
    if crs is None and layer.crs is not None:
        raise InputError(
            f"{layer.path} is in {crs_name(layer.crs)}, but the other data have no CRS. Give "
            f"theirs with {CRS_OPTION}."
        )
    if grid is None:
        if layer.crs is None and crs is not None:
            raise InputError(
                f"{layer.path} has no CRS. Assign it in a GIS, or give grid= so that an assumed "
                "one can be checked."
            )
        return locate(layer, [crs], [], local=True)
    box = np.array([grid_box(grid)])
    outline = Polygons(Path("grid"), declared_crs(grid.rio.crs), box, pd.DataFrame(), [])
    layer, notes = locate(layer, [crs], [outline], local=True)
    return layer, notes + require_known_shift(layer.path.name, [layer.crs], grid)


def _require_one_place(layer: Raster | Polygons, fitting: list[pyproj.CRS]) -> None:
    """Refuse a choice between CRSs that both fit, such as one UTM zone on two datums."""
    west, south, east, north = bounds_of(layer.points)
    centre = np.array([(west + east) / 2]), np.array([(south + north) / 2])
    first = fitting[0]
    allowed = float(_SAME_PLACE)
    if isinstance(layer, Raster):
        half_cell = abs(layer.transform.determinant) ** 0.5 / 2
        allowed = max(
            allowed, ground_distances(centre, (centre[0], centre[1] + half_cell), first)[0]
        )
    for other in fitting[1:]:
        apart = ground_distances(centre, move(centre, other, first), first)[0]
        if apart > allowed:
            raise InputError(
                f"{layer.path} has no CRS. It overlaps the other data both as {crs_name(first)} "
                f"and as {crs_name(other)}, which lie {apart:,.0f} m apart. Assign its CRS "
                "in a GIS."
            )


def _is_site_grid(layer: Raster | Polygons, others: Sequence[Located]) -> bool:
    """Whether a layer without a CRS can be taken to have local coordinates in metres.

    Samples without a CRS have been checked not to be in degrees, so a layer that comes with them is
    not in degrees either.
    """
    return any(isinstance(other, Samples) for other in others) or not fits_degrees(layer.points)


def _plausible(points: Points, crs: pyproj.CRS, anchors: Sequence[Located]) -> bool:
    # Coordinates small enough to be degrees are accepted as projected only if the other data have
    # that same CRS. Overlap alone proves nothing, since a global raster overlaps everything.
    shared = bool(anchors) and same_crs(anchors[0].crs, crs)
    if crs.is_geographic != fits_degrees(points) and (crs.is_geographic or not shared):
        return False
    if not anchors:
        return not np.isnan(move(points, crs, WGS84)).any()
    return _overlap(points, move_beside(anchors[0].points, anchors[0].crs, crs, points))


def _overlap(first: Points, second: Points) -> bool:
    one, other = np.array(bounds_of(first)), np.array(bounds_of(second))
    return bool((one[:2] <= other[2:]).all() and (other[:2] <= one[2:]).all())


def grid_box(grid: xr.Dataset) -> shapely.Polygon:
    """The outer edge of a grid."""
    corners = np.array([0, grid.sizes["x"]]), np.array([0, grid.sizes["y"]])
    return shapely.box(*bounds_of(apply(grid_transform(grid), corners)))


def samples_on_grid(samples: Samples, grid: xr.Dataset) -> tuple[Samples, list[str]]:
    """The samples in the grid's CRS, with notes. Refuses samples that miss the grid."""
    crs = declared_crs(grid.rio.crs)
    box = grid_box(grid)
    if crs is None and samples.crs is not None:
        raise InputError(
            f"The samples are in {crs_name(samples.crs)}, but the grid has no CRS. Give it one."
        )
    points = move(samples.points, samples.crs, crs)
    if not _reach(points, box):
        raise InputError(_miss_message(samples, crs, box))
    notes = require_known_shift(samples.source, [samples.source_crs, samples.crs], grid, points)
    if samples.crs is None and crs is not None:
        samples = replace(samples, crs=crs, source_crs=crs)
        notes.append(
            f"The samples were assumed to be in the grid's CRS, {crs_name(crs)}, under which "
            "they overlap it."
        )
    outside = int((~shapely.intersects_xy(box, *points)).sum())
    if outside > len(samples.y) / 2:
        notes.append(f"{outside:,} of {len(samples.y):,} samples lie outside the grid.")
    return (samples if crs is None else samples.to_crs(crs)), notes


def hull(points: Points) -> shapely.Geometry:
    """The convex hull of the finite points."""
    xy = np.column_stack(points)
    return shapely.multipoints(xy[np.isfinite(xy).all(axis=1)]).convex_hull


def _reach(points: Points, box: shapely.Polygon) -> bool:
    """Whether the samples lie in, around or close to the box. A small grid may contain none."""
    if shapely.intersects_xy(box, *points).any():
        return True
    outline = hull(points)
    return not outline.is_empty and outline.distance(box) <= outline.length / 40


def _miss_message(samples: Samples, crs: pyproj.CRS | None, box: shapely.Polygon) -> str:
    gap = hull(move(samples.points, samples.crs, crs)).distance(box) * unit_length(crs) / 1000
    far = f", which lies {gap:,.1f} km away" if np.isfinite(gap) else ""
    source = samples.source_crs or samples.crs
    x, y = move(samples.points, samples.crs, source)
    if shapely.intersects_xy(box, *move((y, x), source, crs)).any():
        remedy = f"They meet it with their axes swapped. {SWAP_REMEDY}"
    else:
        read = f"They were read as {crs_name(source)}" if source else "They have no CRS"
        remedy = f"{read}: give their true CRS with {CRS_OPTION}, and check for swapped axes."
    return f"The samples of {samples.source} miss the grid{far}. {remedy}"
