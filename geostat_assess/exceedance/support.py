"""What a threshold is applied to: points, the means of cells, or the means of polygons."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from geostat_assess.errors import InputError, require_choice
from geostat_assess.grid.cells import Cells
from geostat_assess.grid.overlaps import cell_overlaps
from geostat_assess.io.features import read_features
from geostat_assess.io.spatial.placement import grid_box
from geostat_assess.model.random_field import RandomField
from geostat_assess.model.realizations import Targets
from geostat_assess.notes import Note
from geostat_assess.parallel import slices

_MAX_GRID_POINTS = 16_000_000
_MOST_POINTS_TOGETHER = 2_500_000  # cell means that need more are simulated by tile
_GROUP_POINTS = 1_000_000
_MAX_SCATTERED_POINTS = 2_000_000
_POLYGON_POINTS = 16, 1_000  # fewest and most per polygon
_POINTS_PER_RANGE = 10
_MOST_PER_SIDE = 64
# When and how cells are divided into several points; see `points_per_side`.
_FEWEST_PER_SAMPLE = 2  # divide if there are fewer cells than this for each sample
_MOST_CENTRED = 0.08  # or if a larger share of the cells has a sample near the centre
_NEAR_CENTRE = 0.15  # in cell sides
_POINTS_PER_SAMPLE = 8  # points to aim for after dividing
_MOST_DIVIDED = 1_000_000  # limit on the total number of points
_BY_TILE = Note(
    "The cell means are simulated by tile, to fit in memory. Maps, areas and regions use every "
    "cell. The zones' intervals come from an even sample of the cells, so they are too wide for "
    "small zones, or if a cell is larger than the range. coarsen=1 (--coarsen 1) simulates all "
    "cells together.",
    "cell means by tile",
)


class Parts(NamedTuple):
    """The blocks cut along the cell edges, so that each part lies in one set of zones."""

    blocks: Any  # the block of each part, or slice(None) if the parts are the cells
    cells: Any
    sizes: np.ndarray


@dataclass(frozen=True)
class Support:
    """The blocks that either exceed or do not, and the points that are simulated for them.

    A block is a cell or a polygon. With point support, a cell is represented by its centre or by a
    pattern of points. Areas are counted in cells.
    """

    name: str
    targets: Targets
    cells: Cells
    cell_km2: float
    sizes: np.ndarray  # the area of each block
    parts: Parts
    notes: list[str]
    polygons: Any = None  # a GeoDataFrame with a row per block
    polygon_of_cell: np.ndarray | None = None  # for polygons; -1 for none
    points_per_cell: int = 1  # for point support; the targets of a cell are consecutive
    # If cell means are simulated by tile: the points along a cell's side. `targets` is then empty.
    tiled_side: int = 0

    @classmethod
    def of(
        cls,
        support: Any,
        cells: Cells,
        model: RandomField,
        coarse: Targets | None,
        side: int,
        may_tile: bool = False,
    ) -> "Support":
        """Interpret the argument `support` of `map_exceedance`.

        Point support uses the `coarse` targets if given, or else `side` x `side` points per cell.
        """
        km2, notes = cells.area_km2()
        ones = np.broadcast_to(1.0, cells.count)
        each = ones, Parts(slice(None), slice(None), ones)
        if is_point(support) and side > 1:
            note = Note(
                "The cell centres are too few, or too near the samples, to stand for the land. "
                f"Each cell is assessed at {side} x {side} points, and has their mean probability.",
                "divided cells",
            )
            targets = _within_cells(cells, np.arange(cells.count), side)
            return cls("point", targets, cells, km2, *each, [*notes, note], points_per_cell=side**2)
        if is_point(support):
            targets = coarse or Targets(cells.table, cells.step)
            return cls("point", targets, cells, km2, *each, notes)
        reach = model.shortest_range()
        if isinstance(support, str) and support == "cell":
            side, remarks = _side_for_means(cells, reach)
            if may_tile and cells.count * side**2 > _MOST_POINTS_TOGETHER:
                notes += [*remarks, _BY_TILE]
                return cls(
                    "cell", Targets(pd.DataFrame()), cells, km2, *each, notes, tiled_side=side
                )
            targets = cell_mean_targets(cells, np.arange(cells.count), side)
            return cls("cell", targets, cells, km2, *each, notes + remarks)
        return _polygon_support(
            read_features(support, cells.frame.rio.crs, grid=cells.frame), cells, reach, km2, notes
        )

    def groups(self, most: int) -> Iterator[tuple[slice, Targets]]:
        """Divide the means into groups of at most `most`, and yield each with its own targets."""
        if self.tiled_side:
            most = min(most, max(1, _GROUP_POINTS // self.tiled_side**2))
        for group in slices(len(self.sizes), most):
            if self.tiled_side:
                numbers = np.arange(group.start, group.stop)
                yield group, cell_mean_targets(self.cells, numbers, self.tiled_side)
            else:
                blocks = self.targets.blocks
                assert blocks is not None
                rows = np.arange(*blocks.searchsorted([group.start, group.stop]))
                yield group, replace(self.targets.take(rows), blocks=blocks[rows] - group.start)

    def raster(self, values: np.ndarray, name: str, nodata: float = np.nan) -> xr.DataArray:
        """Lay out one value per block on the grid."""
        if self.polygon_of_cell is not None:
            values = np.where(
                self.polygon_of_cell < 0, nodata, values[self.polygon_of_cell]
            ).astype(values.dtype)
        return self.cells.raster(values, name, nodata).assign_attrs(support=self.name)


def is_point(support: Any) -> bool:
    """Whether the argument `support` asks for points."""
    return isinstance(support, str) and support == "point"


def require_support(support: Any) -> None:
    """Refuse a word that is neither a kind of support nor a file."""
    if isinstance(support, str) and support.isalpha() and not Path(support).exists():
        require_choice("support, if not a file of polygons,", support, ("point", "cell"))


def points_per_side(cells: Cells, samples: np.ndarray) -> int:
    """Choose how many points along each side of a cell are needed to estimate areas.

    The cell centres alone do not represent the area if they hardly outnumber the samples, or if
    many lie on samples, where the value is known. An even number of points avoids the centre.
    """
    inside = samples[cells.containing(samples) >= 0]
    origin = np.array([cells.frame.x.values[0], cells.frame.y.values[0]])
    offsets = ((inside - origin) / cells.step + 0.5) % 1 - 0.5
    centred = np.sum(np.abs(offsets).max(axis=1, initial=0) < _NEAR_CENTRE)
    if cells.count >= max(_FEWEST_PER_SAMPLE * len(inside), centred / _MOST_CENTRED):
        return 1
    wanted = math.sqrt(_POINTS_PER_SAMPLE * len(inside) / cells.count)
    affordable = max(int(math.sqrt(_MOST_DIVIDED / cells.count) / 2), 1)
    return 2 * min(math.ceil(wanted / 2), affordable)


def _side_for_means(cells: Cells, reach: float) -> tuple[int, list[str]]:
    """The number of points along a cell's side. It rises with the cell's size over the range."""
    size = np.abs(cells.step).max() / reach
    wanted = (
        min(max(4, math.ceil(3 * size)), _MOST_PER_SIDE) if size > 0.1 else 2 if size > 0.02 else 1
    )
    side = max(1, min(wanted, int((_MAX_GRID_POINTS / cells.count) ** 0.5)))
    note = (
        f"Cell means use {side} x {side} points, not {wanted} x {wanted}, to limit the work, and "
        "vary too much."
    )
    return side, [note] if side < wanted else []


def cell_mean_targets(cells: Cells, numbers: np.ndarray, side: int) -> Targets:
    """The targets for the means of some cells, which become the blocks 0, 1 and so on."""
    blocks = np.repeat(np.arange(len(numbers)), side**2)
    return replace(_within_cells(cells, numbers, side), blocks=blocks)


def _within_cells(cells: Cells, numbers: np.ndarray, side: int) -> Targets:
    """A regular pattern of `side` x `side` points in each of some cells."""
    offsets = (np.array(list(np.ndindex(side, side)))[:, ::-1] + 0.5) / side - 0.5
    table = cells.table_at(numbers.repeat(side**2))
    table[["x", "y"]] += np.tile(offsets * cells.step, (len(numbers), 1))
    return Targets(table, cells.step / side)


def _polygon_support(
    polygons: Any, cells: Cells, reach: float, km2: float, notes: list[str]
) -> Support:
    shapes = polygons.geometry.to_numpy()
    points, owner = _points_within(shapes, reach)
    within = cells.containing(points)
    points, owner, within = (array[within >= 0] for array in (points, owner, within))
    if not len(points):
        raise InputError("No polygon of the support lies in the assessed area. Check its CRS.")
    kept, blocks = np.unique(owner, return_inverse=True)
    parts, remarks = _polygon_parts(shapes[kept], cells, points, blocks)
    if len(kept) < len(shapes):
        remarks.append(
            f"{len(shapes) - len(kept):,} polygons lie outside the assessed area and are left out."
        )
    notes = notes + list(polygons.attrs.get("notes", [])) + remarks
    polygon_of_cell = _polygon_of_cell(shapes[kept], cells, parts)
    table = cells.table_at(within).assign(x=points[:, 0], y=points[:, 1])
    targets = Targets(table, None, blocks)
    sizes = np.bincount(parts.blocks, parts.sizes, len(kept))
    return Support(
        "polygon", targets, cells, km2, sizes, parts, notes, polygons.iloc[kept], polygon_of_cell
    )


def _polygon_parts(
    shapes: np.ndarray, cells: Cells, points: np.ndarray, owner: np.ndarray
) -> tuple[Parts, list[str]]:
    """Cut the polygons by the assessed cells. Their points estimate how much they overlap."""
    tree = shapely.STRtree(shapes)
    pieces = [_parts_in_tile(tree, cells, rows) for rows in cells.tiles]
    polygon, cell, sizes = map(np.concatenate, zip(*pieces, strict=True))
    whole = shapely.area(shapes) / np.abs(cells.step).prod()
    inside = np.bincount(polygon, sizes, len(shapes)) / whole
    holders = shapely.STRtree(shapely.points(points)).query(shapes, "contains")[1]
    sharers = np.bincount(holders, minlength=len(points)).clip(1)
    own = np.bincount(owner, 1 / sharers) / np.bincount(owner)
    notes = []
    if cut := np.sum(inside < 0.999):
        notes.append(f"{cut:,} polygons count only with their part inside the assessed area.")
    if (own < 1).any():
        notes.append("Some polygons of the support overlap. They share the common area equally.")
    return Parts(polygon, cell, sizes * own[polygon]), notes


def _parts_in_tile(tree: shapely.STRtree, cells: Cells, rows: slice) -> Parts:
    band = cells.frame.isel(y=rows)
    near = np.sort(tree.query(grid_box(band))).astype(np.int32)
    if not len(near):
        return Parts(near, near, np.empty(0))
    polygon, cell, sizes = cell_overlaps(tree.geometries[near], band)
    assessed = cells.assessed[rows].ravel()
    numbers = cells.numbers(rows).start + np.cumsum(assessed, dtype=np.int32) - 1
    kept = assessed[cell]
    return Parts(near[polygon[kept]], numbers[cell[kept]], sizes[kept])


def _polygon_of_cell(shapes: np.ndarray, cells: Cells, parts: Parts) -> np.ndarray:
    """The last polygon that holds each cell's centre, or -1. The parts are in the tiles' order."""
    found = np.full(cells.count, -1, np.int32)
    shapely.prepare(shapes)
    for rows in cells.tiles:
        span = cells.numbers(rows)
        own = slice(*parts.cells.searchsorted(np.array([span.start, span.stop], np.int32)))
        polygon, cell = parts.blocks[own], parts.cells[own]
        holds = shapely.intersects_xy(shapes[polygon], cells.points_of(rows)[cell - span.start])
        found[cell[holds]] = polygon[holds]
    return found


def _points_within(shapes: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """A regular pattern of points in each polygon, and the polygon of each point."""
    areas = shapely.area(shapes)
    counts = np.clip(areas * (_POINTS_PER_RANGE / reach) ** 2, *_POLYGON_POINTS)
    if counts.sum() > _MAX_SCATTERED_POINTS:
        raise InputError(
            f"The means of {len(shapes):,} polygons need {counts.sum():,.0f} points; the limit is "
            f"{_MAX_SCATTERED_POINTS:,}. Assess fewer at a time, or use the support 'cell'."
        )
    patterns = []
    for shape, spacing in zip(shapes, np.sqrt(areas / counts), strict=True):
        low, high = np.reshape(shape.bounds, (2, 2))
        sides = np.round((high - low) / spacing).clip(1, 300)
        axes = [
            a + (b - a) * (np.arange(n) + 0.5) / n for a, b, n in zip(low, high, sides, strict=True)
        ]
        pattern = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        pattern = pattern[shapely.contains_xy(shape, *pattern.T)]
        patterns.append(
            pattern if len(pattern) else shapely.get_coordinates(shape.point_on_surface())
        )
    return np.concatenate(patterns), np.repeat(np.arange(len(shapes)), [len(p) for p in patterns])
