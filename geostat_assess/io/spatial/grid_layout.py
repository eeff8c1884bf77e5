"""The choice of a grid's CRS, cell size and extent."""

import math
from dataclasses import dataclass

import numpy as np
import pyproj
import xarray as xr
from affine import Affine

from geostat_assess.errors import InputError
from geostat_assess.grid.geometry import grid_from_transform, make_grid
from geostat_assess.io.samples.reading import Samples
from geostat_assess.io.spatial.crs import (
    CRS_OPTION,
    Bounds,
    Points,
    bounds_of,
    crs_name,
    is_true_to_scale,
    metric_crs,
    move,
    same_crs,
    unit_length,
)
from geostat_assess.io.spatial.placement import Located
from geostat_assess.io.spatial.polygons import Polygons
from geostat_assess.io.spatial.rasters import Raster, apply

DEFAULT_CELLS = 250_000
# A covariate up to this size keeps its whole extent, so that results overlay it cell for cell.
UNCROPPED_CELLS = 1_000_000
RESOLUTION_OPTION = "resolution= (--resolution on the command line)"


@dataclass(frozen=True)
class Layout:
    """The inputs that decide where cells lie.

    `raster` is the template or else the first raster covariate. `extent` is the input that the grid
    must cover, and `resolution` is in metres.
    """

    raster: Raster | None
    extent: Located
    samples: Samples | None
    crs: pyproj.CRS | None
    resolution: float | None

    def empty_grid(self) -> tuple[xr.Dataset, list[str]]:
        """Return a grid without variables, and notes on the CRS and cell size chosen."""
        crs, notes = self._choose_crs()
        extent = self.extent.to_crs(crs) if isinstance(self.extent, Polygons) else self.extent
        bounds = bounds_of(move(extent.points, extent.crs, crs))
        own = _north_up(self.raster) if self.raster and same_crs(self.raster.crs, crs) else None
        if self.raster and own and self.resolution is None:
            return _own_cells(own, self.raster.shape, bounds, crs), notes
        metres = self.resolution or self._choose_resolution(bounds, crs)
        if self.resolution is None:
            notes.append(f"Cells of {metres:g} m were chosen; change it with {RESOLUTION_OPTION}.")
        size = metres / unit_length(crs)
        origin = (own.c, own.f) if own else (0.0, 0.0)
        return make_grid(_snap(bounds, origin, size), size, crs), notes

    def _choose_crs(self) -> tuple[pyproj.CRS | None, list[str]]:
        extent = self.extent
        raster = self.raster
        source = extent.crs or self.crs
        if source is None:
            return None, []

        def is_usable(crs: pyproj.CRS) -> bool:
            return is_true_to_scale(crs, move(extent.points, source, crs))

        if raster and raster.crs and is_usable(raster.crs):
            return raster.crs, self._raster_crs_notes(raster.crs)
        offers = [self.crs, self.samples.crs if self.samples else None, extent.crs]
        usable = (crs for crs in offers if crs and is_usable(crs))
        crs = next(usable, None)
        if crs is None and self.samples and self.samples.crs is None:
            raise InputError(
                f"{self.samples.source} has no CRS, and no other input has one that is true to "
                f"scale for it to share. Give the samples' CRS with {CRS_OPTION}."
            )
        crs = crs or metric_crs(extent.points, source)
        first = raster.crs if raster else next(filter(None, offers))
        if first is None or same_crs(first, crs):
            return crs, []
        flaw = "is in degrees" if first.is_geographic else "distorts distances here"
        return crs, [f"{crs_name(first)} {flaw}, so the grid is in {crs_name(crs)}."]

    def _raster_crs_notes(self, crs: pyproj.CRS) -> list[str]:
        if self.crs and self.crs.is_projected and not same_crs(self.crs, crs):
            return [f"The grid has its raster's CRS, {crs_name(crs)}, not {crs_name(self.crs)}."]
        return []

    def _choose_resolution(self, bounds: Bounds, crs: pyproj.CRS | None) -> float:
        """Choose a cell size in metres: the raster's, or a round one giving about DEFAULT_CELLS."""
        west, south, east, north = bounds
        if self.raster is None:
            size = math.sqrt((east - west) * (north - south) / DEFAULT_CELLS) * unit_length(crs)
            steps = np.array([1, 2, 2.5, 5, 10]) * 10.0 ** math.floor(math.log10(size))
            return float(steps[np.abs(np.log(steps / size)).argmin()])
        centre = np.array([(west + east) / 2]), np.array([(south + north) / 2])
        column, row = apply(~self.raster.transform, move(centre, crs, self.raster.crs))
        corners = column + np.array([0, 1, 0]), row + np.array([0, 0, 1])
        cell = np.array(move(apply(self.raster.transform, corners), self.raster.crs, crs))
        area = abs(np.linalg.det(cell[:, 1:] - cell[:, :1]))
        return float(f"{math.sqrt(area) * unit_length(crs):.2g}")


def _north_up(raster: Raster) -> Affine | None:
    """The transform of the same cells from the north-west corner, or None if they are rotated."""
    a, b, c, d, e, f = tuple(raster.transform)[:6]
    if b or d:
        return None
    height, width = raster.shape
    return Affine(abs(a), 0, c + min(a, 0) * width, 0, -abs(e), f + max(e, 0) * height)


def _own_cells(
    transform: Affine, shape: tuple[int, int], bounds: Bounds, crs: pyproj.CRS | None
) -> xr.Dataset:
    """Build a grid of a raster's own cells, cropped to `bounds` if the raster is large."""
    if shape[0] * shape[1] <= UNCROPPED_CELLS:
        return grid_from_transform(transform, shape, crs)
    corners: Points = np.array(bounds[::2]), np.array(bounds[1::2])
    left, top, right, bottom = _snap(bounds_of(apply(~transform, corners)), (0, 0), 1)
    left, right = np.clip([left, right], 0, shape[1])
    top, bottom = np.clip([top, bottom], 0, shape[0])
    west, north = apply(transform, (left, top))
    window = Affine(transform.a, 0, float(west), 0, transform.e, float(north))
    return grid_from_transform(window, (max(int(bottom - top), 1), max(int(right - left), 1)), crs)


def _snap(bounds: Bounds, origin: tuple[float, float], size: float) -> Bounds:
    """Widen a box to whole cells counted from `origin`."""
    cells = (np.reshape(bounds, (2, 2)) - origin) / size
    low = np.floor(cells[0] + 1e-6)
    high = np.maximum(np.ceil(cells[1] - 1e-6), low + 1)
    (west, south), (east, north) = np.array([low, high]) * size + origin
    return float(west), float(south), float(east), float(north)
